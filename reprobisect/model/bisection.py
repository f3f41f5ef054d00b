"""What trying the program on other builds, commits and patches has shown."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from reprobisect.model.cost import Estimate
from reprobisect.model.run import Kind, Verdict


@dataclass(frozen=True)
class Probe:
    version: str
    verdict: Verdict
    detail: str = ""
    git_version: str | None = None
    """The commit that the wheel says it was built from."""
    kind: Kind | None = None
    """How it failed, if it did."""
    size: Estimate | None = None
    """What this build shows of a measured effect."""
    is_changed: bool = False
    """It gives another output, which nothing shows to be right. During a search, that counts as a pass."""
    variant: str | None = None
    """Such as `cpu` or `cu126`, where it differs from that of the starting build."""

    @property
    def as_reported(self) -> "Probe":
        return replace(self, verdict=Verdict.OTHER) if self.is_changed else self

    @property
    def label(self) -> str:
        return f"{self.version} ({self.variant})" if self.variant else self.version


@dataclass(frozen=True)
class Commit:
    hash: str
    subject: str
    pull_request: int | None = None
    url: str | None = None
    reverted_by: str | None = None


@dataclass(frozen=True)
class Cause:
    file: str
    name: str


class Proof(StrEnum):
    """How a commit was seen to flip against its parent."""

    TREE = "tree"
    GRAFT = "graft"
    BUILD = "build"


@dataclass(frozen=True)
class Boundary:
    outcome: Literal["flips", "changes", "none", "unknown"]
    before: str | None = None
    after: str | None = None
    nearest_pass: str | None = None
    commit: str | None = None
    candidates: tuple[str, ...] = ()
    summary: str = ""
    commits: tuple[Commit, ...] = ()
    """The proven commit, or the likeliest candidates."""
    compare_url: str | None = None
    closer: str = ""
    """What nightlies, grafts and commits added, or why they could not."""
    cause: tuple[Cause, ...] = ()
    """With the passing build's version of these, the failing build passes, and the other way round it fails."""
    suspects: tuple[Cause, ...] = ()
    """The same where only the first holds, so that they may merely avoid the bug."""
    reverse_graft: Verdict | None = None
    """What the passing build does with the failing one's version of them."""
    diff: str | None = None
    """Of the cause, from the older build to the newer."""
    proof: Proof | None = None

    def saying(self, sentence: str) -> "Boundary":
        return replace(self, closer=f"{self.closer} {sentence}".strip())


@dataclass(frozen=True)
class Bisection:
    builds: tuple[Probe, ...]
    introduced: Boundary
    fixed: Boundary
    package: str = "torch"
    commit_probes: int = 0


@dataclass(frozen=True)
class PatchCheck:
    name: str
    verdict: Verdict
    """With the patch. `skip` if that could not be judged."""
    applied_to: str | None = None
    """The build's version; None if the patch could not be laid over any."""
    before: Verdict | None = None
    """Of the same build without the patch."""
    detail: str = ""
    files: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    """Tests, documentation and other files that no wheel holds."""
    native: tuple[str, ...] = ()
    is_built: bool = False
    """Otherwise the native changes were not tried."""
    is_changed: bool = False
    """With the patch it gives another output, which nothing shows to be right."""
