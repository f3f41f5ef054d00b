"""What a kind of bug consists of."""

from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum, auto

from msgspec import Struct

from reprobisect.model import Basis, Failure, Kind, Outcome, Rounding, Sign
from reprobisect.model.copying import replace
from reprobisect.rewrite import Repro
from reprobisect.symptoms.backing import ALWAYS, Backing
from reprobisect.symptoms.ending import Ending
from reprobisect.symptoms.record import Record


class Sighting(Struct, frozen=True):
    """A program that should fail because of the bug. It counts only if it then does."""

    basis: Basis
    repro: Repro
    how: str
    """To follow "the program"."""
    repairs: tuple[str, ...]
    outcome: Outcome | None = None
    """If it has been run already."""
    wrong_output: str | None = None
    """If its check only asserts that this output is gone."""
    rounding: Rounding | None = None
    """If that is all that its check fails on."""
    is_beyond_rounding: bool = False
    """It was measured to be more than that."""
    backing: Backing = ALWAYS

    @classmethod
    def as_run(cls, record: Record, basis: Basis, how: str) -> "Sighting":
        return cls(basis, record.repro, how, record.program.repairs, record.outcome())

    @classmethod
    def added(cls, record: Record, basis: Basis, repro: Repro, check: str) -> "Sighting":
        """`check` is what was asserted."""
        return cls(
            basis, repro, f"fails an added check that {check}", (*record.program.repairs, f"asserted that {check}")
        )


class Absence(Struct, frozen=True):
    """Evidence that the bug is not there."""

    basis: Basis
    what: str
    """To follow "the program"."""
    closes: bool = False
    """It explains what later rules would mistake for the bug."""
    ask: str | None = None
    backing: Backing = ALWAYS


Evidence = Iterator[Sighting | Absence]
Look = Callable[[Record], Evidence]


def backed(backing: Backing, evidence: Iterable[Sighting | Absence]) -> Evidence:
    return (replace(one, backing=backing) for one in evidence)


class Rule(Struct, frozen=True):
    rank: Basis
    """It stands in line with the rules that give this basis."""
    look: Look
    backing: Backing = ALWAYS
    """Without it nothing that the rule sees would count, so its runs are saved."""
    is_last_resort: bool = False
    """It can only assert that what the report shows is gone, so any rule that knows the right answer goes first."""


class Keeps(StrEnum):
    """What a smaller program must keep where no mode and no build is known to pass."""

    FAILURE = auto()
    VALUES = auto()


def _is_mismatch(failure: Failure) -> bool:
    return failure.kind is Kind.MISMATCH


class Symptom(Struct, frozen=True):
    sign: Sign
    """The cue that puts it first in line."""
    rules: tuple[Rule, ...]
    told: Look | None = None
    """The one rule for when the user has named this sign."""
    explains: Callable[[Failure], bool] = _is_mismatch
    """Whether a sighting's program has failed as it was meant to."""
    keeps: Keeps = Keeps.VALUES
    measurements: tuple[Look, ...] = ()
    """For a kind that no single run can show. Their sightings bring their own failure."""
    ending: Ending | None = None
    """For the kind that introduces a way of failing."""
