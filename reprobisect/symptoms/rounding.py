"""Telling a wrong value from ordinary rounding, against the same computation in float64."""

import contextlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

PROBE = "rounding"
_DEFAULT_ATOL = 1e-5
_FLOAT32_EPSILON = 1.2e-7


@dataclass(frozen=True)
class Closeness:
    is_real: bool
    """The values differ by more than rounding explains."""
    difference: float = 0.0
    noise: float = 0.0
    options: str = ""
    """What `assert_close` needs to ignore the rounding and still see the fault."""

    def __str__(self) -> str:
        return f"they differ by {self.difference:.2g}, and rounding explains up to {self.noise:.2g}"


def judge_closeness(notes: Iterable[Mapping[str, Any]], want_is_reference: bool) -> Closeness | None:
    """The worst of the pairs that the probe measured; None if it measured none."""
    found = []
    for note in notes:
        with contextlib.suppress(LookupError, TypeError, ValueError, OverflowError):
            found.append(_one_pair(note, want_is_reference))
    return max(found, key=lambda pair: (pair.is_real, pair.difference), default=None)


def _one_pair(note: Mapping[str, Any], want_is_reference: bool) -> Closeness:
    if not note["inexact"]:
        return Closeness(not note["equal"])
    difference, scale, epsilon = (float(note[name]) for name in ("difference", "scale", "epsilon"))
    # A third of the digits is far more than rounding usually costs, and far less than a bug does.
    noise, own_error = epsilon ** (2 / 3) * scale, 0.0
    if "want_error" in note:
        own_error = float(note["want_error"] if want_is_reference else min(note["want_error"], note["got_error"]))
        noise += 10 * own_error if math.isfinite(own_error) else 0
        # What float64 does not make smaller is not rounding, however small it is.
        if float(note["wide_difference"]) > max(difference / 2, 8 * epsilon * scale, 1e-9 * scale):
            noise = min(noise, difference / 4)
    else:
        noise *= 4
    default_would_mislead = (
        4 * own_error > _DEFAULT_ATOL or epsilon > _FLOAT32_EPSILON or difference < 4 * _DEFAULT_ATOL
    )
    options = f", rtol=0, atol={noise:.2g}" if default_would_mislead and difference and math.isfinite(noise) else ""
    options += ", equal_nan=True" if note["has_nan"] else ""
    options += "" if note["same_dtype"] or want_is_reference else ", check_dtype=False"
    return Closeness(difference > noise, difference, noise, options)
