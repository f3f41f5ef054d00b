"""Narrowing a boundary between releases to one between nightlies."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

from msgspec import Struct
from packaging.version import Version

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.search import START, search
from reprobisect.environments import Build
from reprobisect.environments.build import day_of
from reprobisect.environments.unlisted import start_of_listing
from reprobisect.model import Verdict
from reprobisect.model.bisection import Direction, Fact, Saw
from reprobisect.model.copying import replace

_PATIENCE = 8
_MOST_TRIED_BEYOND = 3
_MOST_UNLISTED_DAYS = 200
# Nightlies are cut from a branch that trails main, so their dates place them only roughly.
_SLACK = timedelta(days=3)


class Span(Struct, frozen=True):
    """The closest builds known on either side of the change, and what else the search for them has seen."""

    before: str
    after: str
    facts: tuple[Fact, ...] = ()


class Nightlies(Struct, dict=True):
    builds: Builds
    direction: Direction
    history: History | None

    def __post_init__(self) -> None:
        self.listed = self.builds.within_reach(self.builds.environments.catalog.nightlies(self.builds.package))

    def passing_beyond(self, failing: str) -> str | None:
        """The farthest nightly on that side of a failing build that runs, if it passes."""
        if self.direction is Direction.FORWARD:
            farthest_first = [build for build in reversed(self.listed) if build.version > Version(failing)]
        else:
            farthest_first = [build for build in self.listed if build.version < Version(failing)]
        for build in farthest_first[:_MOST_TRIED_BEYOND]:
            probe = self.builds.probe(build)
            if probe.verdict is Verdict.FAIL:
                return None
            if probe.verdict is Verdict.PASS:
                return probe.version if self.builds.confirm(probe.version) else None
        return None

    def narrow(self, before: str, after: str) -> Span:
        older, newer = Version(before), Version(after)
        if older.release[:2] == newer.release[:2] and not older.is_devrelease:
            return Span(before, after, (Fact(Saw.ONE_BRANCH),))
        series = [f"{version.major}.{version.minor}.0" for version in (newer, older)]
        span = self._search(before, after, self.listed)
        older, newer = Version(span.before), Version(span.after)
        if self.builds.environments.is_offline:
            first, last = day_of(older), day_of(newer)
            is_one_night = first and last and (last - first).days <= 1
            return span if is_one_night else replace(span, facts=(*span.facts, Fact(Saw.ONLY_CACHED_NIGHTLIES)))
        start = start_of_listing(self.listed)
        if self._is_within_listing(older, newer, start.version):
            return span
        span = self._search(span.before, span.after, self._unlisted(older, newer, series, start.day))
        if Version(span.before).is_devrelease:
            return span
        return replace(span, facts=(Fact(Saw.OLDER_THAN_NIGHTLIES, other=str(start.version)),))

    @staticmethod
    def _is_within_listing(older: Version, newer: Version, start: Version) -> bool:
        if older.is_devrelease:
            return (older.dev or 0) >= (start.dev or 0)
        return start < older and newer.is_devrelease

    def _is_after(self, nightly: Version, other: Version) -> bool:
        """A release stands at its branch cut. Without the history, the nightly's version tells its side."""
        if other.is_devrelease:
            return (nightly.dev or 0) > (other.dev or 0)
        cut, day = self._cut(other), day_of(nightly)
        source = self.history.nightly_sources.get(day) if self.history and day else None
        return source in self.history.since(cut) if self.history and cut and source else nightly > other

    def _cut(self, release: Version) -> str | None:
        commit = self.builds.tried[str(release)].git_version
        with contextlib.suppress(NoHistory):
            return self.history.branch_cut(commit) if self.history and commit else None
        return None

    def _day(self, version: Version) -> date | None:
        if version.is_devrelease:
            return day_of(version)
        cut = self._cut(version)
        return self.history.day_of(cut) if self.history and cut else None

    def _search(self, before: str, after: str, nightlies: Sequence[Build]) -> Span:
        between = [
            build
            for build in nightlies
            if self._is_after(build.version, Version(before))
            and not self._is_after(build.version, Version(after))
            and str(build.version) != after
        ]
        failing, passing = self.direction.failing_first(before, after)
        away = between if self.direction is Direction.FORWARD else between[::-1]
        known = self.builds.known_verdicts(away)
        upcoming: list[Build] = []

        def probe(index: int) -> Verdict:
            self.builds.fetch_ahead(away[index], *upcoming)
            upcoming.clear()
            return self.builds.probe(away[index]).verdict

        try:
            edge = search(
                len(away) + 1,
                probe,
                known | {len(away): Verdict.PASS},
                _PATIENCE,
                prefer=lambda index: self.builds.is_installed(away[index]),
                expect=lambda index: upcoming.append(away[index]),
            )
        finally:
            self.builds.finish_fetching()
        assert edge.nearest_pass is not None
        versions = [*(str(build.version) for build in away), passing]
        if not self.builds.confirm(versions[edge.nearest_pass]) and edge.nearest_pass < len(away):
            return self._search(before, after, nightlies)
        if edge.last_fail != START:
            failing = versions[edge.last_fail]
        span = Span(*self.direction.older_first(failing, versions[edge.nearest_pass]))
        if edge.comes_back is None:
            return span
        return replace(span, facts=(Fact(Saw.COMES_AND_GOES, versions[edge.comes_back]),))

    def _unlisted(self, older: Version, newer: Version, bases: Sequence[str], listed_from: date | None) -> list[Build]:
        last, python = self._day(newer), self.builds.needs.python
        end = min(filter(None, (last and last + _SLACK, listed_from)), default=None)
        if end is None:
            return []
        first = self._day(older) or end - timedelta(days=_MOST_UNLISTED_DAYS)
        days = [
            end - timedelta(days=back) for back in range(min((end - first + _SLACK).days, _MOST_UNLISTED_DAYS), -1, -1)
        ]
        self.builds.progress.doing(f"asking for {len(days)} days of nightlies that the index no longer lists")
        unlisted = self.builds.environments.catalog.unlisted(self.builds.package)

        def built_on(day: date) -> Build | None:
            guesses = (Version(f"{base}.dev{day:%Y%m%d}") for base in bases)
            return next(filter(None, (unlisted.find(guess, python) for guess in guesses if guess != newer)), None)

        with ThreadPoolExecutor(8) as pool:
            return list(filter(None, pool.map(built_on, days)))
