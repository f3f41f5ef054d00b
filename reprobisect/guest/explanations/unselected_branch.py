"""`where` gives a gradient of zero to the branch it did not select, and zero times an infinite derivative is NaN."""

from __future__ import annotations

from typing import Any, Callable

import torch

from ..operators import Call, Sight, watching

EXPERIMENT = "The NaN is born from such a zero in the backward pass, and only in elements that were not selected."
DOCUMENTED_AT = "https://docs.pytorch.org/docs/stable/notes/autograd.html#division-by-zero-in-autograd"
CHANGES = [
    {"branch_inputs": "only_where({condition}, {x})"},
    {"branch_inputs": "only_where({condition}, {x})", "inlined": 1},
    {"branch_inputs": "only_where({condition}, {x})", "inlined": 2},
]


def only_where(selected: Any, x: Any) -> Any:
    if not (torch.is_tensor(x) and x.requires_grad):
        return x
    return torch.where(selected.reshape(selected.shape + (1,) * (x.dim() - selected.dim())), x, x.detach())


def _is_in_backward() -> bool:
    return bool(torch._C._current_graph_task_id() != -1)


def watch(call: Call) -> Sight | None:
    if call.name != "where" or _is_in_backward() or not any(branch.requires_grad for branch in call.args[1:]):
        return None
    return Sight(is_allowed=True) if call.is_called_by_the_program() else None


def _is_singular(call: Call, place: int) -> bool:
    """That argument is zero wherever the result is NaN, and with ones there the result is not finite either."""
    gradient, is_nan = call.args[place], call.result.isnan()
    if call.is_in_place or getattr(gradient, "shape", None) != is_nan.shape or (gradient[is_nan] != 0).any():
        return False
    again = call.operator(*call.args[:place], torch.ones_like(gradient), *call.args[place + 1 :], **call.kwargs)
    return not again[is_nan].isfinite().any()


def experiment(execute: Callable[[], None]) -> bool:
    """The change shows the rest: it keeps every operator and value, and stops only the unselected gradients."""
    births = []

    def look(call: Call) -> None:
        if _is_in_backward() and isinstance(call.result, torch.Tensor) and call.result.isnan().any():
            births.append(any(_is_singular(call, place) for place in range(len(call.args))))

    watching(execute, look)
    return any(births)
