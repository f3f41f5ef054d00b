"""Several elements are equal, and the operator may return the index of any of them."""

from __future__ import annotations

from typing import Any

import torch

from ..operators import Call, Sight
from . import Pair, is_one_of

EXPERIMENT = "The values at the indices that it returns are the right ones, and only the choice among equals differs."
DOCUMENTED_AT = "https://docs.pytorch.org/docs/stable/generated/torch.topk.html"
CHANGES = [
    {
        "calls": {
            "topk": "stable_topk({x}{rest})",
            "sort": "stable_sort({x}{rest})",
            "argsort": "stable_sort({x}{rest}).indices",
            "kthvalue": "with_first_index(torch.kthvalue, {x}{rest})",
            "median": "with_first_index(torch.median, {x}{rest})",
        }
    }
]
CHOICES = 32
# `argmax`, `max` and their like are documented to return the first, so another index from them is a bug.
_OPERATORS = ("topk", "sort", "kthvalue", "median")


def stable_sort(x: Any, dim: int = -1, descending: bool = False, stable: bool = True) -> Any:
    return x.sort(dim=dim, descending=descending, stable=True)


def stable_topk(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    values, indices = x.sort(dim=dim, descending=largest, stable=True)
    return torch.return_types.topk((values.narrow(dim, 0, k), indices.narrow(dim, 0, k)))


def with_first_index(operator: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
    found = operator(x, *args, **kwargs)
    dim = kwargs.get("dim", [*args, -1][1 if operator is torch.kthvalue else 0])
    values = found.values if found.values.dim() == x.dim() else found.values.unsqueeze(dim)
    return type(found)((found.values, (x == values).int().argmax(dim).view_as(found.indices)))


class _Ranks:
    """A call's tensors with its dimension last, and where each returned value lies among the sorted input."""

    def __init__(self, call: Call) -> None:
        source, dim = call.given["self"], call.given["dim"]
        kept = (part if part.dim() == source.dim() else part.unsqueeze(dim) for part in call.result)
        self.source, self.values, self.indices = (part.movedim(dim, -1) for part in (source, *kept))
        self.ascending, self.order = self.source.contiguous().sort(dim=-1, stable=True)
        self.first = torch.searchsorted(self.ascending, self.values.contiguous())
        self.equals = torch.searchsorted(self.ascending, self.values.contiguous(), right=True) - self.first


def watch(call: Call) -> Sight | None:
    if call.name not in _OPERATORS or call.given.get("stable") or "dim" not in call.given:
        return None
    ranks = _Ranks(call)
    if not (ranks.equals > 1).any() or (ranks.source != ranks.source).any():
        return None
    points_at_them = torch.equal(ranks.source.gather(-1, ranks.indices), ranks.values)
    are_distinct = bool((ranks.indices.sort(-1).values.diff(dim=-1) != 0).all())
    return Sight(points_at_them and are_distinct and _has_the_right_values(call, ranks))


def _has_the_right_values(call: Call, ranks: _Ranks) -> bool:
    is_descending = bool(call.given.get("largest") or call.given.get("descending"))
    in_order = ranks.ascending.flip(-1) if is_descending else ranks.ascending
    skipped = {"kthvalue": call.given.get("k", 1) - 1, "median": (in_order.shape[-1] - 1) // 2}.get(call.name, 0)
    values = ranks.values if call.given.get("sorted", True) else ranks.values.sort(-1, is_descending).values
    is_sorted = (ranks.ascending[..., 1:] >= ranks.ascending[..., :-1]).all()
    return bool(is_sorted) and torch.equal(values, in_order.narrow(-1, skipped, values.shape[-1]))


def covers(real: Pair, varied: list[Pair]) -> Any:
    """Each index may be one of the equals, and yet the same one must not come twice."""
    for side, *choices in zip(real, *varied):
        for dim in range(side.dim()):
            if _repeats(side, dim) and not any(_repeats(choice, dim) for choice in choices):
                return torch.zeros(side.numel(), dtype=torch.bool)
    return is_one_of(real, varied)


def _repeats(tensor: Any, dim: int) -> bool:
    return bool((tensor.double().sort(dim).values.diff(dim=dim) == 0).any())


def vary(call: Call, choice: int) -> None:
    """Each index moves on among its equals, so that they stay distinct."""
    ranks = _Ranks(call)
    rank = ranks.order.argsort(-1).gather(-1, ranks.indices)
    ranks.indices.copy_(ranks.order.gather(-1, ranks.first + (rank - ranks.first + choice) % ranks.equals))
