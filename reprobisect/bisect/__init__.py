"""One search over an oracle; releases, nightlies and commits feed it."""

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.releases import bisect_releases

__all__ = ["Builds", "bisect_releases"]
