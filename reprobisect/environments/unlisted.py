"""Nightlies that the index no longer lists. It hides wheels long before it deletes them, so an address may answer."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from itertools import pairwise
from urllib.parse import quote

from packaging.version import Version

from reprobisect.environments.build import Build, day_of
from reprobisect.environments.pages import Pages, Unreachable, Wheel, on_host_of
from reprobisect.model.copying import replace

_LONGEST_PAUSE = timedelta(days=30)
# Linux wheels changed their platform tag from November 2024, one variant at a time.
_OLD_TAG, _NEW_TAG, _OLD_TAG_UNTIL = "-linux_", "-manylinux_2_28_", date(2025, 2, 1)


def start_of_listing(listed: Sequence[Build]) -> Build:
    """The oldest of the nightlies that run up to today. Before a long gap lies only what a frozen page still lists."""
    after_gaps = [b for a, b in pairwise(listed) if a.day and b.day and b.day - a.day > _LONGEST_PAUSE]
    return after_gaps[-1] if after_gaps else listed[0]


class Unlisted:
    def __init__(self, pages: Pages, variants: Sequence[Sequence[Build]]) -> None:
        """`variants` holds what each variant lists, best first. Its newest nightly shows what addresses are like."""
        self._pages = pages
        self._models = [max(builds, key=lambda build: build.version.dev or 0) for builds in variants if builds]
        self._answered: dict[str, bool] = {}

    def find(self, version: Version, python: str | None = None) -> Build | None:
        """With the wheels for one Python, or else for all."""
        day = day_of(version)
        if day is None:
            return None
        for model in self._models:
            wanted = [wheel for wheel in model.wheels if python is None or python in wheel.pythons]
            # A retired variant has nothing later than its last listed night.
            if wanted and model.day and day <= model.day:
                with ThreadPoolExecutor(len(wanted)) as pool:
                    wheels = [pool.submit(self._like, wheel, model, version, day) for wheel in wanted]
                if there := tuple(filter(None, (wheel.result() for wheel in wheels))):
                    return replace(model, version=version, wheels=there)
        return None

    def _like(self, listed: Wheel, model: Build, version: Version, day: date) -> Wheel | None:
        local = f"+{listed.version.local}" if listed.version.local else ""
        url = next(filter(self._answers, self._addresses(listed, model, version, day)), None)
        return replace(listed, version=Version(f"{version}{local}"), url=url) if url else None

    def _addresses(self, listed: Wheel, model: Build, version: Version, day: date) -> Iterator[str]:
        """Pages link to a second host, which has only what was built since it was added."""
        linked = listed.url.partition("#")[0]
        for known in dict.fromkeys([linked, on_host_of(model.channel or linked, linked)]):
            # A refusal means "absent" only from a host that serves a listed wheel.
            if self._answers(known):
                guess = known.replace(quote(listed.version.public), str(version))
                yield guess
                if day < _OLD_TAG_UNTIL:
                    yield guess.replace(_NEW_TAG, _OLD_TAG)

    def _answers(self, url: str) -> bool:
        if url not in self._answered:
            try:
                self._answered[url] = self._pages.request("HEAD", url).is_success
            except Unreachable:
                self._answered[url] = False
        return self._answered[url]
