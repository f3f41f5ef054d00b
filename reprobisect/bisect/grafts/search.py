"""The smallest set of units whose graft makes the failure pass. No I/O."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from reprobisect.bisect.grafts.units import Key
from reprobisect.model import Verdict

Group = tuple[Key, ...]
_ALONE = 12
_FILES = 6
_GROUP = 8
_MOST_REPAIRS = 2


@dataclass(frozen=True)
class Tried:
    verdict: Verdict
    lacks: Group = ()
    """For a graft that broke: the units that its error asks for."""


def flipping(
    ranked: Sequence[Key], attempt: Callable[[Sequence[Group]], list[Tried]], jobs: int, unlikely: Sequence[Key] = ()
) -> Iterator[Group]:
    """Sets that pass, and from which no unit can be left out.

    The likeliest units go alone, since grafts break each other. Then come whole files, for a change in several places,
    and then the rest in groups. A group that breaks is mended or halved. `attempt` tries several groups at once.
    The `unlikely` units are hundreds, and are tried only all together.
    """
    files = list(dict.fromkeys(key.file for key in ranked[: 2 * _ALONE]))[:_FILES]
    pending: list[tuple[Group, int]] = [((key,), 0) for key in ranked[:_ALONE]]
    pending += [(tuple(key for key in ranked if key.file == file), _MOST_REPAIRS) for file in files]
    pending += [(tuple(ranked[start : start + _GROUP]), 0) for start in range(_ALONE, len(ranked), _GROUP)]
    pending += [(tuple(ranked), _MOST_REPAIRS)] if ranked else []
    pending += [(tuple(unlikely), _MOST_REPAIRS)] if unlikely else []
    found: set[Key] = set()
    while batch := list(islice(_taken(pending, found), jobs)):
        follow_ups: list[tuple[Group, int]] = []
        for (group, repairs), tried in zip(batch, attempt([group for group, _ in batch]), strict=True):
            if tried.verdict is Verdict.PASS and found.isdisjoint(group):
                found.update(smallest := _smallest(group, attempt))
                yield smallest
            elif tried.verdict in (Verdict.OTHER, Verdict.SKIP) and repairs < _MOST_REPAIRS:
                if len(group) > 1 and not repairs:
                    follow_ups += [(half, 0) for half in _halves(group)]
                elif lacks := tuple(key for key in tried.lacks if key not in group):
                    follow_ups.append(((*group, *lacks), repairs + 1))
        pending[:0] = follow_ups


def _taken(pending: list[tuple[Group, int]], found: set[Key]) -> Iterator[tuple[Group, int]]:
    while pending:
        group, repairs = pending.pop(0)
        if rest := tuple(key for key in group if key not in found):
            yield rest, repairs


def _halves(group: Group) -> list[Group]:
    return [group[: len(group) // 2], group[len(group) // 2 :]]


def _smallest(group: Group, attempt: Callable[[Sequence[Group]], list[Tried]]) -> Group:
    """Zeller's ddmin, by leaving out ever smaller parts. The least likely units go first."""
    size = (len(group) + 1) // 2
    while len(group) > 1:
        rests = [(*group[:start], *group[start + size :]) for start in reversed(range(0, len(group), size))]
        pairs = (rests[start : start + 2] for start in range(0, len(rests), 2))
        passing = (
            rest
            for pair in pairs
            for rest, tried in zip(pair, attempt(pair), strict=True)
            if tried.verdict is Verdict.PASS
        )
        if rest := next(passing, None):
            group, size = rest, min(size, (len(rest) + 1) // 2)
        elif size == 1:
            break
        else:
            size = (size + 1) // 2
    return group
