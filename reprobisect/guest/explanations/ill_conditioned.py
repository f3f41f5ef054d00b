"""The matrix is so close to singular that the precision of its dtype cannot give an accurate result."""

from __future__ import annotations

from typing import Any

import torch

from ..harness.rounding import _Rounding
from ..operators import Call, Sight
from . import Pair, is_inexact

EXPERIMENT = (
    "The error is within the condition number times that precision, and the result moves as far when only the last "
    "digit of the matrix changes."
)
DOCUMENTED_AT = "https://docs.pytorch.org/docs/stable/notes/numerical_accuracy.html#extremal-values-in-linalg"
CHANGES = [{"in_float64": True}]
CHOICES = 12
_SOLVERS = (
    "linalg_inv_ex", "linalg_solve_ex", "linalg_solve_triangular", "linalg_lstsq", "linalg_pinv", "linalg_det",
    "linalg_slogdet",
)  # fmt: skip
_FOR_ANY_RANK = ("linalg_lstsq", "linalg_pinv")
_HARMLESS_LOSS = 1e-4
_MARGIN = 10


def _first(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) else result


def _widened(value: Any) -> Any:
    if isinstance(value, torch.Tensor) and is_inexact(value):
        return value.to(torch.promote_types(value.dtype, torch.float64))
    return value


def watch(call: Call) -> Sight | None:
    if call.name not in _SOLVERS:
        return None
    loss = float(torch.linalg.cond(_widened(call.before)).max()) * torch.finfo(call.before.dtype).eps
    is_made_for_it = loss >= 1 and call.name in _FOR_ANY_RANK
    if is_made_for_it or not loss > _HARMLESS_LOSS:
        return None
    exact = _first(call.operator(*map(_widened, call.args), **call.kwargs))
    # With every digit lost, there is no result to hold it to.
    return Sight(loss >= 1 or bool((_first(call.result) - exact).norm() <= _MARGIN * loss * exact.norm()))


def vary(call: Call, choice: int) -> None:
    if choice:
        matrix = call.before
        noise = torch.randn(matrix.shape, generator=torch.Generator().manual_seed(abs(choice))).to(matrix.device)
        nearby = matrix * (1 + torch.finfo(matrix.dtype).eps * noise.to(matrix.dtype))
        _first(call.result).copy_(_first(call.operator(nearby, *call.args[1:], **call.kwargs)))


def covers(real: Pair, varied: list[Pair]) -> Any:
    moves = [_Rounding.gaps(pair.got - pair.want, varied[0].got - varied[0].want) for pair in varied]
    return _Rounding.gaps(*real) <= _MARGIN * torch.stack(moves).amax(0)
