"""One compiled file in several versions, and what the step to the last of them changes."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from reprobisect.bisect.native.compiler import Compiled, Unit
from reprobisect.bisect.native.linking import Linked, Part
from reprobisect.bisect.native.listing import Listing, Scope
from reprobisect.bisect.native.replacement import Replacement, runs_on_loading, showing
from reprobisect.model import Cause
from reprobisect.model.grafting import Hindrance, Untried
from reprobisect.runner.native.names import plain_name


class Comparison(Struct, frozen=True, dict=True):
    unit: Unit
    versions: Sequence[Compiled]
    at_fault: str
    """The file whose change makes the last version differ: the unit's own, or a header."""

    @property
    def changed(self) -> set[str]:
        return self._steps[-1]

    def part(self, version: int) -> Part:
        """Whatever differs between any two versions is replaced in each."""
        replacement = Replacement(self._listings[version], set().union(*self._steps))
        return Part(self.unit, self.versions[version].assembly, replacement)

    def changed_functions(self, last: Linked) -> dict[int, Cause]:
        """By their offsets in the library."""
        names = (name for name in showing(self.changed, *self._listings[-2:]) if (self.unit, name) in last.offsets)
        return {last.offsets[self.unit, name]: Cause(self.at_fault, plain_name(name)) for name in names}

    def without_effect(self, last: Linked) -> Iterator[Untried]:
        """Changes to which nothing leads from the wheel's code, though something does in the file itself."""
        old, new = self._listings[-2:]
        if any(map(runs_on_loading, self.changed)):
            yield Untried(Hindrance.RUNS_ON_LOADING, (self.at_fault,))
        exported = (name for name, symbol in new.symbols.items() if symbol.scope is Scope.GLOBAL)
        cut_off = new.used_by([*exported, *new.initializers]) - new.used_by(last.ways_in[self.unit])
        stale = (name for name in sorted(self.changed & cut_off) if name in old.symbols and not runs_on_loading(name))
        if name := next(stale, None):
            yield Untried(Hindrance.NOT_REPLACED, (self.at_fault,), plain_name(name))

    @cached_property
    def _listings(self) -> list[Listing]:
        read = {version: Listing(version.assembly) for version in set(self.versions)}
        return [read[version] for version in self.versions]

    @cached_property
    def _steps(self) -> list[set[str]]:
        return [old.differences(new) for old, new in pairwise(self._listings)]
