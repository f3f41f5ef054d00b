"""What a report holds: programs, and what the reporter says that they do."""

from dataclasses import dataclass, replace
from enum import StrEnum

from reprobisect.model.claim import Claim, Shown

_WORDS_OF_A_CLAIM = 8


class Missing(StrEnum):
    CODE = "code"
    DATA = "data"
    DEVICE = "device"
    SYNTAX = "syntax"


@dataclass(frozen=True)
class Gap:
    """What the reporter had and we do not. With that missing, a pass says nothing."""

    what: Missing
    words: str
    """To follow "it"."""


@dataclass(frozen=True)
class Program:
    source: str
    repairs: tuple[str, ...] = ()
    """Every way in which the source differs from what the reporter wrote."""
    line: int | None = None
    """Where in the report it starts; None if it is the whole file."""
    post: int = 0
    """In which post of the thread."""
    number: int = 1
    """Its place among the report's programs, from the top."""
    gap: Gap | None = None
    shown: tuple[Shown, ...] = ()

    @property
    def origin(self) -> str:
        return f"line {self.line}" if self.line else "the whole file"

    @property
    def is_whole(self) -> bool:
        """All of the reporter's code and data are there, so a failure is the reporter's too."""
        return self.gap is None or self.gap.what in (Missing.DEVICE, Missing.SYNTAX)

    @property
    def is_moved(self) -> bool:
        """To the CPU, from a device that this machine lacks."""
        return self.gap is not None and self.gap.what is Missing.DEVICE

    def mended(self, source: str, repair: str) -> "Program":
        return self if source == self.source else replace(self, source=source, repairs=(*self.repairs, repair))


@dataclass(frozen=True)
class Report:
    name: str
    title: str
    text: str
    programs: tuple[Program, ...]
    """Those that are worth a run, the likeliest first."""
    claim: Claim
    is_script: bool = False
    """The whole file is a program."""
    passed_over: tuple[Program, ...] = ()
    """Workarounds, asides and quoted source, which run only if the user asks."""

    @property
    def is_bare(self) -> bool:
        """A program that comes with no claim. Prose that we cannot read still claims something."""
        says_more = len(self.claim.text.split()) >= _WORDS_OF_A_CLAIM or any(p.shown for p in self.programs[:1])
        return self.claim.summary is None and (self.is_script or not says_more)
