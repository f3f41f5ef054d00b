"""One version of a package, and where its wheels are."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime

from msgspec import Struct
from packaging.version import Version

from reprobisect.environments.pages import Wheel
from reprobisect.model.copying import replace


class Build(Struct, frozen=True):
    package: str
    version: Version
    """Without a local tag."""
    wheels: tuple[Wheel, ...] = ()
    channel: str | None = None
    """The folder of the wheel index that holds it and its companions, or None for PyPI."""
    alternatives: tuple["Build", ...] = ()
    """The same version in the other variants that run here, best first."""

    @property
    def series(self) -> tuple[int, int]:
        return self.version.major, self.version.minor

    @property
    def pythons(self) -> frozenset[str]:
        return frozenset(python for wheel in self.wheels for python in wheel.pythons)

    @property
    def day(self) -> date | None:
        return day_of(self.version)

    def __str__(self) -> str:
        return f"{self.package} {self.version}"


def day_of(version: Version) -> date | None:
    """The date in a nightly's version."""
    with contextlib.suppress(ValueError):
        return datetime.strptime(str(version.dev), "%Y%m%d").date()
    return None


def builds_of(package: str, wheels: Iterable[Wheel], channel: str | None) -> list[Build]:
    """Oldest first."""
    by_version = defaultdict(list)
    for wheel in wheels:
        by_version[Version(wheel.version.public)].append(wheel)
    return [Build(package, version, tuple(by_version[version]), channel) for version in sorted(by_version)]


def merged(builds: Iterable[Build]) -> list[Build]:
    """One for each version, oldest first. Later builds of a version become the alternatives of the first."""
    by_version = defaultdict(list)
    for build in builds:
        by_version[build.version].append(build)
    return [replace(best, alternatives=tuple(rest)) for _, (best, *rest) in sorted(by_version.items())]
