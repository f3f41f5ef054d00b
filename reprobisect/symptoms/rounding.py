"""Telling a wrong value from ordinary rounding, against the same computation in float64."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from reprobisect.model import Rounding

PROBE = "rounding"
_DEFAULT_ATOL = 1e-5
_LOST_DIGITS = 100
_FLOAT32_EPSILON = 1.2e-7


class Closeness(Struct, frozen=True):
    is_real: bool
    """The values differ by more than rounding explains."""
    difference: float = 0.0
    options: str = ""
    """What `assert_close` needs to see the difference: for a real one, while it ignores the rounding."""
    errors: tuple[float, float] | None = None

    def as_rounding(self, got: str, want: str) -> Rounding | None:
        return Rounding(got, want, self.difference, self.errors) if self.difference and not self.is_real else None


def judge_closeness(notes: Sequence[Mapping[str, Any]], want_is_reference: bool) -> Closeness | None:
    """The worst of the pairs that the probe measured; None if it measured none, or may have missed a worse one."""
    found = []
    for note in notes:
        with contextlib.suppress(LookupError, TypeError, ValueError, OverflowError):
            found.append(_one_pair(note, want_is_reference))
    worst = max(found, key=lambda pair: (pair.is_real, pair.difference), default=None)
    is_cut_short = any("cut_short" in note for note in notes)
    return None if is_cut_short and worst and not worst.is_real else worst


def _one_pair(note: Mapping[str, Any], want_is_reference: bool) -> Closeness:
    if not note["inexact"]:
        return Closeness(not note["equal"])
    difference = float(note["difference"])
    errors = (float(note["errors"][0][0]), float(note["errors"][1][0])) if "errors" in note else None
    is_real = not _is_rounding(note, want_is_reference)
    if is_real:
        options = _tolerance_for_a_fault(note, want_is_reference)
    else:
        would_pass = note["is_close"] or not note["same_dtype"]
        options = ", rtol=0, atol=0" if would_pass and difference else ""
    if note["has_nan"]:
        options += ", equal_nan=True"
    if not (note["same_dtype"] or want_is_reference):
        options += ", check_dtype=False"
    return Closeness(is_real, difference, options, errors)


def _is_rounding(note: Mapping[str, Any], want_is_reference: bool) -> bool:
    if "errors" not in note:  # It does not run in float64.
        return bool(note["is_roughly_equal"])
    # What float64 does not make smaller is not rounding, however small it is.
    if note["stays_in_float64"] or _is_far_less_accurate(note, want_is_reference):
        return False
    return bool(note["is_near"] or (note["got_is_allowed"] and (want_is_reference or note["want_is_allowed"])))


def _is_far_less_accurate(note: Mapping[str, Any], want_is_reference: bool) -> bool:
    """The result has lost digits that the other side shows could be had. That is a fault, however small."""
    errors = [float(largest) for _, largest in note["errors"]]
    judged, other = errors if want_is_reference else sorted(errors, reverse=True)
    return judged > _LOST_DIGITS * max(other, float(note["epsilon"]) * float(note["scale"]))


def _tolerance_for_a_fault(note: Mapping[str, Any], want_is_reference: bool) -> str:
    """As wide as rounding could ever be, so that the check passes once the fault is mended."""
    difference, scale, epsilon = (float(note[name]) for name in ("difference", "scale", "epsilon"))
    got_error, want_error = (float(largest) for _, largest in note.get("errors", ((0, 0), (0, 0))))
    own_error = want_error if want_is_reference else min(got_error, want_error)
    own_error = own_error if math.isfinite(own_error) else 0
    default_would_mislead = 4 * own_error > _DEFAULT_ATOL or epsilon > _FLOAT32_EPSILON or note["is_close"]
    if not default_would_mislead and difference >= 4 * _DEFAULT_ATOL:
        return ""
    return f", rtol=0, atol={min(epsilon ** (2 / 3) * scale + 10 * own_error, difference / 2):.2g}"
