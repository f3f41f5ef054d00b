"""Medians with the intervals of rank tests, which assume nothing about the shape of the noise. No I/O."""

import math
import statistics
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

from reprobisect.model import Estimate

_TAIL = 0.005
"""On each side, so the intervals are at 99%."""
_TINY = 1e-12


def ratio(dearer: Sequence[float], cheaper: Sequence[float]) -> Estimate | None:
    """Hodges and Lehmann's estimate, with the ratios that Mann and Whitney's test cannot reject.

    None while the samples are too few to reject any.
    """
    ratios = sorted(max(first, _TINY) / max(second, _TINY) for first in dearer for second in cheaper)
    return _within(ratios, _rank_sums(len(dearer), len(cheaper)))


def median(values: Sequence[float]) -> Estimate | None:
    """With the medians that the sign test cannot reject."""
    return _within(sorted(values), [math.comb(len(values), below) for below in range(len(values) + 1)])


def _within(ordered: Sequence[float], ways: Sequence[int]) -> Estimate | None:
    most = _TAIL * sum(ways)
    cut = sum(so_far <= most for so_far in accumulate(ways))
    return Estimate(statistics.median(ordered), ordered[cut - 1], ordered[-cut]) if cut else None


@cache
def _rank_sums(first: int, second: int) -> tuple[int, ...]:
    """For each count of pairs out of order, in how many ways two samples of these sizes can have it."""
    if not first or not second:
        return (1,)
    ways = [0] * second + list(_rank_sums(first - 1, second))
    for count, more in enumerate(_rank_sums(first, second - 1)):
        ways[count] += more
    return tuple(ways)
