"""Trying one program on builds, each at most once."""

import contextlib
import json
import threading
from dataclasses import dataclass, field

from reprobisect.environments import Build, Environments, Needs, Unavailable
from reprobisect.model import Memo, Probe, Progress, Stopped, UserError, Verdict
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
    _fetching: threading.Thread | None = None

    def __post_init__(self) -> None:
        start = self.oracle.home.version
        self.tried[start] = Probe(start, Verdict.FAIL, str(self.oracle.signature.failure))

    @property
    def package(self) -> str:
        return self.oracle.home.package

    def probe(self, build: Build) -> Probe:
        """Raises InstallFailed, which says nothing about the build."""
        version = str(build.version)
        if version not in self.tried:
            key = Memo.key("build", self.source, str(build), build.channel)
            if remembered := self.memo.get(key):
                verdict, detail = json.loads(remembered)
            else:
                verdict, detail = self._try(build)
                self.memo.put(key, json.dumps([verdict, detail]))
            self.tried[version] = Probe(version, Verdict(verdict), detail)
            self.progress.say(f"{build}: {verdict}" + (f" ({detail[:100]})" if verdict in (Verdict.OTHER, Verdict.SKIP) else ""))
        return self.tried[version]

    def _try(self, build: Build) -> tuple[Verdict, str]:
        try:
            with self.environments.get(build, self.needs) as environment:
                self.progress.doing(f"running on {build}")
                judgement = self.oracle.judge(self.source, environment)
        except Unavailable as error:
            return Verdict.SKIP, str(error)
        return judgement.verdict, judgement.detail

    def is_installed(self, build: Build) -> bool:
        return self.environments.is_installed(build, self.needs)

    def fetch_ahead(self, build: Build, after: Build | None = None) -> None:
        """Install in the background, one build at a time. A failure will be met again if the build is needed."""

        def install() -> None:
            for wanted in filter(None, (after, build)):
                with contextlib.suppress(UserError, Stopped, OSError), self.environments.get(wanted, self.needs):
                    pass

        if self._fetching is None or not self._fetching.is_alive():
            self._fetching = threading.Thread(target=install)
            self._fetching.start()

    def finish_fetching(self) -> None:
        if self._fetching:
            self._fetching.join()
