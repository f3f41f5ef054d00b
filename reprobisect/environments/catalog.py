"""Which builds of a package exist, and which of them a version names."""

import contextlib
import threading
from itertools import chain
from urllib.parse import urlsplit

from packaging.version import InvalidVersion, Version

from reprobisect.environments.build import Build, builds_of, merged
from reprobisect.environments.errors import InstallFailed, Unavailable
from reprobisect.environments.gpu import Gpu
from reprobisect.environments.pages import Pages, Unreachable, Wheel
from reprobisect.environments.registry import Registry
from reprobisect.environments.unlisted import Unlisted
from reprobisect.model import Budget, Progress

PYTORCH_INDEX = "https://download.pytorch.org/whl"
_OLDEST_TORCH = Version("1.4")
# For an index whose root lists no variants. They rotate, so the index's own list comes first.
_USUAL_CUDA_VARIANTS = ("cu132", "cu130", "cu128", "cu126", "cu124", "cu121", "cu118", "cu117", "cu113", "cu102")


class Catalog:
    def __init__(self, index: str | None, gpu: Gpu | None, budget: Budget, progress: Progress) -> None:
        self.index = index and index.rstrip("/")
        """None when there is none, or once it has proved out of reach."""
        self.registry = Registry.configured()
        self.pages = Pages(budget)
        self._gpu = gpu
        self._progress = progress
        self._releases: dict[str, list[Build]] = {}
        self._unlisted: dict[str, Unlisted] = {}
        self._index_has_answered = False
        self._lock = threading.Lock()

    def sources(self, package: str) -> tuple[object, ...]:
        """All that decides which builds of it are listed."""
        return self.index, self.registry.pages(package), repr(self._gpu)

    def releases(self, package: str) -> list[Build]:
        """The releases that have a wheel for this machine, oldest first."""
        with self._lock:
            if package not in self._releases:
                builds = merged(chain(*self._on_index(package, ""))) or self.on_registry(package)
                builds = [build for build in builds if not build.version.is_prerelease]
                self._releases[package] = [b for b in builds if package != "torch" or b.version >= _OLDEST_TORCH]
            return self._releases[package]

    def releases_if_listed(self, package: str) -> list[Build] | None:
        """Without asking."""
        return self._releases.get(package)

    def nightlies(self, package: str) -> list[Build]:
        """By date, since the base version changes in the middle of a series."""
        builds = merged(chain(*self._nightlies_by_variant(package)))
        return sorted(builds, key=lambda build: (build.version.dev, build.version))

    def unlisted(self, package: str) -> Unlisted:
        if package not in self._unlisted:
            self._unlisted[package] = Unlisted(self.pages, self._nightlies_by_variant(package))
        return self._unlisted[package]

    def _nightlies_by_variant(self, package: str) -> list[list[Build]]:
        return [[build for build in builds if build.version.dev] for builds in self._on_index(package, "nightly/")]

    def find(self, package: str, wanted: str) -> Build:
        """The build that the user named: `latest`, `nightly`, a series (its newest patch) or a version."""
        version = None if wanted in ("latest", "nightly") else _parse(package, wanted)
        nightly = wanted == "nightly" or (version is not None and version.is_devrelease)
        builds = self.nightlies(package) if nightly else self.releases(package)
        if version is None and builds:
            return builds[-1]
        if version is not None:
            is_series = len(version.release) == 2 and not version.is_prerelease
            for build in reversed(builds):
                if build.series == version.release if is_series else build.version == version:
                    return build
            if nightly and (unlisted := self.unlisted(package).find(version)):
                return unlisted
        raise self._absent(package, str(version or wanted), builds)

    def _absent(self, package: str, wanted: str, builds: list[Build]) -> Unavailable:
        if self.index is None and (wanted == "nightly" or ".dev" in wanted):
            return Unavailable(
                "nightlies come from a wheel index, and none is in reach; check --index, or name a release"
            )
        if not builds:
            return Unavailable(f"no {package} {wanted} has a wheel for this machine; check the name and --index")
        return Unavailable(
            f"there is no {package} {wanted} for this machine; "
            f"choose one from {builds[0].version} to {builds[-1].version}, `latest` or `nightly`"
        )

    def nearest(self, package: str, reported: str) -> list[Build]:
        """Builds to stand for the version in a report, best first. A pre-release stands for its release."""
        version = _parse(package, reported)
        exact = []
        if version.is_devrelease or not version.is_prerelease:
            with contextlib.suppress(Unavailable):
                exact = [self.find(package, reported)]
        base, releases = Version(version.base_version), self.releases(package)
        later = [build for build in releases if build.version >= base]
        earlier = [build for build in reversed(releases) if build.version < base]
        in_series = [build for build in (*later, *earlier) if build.series == (base.major, base.minor)]
        same_major = [build for build in (*later, *earlier) if build.version.major == base.major]
        return list(dict.fromkeys([*exact, *in_series, *same_major, *later, *earlier]))

    def in_channel(self, package: str, channel: str) -> list[Build]:
        try:
            return self._listed(package, channel)
        except Unreachable as error:
            raise _stopped_answering(error) from error

    def _listed(self, package: str, channel: str) -> list[Build]:
        wheels = self.pages.wheels(f"{channel}/{package}/", package)
        self._index_has_answered = True
        return builds_of(package, wheels, channel)

    def _on_index(self, package: str, kind: str) -> list[list[Build]]:
        """The builds of each variant that runs here, best first."""
        if self.index is None:
            return []
        root = f"{self.index}/{kind}"
        try:
            found = [self._listed(package, f"{root}{variant}") for variant in self._variants(root)]
        except Unreachable as error:
            # One command must not mix the builds of two sources, nor take PyPI's large ones over a hiccup.
            if self._index_has_answered:
                raise _stopped_answering(error) from error
            self._progress.say(f"{_host(self.index)} cannot be reached ({error}), so releases come from PyPI")
            self.index = None
            return []
        if not any(found) and not kind:
            self._progress.say(f"{_host(self.index)} lists no release of {package}, so releases come from PyPI")
        return found

    def _variants(self, root: str) -> list[str]:
        if self._gpu is None:
            return ["cpu"]
        listed = [link.rstrip("/").rpartition("/")[2] for link in self.pages.links(root)]
        return [*(self._gpu.variants(listed) or self._gpu.variants(_USUAL_CUDA_VARIANTS)), "cpu"]

    def on_registry(self, package: str) -> list[Build]:
        wheels: list[Wheel] = []
        problem = None
        for page in self.registry.pages(package):
            try:
                wheels += self.pages.wheels(page, package)
            except Unreachable as error:
                problem = problem or f"{_host(page)} cannot be reached ({error})"
        if problem and not wheels:
            raise InstallFailed(f"{problem}; check the network, or use --python with an environment that you have")
        return builds_of(package, wheels, None)


def names_a_build(end: str) -> bool:
    """A tag such as `v2.6.0` names a release too. A hash of digits alone does not."""
    with contextlib.suppress(InvalidVersion):
        return len(Version(end).release) > 1
    return end in ("latest", "nightly")


def _stopped_answering(error: Unreachable) -> InstallFailed:
    return InstallFailed(f"the wheel index stopped answering ({error}); try again, or use PyPI with --index none")


def _host(url: str) -> str:
    """Without the password that an index's address may hold."""
    return urlsplit(url).netloc.rpartition("@")[2] or url


def _parse(package: str, text: str) -> Version:
    try:
        return Version(Version(text).public)
    except InvalidVersion:
        raise Unavailable(
            f"{text!r} is not a version of {package}; write it like 2.6.0, `latest` or `nightly`"
        ) from None
