"""The answers of a triage."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar, Literal

from reprobisect.model.environment import Environment
from reprobisect.model.run import Failure, Verdict


class Status(StrEnum):
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not_reproduced"
    DIFFERENT_FAILURE = "different_failure"
    CANNOT_RUN = "cannot_run"
    NO_CODE = "no_code"


@dataclass(frozen=True)
class Cell:
    NO_GPU: ClassVar[str] = "needs an NVIDIA GPU"
    """The detail of a cuda cell on a machine that has none."""

    mode: str
    device: str
    verdict: Verdict
    detail: str = ""
    source: str | None = None
    """The standalone program that was run."""


@dataclass(frozen=True)
class Layer:
    name: str
    detail: str
    labels: tuple[str, ...]
    summary: str


@dataclass(frozen=True)
class Minimized:
    runs: int
    complete: bool
    tokens_before: int
    tokens_after: int
    controls: tuple[str, ...] = ()
    """Where the smaller program was seen to pass."""


@dataclass(frozen=True)
class Probe:
    version: str
    verdict: Verdict
    detail: str = ""
    git_version: str | None = None
    """The commit that the wheel says it was built from."""


@dataclass(frozen=True)
class Commit:
    hash: str
    subject: str
    pull_request: int | None = None
    url: str | None = None
    reverted_by: str | None = None


@dataclass(frozen=True)
class Duplicate:
    id: str
    title: str
    why: str
    is_earlier: bool = True
    """Its report was in the store before this one's, so it is the one to keep open."""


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
    """What nightlies and commits added, or why they could not."""


@dataclass(frozen=True)
class Bisection:
    builds: tuple[Probe, ...]
    introduced: Boundary
    fixed: Boundary
    package: str = "torch"
    commit_probes: int = 0


@dataclass(frozen=True)
class Result:
    id: str
    report: str
    title: str
    status: Status
    reason: str
    environment: Environment | None = None
    claimed: str | None = None
    failure: Failure | None = None
    program: str | None = None
    """The self-checking program, minimized if that stage ran; else the closest thing to one."""
    original: str | None = None
    """The self-checking program before minimizing."""
    repairs: tuple[str, ...] = ()
    failed_runs: tuple[int, int] | None = None
    """How many runs failed, of how many."""
    newest: Probe | None = None
    matrix: tuple[Cell, ...] | None = None
    layer: Layer | None = None
    minimized: Minimized | None = None
    bisect: Bisection | None = None
    mode: str | None = None
    """The mode in which the program is written."""
    duplicates: tuple[Duplicate, ...] = ()
    notes: tuple[str, ...] = ()
    ask: str | None = None
    """What to ask the reporter for."""
    stopped: str | None = None
    """Why the triage ended before its last stage did."""
