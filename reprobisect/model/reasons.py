"""Why a report has the status that it has. Phrases such as `how` come from a kind of bug, and follow "the program"."""

from dataclasses import dataclass
from enum import Enum, auto

from reprobisect.model.run import Failure


@dataclass(frozen=True)
class NoCode:
    pass


@dataclass(frozen=True)
class Shows:
    how: str
    failure: Failure
    is_moved: bool = False
    """From the reported device to the CPU."""
    failed_runs: tuple[int, int] = (1, 1)


@dataclass(frozen=True)
class Absent:
    how: str
    clean_runs: int = 1


@dataclass(frozen=True)
class PassingTest:
    pass


@dataclass(frozen=True)
class NothingToJudgeBy:
    pass


@dataclass(frozen=True)
class NoMeasurement:
    pass


@dataclass(frozen=True)
class OnlyInAFork:
    failure: Failure
    runs: int


@dataclass(frozen=True)
class HitALimit:
    limit: str
    failure: Failure | None


@dataclass(frozen=True)
class Needs:
    """It was not tried, or stopped for want of something."""

    need: str
    subject: str = "program"


@dataclass(frozen=True)
class RanWithout:
    need: str
    how: str


@dataclass(frozen=True)
class SlowOnAnotherDevice:
    failure: Failure


@dataclass(frozen=True)
class LacksAModule:
    need: str
    is_of_torch: bool


@dataclass(frozen=True)
class NotInThisBuild:
    why: str


@dataclass(frozen=True)
class Incomplete:
    gap: str | None
    failure: Failure


@dataclass(frozen=True)
class AnotherFailure:
    failure: Failure
    claimed: str | None
    is_told: bool


Reason = (
    NoCode
    | Shows
    | Absent
    | PassingTest
    | NothingToJudgeBy
    | NoMeasurement
    | OnlyInAFork
    | HitALimit
    | Needs
    | RanWithout
    | SlowOnAnotherDevice
    | LacksAModule
    | NotInThisBuild
    | Incomplete
    | AnotherFailure
)


class Ask(Enum):
    """What the reporter could add."""

    SCRIPT = auto()
    SMALLER_PROGRAM = auto()
    BOUND = auto()
    ASSERTION = auto()
    EXACT_BUILD = auto()
