"""The smallest set of units whose graft makes the failure pass. No I/O."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from msgspec import Struct, field

from reprobisect.bisect.grafts.units import Key
from reprobisect.model import Verdict

Group = tuple[Key, ...]
_MOST_BREAKING = 12
_FILES = 6
_GROUP = 8
_MOST_REPAIRS = 2


class Tried(Struct, frozen=True):
    verdict: Verdict
    lacks: Group = ()
    """For a graft that broke: the units that its error asks for."""


Attempt = Callable[[Sequence[Group]], list[Tried]]


def flipping(
    ranked: Sequence[Key], attempt: Attempt, jobs: int, unlikely: Sequence[Key] = (), alone: int = 12
) -> Iterator[Group]:
    """Sets that pass, and from which no unit can be left out.

    The likeliest units go `alone`, since grafts break each other. Then come whole files, for a change in several
    places, and then the rest in groups. A group that breaks is mended or halved. `attempt` tries several at once.
    The `unlikely` units are hundreds, and are tried only all together.
    """
    search = _Search(ranked, attempt, jobs)
    files = list(dict.fromkeys(key.file for key in ranked[: 2 * alone]))[:_FILES]
    yield from search.among([(key,) for key in ranked[:alone]])
    yield from search.among([tuple(key for key in ranked if key.file == file) for file in files], _MOST_REPAIRS)
    for start, stop in ((alone, 3 * alone), (3 * alone, len(ranked))):
        yield from search.among(search.together(), _MOST_REPAIRS)
        rest = ranked[start:stop]
        yield from search.among([tuple(rest[first : first + _GROUP]) for first in range(0, len(rest), _GROUP)])
    yield from search.among([*search.together(), tuple(ranked), tuple(unlikely)], _MOST_REPAIRS)


class _Search(Struct):
    ranked: Sequence[Key]
    attempt: Attempt
    jobs: int
    _found: set[Key] = field(default_factory=set)
    _harmless: set[Key] = field(default_factory=set)
    """With these it fails as before."""
    _breaking: set[Key] = field(default_factory=set)
    _tried_together: Group = ()

    def together(self) -> list[Group]:
        """For a fix in several files: of its parts, each alone changes nothing, or breaks without the others."""
        harmless = tuple(key for key in self.ranked if key in self._harmless)
        if harmless == self._tried_together:
            return []
        self._tried_together = harmless
        breaking = [key for key in self.ranked if key in self._breaking and key not in self._harmless]
        return [harmless, *((key, *harmless) for key in breaking[:_MOST_BREAKING])]

    def among(self, groups: Sequence[Group], repairs_so_far: int = 0) -> Iterator[Group]:
        pending = [(group, repairs_so_far) for group in groups]
        while batch := list(islice(_taken(pending, self._found), self.jobs)):
            follow_ups: list[tuple[Group, int]] = []
            for (group, repairs), tried in zip(batch, self.attempt([group for group, _ in batch]), strict=True):
                if tried.verdict is Verdict.FAIL:
                    self._harmless.update(group)
                elif tried.verdict is Verdict.PASS:
                    if self._found.isdisjoint(group):
                        self._found.update(smallest := _smallest(group, self.attempt))
                        yield smallest
                elif len(group) > 1 and not repairs:
                    follow_ups += [(half, 0) for half in _halves(group)]
                elif repairs < _MOST_REPAIRS:
                    self._breaking.add(group[0])
                    if lacks := tuple(key for key in tried.lacks if key not in group):
                        follow_ups.append(((*group, *lacks), repairs + 1))
            pending[:0] = follow_ups


def _taken(pending: list[tuple[Group, int]], found: set[Key]) -> Iterator[tuple[Group, int]]:
    while pending:
        group, repairs = pending.pop(0)
        if rest := tuple(key for key in group if key not in found):
            yield rest, repairs


def _halves(group: Group) -> list[Group]:
    return [group[: len(group) // 2], group[len(group) // 2 :]]


def _smallest(group: Group, attempt: Attempt) -> Group:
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
