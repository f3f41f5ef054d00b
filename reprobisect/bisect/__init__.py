"""One search over one memoized probe; releases, nightlies, grafts and commits feed it."""

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.closer import Closer
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.releases import bisect_releases

__all__ = ["Builds", "Closer", "Prober", "bisect_releases"]
