"""One search over one memoized probe; releases, nightlies, grafts and commits feed it."""

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.narrowing import Narrowing
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.releases import bisect_releases

__all__ = ["Builds", "Narrowing", "Prober", "bisect_releases"]
