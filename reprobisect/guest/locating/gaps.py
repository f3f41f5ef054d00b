"""How far the effects of two calls are apart, and whether that is more than rounding."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator, NamedTuple

import torch

from ..harness.rounding import _Rounding
from ..snapshots import is_plain
from .pieces import Effects


class Gap(NamedTuple):
    what: str
    """A value of the host's `Wrong`."""
    is_wrong: bool
    size: float | None = None
    """The largest difference of an element."""
    share: float = 1.0
    """That size against the largest element, up to 1."""
    errors: tuple[float, float] | None = None
    """Of each side, against float64."""
    kinds: tuple[str, str] | None = None
    """Of each side, where they differ in more than their values."""
    position: int = 0


def gaps_between(got: Effects, want: Effects, precise: Callable[[], Effects], has_strides: bool = False) -> list[Gap]:
    """In the order in which they arise."""
    precise = functools.lru_cache(maxsize=1)(precise)
    if got.constants and got.constants != want.constants:
        return [Gap("output", True, kinds=(", ".join(got.constants), ", ".join(want.constants)))]

    def exact_value(values_of: Callable[[Effects, int], Any], position: int) -> Any:
        return values_of(precise(), position)

    gaps = []
    for what, values_of in (("output", _outputs), ("state", _state), ("gradient", _gradients)):
        for position in _worth_comparing(what, got, want):
            ours, theirs = values_of(got, position), values_of(want, position)
            exact = functools.partial(exact_value, values_of, position)
            if is_plain(ours) and is_plain(theirs):
                gaps.append(_gap(what, ours, theirs, exact, has_strides)._replace(position=position))
    return gaps


def _outputs(effects: Effects, position: int) -> Any:
    return effects.outputs[position]


def _state(effects: Effects, position: int) -> Any:
    return effects.state[position].value()


def _gradients(effects: Effects, position: int) -> Any:
    return effects.gradients[position]


def _worth_comparing(what: str, got: Effects, want: Effects) -> Iterator[int]:
    """Lists of two lengths cannot be paired."""
    ours, theirs = (getattr(effects, what if what == "state" else f"{what}s") for effects in (got, want))
    for position in range(len(ours) if len(ours) == len(theirs) else 0):
        if what != "state" or not ours[position].is_like(theirs[position]):
            yield position


def _kind(tensor: Any, has_strides: bool) -> str:
    strides = [stride for stride, size in zip(tensor.stride(), tensor.shape) if size > 1]
    kind = f"{str(tensor.dtype).partition('.')[2]}{list(tensor.shape)}"
    return f"{kind} with strides {strides}" if has_strides else kind


def _gap(what: str, got: Any, want: Any, precise: Callable[[], Any], has_strides: bool) -> Gap:
    kinds = _kind(got, has_strides), _kind(want, has_strides)
    if kinds[0] != kinds[1]:
        return Gap(what, True, kinds=kinds)
    if not want.numel():
        return Gap(what, False, 0.0, 0.0)
    if not (want.is_floating_point() or want.is_complex()):
        size = float(_Rounding.gaps(got, want).max())
        return Gap(what, size > 0, size)
    rounding = _Rounding(got, want)
    largest = max(float(rounding.size.max()), rounding.difference, torch.finfo(torch.double).tiny)
    share = rounding.difference / largest if largest < float("inf") else 1.0
    if not rounding.far.any():
        return Gap(what, False, rounding.difference, share)
    with contextlib.suppress(Exception):  # Not everything runs in float64.
        exact = precise()
        errors = rounding.error(got, exact), rounding.error(want, exact)
        return Gap(what, not rounding.allows(*errors), rounding.difference, share, (errors[0][1], errors[1][1]))
    return Gap(what, not rounding.is_roughly_equal(), rounding.difference, share)


def in_float64(tensor: Any) -> Any:
    if tensor.is_complex():
        return tensor.cdouble()
    return tensor.double() if tensor.is_floating_point() else tensor


def described(gap: Gap) -> dict[str, Any]:
    """JSON has no infinity."""

    def finite(number: float | None) -> float | None:
        return number if number is not None and number < float("inf") else None

    return {
        "what": gap.what,
        "size": finite(gap.size),
        "is_not_finite": gap.size is not None and finite(gap.size) is None,
        "errors": gap.errors and [finite(error) for error in gap.errors],
        "kinds": gap.kinds,
    }
