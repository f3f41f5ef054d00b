"""Why a report has the status that it has. Phrases such as `how` come from a kind of bug, and follow "the program"."""

from enum import Enum, auto

from msgspec import Struct

from reprobisect.model.run import Failure


class NoCode(Struct, frozen=True):
    pass


class Shows(Struct, frozen=True):
    how: str
    failure: Failure
    is_moved: bool = False
    """From the reported device to the CPU."""
    failed_runs: tuple[int, int] = (1, 1)


class Absent(Struct, frozen=True):
    how: str
    clean_runs: int = 1


class PassingTest(Struct, frozen=True):
    runs: int = 1


class FailingTest(Struct, frozen=True):
    test: str
    failure: Failure
    failed_runs: tuple[int, int]


class NothingToJudgeBy(Struct, frozen=True):
    pass


class NoMeasurement(Struct, frozen=True):
    pass


class OnlyInAFork(Struct, frozen=True):
    failure: Failure
    runs: int


class HitALimit(Struct, frozen=True):
    limit: str
    failure: Failure | None


class Needs(Struct, frozen=True):
    """It was not tried, or stopped for want of something."""

    need: str
    subject: str = "program"


class RanWithout(Struct, frozen=True):
    need: str
    how: str


class SlowOnAnotherDevice(Struct, frozen=True):
    failure: Failure


class LacksAModule(Struct, frozen=True):
    need: str
    is_of_torch: bool


class NotInThisBuild(Struct, frozen=True):
    why: str


class Incomplete(Struct, frozen=True):
    gap: str | None
    failure: Failure


class AnotherFailure(Struct, frozen=True):
    failure: Failure
    claimed: str | None
    is_told: bool


class Flaw(Enum):
    """Why a proposed script does not show the report's bug."""

    LACKS_THE_PACKAGE = auto()
    MAKES_ITS_OWN_ERROR = auto()
    ANOTHER_KIND = auto()
    ANOTHER_SUBJECT = auto()
    MADE_UP_VALUE = auto()
    FAILS_WITHOUT_THE_PACKAGE = auto()


class Refused(Struct, frozen=True):
    flaw: Flaw
    failure: Failure


Reason = (
    NoCode
    | Shows
    | Absent
    | PassingTest
    | FailingTest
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
    | Refused
)


class Ask(Enum):
    """What the reporter could add."""

    SCRIPT = auto()
    SMALLER_PROGRAM = auto()
    BOUND = auto()
    ASSERTION = auto()
    EXACT_BUILD = auto()
