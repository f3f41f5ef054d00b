"""What the index said of the builds that were used, so that starting on one of them again needs no request.

The versions of all releases are kept too, by which `--offline` can tell what the cache lacks.
"""

import contextlib
import json
from pathlib import Path

from msgspec import Struct
from packaging.version import Version

from reprobisect.environments.build import Build, builds_of
from reprobisect.environments.catalog import Catalog
from reprobisect.environments.pages import read_wheel, without_secrets
from reprobisect.model import Memo

_PARTS_OF_A_VERSION = 3
"""With fewer, it also names a series, whose newest patch only the index knows."""


class Listings(Struct, frozen=True):
    folder: Path
    catalog: Catalog

    def keep(self, build: Build) -> None:
        urls = [without_secrets(wheel.url) for wheel in build.wheels]
        # The address of the index may hold a password, and it is a part of the file's key anyway.
        channel = build.channel and build.channel.removeprefix(self.catalog.index or "")
        is_from_these_sources = build.channel is None or channel != build.channel
        if is_from_these_sources and len(build.version.release) >= _PARTS_OF_A_VERSION:
            with contextlib.suppress(OSError):
                self.folder.mkdir(exist_ok=True)
                self._file(build.package, str(build.version)).write_text(json.dumps([channel, urls]))
        if releases := self.catalog.releases_if_listed(build.package):
            with contextlib.suppress(OSError):
                self.folder.mkdir(exist_ok=True)
                self._releases_file(build.package).write_text(json.dumps([str(other.version) for other in releases]))

    def releases(self, package: str) -> list[Version] | None:
        """As they were last listed; None if they never were."""
        try:
            return list(map(Version, json.loads(self._releases_file(package).read_text())))
        except (OSError, ValueError, TypeError):
            return None

    def find(self, package: str, version: str) -> Build | None:
        """Without its alternatives. A file that is missing or half written only costs the request."""
        try:
            channel, urls = json.loads(self._file(package, version).read_text())
            wheels = filter(None, map(read_wheel, urls))
            [build] = builds_of(package, wheels, channel and f"{self.catalog.index}{channel}")
        except (OSError, ValueError, TypeError):
            return None
        return build

    def _file(self, package: str, version: str) -> Path:
        return self.folder / f"{Memo.key(package, version, *self.catalog.sources(package))}.json"

    def _releases_file(self, package: str) -> Path:
        return self.folder / f"releases-of-{package}.json"
