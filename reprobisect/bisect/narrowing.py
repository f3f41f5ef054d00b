"""From a boundary between releases, on to nightlies, the cause and the commit, as far as what is in reach allows."""

import contextlib
from collections.abc import Callable, Iterator

from msgspec import Struct
from packaging.version import Version

from reprobisect.bisect.boundaries import flip
from reprobisect.bisect.builds import Builds
from reprobisect.bisect.commits import Base, CommitSearch
from reprobisect.bisect.companions import blame
from reprobisect.bisect.grafts.cause import Found, Grafter, Wheel, diff
from reprobisect.bisect.grafts.search import Group
from reprobisect.bisect.grafts.stand_in import quickest
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.installed import Installed
from reprobisect.bisect.nightlies import Nightlies
from reprobisect.bisect.offline import with_its_gap
from reprobisect.environments import InstallFailed, Unavailable
from reprobisect.environments.pairing import COMPANIONS
from reprobisect.model import Bisection, Boundary, Cause, Environment, Verdict
from reprobisect.model.bisection import Direction, Fact, Saw
from reprobisect.model.copying import replace
from reprobisect.symptoms import Bug

_BY_REVERSE_GRAFT = {Verdict.FAIL: Saw.CAUSE, Verdict.PASS: Saw.REVERSE_GRAFT_PASSES}


class Narrowing(Struct):
    builds: Builds
    history: Callable[[], History]
    """Raises NoHistory."""
    words: str
    """Those of the program and the report, which hint at the cause."""
    build_command: str | None = None
    is_bounded: bool = False
    """Nothing outside the user's two ends may be installed."""
    small: Bug | None = None
    """The bug in its smallest known program."""
    _commit_probes: int = 0

    def steps(self, found: Bisection) -> Iterator[Bisection]:
        """Yields after each step, so that an interruption keeps the steps before it."""
        for direction in Direction:
            for boundary in self._steps(found.towards(direction), direction):
                found = found.with_boundary(direction, boundary)
                found = replace(found, builds=self.builds.in_order, commit_probes=self._commit_probes)
                yield found

    def _steps(self, boundary: Boundary, direction: Direction) -> Iterator[Boundary]:
        try:
            if (boundary.outcome == "none" or boundary.ends_with_the_cache) and not self.is_bounded:
                boundary = self._beyond_releases(boundary, direction)
                yield boundary
            if boundary.outcome != "flips":
                return
            boundary = self._between_nightlies(boundary, direction)
            yield boundary
            with contextlib.ExitStack() as leases:
                ends = [leases.enter_context(self.builds.environment(end)) for end in _ends(boundary, direction)]
                culprit, facts = blame(self.builds.prober, *ends)
                boundary = boundary.with_details(*facts)
                yield boundary
                failing, passing = (self._wheel(end, culprit) for end in ends)
                found = self._cause(failing, passing)
                boundary = _with_cause(boundary, found, failing, passing, direction)
                yield boundary
                if self._is_in_own_history(culprit, found.units, failing):
                    yield self._commit(boundary, direction, found.units, failing, passing)
        except (InstallFailed, Unavailable, NoHistory) as why:
            yield boundary.with_details(Fact(Saw.STOPPED, detail=str(why)))

    def _beyond_releases(self, boundary: Boundary, direction: Direction) -> Boundary:
        """A fix may not be in any release yet, and a package may have no release older than its nightlies."""
        failing = [probe.version for probe in self.builds.in_order if probe.verdict is Verdict.FAIL]
        farthest = failing[-1] if direction is Direction.FORWARD else failing[0]
        if direction is Direction.BACKWARD and not Version(farthest).is_devrelease:
            return boundary
        passing = Nightlies(self.builds, direction, None).passing_beyond(farthest)
        return self._flip(farthest, passing, direction) if passing else boundary

    def _flip(self, failing: str, passing: str, direction: Direction) -> Boundary:
        return with_its_gap(flip(failing, self.builds.tried[passing], direction), self.builds)

    def _between_nightlies(self, boundary: Boundary, direction: Direction) -> Boundary:
        catalog = self.builds.environments.catalog
        if not (self.builds.environments.is_offline or catalog.nightlies(self.builds.package)):
            return boundary.with_details(Fact(Saw.NO_NIGHTLIES if catalog.index else Saw.NO_INDEX))
        history = None
        with contextlib.suppress(NoHistory):
            history = self.history()
        assert boundary.before and boundary.after
        span = Nightlies(self.builds, direction, history).narrow(boundary.before, boundary.after)
        if (span.before, span.after) == (boundary.before, boundary.after):
            return boundary.with_details(*span.facts)
        failing, passing = direction.failing_first(span.before, span.after)
        wider = Fact(Saw.NARROWED_FROM, *_ends(boundary, direction))
        return self._flip(failing, passing, direction).with_details(wider, *span.facts)

    def _wheel(self, end: Environment, culprit: str | None) -> Wheel:
        """Where it is unknown which package is at fault, it has the files of all, and the grafts can tell."""
        own = self.builds.package
        packages = [culprit] if culprit else [own, *sorted({"torch", *COMPANIONS} - {own})]
        installed = Installed.of_all(end, packages)
        if installed is None:
            raise Unavailable(f"the files of {packages[0]} were not found in its environment")
        return Wheel(end, installed)

    def _cause(self, failing: Wheel, passing: Wheel) -> Found:
        prober = self.builds.prober
        searching = quickest(prober, self.small, failing.environment, passing.environment) if self.small else prober
        found = Grafter(searching, failing, passing, self.words, prober).find()
        prober.oracle.runner.cool_down()  # The leases of these environments are about to end.
        return found

    def _is_in_own_history(self, culprit: str | None, cause: Group, failing: Wheel) -> bool:
        """A companion's commits are in another repository."""
        own = Installed.find(failing.environment)
        if own is None or culprit not in (None, self.builds.package):
            return False
        return all(key.file.split("/")[0] in own.names for key in cause)

    def _commit(
        self, boundary: Boundary, direction: Direction, cause: Group, failing: Wheel, passing: Wheel
    ) -> Boundary:
        try:
            history = self.history()
        except NoHistory as why:
            return boundary.with_details(Fact(Saw.NO_HISTORY, detail=str(why)))
        bases = [
            Base(wheel, history.commit_of(version, self.builds.tried[version].git_version))
            for wheel, version in zip((failing, passing), _ends(boundary, direction), strict=True)
        ]
        older, newer = direction.older_first(bases[0].commit, bases[1].commit)
        commits = CommitSearch(self.builds.prober, history, older, newer, direction, bases)
        answer = commits.by_whole_trees(boundary)
        if cause and not _is_proven(answer):
            by_grafts = commits.by_grafts(boundary, cause)
            if answer is None or _is_proven(by_grafts):
                answer = by_grafts
        if not boundary.cause and not _is_proven(answer):
            by_native_grafts = commits.by_native_grafts(boundary)
            if answer is None or _is_proven(by_native_grafts):
                answer = by_native_grafts
        if self.build_command and not _is_proven(answer):
            answer = commits.by_building(boundary, self.build_command, self.builds.environments.budget)
        self._commit_probes += commits.probes
        return answer or commits.unproven(boundary)


def _is_proven(answer: Boundary | None) -> bool:
    return answer is not None and answer.commit is not None


def _with_cause(boundary: Boundary, found: Found, failing: Wheel, passing: Wheel, direction: Direction) -> Boundary:
    if not found.units:
        return boundary.with_details(Fact(Saw.NO_CAUSE, effort=found.effort))
    saw = _BY_REVERSE_GRAFT.get(found.reverse or Verdict.SKIP, Saw.REVERSE_GRAFT_UNJUDGED)
    older, newer = direction.older_first(failing.tree, passing.tree)
    boundary = replace(
        boundary.with_details(Fact(saw, failing.environment.label, passing.environment.label)),
        reverse_graft=found.reverse,
        diff=diff(older, newer, found.units),
    )
    units = tuple(Cause(key.file, key.name) for key in found.units)
    return replace(boundary, cause=units) if saw is Saw.CAUSE else replace(boundary, suspects=units)


def _ends(boundary: Boundary, direction: Direction) -> tuple[str, str]:
    """The failing build and the passing one."""
    assert boundary.before and boundary.after
    return direction.failing_first(boundary.before, boundary.after)
