"""Where a failure ends, in a list that is ordered away from a place where it was seen. No I/O."""

from collections.abc import Callable, Mapping

from msgspec import Struct

from reprobisect.model import Verdict

START = -1
"""The index of the failing item from which the list leads away."""


class Edge(Struct, frozen=True):
    last_fail: int
    beyond: int | None
    """The next item that ran, and did not fail in this way. All between the two were skipped."""
    nearest_pass: int | None
    """No item between it and `last_fail` was seen to fail or pass."""
    comes_back: int | None = None
    """An item past the pass that fails again."""


def search(
    count: int,
    probe: Callable[[int], Verdict],
    known: Mapping[int, Verdict] | None = None,
    patience: int = 3,
    prefer: Callable[[int], bool] = lambda index: False,
    expect: Callable[[int], None] = lambda index: None,
) -> Edge:
    """Gallop until something does not fail, halve the gap, then step over what neither fails nor passes.

    At most `patience` items past the first such one are stepped over. Between two known ends, with nothing skipped
    and nothing preferred, it takes at most ceil(log2(count)) probes. `expect` hears what may be probed after this one.
    """
    seen = dict(known or {})
    while (index := _next(count, seen, patience, prefer)) is not None:
        if (following := _next(count, seen | {index: Verdict.FAIL}, patience, prefer)) is not None:
            expect(following)
        seen[index] = probe(index)
    last_fail, first_pass = _ends(seen)
    beyond = last_fail + 1
    while seen.get(beyond) is Verdict.SKIP:
        beyond += 1
    later_fails = (
        index for index in sorted(seen) if first_pass is not None and index > first_pass and seen[index] is Verdict.FAIL
    )
    return Edge(last_fail, beyond if beyond in seen else None, first_pass, next(later_fails, None))


def _ends(seen: Mapping[int, Verdict]) -> tuple[int, int | None]:
    first_pass = min((index for index in seen if seen[index] is Verdict.PASS), default=None)
    fails = (index for index in seen if seen[index] is Verdict.FAIL and (first_pass is None or index < first_pass))
    return max(fails, default=START), first_pass


def _next(count: int, seen: Mapping[int, Verdict], patience: int, prefer: Callable[[int], bool]) -> int | None:
    last_fail, first_pass = _ends(seen)
    wall = min((index for index in seen if index > last_fail), default=None)
    if wall is None:
        return min(2 * last_fail + 2, count - 1) if last_fail < count - 1 else None
    if wall > last_fail + 1:
        return _middle(last_fail, wall, prefer)
    untried = next(
        (index for index in range(wall, count if first_pass is None else first_pass) if index not in seen), None
    )
    if untried is None:
        return None
    # The stretch that cannot be judged may be long, with the real boundary somewhere after it.
    if first_pass is not None and first_pass - (before := max(i for i in seen if i < first_pass)) > patience + 1:
        return _middle(before, first_pass, prefer)
    only_skips = all(seen[index] is Verdict.SKIP for index in range(wall, untried))
    must_go_on = only_skips and any(index > untried and seen[index] is not Verdict.SKIP for index in seen)
    return untried if untried - wall <= patience or must_go_on else None


def _middle(low: int, high: int, prefer: Callable[[int], bool]) -> int:
    """A preferred item is taken if it lies in the middle half, where it still cuts the gap well."""
    middle, margin = (low + high) // 2, max(1, (high - low) // 4)
    preferred = [index for index in range(low + margin, high - margin + 1) if prefer(index)]
    return min(preferred, key=lambda index: abs(index - middle), default=middle)
