"""The releases and nightlies that have been tried."""

import contextlib
import threading
from collections.abc import Sequence

from msgspec import Struct, field
from packaging.version import Version

from reprobisect.bisect.installed import git_version
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.targets.wheel import Wheel
from reprobisect.environments import Build, Environments, Needs
from reprobisect.model import Environment, Probe, Progress, Stopped, UserError, Verdict
from reprobisect.model.copying import replace
from reprobisect.oracle import Oracle


class Builds(Struct):
    prober: Prober
    environments: Environments
    needs: Needs
    known: Sequence[Probe] = ()
    """The verdicts of an earlier command."""
    tried: dict[str, Probe] = field(default_factory=dict)
    _builds: dict[str, Build] = field(default_factory=dict)
    _fetching: threading.Thread | None = None

    def __post_init__(self) -> None:
        home, failure = self.oracle.home, self.oracle.signature.failure
        if home.commit is not None:
            return
        self.tried[home.version] = Probe(
            home.version, Verdict.FAIL, str(failure), git_version(home), failure.kind, failure.size
        )
        for probe in self.known:
            # What could not be tried then may be now, and a commit is no build.
            with contextlib.suppress(UserError):
                if probe.verdict is not Verdict.SKIP and probe.version != home.version:
                    self._builds[probe.version] = self.environments.catalog.find(home.package, probe.version)
                    self.tried[probe.version] = probe

    @property
    def oracle(self) -> Oracle:
        return self.prober.oracle

    @property
    def progress(self) -> Progress:
        return self.prober.progress

    @property
    def package(self) -> str:
        return self.oracle.home.package

    def probe(self, build: Build) -> Probe:
        """Raises InstallFailed, which says nothing about the build."""
        version = str(build.version)
        if version not in self.tried:
            self._builds[version] = build
            for_one_run = self.oracle.repeats == 1 and not self.oracle.measures
            wheel = Wheel(build, self.environments, self.needs, for_one_run)
            self.tried[version] = replace(self.prober.probe(wheel), version=version)
        return self.tried[version]

    def confirm(self, version: str) -> bool:
        """Whether a build that passed still does when it is repeated."""
        wheel = Wheel(self._builds[version], self.environments, self.needs)
        holds = self.prober.confirm(wheel)
        self.tried[version] = replace(self.prober.probe(wheel), version=version)
        return holds

    def environment(self, version: str) -> contextlib.AbstractContextManager[Environment]:
        """That of a build that was tried."""
        if version not in self._builds:
            return contextlib.nullcontext(self.oracle.home)
        return self.environments.get(self._builds[version], self.needs)

    @property
    def in_order(self) -> tuple[Probe, ...]:
        """A nightly's version names the release that it leads to, so this places a release at its branch cut."""
        return tuple(self.tried[version] for version in sorted(self.tried, key=Version))

    def known_verdicts(self, builds: Sequence[Build]) -> dict[int, Verdict]:
        """Of those that were tried, by their places in the list."""
        versions = (str(build.version) for build in builds)
        return {index: self.tried[version].verdict for index, version in enumerate(versions) if version in self.tried}

    def is_installed(self, build: Build) -> bool:
        return self.environments.is_installed(build, self.needs)

    def within_reach(self, builds: Sequence[Build]) -> list[Build]:
        """Offline, a cached build may lack a package that the program needs."""
        return [build for build in builds if not self.environments.is_offline or self.is_installed(build)]

    def fetch_ahead(self, *wanted: Build) -> None:
        """Install in the background, one build at a time. A failure will be met again if the build is needed."""

        def install() -> None:
            for build in wanted:
                with contextlib.suppress(UserError, Stopped, OSError), self.environments.get(build, self.needs):
                    pass

        if not self.oracle.measures and (self._fetching is None or not self._fetching.is_alive()):
            self._fetching = threading.Thread(target=install)
            self._fetching.start()

    def finish_fetching(self) -> None:
        if self._fetching:
            self._fetching.join()
