"""Narrowing a boundary between releases to one between nightlies."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from urllib.parse import quote

from packaging.version import Version

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.search import START, search
from reprobisect.environments import Build
from reprobisect.environments.pages import Unreachable, Wheel
from reprobisect.model import Verdict

_PATIENCE = 8
_MOST_UNLISTED_DAYS = 200
# Nightlies are cut from a branch that trails main, so their dates place them only roughly.
_SLACK = timedelta(days=3)


@dataclass
class Nightlies:
    builds: Builds
    history: History | None

    def __post_init__(self) -> None:
        self.listed = self.builds.environments.catalog.nightlies(self.builds.package)
        self._cuts: dict[Version, date | None] = {}

    def passing_beyond(self, failing: str, later: bool) -> str | None:
        """The farthest nightly on that side of a failing build that runs, if it passes."""
        side = [
            build
            for build in self.listed
            if (build.version > Version(failing)) == later and str(build.version) != failing
        ]
        for build in (side[::-1] if later else side)[:3]:
            verdict = self.builds.probe(build).verdict
            if verdict in (Verdict.PASS, Verdict.FAIL):
                return str(build.version) if verdict is Verdict.PASS else None
        return None

    def narrow(self, failing: str, passing: str) -> tuple[str, str, str]:
        """The closest failing and passing builds, and what is worth saying about the search."""
        older, newer = sorted((Version(failing), Version(passing)))
        if older.release[:2] == newer.release[:2] and not older.is_devrelease:
            return failing, passing, "Both are releases of one branch, so no nightly lies between them."
        failing, passing, remark = self._search(
            failing, passing, [b for b in self.listed if self._lies_between(b, older, newer)]
        )
        older, newer = sorted((Version(failing), Version(passing)))
        if older.is_devrelease or (self.listed[0].version < older and newer.is_devrelease):
            return failing, passing, remark
        unlisted = self._unlisted(older, newer)
        self.builds.unlisted |= {str(build.version): build for build in unlisted}
        failing, passing, remark = self._search(failing, passing, unlisted)
        if not min(Version(failing), Version(passing)).is_devrelease:
            remark = (
                f"The change is older than the nightlies that the index has (listed from {self.listed[0].version})."
            )
        return failing, passing, remark

    def _lies_between(self, nightly: Build, older: Version, newer: Version) -> bool:
        """A release stands at its branch cut. Without the history, the nightly's version tells its side."""
        start, end, day = self._day(older), self._day(newer), _day_of(nightly.version)
        after_start = day > start - _SLACK * (not older.is_devrelease) if start and day else nightly.version > older
        before_end = day < end + _SLACK * (not newer.is_devrelease) if end and day else nightly.version < newer
        return after_start and before_end

    def _day(self, version: Version) -> date | None:
        if version.is_devrelease:
            return _day_of(version)
        if version not in self._cuts:
            commit = self.builds.tried[str(version)].git_version
            self._cuts[version] = None
            with contextlib.suppress(NoHistory):
                self._cuts[version] = self.history.branch_cut(commit) if self.history and commit else None
        return self._cuts[version]

    def _search(self, failing: str, passing: str, nightlies: Sequence[Build]) -> tuple[str, str, str]:
        away = list(nightlies if Version(failing) < Version(passing) else reversed(nightlies))
        known = {
            index: found.verdict
            for index, build in enumerate(away)
            if (found := self.builds.tried.get(str(build.version)))
        }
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
        remark = "" if edge.comes_back is None else f"It comes and goes: it fails again on {versions[edge.comes_back]}."
        return failing if edge.last_fail == START else versions[edge.last_fail], versions[edge.nearest_pass], remark

    def _unlisted(self, older: Version, newer: Version) -> list[Build]:
        """The index hides old wheels before it deletes them, so their addresses may still answer."""
        end = min(filter(None, (self._day(newer), _day_of(self.listed[0].version))), default=None)
        python = self.builds.needs.python
        template = next((wheel for wheel in self.listed[0].wheels if python in wheel.pythons), None)
        if end is None or template is None or not self._answers(template.url):
            return []
        first = self._day(older) or end - timedelta(days=_MOST_UNLISTED_DAYS)
        days = [
            end - timedelta(days=back) for back in range(min((end - first + _SLACK).days, _MOST_UNLISTED_DAYS), -1, -1)
        ]
        bases = dict.fromkeys(f"{version.major}.{version.minor}.0" for version in (newer, older))
        self.builds.progress.doing(f"asking for {len(days)} days of nightlies that the index no longer lists")
        guesses = [[self._like(template, Version(f"{base}.dev{day:%Y%m%d}")) for base in bases] for day in days]
        with ThreadPoolExecutor(8) as pool:
            found = pool.map(
                lambda builds: next((b for b in builds if b.version != newer and self._answers(b.wheels[0].url)), None),
                guesses,
            )
            return [build for build in found if build]

    def _like(self, template: Wheel, version: Version) -> Build:
        url = template.url.partition("#")[0].replace(quote(template.version.public), str(version))
        local = f"+{template.version.local}" if template.version.local else ""
        wheel = replace(template, version=Version(f"{version}{local}"), url=url)
        return replace(self.listed[0], version=version, wheels=(wheel,))

    def _answers(self, url: str) -> bool:
        try:
            return self.builds.environments.catalog.pages.request("HEAD", url).is_success
        except Unreachable:
            return False


def _day_of(version: Version) -> date | None:
    with contextlib.suppress(ValueError):
        return datetime.strptime(str(version.dev), "%Y%m%d").date()
    return None
