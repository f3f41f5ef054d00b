"""All that is known about one report on one starting build."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field

from reprobisect.model import (
    Basis,
    Bisection,
    Borrowed,
    Cell,
    Containment,
    Duplicate,
    Environment,
    Expected,
    Failure,
    Folder,
    Layer,
    Minimized,
    PatchCheck,
    Probe,
    Rounding,
    Status,
    UpstreamTest,
    Verdict,
)
from reprobisect.model.copying import replace
from reprobisect.model.handover import Circumstances, Debugging, Fix
from reprobisect.model.hardware import Hardware
from reprobisect.model.location import Location
from reprobisect.model.recording import Piece
from reprobisect.symptoms import Bug


class Script(Struct, frozen=True):
    """A program as it is handed out."""

    text: str
    folder: Folder | None = None
    borrowed: tuple[Borrowed, ...] = ()
    judged: str | None = None
    """The same with the harness, where `text` has a few lines of check in its place."""
    header_lines: int = 0
    """The comments at its top, which repeat the verdict."""


class Reproduction(Struct, frozen=True):
    status: Status
    reason: str
    basis: Basis | None = None
    bug: Bug | None = None
    """What the later stages work on. A case from a store of format 1 has none, and is reproduced again for them."""
    script: Script | None = None
    failure: Failure | None = None
    """As `script` fails when it is judged."""
    mode: str | None = None
    repairs: tuple[str, ...] = ()
    failed_runs: tuple[int, int] | None = None
    ask: str | None = None
    explanation: str | None = None
    """Only in a case from a store of format 1."""
    dismissed: Bug | None = None
    """A failure that is not the reported one, since eager has it too. It may still have an explanation."""
    rounding: Rounding | None = None
    """If that is all that the bug amounts to."""
    tried: tuple[str, ...] = ()
    output: str | None = None
    settle: str | None = None
    project: str | None = None
    cells: tuple[Cell, ...] | None = None
    """Where the matrix had to be run to look for the bug."""
    program: int | None = None
    """The number of the one that speaks for the report."""
    hardware: Hardware | None = None
    """Where it takes a device that is not here. `script` is then for somebody who has it."""
    circumstances: Circumstances = field(default_factory=Circumstances)


class Explaining(Struct, frozen=True):
    expected: Expected | None = None
    remaining: Reproduction | None = None
    """A bug that the program still shows once its expected behaviour is taken away. The later stages work on that."""
    is_overruled: bool = False
    """It has an explanation, which is only given as a note."""


class Modes(Struct, frozen=True):
    cells: tuple[Cell, ...]
    layer: Layer | None = None
    ladder: Mapping[str, Verdict] = field(default_factory=dict)


class Whereabouts(Struct, frozen=True):
    location: Location | None = None
    piece: Piece | None = None


class Smallest(Struct, frozen=True):
    figures: Minimized
    script: Script
    bug: Bug | None = None
    """The bug in that program, if it needs no file of a project."""


class Answer(Struct, frozen=True):
    """A finding that no other stage builds on, and that so needs no field in the case or the result."""

    value: Any
    """As JSON. `result.json` has it under the stage's name."""
    remarks: tuple[tuple[str, str], ...] = ()
    """Sentences for the reader, each with its label."""


class Done(Struct, frozen=True):
    """What a stage's finding depends on. It holds for as long as both stay the same."""

    options: str
    published: str = ""
    """The newest builds at that time, for a stage that looks at them."""


class Case(Struct, frozen=True):
    id: str
    report: str
    title: str
    claimed: str | None = None
    start: Environment | None = None
    containment: Containment | None = None

    # Each stage's finding, under that stage's name. The next command goes on with one that is not `done`.
    reproduction: Reproduction | None = None
    explaining: Explaining | None = None
    patch: PatchCheck | None = None
    newest: Probe | None = None
    modes: Modes | None = None
    releases: Bisection | None = None
    whereabouts: Whereabouts | None = None
    smallest: Smallest | None = None
    upstream_test: UpstreamTest | None = None
    commits: Bisection | None = None
    fix: Fix | None = None
    debugging: Debugging | None = None
    answers: Mapping[str, Answer] = field(default_factory=dict)

    done: Mapping[str, Done] = field(default_factory=dict)
    notes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By stage."""
    duplicates: tuple[Duplicate, ...] = ()
    stopped: str | None = None

    def with_finding(self, stage: str, finding: Any) -> "Case":
        """None forgets it."""
        if stage in self.__struct_fields__:
            return replace(self, **{stage: finding})
        others = {name: answer for name, answer in self.answers.items() if name != stage}
        return replace(self, answers=others if finding is None else {**others, stage: finding})

    @property
    def reproduced(self) -> Reproduction | None:
        return (self.explaining and self.explaining.remaining) or self.reproduction

    @property
    def bug(self) -> Bug | None:
        return self.reproduced.bug if self.reproduced else None

    @property
    def does_better(self) -> Probe | PatchCheck | None:
        """A newer build or a patch with which the check passes."""
        for found in (self.newest, self.patch):
            if found and found.verdict is Verdict.PASS and not found.is_changed:
                return found
        return None

    @property
    def expected(self) -> Expected | None:
        """What somebody has mended is not called expected."""
        return self.explaining.expected if self.explaining and not self.does_better else None

    @property
    def has_a_real_bug(self) -> bool:
        return self.bug is not None and self.expected is None

    @property
    def search(self) -> Bisection | None:
        """As far as it has come."""
        return self.commits or self.releases
