"""What a report holds: programs, and what the reporter says that they do."""

from enum import StrEnum

from msgspec import Struct

from reprobisect.model.claim import Claim, ClaimedError, Place, Shown
from reprobisect.model.copying import replace
from reprobisect.model.run import Torchrun

_WORDS_OF_A_CLAIM = 8


class Missing(StrEnum):
    CODE = "code"
    NAMES = "names"
    """Only those, so an import may yet supply them."""
    DATA = "data"
    DEVICE = "device"
    SYNTAX = "syntax"
    PROCESSES = "processes"


class Gap(Struct, frozen=True):
    """What the reporter had and we do not. With that missing, a pass says nothing."""

    what: Missing
    words: str
    """To follow "it"."""
    device: str | None = None


class Program(Struct, frozen=True):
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
    errors: tuple[ClaimedError, ...] = ()
    """Those that its own comments quote."""
    is_proposed: bool = False
    """Somebody else wrote it for the report."""
    launch: Torchrun | None = None

    @property
    def origin(self) -> str:
        if self.is_proposed:
            return "the proposed script"
        return f"line {self.line}" if self.line else "the whole file"

    @property
    def is_whole(self) -> bool:
        """All of the reporter's code and data are there, so a failure is the reporter's too."""
        return self.gap is None or self.gap.what in (Missing.DEVICE, Missing.SYNTAX)

    @property
    def lacks_code(self) -> bool:
        return self.gap is not None and self.gap.what in (Missing.CODE, Missing.NAMES)

    @property
    def is_moved(self) -> bool:
        """To the CPU, from a device that this machine lacks."""
        return self.gap is not None and self.gap.what is Missing.DEVICE

    def mended(self, source: str, repair: str) -> "Program":
        return self if source == self.source else replace(self, source=source, repairs=(*self.repairs, repair))

    def launched(self, launch: Torchrun) -> "Program":
        repairs = [repair for repair in self.repairs if not self.launch or repair != self.launch.repair]
        return replace(self, launch=launch, repairs=(*repairs, launch.repair))


class Report(Struct, frozen=True):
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
    proposal: str | None = None
    """As it was given."""

    def claim_about(self, program: Program) -> Claim:
        """One that has output of its own is not held to the errors that the report shows for another."""

        def shows(one: Program, error: ClaimedError) -> bool:
            return any(error.words in text for text in (one.source, *(shown.text for shown in one.shown)))

        others = [other for other in self.programs if other.number != program.number]
        has_output = any(shown.place is Place.BLOCK for shown in program.shown)
        errors = (
            error
            for error in self.claim.errors
            if not has_output or shows(program, error) or not any(shows(other, error) for other in others)
        )
        return replace(self.claim, errors=tuple(dict.fromkeys((*errors, *program.errors))))

    @property
    def is_bare(self) -> bool:
        """A program that comes with no claim. Prose that we cannot read still claims something."""
        says_more = len(self.claim.text.split()) >= _WORDS_OF_A_CLAIM or any(p.shown for p in self.programs)
        return self.claim.summary is None and (self.is_script or not says_more)
