"""What the reporter says goes wrong. Each part keeps the words that it came from."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Self

from msgspec import Struct, field

from reprobisect.model.copying import replace
from reprobisect.model.cost import CostClaim


class Sign(StrEnum):
    """A kind of bug, as `--bug` names it, and in a few words. Of two in a report, the earlier sums it up."""

    CRASHES = "crashes", "a crash"
    HANGS = "hangs", "a hang"
    ACCEPTS = "accepts", "a missing error"
    NAN = "nan", "NaN or infinity"
    WARNS = "warns", "a warning"
    RECOMPILES = "recompiles", "recompilations"
    SLOW = "slow", "a slowdown"
    LEAKS = "leaks", "a leak"
    PRINTS = "prints", "a wrong value"
    DIFFERS = "differs", "a wrong value"
    RAISES = "raises", "an error"

    summary: str

    def __new__(cls, name: str, summary: str = "") -> Self:
        sign = str.__new__(cls, name)
        sign._value_, sign.summary = name, summary
        return sign


class Topic(StrEnum):
    """What else the words can say about a bug."""

    COMPILING = "compiling"
    EXACT = "equal bits"
    LAYOUT = "strides"
    SANITIZER = "sanitizer"
    TWO_DEVICES = "two devices"
    BETTER_ERROR = "a better error"
    WANTS_NAN = "NaN is right"
    ZERO_MEANS_BUG = "exit status 0 means the bug"
    FIRST_CALL = "the first call, or compiling"
    THREADS = "several threads"
    PEAK = "peak memory"
    REGRESSION = "it used to be better"


VALUE_SIGNS = frozenset({Sign.NAN, Sign.DIFFERS, Sign.PRINTS})
COST_SIGNS = frozenset({Sign.SLOW, Sign.LEAKS, Sign.RECOMPILES})


class Hint(Struct, frozen=True):
    means: Sign | Topic
    weight: int
    words: str = ""
    in_passing: bool = False
    """People also use these words for other things."""
    in_title: bool = False


class Told(Struct, frozen=True):
    """What the user says that the bug is."""

    sign: Sign
    pattern: str | None = None
    command: str | None = None
    """Fails, given the program's output, if the bug is there."""
    ratio: float | None = None
    """How many times slower it is."""


class ClaimedError(Struct, frozen=True):
    """An exception or a warning."""

    type: str
    message: str = ""
    words: str = ""

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


class Expectation(Struct, frozen=True):
    """A value that the reporter expected, as Python source."""

    value: str
    comment: str = ""
    """The comment in the code that states it, if one does."""
    label: tuple[str, ...] = ()
    """The words before it, in a block of expected output."""
    words: str = ""
    in_place_of: str | None = None
    """What its sentence says was seen."""


class Place(StrEnum):
    BLOCK = "block"
    COMMENT = "comment"
    SENTENCE = "sentence"


class Mark(StrEnum):
    WRONG = "wrong"
    RIGHT = "right"
    UNMARKED = "unmarked"


class Shown(Struct, frozen=True):
    """Output that the reporter saw."""

    text: str
    place: Place
    mark: Mark = Mark.UNMARKED
    words: str = ""
    """The comment or sentence that holds it, or the words that lead up to its block."""


class Silent(Struct, frozen=True):
    """A comment that says that its statement raises nothing."""

    comment: str
    should_raise: bool


class Platform(Struct, frozen=True):
    system: str
    """As `platform.system()` names it, but with `macOS` for Darwin."""
    is_arm: bool

    def __str__(self) -> str:
        return f"{self.system} on {'ARM64' if self.is_arm else 'x86-64'}"


class Claim(Struct, frozen=True):
    versions: Mapping[str, str] = field(default_factory=dict)
    python: str | None = None
    platform: Platform | None = None
    worked_in: tuple[str, ...] = ()
    """The versions in which, the report says, it was fine."""
    errors: tuple[ClaimedError, ...] = ()
    wanted_errors: tuple[ClaimedError, ...] = ()
    """What the reporter would have liked to see."""
    warnings: tuple[ClaimedError, ...] = ()
    signal: str | None = None
    """A signal's name, or "crash" where the report names none."""
    signal_words: str = ""
    is_signal_logged: bool = False
    """It stands in pasted output, and not merely in a sentence."""
    expected: tuple[Expectation, ...] = ()
    silent: tuple[Silent, ...] = ()
    complaints: tuple[str, ...] = ()
    """The comments that say that their statement fails, and not that it should."""
    hints: tuple[Hint, ...] = ()
    device: str | None = None
    """An accelerator that the words tie the failure to."""
    variables: Mapping[str, str] = field(default_factory=dict)
    processes: int | None = None
    """How many processes `torchrun` started."""
    text: str = ""
    """The words and logs in which the claim was made."""
    cost: CostClaim = field(default_factory=CostClaim)

    def weight(self, meaning: Sign | Topic) -> int:
        return max((hint.weight for hint in self.hints if hint.means is meaning), default=0)

    def is_sure_of(self, meaning: Sign | Topic) -> bool:
        return any(hint.means is meaning and not hint.in_passing for hint in self.hints)

    def is_in_title(self, meaning: Sign | Topic) -> bool:
        return any(hint.means is meaning and hint.in_title for hint in self.hints)

    def overruled(self, sign: Sign) -> "Claim":
        """With the user's word in place of the reporter's."""
        topics = (hint for hint in self.hints if isinstance(hint.means, Topic))
        return replace(
            self,
            errors=(),
            warnings=(),
            signal=None,
            is_signal_logged=False,
            expected=(),
            hints=(Hint(sign, 1), *topics),
        )

    @property
    def leading(self) -> frozenset[Sign]:
        """The kinds of bug that the words point to most."""
        most = max(map(self.weight, Sign))
        return frozenset(sign for sign in Sign if most and self.weight(sign) == most)

    @property
    def summary(self) -> str | None:
        """The symptom in a few words, or None if the report names none."""
        if self.errors:
            return str(self.errors[-1])
        if self.signal:
            return "a crash" if self.signal == "crash" else f"a crash ({self.signal})"
        signs = self.leading or ({Sign.PRINTS} if self.expected else set())
        return next((sign.summary for sign in Sign if sign in signs), None)
