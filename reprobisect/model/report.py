"""What a report holds: programs, and what the reporter says that they do."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

_WORDS_OF_A_CLAIM = 8


@dataclass(frozen=True)
class Program:
    source: str
    repairs: tuple[str, ...] = ()
    """Every way in which the source differs from what the reporter wrote."""
    origin: str = ""
    """Where in the report it stood."""
    post: int = 0
    """In which post of the thread."""
    lacks: str | None = None
    """What the reporter had and we do not, to follow "it". With that missing, a pass says nothing."""
    lacks_only_device: bool = False
    """The program is whole, but was reported on an accelerator that is not here."""

    def mended(self, source: str, repair: str) -> "Program":
        return self if source == self.source else replace(self, source=source, repairs=(*self.repairs, repair))


@dataclass(frozen=True)
class ClaimedError:
    type: str
    message: str = ""

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


@dataclass(frozen=True)
class Expectation:
    """A value that the reporter expected, as Python source."""

    value: str
    statement: str = ""
    """The line of code whose comment states it, if one does."""


@dataclass(frozen=True)
class Claim:
    versions: Mapping[str, str] = field(default_factory=dict, hash=False)
    python: str | None = None
    errors: tuple[ClaimedError, ...] = ()
    signal: str | None = None
    """A signal's name, or "crash" where the report names none."""
    hang: bool = False
    wrong_value: bool = False
    nan: bool = False
    should_raise: bool = False
    wanted_errors: tuple[ClaimedError, ...] = ()
    """What a report quotes while it says that an error is missing: most likely the very one that it wants."""
    only_in_comments: bool = False
    """Only a word in the code's comments suggests a symptom, and it may be about something else."""
    mentions_failure: bool = False
    """The words say that something fails, perhaps without quoting it."""
    exact: bool = False
    """Equal bits are the point, so rounding is no excuse."""
    expected: tuple[Expectation, ...] = ()
    device: str | None = None
    """An accelerator that the words tie the failure to."""
    about_performance: bool = False
    needs_sanitizer: bool = False
    compares_devices: bool = False
    two_should_agree: bool = False
    variables: Mapping[str, str] = field(default_factory=dict, hash=False)
    processes: int | None = None
    """How many processes `torchrun` started."""
    text: str = ""
    """The words and logs in which the claim was made."""

    @property
    def summary(self) -> str | None:
        """The symptom in a few words, or None if the report names none."""
        if self.errors:
            return str(self.errors[-1])
        symptoms = [
            (self.signal, "a crash" if self.signal == "crash" else f"a crash ({self.signal})"),
            (self.hang, "a hang"),
            (self.should_raise, "a missing error"),
            (self.nan, "NaN or infinity"),
            (self.wrong_value or self.expected, "a wrong value"),
        ]
        return next((words for claimed, words in symptoms if claimed), None)


@dataclass(frozen=True)
class Report:
    name: str
    title: str
    text: str
    programs: tuple[Program, ...]
    """The likeliest first."""
    claim: Claim
    is_script: bool = False
    """The whole file is a program."""

    @property
    def is_bare(self) -> bool:
        """A program that comes with no claim. Prose that we cannot read still claims something."""
        return self.claim.summary is None and (self.is_script or len(self.claim.text.split()) < _WORDS_OF_A_CLAIM)
