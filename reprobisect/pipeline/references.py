"""Which builds a cost is measured against."""

import contextlib
from collections.abc import Iterator
from functools import partial
from itertools import chain

from packaging.version import Version

from reprobisect.environments import Build, Unavailable
from reprobisect.pipeline.start import Start
from reprobisect.symptoms import Reference, References

_SERIES_BACK = (1, 2, 4, 8)


def references(start: Start) -> References:
    return References(partial(_named, start), partial(_older, start))


def reference_named(label: str, start: Start) -> Reference | None:
    """The one that a stored effect was measured against."""
    return next((found for found in chain([_named(start)], _older(start)) if found and found.label == label), None)


def _named(start: Start) -> Reference | None:
    home, bench = start.home(), start.bench
    if ends := start.ends():
        commit = ends.base.at(ends.good, ends.history, bench.runner.new_folder)
        return Reference(commit.label, commit.environment)
    if good := start.good():
        return _wheel(start, good)
    for version in start.report.claim.worked_in if home.version else ():
        with contextlib.suppress(Unavailable):
            if (build := bench.environments.catalog.find(home.package, version)).version != Version(home.version):
                return _wheel(start, build)
    return None


def _older(start: Start) -> Iterator[Reference]:
    """The newest patch of ever older series."""
    from reprobisect.bisect.releases import usual_oldest

    home, settings = start.home(), start.bench.settings
    if not home.version:
        return
    floor = Version(settings.oldest) if settings.oldest else usual_oldest(home.package)
    own = Version(home.version)
    with contextlib.suppress(Unavailable):
        releases = [b for b in start.bench.environments.catalog.releases(home.package) if floor <= b.version < own]
        series = list({build.series: build for build in releases}.values())[::-1]
        steps = dict.fromkeys(min(back, len(series)) for back in _SERIES_BACK if series)
        yield from (_wheel(start, series[back - 1]) for back in steps)


def _wheel(start: Start, build: Build) -> Reference:
    return Reference(str(build), partial(start.bench.environments.get, build, start.needs()))
