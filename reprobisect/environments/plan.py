"""What an environment is to hold, and the name that it has in the cache."""

import hashlib

from msgspec import Struct
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from reprobisect.environments.build import Build
from reprobisect.environments.cache import GB
from reprobisect.environments.pages import Wheel

BASICS = frozenset({"numpy", "setuptools"})
"""Every environment that has torch gets these."""


class Plan(Struct, frozen=True):
    """All that decides what an environment holds."""

    build: Build
    wheel: Wheel
    python: str
    requirements: tuple[str, ...]

    @property
    def name(self) -> str:
        digest = hashlib.sha256(repr((self.build.channel, self.requirements)).encode()).hexdigest()[:8]
        return f"{self.build.package}-{self.wheel.version}-py{self.python}-{digest}"

    @property
    def names(self) -> set[str]:
        return {canonicalize_name(Requirement(requirement).name) for requirement in self.requirements}

    @property
    def brought_along(self) -> frozenset[str]:
        """Installed too, and no part of the name: many reports import pytest, and it takes a second to install."""
        return frozenset({"pytest"} if self.names >= BASICS else ())

    @property
    def bytes_needed(self) -> float:
        packages = {self.build.package, *self.names}
        if "torch" not in packages:
            return 0.2 * GB
        if self.wheel.version.local == "cpu" or "macosx" in self.wheel.url:
            return 1.5 * GB
        # TensorRT's libraries lie on the disk twice while they install: as a wheel, and unpacked.
        return 14 * GB if "torch-tensorrt" in packages else 7 * GB

    def __str__(self) -> str:
        extras = sorted(self.names - BASICS)
        return f"{self.build}{' with ' + ', '.join(extras) if extras else ''} on Python {self.python}"
