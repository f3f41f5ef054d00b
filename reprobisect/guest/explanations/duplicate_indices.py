"""An index repeats, so that one place is written several times, and any of those writes may be the one that stays."""

from __future__ import annotations

from typing import Any

import torch

from ..operators import Call, Sight
from . import ANYTHING, is_one_of

EXPERIMENT = "Only the places with a repeated index differ, and each holds one of the values that were written to it."
DOCUMENTED_AT = "https://docs.pytorch.org/docs/stable/generated/torch.Tensor.scatter_.html"
CHANGES = [
    {"setting": "torch.use_deterministic_algorithms(True)"},
    {
        "calls": {
            "scatter": 'scatter_by("amax", {x}.clone(){rest})',
            "scatter_": 'scatter_by("amax", {x}{rest})',
            "index_copy": '{x}.index_reduce({arguments}, reduce="amax", include_self=False)',
            "index_copy_": '{x}.index_reduce_({arguments}, reduce="amax", include_self=False)',
            "index_put": 'put_by("amax", {x}.clone(){rest})',
            "index_put_": 'put_by("amax", {x}{rest})',
        },
        "assignments": {"=": 'put_by("amax", {x}, {index}, {value})'},
    },
    {
        "calls": {
            "scatter": 'scatter_by("sum", {x}.clone(){rest})',
            "scatter_": 'scatter_by("sum", {x}{rest})',
            "index_put": 'put_by("sum", {x}.clone(){rest})',
            "index_put_": 'put_by("sum", {x}{rest})',
        },
        "assignments": {
            "=": 'put_by("sum", {x}, {index}, {value})',
            "+=": 'put_by("sum", {x}, {index}, {value}, include_self=True)',
            "-=": 'put_by("sum", {x}, {index}, -({value}), include_self=True)',
        },
    },
]
CHOICES = 16
covers = is_one_of


def scatter_by(reduce: str, x: Any, dim: int, index: Any, src: Any) -> Any:
    return x.scatter_reduce_(dim, index, src, reduce, include_self=False)


def put_by(reduce: str, x: Any, indices: Any, values: Any, include_self: bool = False) -> Any:
    places = torch.arange(x.numel(), device=x.device).view(x.shape)[indices]
    values = torch.as_tensor(values, dtype=x.dtype, device=x.device).expand(places.shape)
    flat = x.flatten().scatter_reduce(0, places.flatten(), values.flatten(), reduce, include_self=include_self)
    return x.copy_(flat.view(x.shape))


def writes_of(call: Call) -> tuple[Any, Any] | None:
    """The flat place and the value of each write. Reading the places' numbers at the same indices gives them."""
    given = call.given
    is_a_write = call.name in ("scatter", "index_put", "index_put_impl", "index_copy", "put")
    if not is_a_write or given.get("accumulate") or given.get("reduce"):
        return None
    numbers = torch.arange(call.result.numel(), device=call.result.device).view(call.result.shape)
    if call.name == "scatter":
        places = numbers.gather(given["dim"], given["index"])
        values = given["src"][tuple(map(slice, places.shape))] if "src" in given else torch.tensor(given["value"])
    elif call.name == "index_copy":
        places, values = numbers.index_select(given["dim"], given["index"]), given["source"]
    elif call.name == "put":
        places, values = numbers.take(given["index"]), given["source"]
    else:
        places, values = torch.ops.aten.index(numbers, given["indices"]), given["values"]
    return places.flatten(), values.to(call.result).expand(places.shape).flatten()


def watch(call: Call) -> Sight | None:
    writes = writes_of(call)
    if writes is None or len(writes[0].unique()) == len(writes[0]):
        return None
    (places, values), result = writes, call.result.flatten()
    is_right = result == call.before.flatten()
    is_right[places] = False
    is_right[places[result[places] == values]] = True
    # In deterministic mode the result is not open.
    return Sight(bool(is_right.all()) and not torch.are_deterministic_algorithms_enabled())


def vary(call: Call, choice: int) -> None:
    writes = writes_of(call)
    if writes is None or choice == 0:
        return
    places, order = writes[0].sort(stable=True)
    written, counts = places.unique_consecutive(return_counts=True)
    kept = writes[1][order][counts.cumsum(0) - counts + choice % counts]
    result = call.result.flatten().clone()
    result[written] = torch.where(counts > 1, kept + 1, kept) if choice == ANYTHING else kept
    call.result.copy_(result.view(call.result.shape))
