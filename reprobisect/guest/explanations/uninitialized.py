"""The program reads elements of an `empty` tensor that it has never written, and those may hold anything."""

from __future__ import annotations

from typing import Any

import torch

from ..operators import Call, Sight
from . import is_anything, is_inexact
from .duplicate_indices import writes_of

EXPERIMENT = "Only elements that depend on the unwritten memory differ."
DOCUMENTED_AT = "https://docs.pytorch.org/docs/stable/generated/torch.empty.html"
CHANGES = [
    {
        "calls": {
            "empty": "torch.zeros({everything})",
            "empty_like": "torch.zeros_like({everything})",
            "new_empty": "{x}.new_zeros({arguments})",
            "empty_strided new_empty_strided Tensor FloatTensor DoubleTensor LongTensor IntTensor": "{call}.zero_()",
        }
    }
]
CHOICES = 2
covers = is_anything
_ALLOCATORS = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
_MARK = 113
_marked: set[int] = set()


def _is_marked(tensor: Any) -> bool:
    return isinstance(tensor, torch.Tensor) and tensor.untyped_storage().data_ptr() in _marked


def _must_overwrite(call: Call) -> bool:
    """What is left of the memory after such an operator is that operator's fault."""
    is_random = torch.Tag.nondeterministic_seeded in call.operator.tags
    fills = call.is_in_place and (is_random or call.name in ("fill", "zero", "copy"))
    if fills or call.given.get("beta") == 0:
        return _is_marked(call.before)
    return any(
        _is_marked(call.given[parameter.name]) for parameter in call.operator._schema.arguments if parameter.is_out
    )


def _written(call: Call) -> Any:
    """The parts of its result in which nothing of the memory may be left."""
    if _must_overwrite(call):
        return call.result if isinstance(call.result, tuple) else [call.result]
    writes = writes_of(call) if call.args and _is_marked(call.args[0]) else None
    return [call.result.flatten()[writes[0]]] if writes else []


def watch(call: Call) -> Sight | None:
    result = call.result
    if call.name in _ALLOCATORS and result.numel() and call.is_called_by_the_program():
        _marked.add(result.fill_(float("nan") if is_inexact(result) else _MARK).untyped_storage().data_ptr())
        # Deterministic mode promises to fill it.
        return Sight(not torch.are_deterministic_algorithms_enabled())
    if _marked and any((part.isnan() if is_inexact(part) else part == _MARK).any() for part in _written(call)):
        return Sight(is_allowed=False)
    return None


def vary(call: Call, choice: int) -> None:
    call.result.fill_(50 * choice)
