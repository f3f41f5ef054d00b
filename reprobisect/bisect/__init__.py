"""One search over one memoized probe; releases, nightlies, grafts and commits feed it."""

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.changed import as_reported
from reprobisect.bisect.closer import Closer
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.releases import bisect_releases

__all__ = ["Builds", "Closer", "Prober", "as_reported", "bisect_releases"]
