"""What the user asks for, and which stored case that adds to."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from reprobisect.model import Environment, Memo, Report, codec
from reprobisect.model.suite import NamedTest
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.workbench import refuse_without_sandbox
from reprobisect.runner import Project, stamp

if TYPE_CHECKING:
    from reprobisect.bisect.patches.patch import Patch, Unusable

JUDGING = ("package", "block", "nproc", "bug", "check_output", "check_command", "timeout", "memory_gb")
"""The settings that decide what the bug is."""
STARTING = ("torch", "python", "package_version", "bad", "extras", "python_version")
"""Those that decide where it is looked for."""
_TRUSTING = ("shared", "network")
_OF_THIS_COMMAND = ("budget", "jobs", "home", "cache", "cache_gb", "allow_unsandboxed", "again", "offline", "program")


class Origin(Struct, frozen=True):
    """How a project's program was named, since it has to be read from there again."""

    source: str
    folder: Path


class Request(Struct, frozen=True):
    report: Report
    settings: Settings
    issue: str | None = None
    """`owner/repo#N`, for a report that came from GitHub."""
    patch: Patch | Unusable | None = None
    project: Project | None = None
    origin: Origin | None = None
    named_test: NamedTest | None = None
    """One of the package's own suite. It becomes the project once the starting build is known."""

    @property
    def key(self) -> str:
        """The same for two requests that are written alike, but for their stages."""
        return Memo.key(self._question, self._chosen(STARTING), self.settings.index)

    def key_on(self, start: Environment, has_gpu: bool) -> str:
        """The same for two requests that start in the same place, however they name it."""
        build = str(start.executable), sorted(start.versions.items()), start.commit, has_gpu
        return Memo.key(self._question, build, stamp(start, self.project, self.settings.shared))

    @property
    def documents(self) -> dict[str, str]:
        """What the store needs, besides the report, to ask this again."""
        settings = {name: value for name, value in codec.encode(self.settings).items() if name not in _OF_THIS_COMMAND}
        return {
            "settings": json.dumps(settings),
            "origin": codec.dumps(self.origin),
            "proposal": self.report.proposal or "",
        }

    def refuse_if_unsafe(self) -> None:
        is_users_own = self.project is not None and bool(self.project.test or self.settings.project)
        if self.named_test and self.named_test.checkout is None:
            is_users_own = False
        if self.report.programs and (self.patch or not is_users_own):
            refuse_without_sandbox(self.settings)

    @property
    def _question(self) -> object:
        place = (self.project.root, self.project.launch) if self.project and not self.named_test else None
        name = self.issue or Path(self.report.name.partition("::")[0]).name
        return name, self.report.text, self.report.proposal, place, self._chosen((*JUDGING, *_TRUSTING))

    def _chosen(self, names: tuple[str, ...]) -> list[object]:
        return [getattr(self.settings, name) for name in names]
