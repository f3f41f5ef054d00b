"""What the probes for a program in eager share."""

from __future__ import annotations

import itertools
from typing import Any, Callable
from unittest import mock

import torch

from ..operators import uncompiled
from ..places import Place, Whereabouts
from ..torch_calls import TorchCall, tensors_in, watching

MOST_CALLS = 20_000
Look = Callable[[TorchCall, Callable[[], Place]], Any]
"""Runs a call and gives its result. The second argument tells where the program is."""


class TooLong(BaseException):
    """No handler of the program's should take it."""


def watch(execute: Callable[[], None], look: Look) -> None:
    whereabouts, counter = Whereabouts(), itertools.count()

    def counted(call: TorchCall) -> Any:
        if next(counter) > MOST_CALLS:
            raise TooLong
        return look(call, whereabouts.here)

    # Attention layers ask this, and would leave their fused kernel as soon as anybody watches.
    unwatched = mock.patch.object(torch.overrides, "has_torch_function", _has_a_subclass)
    with uncompiled(), unwatched, watching(counted):
        whereabouts.follow(execute, Place())


def _has_a_subclass(values: Any) -> bool:
    return any(type(tensor) not in (torch.Tensor, torch.nn.Parameter) for tensor in tensors_in(values))


def found(operator: str, place: Place, gap: dict[str, Any], **more: Any) -> dict[str, Any]:
    where = place.described()
    return {"place": where, "gap": gap, "operators": [{"name": operator, "place": where}], **more}


def run_with_nodes(call: TorchCall) -> tuple[Any, list[Any]]:
    """The call's result, and the nodes that it adds to the backward graph."""
    seen = {None, *(tensor.grad_fn for tensor in call.reads)}
    result = call.run()
    pending, nodes = [tensor.grad_fn for tensor in tensors_in((result, call.reads))], []
    while pending:
        node = pending.pop()
        if node not in seen and not hasattr(node, "variable"):  # A leaf's node serves every call that reads it.
            seen.add(node)
            nodes.append(node)
            pending += [following for following, _ in node.next_functions]
    return result, nodes
