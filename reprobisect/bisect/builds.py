"""Trying one program on builds, each at most once."""

import contextlib
import json
import threading
from dataclasses import dataclass, field

from packaging.version import Version

from reprobisect.bisect.overlay import git_version
from reprobisect.environments import Build, Environments, Needs, Unavailable
from reprobisect.model import Environment, Memo, Probe, Progress, Stopped, UserError, Verdict, codec
from reprobisect.oracle import Oracle


@dataclass
class Builds:
    source: str
    """The program as it was before minimizing: a smaller one may have a history of its own."""
    oracle: Oracle
    environments: Environments
    needs: Needs
    progress: Progress
    memo: Memo
    tried: dict[str, Probe] = field(default_factory=dict)
    unlisted: dict[str, Build] = field(default_factory=dict)
    _fetching: threading.Thread | None = None

    def __post_init__(self) -> None:
        start = self.oracle.home.version
        self.tried[start] = Probe(
            start, Verdict.FAIL, str(self.oracle.signature.failure), git_version(self.oracle.home)
        )

    @property
    def package(self) -> str:
        return self.oracle.home.package

    def probe(self, build: Build) -> Probe:
        """Raises InstallFailed, which says nothing about the build."""
        version = str(build.version)
        if version not in self.tried:
            key = Memo.key("build", self.source, str(build), build.channel)
            if remembered := self.memo.get(key):
                found = codec.decode(Probe, json.loads(remembered))
            else:
                found = self._try(build)
                self.memo.put(key, json.dumps(codec.encode(found)))
            self.tried[version] = found
            self.announce(str(build), found.verdict, found.detail)
        return self.tried[version]

    def announce(self, what: str, verdict: Verdict, detail: str) -> None:
        self.progress.say(
            f"{what}: {verdict}" + (f" ({detail[:100]})" if verdict in (Verdict.OTHER, Verdict.SKIP) else "")
        )

    def _try(self, build: Build) -> Probe:
        try:
            with self.environments.get(build, self.needs, for_one_run=self.oracle.repeats == 1) as environment:
                self.progress.doing(f"running on {build}")
                judgement = self.oracle.judge(self.source, environment)
                failure = judgement.outcome and judgement.outcome.failure
                kind = failure.kind if failure else None
                return Probe(str(build.version), judgement.verdict, judgement.detail, git_version(environment), kind)
        except Unavailable as error:
            return Probe(str(build.version), Verdict.SKIP, str(error))

    def environment(self, version: str) -> contextlib.AbstractContextManager[Environment]:
        """That of a build that was tried."""
        if version == self.oracle.home.version:
            return contextlib.nullcontext(self.oracle.home)
        build = self.unlisted.get(version) or self.environments.catalog.find(self.package, version)
        return self.environments.get(build, self.needs)

    @property
    def in_order(self) -> tuple[Probe, ...]:
        """A nightly's version names the release that it leads to, so this places a release at its branch cut."""
        return tuple(self.tried[version] for version in sorted(self.tried, key=Version))

    def is_installed(self, build: Build) -> bool:
        return self.environments.is_installed(build, self.needs)

    def fetch_ahead(self, *wanted: Build) -> None:
        """Install in the background, one build at a time. A failure will be met again if the build is needed."""

        def install() -> None:
            for build in wanted:
                with contextlib.suppress(UserError, Stopped, OSError), self.environments.get(build, self.needs):
                    pass

        if self._fetching is None or not self._fetching.is_alive():
            self._fetching = threading.Thread(target=install)
            self._fetching.start()

    def finish_fetching(self) -> None:
        if self._fetching:
            self._fetching.join()
