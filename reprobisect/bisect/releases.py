"""The releases between which a failure appeared, and went away."""

import contextlib
from collections.abc import Callable, Sequence

from msgspec import Struct
from packaging.version import Version

from reprobisect.bisect.boundaries import flip, interrupted, not_good, unsearched
from reprobisect.bisect.builds import Builds
from reprobisect.bisect.offline import as_far_as_cached, with_its_gap
from reprobisect.bisect.search import START, Edge, search
from reprobisect.environments import Build, InstallFailed, Unavailable
from reprobisect.model import Bisection, Boundary, Kind, Probe, Stopped, Verdict
from reprobisect.model.bisection import Direction, Fact, Saw
from reprobisect.model.copying import replace

_MORE_SERIES = 3


def usual_oldest(package: str) -> Version:
    return Version("2.0" if package == "torch" else "0")


def bisect_releases(
    builds: Builds, oldest: Version | None = None, good: Build | None = None, worked_in: Sequence[str] = ()
) -> Bisection:
    """`oldest` is how far back to look. By default that is 2.0 for torch, and the start if that is older.

    Nothing beyond `good` is tried. `worked_in` is only the reporter's word, and just says where to look first.
    """
    start = Version(builds.oracle.home.version)
    floor = oldest or usual_oldest(builds.package)
    try:
        releases = builds.within_reach(builds.environments.catalog.releases(builds.package))
        if good:
            return _up_to(good, builds, releases)
    except (InstallFailed, Stopped) as error:
        unknown = interrupted(error)
        return replace(unsearched(builds.in_order, builds.prober), introduced=unknown, fixed=unknown)
    hint = _first_older(builds, worked_in, oldest or Version("0"), start)
    if hint:
        floor = min(floor, hint.version)
    older = [build for build in reversed(releases) if floor <= build.version < start]
    newer = [build for build in releases if build.version > start]
    searches = [
        _ReleaseSearch(builds, older, Direction.BACKWARD, hint),
        _ReleaseSearch(builds, newer, Direction.FORWARD),
    ]
    # Side by side, so that one direction installs while the other runs.
    introduced, fixed = builds.oracle.runner.each(_ReleaseSearch.boundary, searches)
    introduced = as_far_as_cached(introduced, Direction.BACKWARD, floor, builds)
    fixed = as_far_as_cached(fixed, Direction.FORWARD, floor, builds)
    return replace(unsearched(builds.in_order, builds.prober), introduced=introduced, fixed=fixed)


def _first_older(builds: Builds, versions: Sequence[str], floor: Version, start: Version) -> Build | None:
    for version in versions:
        with contextlib.suppress(Unavailable):
            build = builds.environments.catalog.find(builds.package, version)
            if floor <= build.version < start and not build.version.is_devrelease:
                return build
    return None


def _up_to(good: Build, builds: Builds, releases: Sequence[Build]) -> Bisection:
    start = Version(builds.oracle.home.version)
    low, high = sorted((start, good.version))
    inside = [build for build in releases if low < build.version < high]
    direction = Direction.FORWARD
    if good.version < start:
        direction, inside = Direction.BACKWARD, inside[::-1]
    boundary = None
    if builds.probe(good).verdict is Verdict.PASS:
        boundary = _ReleaseSearch(builds, [*inside, good], direction, good).boundary()
    # The search repeats the pass that its boundary rests on, and may have found that this one was luck.
    if boundary is None or builds.probe(good).verdict is not Verdict.PASS:
        boundary = not_good(builds.probe(good))
    return unsearched(builds.in_order, builds.prober).with_boundary(direction, with_its_gap(boundary, builds))


class _ReleaseSearch(Struct):
    builds: Builds
    releases: Sequence[Build]
    """Leading away from the start."""
    direction: Direction
    first: Build | None = None
    """One that is said to pass."""

    def boundary(self) -> Boundary:
        try:
            if self.first:
                self.builds.probe(self.first)
            while (found := self._search()).nearest_pass and not self.builds.confirm(found.nearest_pass):
                pass  # That pass was luck, and the search now knows it.
            return found
        except (InstallFailed, Stopped) as error:
            return interrupted(error)

    def _search(self) -> Boundary:
        series = self._one_of_each_series()
        edge = self._edge(series, _MORE_SERIES, prefer=self.builds.is_installed)
        failing, first = self.builds.oracle.home.version, 0
        if edge.last_fail != START:
            failing, first = str(series[edge.last_fail].version), self.releases.index(series[edge.last_fail]) + 1
        if edge.beyond is None:
            return Boundary("none", answer=self._no_boundary(failing, series[edge.last_fail + 1 :]))
        inside = self.releases[first : self.releases.index(series[edge.beyond]) + 1]
        # A whole series that cannot run the program is not worth a second look.
        skipped = {build.series for build in series[edge.last_fail + 1 : edge.beyond]}
        inside = [build for build in inside if build.series not in skipped or build == inside[-1]]
        # Among patches, the change is nearly always at the first of a series.
        patch = self._edge(inside, 0, prefer=lambda build: build.version.micro == 0)
        assert patch.beyond is not None
        if patch.last_fail != START:
            failing = str(inside[patch.last_fail].version)
        passing = None
        if patch.nearest_pass is not None:
            passing = str(inside[patch.nearest_pass].version)
        elif edge.nearest_pass is not None and edge.nearest_pass - edge.beyond <= _MORE_SERIES:
            passing = str(series[edge.nearest_pass].version)
        far = self.builds.probe(inside[patch.beyond])
        found = self._between(failing, far, passing)
        if edge.comes_back is None or far.is_changed:
            return found
        return replace(found, answer=(*found.answer, Fact(Saw.FAILS_AGAIN, str(series[edge.comes_back].version))))

    def _one_of_each_series(self) -> list[Build]:
        """The newest patch of each, and the build that is said to pass."""
        newest_patches = {build.series: build for build in sorted(self.releases, key=lambda build: build.version)}
        if self.direction is Direction.BACKWARD:  # The start stands for its own series.
            own_series = Version(self.builds.oracle.home.version).release[:2]
            newest_patches = {series: build for series, build in newest_patches.items() if series != own_series}
        return [build for build in self.releases if build == self.first or build is newest_patches.get(build.series)]

    def _edge(self, builds: Sequence[Build], patience: int, prefer: Callable[[Build], bool]) -> Edge:
        return search(
            len(builds),
            lambda index: self.builds.probe(builds[index]).verdict,
            self.builds.known_verdicts(builds),
            patience,
            prefer=lambda index: prefer(builds[index]),
        )

    def _no_boundary(self, last_fail: str, untestable: Sequence[Build]) -> tuple[Fact, ...]:
        if untestable:
            skipped = self.builds.probe(untestable[0])
            return (Fact(Saw.REST_CANNOT_RUN, last_fail, skipped.version, skipped.detail),)
        fails = Fact(Saw.FAILS_THROUGHOUT, last_fail)
        untried = [build for build in self.releases if str(build.version) not in self.builds.tried]
        return (fails, Fact(Saw.RELEASES_UNTRIED, untried=len(untried))) if untried else (fails,)

    def _between(self, last_fail: str, far: Probe, passing: str | None) -> Boundary:
        if far.verdict is Verdict.PASS:
            return flip(last_fail, far, self.direction)
        answer = [Fact(self._how_it_differs(far), last_fail, far.version, far.detail)]
        if passing:
            answer.append(Fact(Saw.PASSES_FURTHER_ON, other=passing))
        before, after = self.direction.older_first(last_fail, far.version)
        return Boundary("changes", before, after, passing, answer=tuple(answer))

    def _how_it_differs(self, far: Probe) -> Saw:
        if far.size:
            return Saw.UNCLEAR_MEASURE
        was_crash = self.builds.oracle.signature.failure.kind is Kind.CRASH
        if self.direction is Direction.FORWARD and was_crash and far.kind is Kind.EXCEPTION:
            return Saw.REJECTS_THE_INPUT
        return Saw.ANOTHER_FAILURE
