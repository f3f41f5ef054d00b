"""One search over an oracle; releases, nightlies and commits feed it."""

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.closer import bisect_closer
from reprobisect.bisect.releases import bisect_releases

__all__ = ["Builds", "bisect_closer", "bisect_releases"]
