"""Which files to compile for a change, and for which instruction sets."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct, field

from reprobisect.bisect.native import headers, paths
from reprobisect.bisect.native.compiler import Unit
from reprobisect.bisect.native.sources import Sources
from reprobisect.model.grafting import Hindrance, Untried
from reprobisect.runner.native.symbols import Origin

_MOST_UNITS = 6
_MOST_THAT_ONLY_MAY_USE_A_HEADER = 2
_CAPABILITIES = ("DEFAULT", "AVX2", "AVX512")
# Most kernels have no version for AVX512, and such a CPU then takes that for AVX2.
_MAY_BE_PICKED = {"DEFAULT": ("DEFAULT",), "AVX2": ("AVX2",), "AVX512": ("AVX512", "AVX2")}


class Chosen(Struct):
    units: list[Unit] = field(default_factory=list)
    untried: list[Untried] = field(default_factory=list)


class Units(Struct, frozen=True, dict=True):
    files: Sequence[str]
    """All those of the repository."""
    in_wheel: Callable[[], set[Origin]]
    origins_that_ran: Callable[[], Sequence[Origin]]
    """The likeliest to hold the bug first. It takes a run to know them."""
    capability: str

    @cached_property
    def that_ran(self) -> list[Unit]:
        """The wheel knows no folders, so a name may stand for several files."""
        by_name: dict[tuple[str, bool], list[str]] = {}
        for path in self.files:
            if paths.hindrance(path) is None:
                by_name.setdefault((paths.name_of(path), paths.is_kernel(path)), []).append(path)
        origins = (origin for origin in self.origins_that_ran() if origin.capability in (None, *_CAPABILITIES))
        return [
            Unit(path, origin.capability)
            for origin in origins
            for path in by_name.get((origin.file, origin.capability is not None), ())
        ]

    def for_change(self, changed: Sequence[str], before: Sources, after: Sources) -> Chosen:
        chosen = Chosen()
        for path in (path for path in changed if not paths.is_header(path)):
            units = list(self._of_source(path))
            chosen.units += units
            if not units:
                chosen.untried.append(Untried(Hindrance.NOT_REACHED, (path,)))
        for path in filter(paths.is_header, changed):
            self._add_users(path, before, after, chosen)
        chosen.units = list(dict.fromkeys(chosen.units))
        if len(chosen.units) > _MOST_UNITS:
            chosen.units.sort(key=lambda unit: [*self.that_ran, unit].index(unit))
            rest = dict.fromkeys(unit.path for unit in chosen.units[_MOST_UNITS:])
            chosen.untried.append(Untried(Hindrance.TOO_MANY, tuple(rest)))
            del chosen.units[_MOST_UNITS:]
        return chosen

    def users_of(self, header: str, before: Sources, after: Sources) -> Iterator[Unit]:
        """Of the files that ran, those whose code the change may alter."""
        changed = headers.changed_definitions(before.read(header), after.read(header))
        for unit in self.that_ran if changed else ():
            included = after.included_by(unit.path)
            if header in included and headers.may_use(after.read(unit.path), map(after.read, included), changed):
                yield unit

    def _of_source(self, path: str) -> Iterator[Unit]:
        name = paths.name_of(path)
        if not paths.is_kernel(path):
            yield Unit(path)
        elif Origin(name, "DEFAULT") in self.in_wheel():
            ran = (origin for origin in self.origins_that_ran() if origin.capability in _CAPABILITIES)
            yield from (Unit(path, origin.capability) for origin in ran if origin.file == name)
        else:
            yield from (Unit(path, capability) for capability in _MAY_BE_PICKED[self.capability])

    def _add_users(self, header: str, before: Sources, after: Sources, chosen: Chosen) -> None:
        """Those that name what has changed. Only if there are none, some that may use it through other headers."""
        changed = headers.changed_definitions(before.read(header), after.read(header))
        users = list(self.users_of(header, before, after))
        naming = [unit for unit in users if headers.names_them(after.read(unit.path), changed)]
        chosen.units += naming or users[:_MOST_THAT_ONLY_MAY_USE_A_HEADER]
        # Generated code, which cannot be compiled here, uses classes too.
        if not set(users) <= set(chosen.units) or any(definition.is_a_type for definition in changed):
            chosen.untried.append(Untried(Hindrance.OTHER_USERS, (header,)))
        elif changed and not any(header in after.included_by(unit.path) for unit in chosen.units):
            chosen.untried.append(Untried(Hindrance.NOT_REACHED, (header,)))
