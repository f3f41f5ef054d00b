"""`--offline`: the cache is all that there is."""

import contextlib
from collections.abc import Iterator, Mapping

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from reprobisect.environments import pairing
from reprobisect.environments.build import Build
from reprobisect.environments.cache import Cache, Entry
from reprobisect.environments.catalog import Catalog
from reprobisect.environments.errors import Unavailable
from reprobisect.environments.gpu import Gpu
from reprobisect.environments.manager import Environments, Needs, requirements_beside
from reprobisect.environments.unlisted import Unlisted
from reprobisect.model import Budget, Environment, Progress
from reprobisect.model.copying import replace

_CHANNEL = "the cache"
_REMEDY = "run once without --offline, or name an environment of yours with --python"


class CachedCatalog(Catalog):
    """Lists what the cached environments hold, from whichever source they came."""

    def __init__(self, cache: Cache, budget: Budget, progress: Progress) -> None:
        super().__init__(None, None, budget, progress)
        self._cache = cache

    def releases(self, package: str) -> list[Build]:
        return [build for build in self._builds(package) if not build.version.is_prerelease]

    def nightlies(self, package: str) -> list[Build]:
        nightlies = (build for build in self._builds(package) if build.version.dev)
        return sorted(nightlies, key=lambda build: (build.version.dev, build.version))

    def unlisted(self, package: str) -> Unlisted:
        return Unlisted(self.pages, [])

    def nearest(self, package: str, reported: str) -> list[Build]:
        if builds := super().nearest(package, reported):
            return builds
        raise self._absent(package, reported, [])

    def _absent(self, package: str, wanted: str, builds: list[Build]) -> Unavailable:
        cached = ", ".join(str(build.version) for build in self._builds(package)) or "none"
        return Unavailable(f"{package} {wanted} is not in the cache, which has {cached}; {_REMEDY}")

    def _builds(self, package: str) -> list[Build]:
        versions = {_version_in(entry, package) for entry in self._cache.entries()}
        return [Build(package, version, channel=_CHANNEL) for version in sorted(filter(None, versions))]


class CachedEnvironments(Environments):
    """Any environment that holds what is needed will do, even if it holds more."""

    is_offline = True

    def __init__(self, cache: Cache, gpu: Gpu | None, budget: Budget, progress: Progress, jobs: int = 1) -> None:
        super().__init__(cache, None, gpu, budget, progress, jobs)
        self.catalog = CachedCatalog(cache, budget, progress)

    @contextlib.contextmanager
    def get(self, build: Build, needs: Needs, for_one_run: bool = False) -> Iterator[Environment]:
        for entry in self._fitting(build, needs):
            with self.cache.lease(entry.name):
                if self.cache.entry(entry.name):  # Another command may have evicted it meanwhile.
                    self._prepare(entry, with_bytecode=needs.compiles or not for_one_run)
                    yield replace(entry.environment, package=build.package)
                    return
        wanted = sorted(needs.packages - {build.package})
        if needs.python_is_required:
            wanted.append(f"Python {needs.python}")
        beside = f"with {', '.join(wanted)}" if wanted else "without packages that were pinned by --with"
        raise Unavailable(f"the cache has no {build} {beside}; {_REMEDY}")

    def is_installed(self, build: Build, needs: Needs) -> bool:
        return bool(self._fitting(build, needs))

    def _fitting(self, build: Build, needs: Needs) -> list[Entry]:
        """Best first."""
        wanted, torch = requirements_beside(build, needs), pairing.torch_behind(build.package, build.version)

        def fits(entry: Entry) -> bool:
            has_its_python = _python(entry) == needs.python or not needs.python_is_required
            return _version_in(entry, build.package) == build.version and has_its_python and _holds(entry, wanted)

        def drawbacks(entry: Entry) -> tuple[object, ...]:
            cannot_compile = bool(needs.compiles and torch and not pairing.can_compile(torch, _python(entry)))
            is_for_another_device = (entry.environment.variant == "cpu") == (self.gpu is not None)
            extras = len(entry.requirements)
            return cannot_compile, _python(entry) != needs.python, is_for_another_device, extras, entry.name

        return sorted(filter(fits, self.cache.entries()), key=drawbacks)


def _holds(entry: Entry, wanted: Mapping[str, str]) -> bool:
    """A version that an earlier command pinned could change a verdict, so it must be asked for again."""
    pins = {text for text in entry.requirements if text != Requirement(text).name}
    return pins <= set(wanted.values()) and all(_meets(entry, name, text) for name, text in wanted.items())


def _meets(entry: Entry, name: str, text: str) -> bool:
    if text in entry.requirements:
        return True
    requirement, version = Requirement(text), _version_in(entry, name)
    if requirement.url or requirement.extras or version is None:
        return False
    return requirement.specifier.contains(version, prereleases=True)


def _version_in(entry: Entry, package: str) -> Version | None:
    with contextlib.suppress(InvalidVersion):
        return Version(Version(entry.environment.versions.get(package, "")).public)
    return None


def _python(entry: Entry) -> str:
    return entry.environment.python.rpartition(".")[0]
