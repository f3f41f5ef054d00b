"""The build without the bug on which a smaller program must pass.

The nearer it is to the start, the less else has changed, and the fewer other bugs pass there by chance.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from packaging.version import Version

from reprobisect.case import Case
from reprobisect.environments import InstallFailed, Unavailable
from reprobisect.model import Environment, Verdict
from reprobisect.pipeline.work import Work

if TYPE_CHECKING:
    from reprobisect.bisect import Builds

_MOST_CACHED_TRIED = 3


def passing_build(case: Case, work: Work) -> Environment | None:
    """It stays leased until the command ends."""
    settings, builds = work.bench.settings, work.builds(case)
    if good := work.start.good():
        builds.probe(good)
    if not (settings.python or settings.good or work.start.ends()):
        _try_nearer(builds, work.request.report.claim.worked_in, may_install=settings.tries_newest)
    for version in passing_versions(builds):
        with contextlib.suppress(Unavailable, InstallFailed):
            return work.bench.enter_context(builds.environment(version))
    return None


def passing_versions(builds: Builds) -> list[str]:
    """Of the builds that were tried, the nearest first."""
    passing = [version for version, probe in builds.tried.items() if probe.verdict is Verdict.PASS]
    return sorted(passing, key=lambda version: _distance(builds, Version(version)))


def _try_nearer(builds: Builds, worked_in: Sequence[str], may_install: bool) -> None:
    """Try the cached releases that are nearer than any known pass, and failing that the one that the report names."""
    if not builds.oracle.home.version or builds.oracle.measures:
        return
    catalog = builds.environments.catalog
    with contextlib.suppress(Unavailable, InstallFailed):
        others = [b for b in catalog.releases(builds.package) if str(b.version) != builds.oracle.home.version]
        cached = sorted(filter(builds.is_installed, others), key=lambda build: _distance(builds, build.version))
        for build in cached[:_MOST_CACHED_TRIED]:
            known = [_distance(builds, Version(version)) for version in passing_versions(builds)]
            if known and known[0] <= _distance(builds, build.version):
                return
            builds.probe(build)
    for version in worked_in:
        with contextlib.suppress(Unavailable, InstallFailed):
            build = catalog.find(builds.package, version)
            if not passing_versions(builds) and (may_install or builds.is_installed(build)):
                builds.probe(build)


def _distance(builds: Builds, version: Version) -> tuple[int, ...]:
    """Of two that are as near, the later one has the fix, which says more than an age before the bug."""
    start = Version(builds.oracle.home.version)
    steps = abs(version.major - start.major), abs(version.minor - start.minor)
    return (*steps, version < start, version.micro if version > start else -version.micro)
