"""What should be done next, and what whoever does it is given."""

from collections.abc import Mapping
from enum import StrEnum, auto

from msgspec import Struct, field

TRACEBACK, GRAPH, KERNEL, TRACE = DEBUG_FILES = (
    "debug/traceback.txt",
    "debug/graph.py",
    "debug/kernel.py",
    "debug/torch_trace.log",
)


class Step(StrEnum):
    FIX_REGRESSION = auto()
    FIX = auto()
    CLOSE_FIXED = auto()
    CLOSE_EXPECTED = auto()
    CLOSE_DUPLICATE = auto()
    ASK_REPORTER = auto()
    NEEDS_HARDWARE = auto()
    LOOK_YOURSELF = auto()


class Action(Struct, frozen=True):
    """The one next step."""

    name: Step
    summary: str
    """The step in a few words."""
    reason: str
    labels: tuple[str, ...] = ()
    owner: str | None = None
    """The label of the team or module that should take it."""
    fixed_in: str | None = None
    duplicate_of: str | None = None
    """The id of the earlier triage."""
    command: str | None = None
    """What somebody with the hardware should run. It runs the result's `program`."""


class Circumstances(Struct, frozen=True):
    """What bears on the next step, beside what the runs showed."""

    missing_device: str | None = None
    """The device that the report is about, such as `cuda`, if this machine lacks it."""
    was_given_as_bad: bool = False
    """The user has said that the starting build fails."""
    reported_on: str | None = None
    """The report's version, if it is of another series than the starting build."""
    other_platform: str | None = None
    """The report's system and processor, if they are not this machine's."""
    remedy: str | None = None
    """What whoever runs the tool could do about it."""
    has_a_foreign_test: bool = False
    """What failed is a test of the package's suite from another commit than the build's."""


class FixKind(StrEnum):
    BACKPORT = auto()
    REVERT = auto()


class Fix(Struct, frozen=True):
    """A proven cause as a patch, with which the starting build was seen to pass."""

    kind: FixKind
    diff: str
    applies_to: str
    taken_from: str
    """The version whose code it brings, or the commit that it repeats or undoes."""
    files: tuple[str, ...]
    is_a_commit: bool = False


class Lead(Struct, frozen=True):
    """A file that is worth reading."""

    file: str
    why: str
    name: str | None = None
    line: int | None = None


class Debugging(Struct, frozen=True):
    """What the small program leaves when it runs with torch's logs switched on."""

    sources: str | None = None
    """The folder that holds the starting build's packages."""
    files: Mapping[str, str] = field(default_factory=dict)
    """By their names in the triage's folder."""
