"""The answers of a triage."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from reprobisect.model.cost import Estimate
from reprobisect.model.environment import Environment
from reprobisect.model.project import Borrowed, Folder
from reprobisect.model.run import Containment, Failure, Kind, Verdict


class Status(StrEnum):
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not_reproduced"
    DIFFERENT_FAILURE = "different_failure"
    CANNOT_RUN = "cannot_run"
    NO_CODE = "no_code"


class Basis(StrEnum):
    """What a verdict rests on, the strongest first."""

    USER = "user"
    QUOTED_ERROR = "quoted_error"
    SHOWN_OUTPUT = "shown_output"
    STATED_VALUE = "stated_value"
    OWN_CHECK = "own_check"
    CONTROL = "control"
    MEASURED = "measured"
    NONE = "none"

    @property
    def rank(self) -> int:
        return list(Basis).index(self)


class Explanation(StrEnum):
    """Why what the reporter saw is no bug, although it was seen here too."""

    ROUNDING = "rounding"


@dataclass(frozen=True)
class Cell:
    mode: str
    device: str
    verdict: Verdict
    detail: str = ""
    source: str | None = None
    """The standalone program that was run."""
    as_reported: bool = False
    lacks_gpu: bool = False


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
    failure: str | None = None
    """How the smaller program fails, in its own words."""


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
class Duplicate:
    id: str
    title: str
    why: str
    is_earlier: bool = True
    """Its report was in the store before this one's, so it is the one to keep open."""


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


@dataclass(frozen=True)
class UpstreamTest:
    source: str
    belongs_in: str
    fails_on: str
    passes_on: str | None = None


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
    basis: Basis | None = None
    """None in results that were stored before verdicts had one."""
    explanation: Explanation | None = None
    tried: tuple[str, ...] = ()
    """Each program and check that was tried, and what came of it."""
    output: str | None = None
    """What the program printed, where that is all there is to go by."""
    settle: str | None = None
    """The option with which the user could say what the bug is."""
    patch: PatchCheck | None = None
    upstream_test: UpstreamTest | None = None
    project: str | None = None
    """The folder from which the program took modules or data."""
    program_folder: Folder | None = None
    """What `program` needs beside it, where it cannot run alone."""
    original_folder: Folder | None = None
    program_borrowed: tuple[Borrowed, ...] = ()
    """What `program` reads from the project itself."""
    original_borrowed: tuple[Borrowed, ...] = ()
    program_judged: str | None = None
    """`program` with the harness by which `check` and `recheck` judge it, if it has a shorter check itself."""
    original_judged: str | None = None
    containment: Containment | None = None
    """None if nothing ran, and in results that were stored without it."""

    @property
    def whole_program(self) -> str | None:
        """As it is judged, before minimizing."""
        return (self.original_judged or self.original) if self.original else (self.program_judged or self.program)

    @property
    def folders(self) -> list[Folder]:
        return [folder for folder in (self.program_folder, self.original_folder) if folder]
