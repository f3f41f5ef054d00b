"""A part of a model with the calls that it got, which can be made again."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import torch

from ..harness.reference import _Reference
from ..places import Place
from ..snapshots import Saved, Snapshot, is_plain, reachable
from ..torch_calls import contexts_now, entered, tensors_in

Convert = Callable[[Any, Any, Any], Any]
"""From a callee, its arguments and its keywords to what is called in its place."""


class Call(NamedTuple):
    args: Any
    kwargs: Any
    before: Snapshot
    contexts: list[str]

    @classmethod
    def of(cls, callee: Any, args: Any, kwargs: Any) -> Call:
        return cls(args, kwargs, Snapshot.of((args, kwargs, callee)), contexts_now())


class Piece(NamedTuple):
    callee: Any
    calls: list[Call]
    place: Place


class Effects(NamedTuple):
    """All that a call did."""

    outputs: list[Any]
    constants: list[str]
    state: list[Saved]
    gradients: list[Any]


class Scope(NamedTuple):
    """Which effects count."""

    has_gradients: bool = False
    has_weights: bool = True
    """An exported or scripted module has its own, so there only the arguments tell of state and gradients."""


def as_it_is(callee: Any, args: Any, kwargs: Any) -> Any:
    return callee


def effects_of(callee: Any, call: Call, scope: Scope, convert: Convert = as_it_is, move: Any = None) -> Effects:
    """`move` changes each tensor of the call first, to another dtype or device."""
    with entered(call.contexts):
        call.before.restore()
        run = convert(callee, *_cut_loose(call)[0])
        call.before.restore()  # A trace has made the call.
        for saved in call.before.tensors if move else ():
            saved.tensor.grad, saved.tensor.data = None, move(saved.tensor.data)
        (args, kwargs), leaves = _cut_loose(call)
        result = run(*args, **kwargs)
        outputs = [part for part in reachable(result) if isinstance(part, torch.Tensor)]
        state = Snapshot.of((args, kwargs, callee if scope.has_weights else None)).tensors
        values = [Saved(output).value() if is_plain(output) else output for output in outputs]
        gradients = []
        if scope.has_gradients:
            weights = [saved.tensor for saved in state if isinstance(saved.tensor, torch.nn.Parameter)]
            gradients = _gradients(outputs, [*leaves, *(weight for weight in weights if weight.requires_grad)])
    return Effects(values, _Reference.constants(result), state, gradients)


class _Computed(torch.autograd.Function):  # type: ignore[misc]
    """The same memory, in a tensor that may be changed in place, as a leaf may not."""

    @staticmethod
    def forward(context: Any, leaf: Any) -> Any:
        return leaf.data

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient


def _cut_loose(call: Call) -> tuple[Any, list[Any]]:
    """The arguments without the graph that made them, and the leaves of those that have a gradient."""
    fresh, leaves = {}, []
    for tensor in tensors_in((call.args, call.kwargs)):
        if tensor.requires_grad and id(tensor) not in fresh and not isinstance(tensor, torch.nn.Parameter):
            leaves.append(tensor.data.requires_grad_())
            fresh[id(tensor)] = leaves[-1] if tensor.is_leaf else _Computed.apply(leaves[-1])
    return _Reference.mapped((call.args, call.kwargs), lambda tensor: fresh.get(id(tensor), tensor)), leaves


def _gradients(outputs: list[Any], inputs: list[Any]) -> list[Any]:
    outputs = [output for output in outputs if output.requires_grad]
    if not outputs or not inputs:
        return []
    # Not all ones: the gradient of a softmax's sum is zero, and would hide an error.
    seeds = [torch.arange(1, out.numel() + 1).float().cos().reshape(out.shape).to(out) for out in outputs]
    found = torch.autograd.grad(outputs, inputs, seeds, allow_unused=True)
    return [torch.zeros_like(tensor) if gradient is None else gradient for tensor, gradient in zip(inputs, found)]
