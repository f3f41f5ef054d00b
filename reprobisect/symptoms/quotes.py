"""Whether a failure that we saw is the one that the report quotes."""

import re

from reprobisect.model import Claim, ClaimedError, Failure, Kind, Told
from reprobisect.oracle import MEMORY_FAULTS, messages, missing_api, obstacle

# A slip in the program or in our mending, unless the report quotes that very error.
_TRIVIAL = frozenset(
    """
    NameError UnboundLocalError ImportError ModuleNotFoundError SyntaxError IndentationError FileNotFoundError
    """.split()
)
_BAD_CALL = re.compile(r"missing \d+ required|unexpected keyword argument|takes .{0,30}positional arguments? but")
_QUOTED_WORDS = 5


def errors_in(claim: Claim) -> list[ClaimedError]:
    """Those with a message. That of a failed check holds values, which differ from run to run."""
    return [error for error in claim.errors if error.message and not is_check(error)]


def is_check(error: ClaimedError) -> bool:
    return error.type == "AssertionError" and (
        not error.message or "close" in error.message or "!=" in error.message or any(map(str.isdigit, error.message))
    )


def is_quoted(claim: Claim, failure: Failure) -> bool:
    """The report holds this very error, or names this very signal."""
    if failure.kind is Kind.CRASH:
        return claim.signal in ("crash", failure.signal) or {claim.signal, failure.signal} <= MEMORY_FAULTS
    raised = [(failure.type or "", failure.message or ""), *failure.wrappers]
    if any(_same_error(error, *seen, failure) for error in claim.errors if error.message for seen in raised):
        return True
    # A message may stand in the report without its type, or deep inside another's.
    return not is_wanted(claim, failure) and _stands_in(messages.words(messages.gist(raised[0][1]))[:12], claim.text)


def is_wanted(claim: Claim, failure: Failure) -> bool:
    """The report asks for this very error."""
    return any(_same_error(error, failure.type or "", failure.message or "", failure) for error in claim.wanted_errors)


def is_quoted_by_name(claim: Claim, failure: Failure) -> bool:
    """Also with the same module or file, since one that only we lack gives the same words."""
    named = re.findall(r"'([^'\n]+)'", messages.gist(failure.message or ""))
    quoted = "\n".join([claim.text, *(error.message for error in claim.errors)])
    return is_quoted(claim, failure) and all(f"{name.rpartition('/')[2]}'" in quoted for name in named)


def is_told(told: Told, failure: Failure) -> bool:
    raised = [(failure.type, failure.message), *failure.wrappers]
    return any(re.search(told.pattern or "", f"{kind}: {message}") for kind, message in raised)


def is_named(claim: Claim, failure: Failure) -> bool:
    types = {failure.type, *failure.bases, *(name for name, _ in failure.wrappers)}
    return any(error.type in types for error in claim.errors)


def is_trivial(failure: Failure) -> bool:
    in_program = failure.kind is Kind.EXCEPTION and not failure.frames
    is_slip = failure.type in _TRIVIAL or bool(_BAD_CALL.search(failure.message or ""))
    return bool(obstacle(failure) or missing_api(failure) or (is_slip and in_program))


def same_words(quoted: str, seen: str) -> bool:
    """Pasted text is often cut short, or has lost its line breaks."""
    words = messages.words(messages.gist(quoted))
    is_inside = len(words) >= _QUOTED_WORDS and _stands_in(words[:-1], seen)
    return messages.alike(quoted, seen) or (is_inside and not messages.names_conflict(quoted, seen))


def _same_error(error: ClaimedError, name: str, message: str, failure: Failure) -> bool:
    # A short message, such as a key, only counts with its type.
    is_telling = len(messages.words(messages.gist(error.message))) >= 3
    return bool(message) and same_words(error.message, message) and (is_telling or error.type in (name, *failure.bases))


def _stands_in(words: list[str], text: str) -> bool:
    """Wherever its lines are broken."""
    if len(words) < _QUOTED_WORDS - 1:
        return False
    text = text.lower()
    starts = (found.start() for found in re.finditer(re.escape(words[0]), text))
    tails = (text[start : start + messages.MOST_READ] for start in starts)
    likely = (tail.replace("\n", " ") for tail in tails if all(word in tail for word in words))
    return any(messages.words(tail)[: len(words)] == words for tail in likely)
