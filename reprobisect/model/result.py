"""The answers of a triage."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from reprobisect.model.bisection import Bisection, PatchCheck, Probe
from reprobisect.model.environment import Environment
from reprobisect.model.expected import Expected
from reprobisect.model.handover import Action, Debugging, Fix, Lead
from reprobisect.model.location import Location
from reprobisect.model.project import Borrowed, Folder
from reprobisect.model.run import Containment, Failure, Verdict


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


class Cell(Struct, frozen=True):
    mode: str
    device: str
    verdict: Verdict
    detail: str = ""
    source: str | None = None
    """The standalone program that was run."""
    as_reported: bool = False
    lacks_gpu: bool = False


class Layer(Struct, frozen=True):
    name: str
    detail: str
    labels: tuple[str, ...]
    summary: str


class Minimized(Struct, frozen=True):
    runs: int
    complete: bool
    tokens_before: int
    tokens_after: int
    controls: tuple[str, ...] = ()
    """Where the smaller program was seen to pass."""
    failure: str | None = None
    """How the smaller program fails, in its own words."""


class Duplicate(Struct, frozen=True):
    id: str
    title: str
    why: str
    is_earlier: bool = True
    """Its report was in the store before this one's, so it is the one to keep open."""
    report: str = ""
    """Its file or issue."""
    was_run_alike: bool = False
    """Runs of the two share more than the words of a message."""


class UpstreamTest(Struct, frozen=True):
    source: str
    belongs_in: str
    fails_on: str
    passes_on: str | None = None


class Result(Struct, frozen=True):
    id: str
    report: str
    title: str
    status: Status
    reason: str
    action: Action | None = None
    """None only in a `result.json` that was written without one."""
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
    location: Location | None = None
    minimized: Minimized | None = None
    bisect: Bisection | None = None
    mode: str | None = None
    """The mode in which the program is written."""
    duplicates: tuple[Duplicate, ...] = ()
    notes: tuple[str, ...] = ()
    for_the_operator: tuple[str, ...] = ()
    """The notes that only concern whoever runs the tool, and so stay out of the comment."""
    ask: str | None = None
    """What to ask the reporter for."""
    stopped: str | None = None
    """Why the triage ended before its last stage did."""
    basis: Basis | None = None
    """None in results that were stored before verdicts had one."""
    explanation: str | None = None
    """The name of `expected`. A result of format 1 has only this."""
    expected: Expected | None = None
    tried: tuple[str, ...] = ()
    """Each program and check that was tried, and what came of it."""
    output: str | None = None
    """What the program printed, where that is all there is to go by."""
    settle: str | None = None
    """The option with which the user could say what the bug is."""
    patch: PatchCheck | None = None
    upstream_test: UpstreamTest | None = None
    fix: Fix | None = None
    debugging: Debugging | None = None
    files_to_read: tuple[Lead, ...] = ()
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
    program_header_lines: int = 0
    """The comments at the top of `program`, which repeat the verdict."""
    containment: Containment | None = None
    """None if nothing ran, and in results that were stored without it."""
    answers: Mapping[str, Any] = field(default_factory=dict)
    """The findings of further stages, each of which is a key of its own in `result.json`."""
    remarks: tuple[tuple[str, str], ...] = ()
    """What those stages say, each sentence with its label."""

    @property
    def whole_program(self) -> str | None:
        """As it is judged, before minimizing."""
        return (self.original_judged or self.original) if self.original else (self.program_judged or self.program)

    @property
    def folders(self) -> list[Folder]:
        return [folder for folder in (self.program_folder, self.original_folder) if folder]
