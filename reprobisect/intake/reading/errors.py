"""The errors, warnings and signals that a report quotes."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from reprobisect.intake.reading.cues import PLAIN, hints_in
from reprobisect.intake.reading.document import Line
from reprobisect.model import ClaimedError, Sign
from reprobisect.model.copying import replace

_TYPE = r"(?:[A-Z]\w{0,60}(?:Error|Exception|CompilerFailed|DataDependentSymNode)|Exception|Unsupported)"
_ERROR = re.compile(rf"(?<![\w])({_TYPE})(?::(?: +|$)([^\n]*)|$)")
_ANY_TYPE_IN_TRACEBACK = re.compile(r"(?:[a-z_]\w*\.){1,8}([A-Z]\w+): (.+)")
_NAME = re.compile(rf"\b(?!Exception|Unsupported)({_TYPE})\b")
_WARNING = re.compile(r"\b(\w*Warning): +(.{10,})")
_CODE = re.compile(r"\s*(?:-*>? *\d+ +)?(?:except|raise|class|with|def|from|import)\b")
_ASIDE = re.compile(
    r"\b(?:of course|by the way|btw|unrelated|another (?:matter|issue|bug)|separate (?:issue|bug)|side note"
    r"|not what this|not the (?:issue|point|problem)|used to (?:raise|throw|give))\b",
    re.IGNORECASE,
)
_INTENDED = re.compile(
    r"(?i)\b(?:intended|as expected|correct(?:ly)?|proper(?:ly)?|rightly|good|fine|clean(?:ly)?|clear|helpful)\b|[✅✓]"
)
_UNINTENDED = re.compile(r"(?i)\b(?:not|instead|but|should)\b|n't")
_SIGNALS = {
    "SIGSEGV": r"segmentation (?:fault|violation)|seg ?fault|SIGSEGV|access violation|exit code (?:139|-11)\b",
    "SIGFPE": r"floating[- ]point exception|SIGFPE|\bFPE\b",
    "SIGABRT": r"SIGABRT|^\W*Aborted\b|abort trap|double free|terminate called|free\(\): invalid|corrupted size",
    "SIGBUS": r"\bbus error|SIGBUS",
    "SIGILL": r"illegal (?:hardware )?instruction|SIGILL",
    "crash": r"core dump",
}
_LINES_OF_A_MESSAGE = 8


class Quoted(Struct, frozen=True):
    error: ClaimedError
    is_wanted: bool
    is_intended: bool = False
    """The report holds it up as the right one."""


def read_errors(lines: Sequence[Line]) -> list[Quoted]:
    """Beside an error that it complains of, one that the report calls intended is what it wants in that one's place."""
    quoted = list(_quoted(lines))
    has_a_complaint = any(not (entry.is_wanted or entry.is_intended) for entry in quoted)
    return [replace(entry, is_wanted=True) if entry.is_intended and has_a_complaint else entry for entry in quoted]


def _quoted(lines: Sequence[Line]) -> Iterator[Quoted]:
    for number, line in enumerate(lines):
        text = line.text
        if _CODE.match(text) or "Warning: " in text:
            continue
        found = _ERROR.search(text) or (_ANY_TYPE_IN_TRACEBACK.match(text) if line.is_log else None)
        if found is None or (found[2] is None and not (line.is_log and found.start() == 0)):
            continue
        before, message = text[: found.start()], found[2] or ""
        if not line.is_log and _ASIDE.search(before + text[-120:]):
            continue
        if quote := next((mark for mark in '`"' if before.count(mark) % 2), None):
            message = message.partition(quote)[0]
        elif line.is_log and found[2] is not None:
            message = "\n".join([message, *_continuation(lines[number + 1 : number + _LINES_OF_A_MESSAGE])])
        is_wanted = not line.is_log and _wishes(before.rpartition(". ")[2])
        remark = f"{before} {text.partition(message.strip() or found[0])[2]}"
        yield Quoted(ClaimedError(found[1], message.strip(), text.strip()[:300]), is_wanted, is_called_intended(remark))


def is_called_intended(words: str) -> bool:
    return bool(_INTENDED.search(words)) and not _UNINTENDED.search(words)


def _continuation(lines: Sequence[Line]) -> Iterator[str]:
    """The telling part of a message may come after a mere heading."""
    for line in lines:
        if not line.is_log or not line.text.strip() or re.match(r"Traceback |>>>|In \[|\$ ", line.text):
            return
        yield line.text


def _wishes(words: str) -> bool:
    return any(hint.means is Sign.ACCEPTS and hint.weight >= PLAIN for hint in hints_in(f"{words}ValueError"))


def read_names(sentences: Sequence[str]) -> Iterator[Quoted]:
    """Errors that the words name without quoting them."""
    for sentence in sentences:
        found = _NAME.search(sentence)
        if found and not _ASIDE.search(sentence):
            is_denied = any(hint.means is Sign.ACCEPTS for hint in hints_in(sentence))
            yield Quoted(ClaimedError(found[1], "", sentence[:300]), is_denied)


def read_warnings(lines: Sequence[Line]) -> Iterator[ClaimedError]:
    for line in lines:
        if found := _WARNING.search(line.text):
            message = found[2].partition("`")[0] if line.text[: found.start()].count("`") % 2 else found[2]
            yield ClaimedError(found[1], message.partition("(Triggered internally")[0].strip(), line.text.strip()[:300])


def read_signal(lines: Sequence[Line], says_crash: bool) -> tuple[str | None, str]:
    """With its line. A signal's name in a sentence may be denied, so there it counts only beside a cue."""
    texts = [line.text for line in lines if line.is_log or says_crash]
    found = ((name, text) for name, pattern in _SIGNALS.items() for text in texts if re.search(f"(?i){pattern}", text))
    return next(found, (None, ""))
