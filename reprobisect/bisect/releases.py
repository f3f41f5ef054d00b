"""The releases between which a failure appeared, and went away."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.search import START, Edge, search
from reprobisect.environments import Build, InstallFailed, Unavailable
from reprobisect.model import Bisection, Boundary, Kind, Probe, Stopped, Verdict
from reprobisect.model.text import count

_MORE_SERIES = 3


NOT_SEARCHED = Boundary("none", summary="Not searched: that way lies outside --good and --bad.")


def usual_oldest(package: str) -> Version:
    return Version("2.0" if package == "torch" else "0")


def not_good(probe: Probe) -> Boundary:
    what = "fails too" if probe.verdict is Verdict.FAIL else f"does not pass ({probe.detail})"
    return Boundary("unknown", summary=f"Unknown: --good {probe.version} {what}.")


def bisect_releases(
    builds: Builds, oldest: Version | None = None, good: Build | None = None, worked_in: Sequence[str] = ()
) -> Bisection:
    """`oldest` is how far back to look. By default that is 2.0 for torch, and the start if that is older.

    Nothing beyond `good` is tried. `worked_in` is only the reporter's word, and just says where to look first.
    """
    start = Version(builds.oracle.home.version)
    floor = oldest or usual_oldest(builds.package)
    try:
        releases = builds.environments.catalog.releases(builds.package)
        if good:
            return _up_to(good, builds, releases)
    except (InstallFailed, Stopped) as error:
        unknown = Boundary("unknown", summary=f"Unknown: {error}.")
        return Bisection(builds.in_order, unknown, unknown, builds.package)
    hint = _first_older(builds, worked_in, oldest or Version("0"), start)
    older = [
        build for build in reversed(releases) if min(floor, hint.version if hint else floor) <= build.version < start
    ]
    newer = [build for build in releases if build.version > start]
    # Side by side, so that one direction installs while the other runs.
    introduced, fixed = builds.oracle.runner.each(
        _Direction.boundary, [_Direction(builds, older, True, hint), _Direction(builds, newer, False)]
    )
    return Bisection(builds.in_order, introduced, fixed, builds.package)


def _first_older(builds: Builds, versions: Sequence[str], floor: Version, start: Version) -> Build | None:
    for version in versions:
        with contextlib.suppress(Unavailable):
            build = builds.environments.catalog.find(builds.package, version)
            if floor <= build.version < start and not build.version.is_devrelease:
                return build
    return None


def _up_to(good: Build, builds: Builds, releases: Sequence[Build]) -> Bisection:
    start = Version(builds.oracle.home.version)
    backward = good.version < start
    low, high = sorted((start, good.version))
    inside = [build for build in releases if low < build.version < high]
    boundary = None
    if builds.probe(good).verdict is Verdict.PASS:
        boundary = _Direction(builds, [*(inside[::-1] if backward else inside), good], backward, good).boundary()
    # The search repeats the pass that its boundary rests on, and may have found that this one was luck.
    if boundary is None or builds.probe(good).verdict is not Verdict.PASS:
        boundary = not_good(builds.probe(good))
    edges = (boundary, NOT_SEARCHED) if backward else (NOT_SEARCHED, boundary)
    return Bisection(builds.in_order, *edges, builds.package)


@dataclass
class _Direction:
    builds: Builds
    releases: Sequence[Build]
    """Leading away from the start."""
    backward: bool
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
            return Boundary("unknown", summary=f"Unknown: {error}.")

    def _search(self) -> Boundary:
        start = self.builds.oracle.home.version
        newest_patches = {build.series: build for build in sorted(self.releases, key=lambda build: build.version)}
        own_series = Version(start).release[:2]
        series = [
            build
            for build in self.releases
            if build == self.first
            or (build is newest_patches[build.series] and not (self.backward and build.series == own_series))
        ]
        edge = self._edge(series, _MORE_SERIES)
        near = None if edge.last_fail == START else series[edge.last_fail]
        failing = str(near.version) if near else start
        if edge.beyond is None:
            return Boundary("none", summary=self._no_boundary(failing, series[edge.last_fail + 1 :]))
        inside = self.releases[
            self.releases.index(near) + 1 if near else 0 : self.releases.index(series[edge.beyond]) + 1
        ]
        # A whole series that cannot run the program is not worth a second look.
        skipped = {build.series for build in series[edge.last_fail + 1 : edge.beyond]}
        inside = [build for build in inside if build.series not in skipped or build == inside[-1]]
        patch = self._edge(inside, 0)
        assert patch.beyond is not None
        last_fail = failing if patch.last_fail == START else str(inside[patch.last_fail].version)
        passing = inside[patch.nearest_pass] if patch.nearest_pass is not None else None
        if passing is None and edge.nearest_pass is not None and edge.nearest_pass - edge.beyond <= _MORE_SERIES:
            passing = series[edge.nearest_pass]
        returns = f" It fails again on {series[edge.comes_back].version}." if edge.comes_back is not None else ""
        return self._described(
            last_fail, self.builds.probe(inside[patch.beyond]), str(passing.version) if passing else None, returns
        )

    def _edge(self, builds: Sequence[Build], patience: int) -> Edge:
        known = {
            index: probe.verdict for index, b in enumerate(builds) if (probe := self.builds.tried.get(str(b.version)))
        }
        # Among patches, the change is nearly always at the first of a series.
        is_patches = patience == 0
        return search(
            len(builds),
            lambda index: self.builds.probe(builds[index]).verdict,
            known,
            patience,
            prefer=lambda index: (
                builds[index].version.micro == 0 if is_patches else self.builds.is_installed(builds[index])
            ),
        )

    def _no_boundary(self, last_fail: str, untestable: Sequence[Build]) -> str:
        if untestable:
            why = self.builds.probe(untestable[0]).detail
            way = "back" if self.backward else "forward"
            return f"It fails as far {way} as {last_fail}; {untestable[0].version} cannot run it: {why}."
        untried = sum(str(build.version) not in self.builds.tried for build in self.releases)
        between = f" Those between were not tried ({count(untried, 'release')})." if untried else ""
        if self.backward:
            return f"It already fails on {last_fail}, the oldest release searched.{between}"
        return f"Not fixed: the newest release, {last_fail}, still fails.{between}"

    def _described(self, last_fail: str, far: Probe, passing: str | None, returns: str) -> Boundary:
        before, after = (far.version, last_fail) if self.backward else (last_fail, far.version)
        if far.verdict is Verdict.PASS:
            summary = (
                f"A regression: {before} passes and {after} fails."
                if self.backward
                else f"Fixed: {before} fails and {after} passes."
            )
            return Boundary("flips", before, after, far.version, summary=summary + returns)
        was_crash = self.builds.oracle.signature.failure.kind is Kind.CRASH
        if far.size:
            summary = f"It fails on {last_fail}; {far.version} neither fails nor clearly passes: {far.detail}."
        elif self.backward:
            summary = f"It fails in this way from {after}; on {before} it fails differently ({far.detail})."
        elif was_crash and far.kind is Kind.EXCEPTION:
            summary = f"From {after} it no longer crashes, and rejects the input ({far.detail})."
        else:
            summary = f"From {after} it fails differently ({far.detail})."
        return Boundary(
            "changes",
            before,
            after,
            passing,
            summary=summary + (f" It {self.builds.prober.passes} on {passing}." if passing else "") + returns,
        )
