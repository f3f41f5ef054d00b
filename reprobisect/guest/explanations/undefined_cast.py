"""A float that is NaN, infinite or out of range is cast to an integer type, and C++ leaves that result undefined."""

from __future__ import annotations

from typing import Any

import torch

from ..operators import Call, Sight
from . import is_anything

EXPERIMENT = "Every element that is in range is cast rightly, and only those out of range differ."
DOCUMENTED_AT = "https://docs.pytorch.org/docs/stable/generated/torch.Tensor.to.html"
CHANGES = [
    {"calls": {"to int long short char byte type type_as": "saturated({x}, {dtype})"}},
    {"calls": {"to int short char byte type type_as": "{x}.long().to({dtype})"}},
]
CHOICES = 2
covers = is_anything


def saturated(x: Any, dtype: Any) -> Any:
    limits, x = torch.iinfo(dtype), x.double().nan_to_num(0)
    inside = x.masked_fill((x <= limits.min) | (x >= limits.max), 0).to(dtype)
    return inside.masked_fill(x <= limits.min, limits.min).masked_fill(x >= limits.max, limits.max)


def _out_of_range(call: Call) -> Any:
    limits, source = torch.iinfo(call.result.dtype), call.before.to(call.result.device).double().trunc()
    is_outside = ~((source >= limits.min) & (source < float(limits.max + 1)))
    # Eager wraps round where the value fits a wider integer, and maintainers hold compiled code to that.
    return is_outside & ~(source.abs() < 2**31) if call.is_in_a_subject() else is_outside


def watch(call: Call) -> Sight | None:
    if call.name != "to_copy" or not call.before.is_floating_point() or "int" not in str(call.result.dtype):
        return None
    is_open = _out_of_range(call)
    if not is_open.any():
        return None
    is_right = call.result == call.before.to(call.result.device).long().to(call.result.dtype)
    return Sight(bool((is_right | is_open).all()), str(call.result.dtype), bool(call.before.isnan().any()))


def vary(call: Call, choice: int) -> None:
    call.result.masked_fill_(_out_of_range(call), 50 + 50 * choice)
