"""What one run of a program did, and what that means."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from msgspec import Struct

from reprobisect.model.cost import Effect, Estimate

_HEADING = re.compile(
    r"\AFailed running call_.*\):\n|\A.*\n  Explanation: .* fake tensors: .*?\): got "
    r"|\Abackend='\w+' raised:\n|(?<=\w)\n +Explanation(?=:)"
)
# Every operator calls these, so what goes wrong in one of them is mostly its caller's doing.
_SERVES_ALL = re.compile(
    r"c10::|at::(?!native::|meta::|functorch::|functionalization::)|[^:]+$"
    r"|at::native::(?:\w*copy_(?:impl|kernel)?|fill_\w*|empty\w*|resize_\w*|select\w*|item|_local_scalar\w+|cpublas::.*)$"
)
REFUSED = "Refused"
"""The type of the failure of a run that had none of its own, after the containment denied it something."""


class Containment(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    NONE = "none"


class Verdict(StrEnum):
    FAIL = "fail"
    PASS = "pass"
    OTHER = "other"
    SKIP = "skip"


class Kind(StrEnum):
    EXCEPTION = "exception"
    CRASH = "crash"
    HANG = "hang"
    MISMATCH = "mismatch"
    SLOW = "slow"
    LEAK = "leak"


class Mode(StrEnum):
    EAGER = "eager"
    SCRIPT = "script"
    EXPORT = "export"
    COMPILE = "compile"
    TENSORRT = "tensorrt"


class Frame(Struct, frozen=True):
    file: str
    """Relative to the library folder that holds it."""
    line: int
    function: str


class NativeFrame(Struct, frozen=True):
    function: str
    file: str | None = None
    """The name of the source file that was compiled, without its folder."""


class Torchrun(Struct, frozen=True):
    """The launch of a program that expects to be started once for each rank."""

    processes: int

    @property
    def repair(self) -> str:
        return f"started {self.processes} process{'' if self.processes == 1 else 'es'} on loopback, as `torchrun` would"


class Fate(StrEnum):
    ENDED = "ended"
    FAILED = "failed"
    LOST_A_PEER = "lost_a_peer"
    WAITS = "waits"
    STOPPED = "stopped"
    """It was still running when the run was ended."""


class RankFate(Struct, frozen=True):
    rank: int
    fate: Fate
    statement: str = ""
    """The one in which it failed or waits."""
    error: str = ""


class Failure(Struct, frozen=True):
    """The root cause of a run that did not end well."""

    kind: Kind
    type: str | None = None
    message: str | None = None
    signal: str | None = None
    bases: tuple[str, ...] = ()
    wrappers: tuple[tuple[str, str], ...] = ()
    """The type and message of the other exceptions in the traceback, outermost first."""
    frames: tuple[Frame, ...] = ()
    """The library's frames below the program's last, outermost first."""
    lines: tuple[int, ...] = ()
    """The program's own lines on the stack, outermost first."""
    statement: str = ""
    """The source of the program's innermost statement."""
    leaves_threads: bool = False
    """Threads were still running, which would keep a plain interpreter from ending."""
    effect: Effect | None = None
    """What was measured, for a slowdown or a leak."""
    landmark: str = ""
    """The last statement on the way here that a run without the bug must also reach."""
    refusal: str | None = None
    """What the containment denied the program, and which may be the real cause."""
    wrong_output: str | None = None
    """Set where nothing says what the right output is, so that another one is only a change."""
    device: str | None = None
    """The accelerator on which it was seen, and without which a run says nothing."""
    native_frames: tuple[NativeFrame, ...] = ()
    """Innermost first, without the dispatcher's plumbing."""
    wanders: bool = False
    """Its repeats crashed in different native functions, as they do once memory is corrupted."""
    kernels: tuple[NativeFrame, ...] = ()
    """Those that ran for a wrong value, in order, or the one in which a slow program spends its time."""
    rank: int | None = None
    """The one whose failure this is."""
    ranks: tuple[RankFate, ...] = ()
    """What became of each, in a program of several processes."""

    @property
    def size(self) -> Estimate | None:
        return self.effect.size if self.effect else None

    @property
    def is_internal(self) -> bool:
        """A library that falls over, as against one that rejects the program."""
        types = {self.type, *(name for name, _ in self.wrappers)}
        internal = {"BackendCompilerFailed", "InductorError", "InternalTorchDynamoError"}
        return not types.isdisjoint(internal) or "INTERNAL ASSERT" in str(self.message)

    @property
    def library_frames(self) -> list[Frame]:
        """Without generated files, which have a new name in every run."""
        return [frame for frame in self.frames if not frame.file.startswith(("/", "<"))]

    @property
    def place(self) -> tuple[str, ...]:
        """The file and function in the library, if any."""
        frames = self.library_frames
        return (frames[-1].file, frames[-1].function) if frames else ()

    @property
    def native_place(self) -> NativeFrame | None:
        """The innermost native frame that is particular to this failure."""
        telling = (frame for frame in self.native_frames if not _SERVES_ALL.match(frame.function))
        return next(telling, next(iter(self.native_frames), None))

    def __str__(self) -> str:
        if self.effect:
            return _clip(self.message or "", 400)
        if self.kind is Kind.HANG and self.ranks:
            return _calls_of(self.ranks)
        is_singled_out = any(other.fate in (Fate.ENDED, Fate.LOST_A_PEER) for other in self.ranks)
        return f"[rank{self.rank}]: {self._summary}" if is_singled_out and self.rank is not None else self._summary

    @property
    def _summary(self) -> str:
        call = _clip(self.statement, 100)
        if self.kind is Kind.CRASH:
            return f"{self.signal} in `{call}`" if call else str(self.signal)
        if self.kind is Kind.HANG:
            return f"no return from `{call}`"
        # Dynamo's first line is only a heading.
        if message := _clip(_HEADING.sub("", self.message or ""), 300):
            return f"{self.type}: {message}"
        return f"{self.type} at `{call}`" if call else str(self.type)


def _calls_of(ranks: tuple[RankFate, ...]) -> str:
    """Ranks that wait in the same call are named together."""
    alike: dict[str, list[str]] = {}
    for one in ranks:
        state = f"no return from `{_clip(one.statement, 60)}`" if one.fate is Fate.WAITS else one.error or one.fate
        alike.setdefault(state, []).append(str(one.rank))
    named = ((f"rank{'s' if numbers[1:] else ''} {', '.join(numbers)}", state) for state, numbers in alike.items())
    return "; ".join(f"{who}: {state}" for who, state in named)


def _clip(text: str, width: int) -> str:
    line = text.strip().partition("\n")[0]
    return line if len(line) <= width else line[: width - 1] + "…"


class Outcome(Struct, frozen=True):
    failure: Failure | None = None
    limit: str | None = None
    """What cut the run short, as a message: a limit, or an exit before its check. A hang also has a failure."""
    stdout: str = ""
    stderr: str = ""
    seconds: float = 0.0
    notes: tuple[Mapping[str, Any], ...] = ()
    """What a probe recorded. Like all that a run sends back, it is untrusted."""
    cpu_seconds: float = 0.0
    peak_bytes: float = 0.0
    printed_by_ranks: tuple[str, ...] = ()
    """What each rank printed. `stdout` ends with these, in this order."""

    @property
    def clean(self) -> bool:
        return self.failure is None and self.limit is None

    def __str__(self) -> str:
        return str(self.failure or self.limit or "ran to the end")


class Judgement(Struct, frozen=True):
    verdict: Verdict
    detail: str = ""
    outcome: Outcome | None = None
    size: Estimate | None = None
    """Of a measured effect."""
    is_changed: bool = False
    """The wrong output has given way to another, which nothing shows to be right."""

    @property
    def sought(self) -> Verdict:
        """For a search, to which a change is as much of a boundary as a pass."""
        return Verdict.PASS if self.is_changed else self.verdict
