"""Making grafts for one wheel and one program."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from reprobisect.bisect.history import History
from reprobisect.bisect.installed import Installed
from reprobisect.bisect.native import paths
from reprobisect.bisect.native.comparison import Comparison
from reprobisect.bisect.native.compiler import Compiled, Unit, compiled
from reprobisect.bisect.native.conditions import switches_around_changes
from reprobisect.bisect.native.linking import GRAFT, Linked, linked
from reprobisect.bisect.native.sources import Sources
from reprobisect.bisect.native.toolchain import Toolchain
from reprobisect.bisect.native.units import Units
from reprobisect.bisect.targets.overlay import Files, Overlay
from reprobisect.model import Cause, Environment, Failure, Kind, Progress, codec
from reprobisect.model.grafting import Hindrance, NoGraft, Untried
from reprobisect.runner import Runner
from reprobisect.runner.native.reach import LIBRARIES, Reach, reach
from reprobisect.runner.native.symbols import Origin, symbols_of
from reprobisect.runner.view import GUEST

QUICK_TO_COMPILE, AS_IN_THE_WHEEL = "-O0", "-O2"
_LOADS_THE_GRAFT = b"\nfrom torch._reprobisect_graft import apply as _apply_graft\n\n_apply_graft()\n"
_SHARE_OF_THE_LIMIT_FOR_A_HANG = 1 / 4


class Grafts(Struct, frozen=True):
    """Several versions of some files. The same functions of the wheel give way to each."""

    versions: Sequence[Linked]
    files: tuple[str, ...]
    """Those that were compiled."""
    changes: Mapping[int, Cause]
    """The functions of the last version that differ from the one before, by their offsets."""
    untried: tuple[Untried, ...]
    """What of that difference may have no effect."""


class NativeGrafter(Struct, frozen=True, dict=True):
    wheel: Environment
    installed: Installed
    history: History
    commit: str
    """Whose sources are taken for the wheel's."""
    source: str
    failure: Failure | None
    runner: Runner
    progress: Progress

    @cached_property
    def toolchain(self) -> Toolchain:
        """Raises NoGraft, as all that needs it does."""
        return Toolchain.of(self.wheel, self.runner, warm_for=self.source)

    @cached_property
    def sources(self) -> Sources:
        return Sources(lambda path: self.history.file_at(self.commit, path), self.toolchain.headers)

    @cached_property
    def units(self) -> Units:
        files = self.history.files_at(self.commit)
        return Units(files, self._origins_in_wheel, lambda: self._origins_that_ran, self.toolchain.capability)

    def grafts(self, versions: Sequence[Sources], optimization: str) -> Grafts:
        """The first version is the wheel's. Raises NoGraft."""
        before, after = versions[-2:]
        given = sorted({path for version in versions for path in version.given if paths.hindrance(path) is None})
        changed = [path for path in given if len({version.read(path) for version in versions}) > 1]
        chosen = self.units.for_change(changed, before, after)
        if not chosen.units:
            raise NoGraft(Hindrance.NOT_REACHED if chosen.untried else Hindrance.SAME_CODE)
        built = self._compiled(chosen.units, versions, optimization)
        comparisons = [Comparison(unit, built[unit], _at_fault(unit, changed, before, after)) for unit in built]
        untried = [*chosen.untried, *self._compiled_out(changed, before, after, built)]
        if not any(comparison.changed for comparison in comparisons):
            raise NoGraft(untried[0].why, untried[0].detail) if untried else NoGraft(Hindrance.SAME_CODE)
        parts = [[comparison.part(number) for comparison in comparisons] for number in range(len(versions))]
        libraries = linked(parts, self.toolchain)
        changes: dict[int, Cause] = {}
        for comparison in comparisons:
            changes |= comparison.changed_functions(libraries[-1])
            untried += comparison.without_effect(libraries[-1])
        files = tuple(dict.fromkeys(unit.path for unit in built))
        return Grafts(libraries, files, changes, tuple(dict.fromkeys(untried)))

    def target(self, label: str, graft: Linked, files: Files | None = None, commit: str | None = None) -> Overlay:
        """With `files`, such as changes in Python, laid over the wheel too."""
        files = files or {}
        start = files.get("torch/__init__.py") or self.installed.read("torch/__init__.py") or b""
        loader = {
            "torch/__init__.py": start + _LOADS_THE_GRAFT,
            "torch/_reprobisect_graft.py": (GUEST / "native/graft.py").read_bytes(),
            "torch/lib/reprobisect_graft.json": codec.dumps(graft.plan).encode(),
            f"torch/lib/{GRAFT}": graft.library,
        }
        return Overlay(label, self.wheel, self.installed, {**files, **loader}, self.runner.new_folder, commit)

    def reached(self, environment: Environment, watched: Mapping[str, Sequence[int]] | None = None) -> Reach:
        """A program that hangs has long since called all that it will."""
        timeout = self.runner.timeout_for(self.source)
        if self.failure and self.failure.kind is Kind.HANG:
            timeout *= _SHARE_OF_THE_LIMIT_FOR_A_HANG
        return reach(self.runner, self.source, environment, watched=watched, timeout=timeout)

    @cached_property
    def _origins_that_ran(self) -> list[Origin]:
        """Those of the failure's frames first, and then from the end of the run backwards."""
        self.progress.doing("seeing which native code runs")
        found = self.reached(self.wheel)
        if not found.is_known:
            raise NoGraft(Hindrance.MACHINE)
        frames = (*self.failure.native_frames, *reversed(self.failure.kernels)) if self.failure else ()
        places = [frame.file for frame in frames]
        origins = dict.fromkeys(origin for symbol in reversed(found.functions) for origin in symbol.near)
        return sorted(origins, key=lambda origin: [*places, origin.file].index(origin.file))

    def _origins_in_wheel(self) -> set[Origin]:
        tables = (symbols_of(self.toolchain.libraries / name) for name in LIBRARIES)
        return {origin for table in tables if table for origin in table.origins}

    def _compiled(
        self, units: Sequence[Unit], versions: Sequence[Sources], optimization: str
    ) -> dict[Unit, list[Compiled]]:
        def inputs(unit: Unit, version: Sources) -> tuple[Unit, tuple[tuple[str, bytes], ...]]:
            # A file that only the other version has is an empty one here.
            return unit, tuple({unit.path: b"", **version.beside_the_wheel(unit.path)}.items())

        wanted = {unit: [inputs(unit, version) for version in versions] for unit in units}
        jobs = list(dict.fromkeys(job for of_unit in wanted.values() for job in of_unit))
        self.progress.doing(f"compiling {', '.join(dict.fromkeys(unit.origin.file for unit in units))}")
        results = self.runner.each(lambda job: compiled(job[0], dict(job[1]), optimization, self.toolchain), jobs)
        built = {unit: [results[jobs.index(job)] for job in wanted[unit]] for unit in units}
        for of_unit in built.values():
            # Doing without a library may mend a bug by itself, so only like is compared with like.
            switches = [one.switched_off for one in of_unit]
            if unequal := frozenset.union(*switches) - frozenset.intersection(*switches):
                raise NoGraft(Hindrance.COMPILED_OUT, min(unequal))
        return built

    def _compiled_out(
        self, changed: Sequence[str], before: Sources, after: Sources, built: Mapping[Unit, Sequence[Compiled]]
    ) -> Iterator[Untried]:
        off = {switch for versions in built.values() for one in versions for switch in one.switched_off}
        for path in changed:
            for switch in sorted(switches_around_changes(before.read(path), after.read(path))):
                if switch in off or (switch.startswith("USE_") and f"-D{switch}" not in self.toolchain.options):
                    yield Untried(Hindrance.COMPILED_OUT, (path,), switch)


def _at_fault(unit: Unit, changed: Sequence[str], before: Sources, after: Sources) -> str:
    """The file whose change made the unit differ."""
    own = (unit.path, *sorted(after.included_by(unit.path).intersection(changed)))
    return next((path for path in own if before.read(path) != after.read(path)), unit.path)
