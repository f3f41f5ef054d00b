"""A call that two builds disagree on, cut down to inputs that can be spelled out, with the right build's answer."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import torch

from ..harness.rounding import _Rounding
from ..literals import SPELLED_ELEMENTS, Unwritable, write_tensor


def examples(function: Any, inputs: list[Any], got: Any, want: Any, is_gradient: bool) -> Iterator[dict[str, Any]]:
    """As the host's `Example`. Only a run on the other build can tell whether the difference has survived."""
    worst = int(_Rounding.gaps(got, want).argmax())
    for chosen in ([_at(tensor, want.shape, worst) for tensor in inputs], inputs):
        with contextlib.suppress(Exception):
            yield _example(function, chosen, is_gradient)


def _example(function: Any, inputs: list[Any], is_gradient: bool) -> dict[str, Any]:
    inputs = [tensor.detach().requires_grad_(is_gradient and tensor.requires_grad) for tensor in inputs]
    (result,) = function(*(tensor.clone() for tensor in inputs))
    if is_gradient:
        gradients = torch.autograd.grad(result.sum(), [tensor for tensor in inputs if tensor.requires_grad])
        expected = f"[{', '.join(map(_spelled, gradients))}]"
    else:
        expected = _spelled(result)
    return {"inputs": list(map(_spelled, inputs)), "expected": expected}


def _at(tensor: Any, shape: Any, position: int) -> Any:
    """The elements that line up with that position in a tensor of that shape."""
    for dimension in range(-1, -1 - min(len(shape), tensor.dim()), -1):
        position, index = divmod(position, shape[dimension])
        if tensor.shape[dimension] == shape[dimension]:
            tensor = tensor.narrow(dimension, index, 1)
    return tensor.contiguous()


def _spelled(tensor: Any) -> str:
    if tensor.numel() > SPELLED_ELEMENTS:
        raise Unwritable
    return write_tensor(tensor, exact=True)
