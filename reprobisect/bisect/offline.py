"""What a boundary lacks because only the cached builds could be tried."""

from packaging.version import Version

from reprobisect.bisect.builds import Builds
from reprobisect.environments import Build
from reprobisect.model import Boundary
from reprobisect.model.bisection import Direction, Fact, Saw
from reprobisect.model.copying import replace

_MOST_NAMED = 4


def with_its_gap(boundary: Boundary, builds: Builds) -> Boundary:
    """Names the releases between its two sides that the cache lacks."""
    if not (builds.environments.is_offline and boundary.before and boundary.after):
        return boundary
    lacking = _not_cached(builds)
    if lacking is None:
        return replace(boundary, answer=(*boundary.answer, Fact(Saw.GAP_UNKNOWN)))
    between = [str(version) for version in lacking if Version(boundary.before) < version < Version(boundary.after)]
    if not between:
        return boundary
    named = ", ".join(between) if len(between) <= _MOST_NAMED else f"{between[0]} to {between[-1]}"
    return replace(boundary, answer=(*boundary.answer, Fact(Saw.GAP_NOT_CACHED, detail=named, untried=len(between))))


def as_far_as_cached(boundary: Boundary, direction: Direction, oldest: Version, builds: Builds) -> Boundary:
    """The end of the cache is not that of the releases. Any number may have been published since the last listing."""
    if not builds.environments.is_offline or boundary.outcome != "none":
        return with_its_gap(boundary, builds)
    failing, lacking = boundary.answer[0].failing, _not_cached(builds)
    has_all_older = lacking is not None and not any(oldest <= version < Version(failing) for version in lacking)
    if direction is Direction.BACKWARD and has_all_older:
        return boundary
    return Boundary("unknown", answer=(Fact(Saw.END_OF_THE_CACHE, failing),))


def _not_cached(builds: Builds) -> list[Version] | None:
    """None if the releases have never been listed."""
    published = builds.environments.listings.releases(builds.package)
    if published is None:
        return None
    return [version for version in published if not builds.is_installed(Build(builds.package, version))]
