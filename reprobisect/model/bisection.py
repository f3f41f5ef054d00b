"""What trying the program on other builds, commits and patches has shown."""

from enum import Enum, StrEnum, auto
from typing import Literal, TypeVar

from msgspec import Struct

from reprobisect.model.copying import replace
from reprobisect.model.cost import Estimate
from reprobisect.model.grafting import Untried
from reprobisect.model.run import Kind, Verdict

Side = TypeVar("Side")


class Probe(Struct, frozen=True):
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


class Commit(Struct, frozen=True):
    hash: str
    subject: str
    pull_request: int | None = None
    url: str | None = None
    reverted_by: str | None = None


class Cause(Struct, frozen=True):
    file: str
    name: str


class Proof(StrEnum):
    """How a commit was seen to flip against its parent."""

    TREE = "tree"
    GRAFT = "graft"
    NATIVE_GRAFT = "native_graft"
    BUILD = "build"


class Direction(Enum):
    """Where a search goes from the failing build: back to where the bug appeared, or on to where it went away."""

    BACKWARD = auto()
    FORWARD = auto()

    def older_first(self, failing: Side, other: Side) -> tuple[Side, Side]:
        return (failing, other) if self is Direction.FORWARD else (other, failing)

    def failing_first(self, older: Side, newer: Side) -> tuple[Side, Side]:
        return (older, newer) if self is Direction.FORWARD else (newer, older)


class Saw(StrEnum):
    """The kinds of fact. Each has its sentence in `render/bisection.py`, and is stored by its name."""

    # The answer, where there is no boundary.
    OUTSIDE_THE_ENDS = auto()
    GOOD_FAILS = auto()
    GOOD_DOES_NOT_PASS = auto()
    INTERRUPTED = auto()
    FAILS_THROUGHOUT = auto()
    RELEASES_UNTRIED = auto()
    REST_CANNOT_RUN = auto()
    END_OF_THE_CACHE = auto()
    # The answer, where there is one.
    FLIP = auto()
    ANOTHER_OUTPUT = auto()
    ANOTHER_FAILURE = auto()
    UNCLEAR_MEASURE = auto()
    REJECTS_THE_INPUT = auto()
    PASSES_FURTHER_ON = auto()
    FAILS_AGAIN = auto()
    GAP_NOT_CACHED = auto()
    GAP_UNKNOWN = auto()
    # Nightlies.
    NO_INDEX = auto()
    NO_NIGHTLIES = auto()
    ONLY_CACHED_NIGHTLIES = auto()
    ONE_BRANCH = auto()
    NARROWED_FROM = auto()
    OLDER_THAN_NIGHTLIES = auto()
    COMES_AND_GOES = auto()
    # The package and the code at fault.
    COMPANION_AT_FAULT = auto()
    COMPANIONS_CLEARED = auto()
    COMPANIONS_UNCLEAR = auto()
    NO_CAUSE = auto()
    CAUSE = auto()
    REVERSE_GRAFT_PASSES = auto()
    REVERSE_GRAFT_UNJUDGED = auto()
    # How the commit was proven, or why none was.
    PROVEN_BY_TREE = auto()
    PROVEN_BY_GRAFT = auto()
    PROVEN_BY_NATIVE_GRAFT = auto()
    PROVEN_BY_BUILD = auto()
    COMMITS_UNJUDGED = auto()
    GRAFTS_MISS_THE_ENDS = auto()
    GRAFTS_ALIKE = auto()
    GRAFT_OF_A_SUSPECT = auto()
    BUILDS_MISS_THE_ENDS = auto()
    NATIVE_CAUSE = auto()
    NATIVE_GRAFTS_ALIKE = auto()
    NO_NATIVE_CAUSE = auto()
    NO_NATIVE_GRAFTS = auto()
    NATIVE_CODE_DIFFERS = auto()
    NO_NATIVE_CODE_DIFFERS = auto()
    NO_HISTORY = auto()
    STOPPED = auto()


class Companion(Struct, frozen=True):
    """A package whose version differs between the two builds, beside the one that is bisected."""

    name: str
    in_failing: str
    in_passing: str | None


class Effort(Struct, frozen=True):
    """What the search for a cause has covered."""

    changed: int = 0
    """The units that ran, and differ between the builds."""
    tried: int = 0
    grafts: int = 0


class Fact(Struct, frozen=True):
    """One thing that a search has seen. Each kind has only the fields that bear on it."""

    saw: Saw
    failing: str = ""
    """A build that has the bug."""
    other: str = ""
    """The build that it is set against, or the only one that the fact is about."""
    detail: str = ""
    """What the other build did, or the message of an error."""
    untried: int = 0
    companions: tuple[Companion, ...] = ()
    effort: Effort = Effort()
    hindrance: Untried | None = None


class Boundary(Struct, frozen=True):
    outcome: Literal["flips", "changes", "none", "unknown"]
    before: str | None = None
    after: str | None = None
    nearest_pass: str | None = None
    commit: str | None = None
    candidates: tuple[str, ...] = ()
    summary: str = ""
    """The `answer` in words. A search leaves this and `closer` to `render/`."""
    commits: tuple[Commit, ...] = ()
    """The proven commit, or the likeliest candidates."""
    compare_url: str | None = None
    closer: str = ""
    """The `details` in words."""
    account: str | None = None
    """Both, for somebody who did not run the tool and cannot change its options."""
    cause: tuple[Cause, ...] = ()
    """With the passing build's version of these, the failing build passes, and the other way round it fails."""
    suspects: tuple[Cause, ...] = ()
    """The same where only the first holds, so that they may merely avoid the bug."""
    reverse_graft: Verdict | None = None
    """What the passing build does with the failing one's version of them."""
    diff: str | None = None
    """Of the cause, from the older build to the newer."""
    proof: Proof | None = None
    answer: tuple[Fact, ...] = ()
    """Where the boundary lies, or why there is none. A triage from a store of format 1 has only the sentences."""
    details: tuple[Fact, ...] = ()
    """What nightlies, grafts and commits added, or why they could not."""

    @property
    def ends_with_the_cache(self) -> bool:
        """It is unknown only because the search was offline."""
        return any(fact.saw is Saw.END_OF_THE_CACHE for fact in self.answer)

    def with_details(self, *facts: Fact) -> "Boundary":
        return replace(self, details=(*self.details, *facts))


class Bisection(Struct, frozen=True):
    builds: tuple[Probe, ...]
    introduced: Boundary
    fixed: Boundary
    package: str = "torch"
    commit_probes: int = 0
    seeks_a_change: bool = False
    """Only the wrong output is known, so the search takes any other for a pass."""

    def towards(self, direction: Direction) -> Boundary:
        return self.fixed if direction is Direction.FORWARD else self.introduced

    def with_boundary(self, direction: Direction, boundary: Boundary) -> "Bisection":
        return replace(self, fixed=boundary) if direction is Direction.FORWARD else replace(self, introduced=boundary)


class PatchCheck(Struct, frozen=True):
    name: str
    verdict: Verdict
    """With the patch. `skip` if that could not be judged."""
    applied_to: str | None = None
    """The build's version; None if the patch could not be laid over any."""
    before: Verdict | None = None
    """Of the same build without the patch."""
    detail: str = ""
    """What the last run did, or the error that kept the patch from being tried."""
    files: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    """Tests, documentation and other files that no wheel holds."""
    native: tuple[str, ...] = ()
    is_built: bool = False
    """With the user's `--build`. Otherwise the native changes were grafted, as far as they can be."""
    grafted: tuple[str, ...] = ()
    """The files that were compiled alone, and took the place of the wheel's code."""
    ran: tuple[Cause, ...] = ()
    """The changed functions among them that were seen to run."""
    untried: tuple[Untried, ...] = ()
    sources: str | None = None
    """The commit whose files were compiled, where the repository has none that is known to be the wheel's."""
    is_changed: bool = False
    """With the patch it gives another output, which nothing shows to be right."""
