"""Whether a failure that we saw is the one that the reporter claims."""

from reprobisect.model import Claim, ClaimedError, Failure, Kind
from reprobisect.oracle import MEMORY_FAULTS, messages, missing_api, obstacle

# A slip in the program or in our mending, unless the report quotes that very error.
_TRIVIAL = frozenset(
    """
    NameError UnboundLocalError ImportError ModuleNotFoundError SyntaxError IndentationError FileNotFoundError
    """.split()
)
_QUOTED_WORDS = 5


def is_quoted(claim: Claim, failure: Failure) -> bool:
    """The report holds this very error, or names this very signal."""
    if failure.kind is Kind.CRASH:
        signals = {claim.signal, failure.signal}
        return claim.signal in ("crash", failure.signal) or signals <= MEMORY_FAULTS
    if failure.kind is Kind.HANG:
        return claim.hang
    raised = [(failure.type or "", failure.message or ""), *failure.wrappers]
    if any(_same_error(error, *seen, failure) for error in claim.errors if error.message for seen in raised):
        return True
    return not claim.should_raise and not any(error.message for error in claim.errors) and _in_text(claim, failure)


def agrees(claim: Claim, failure: Failure, is_script: bool) -> bool:
    if is_quoted(claim, failure):
        return True
    if failure.kind is Kind.HANG or is_trivial(failure):
        return False
    if failure.kind is Kind.MISMATCH:
        # The reporter's own check failed. Its message holds values, which differ from run to run.
        claims_otherwise = claim.signal or (claim.hang and not (claim.wrong_value or claim.only_in_comments))
        return not claims_otherwise and all(_is_check(error) for error in claim.errors[-1:] if error.message)
    if claim.errors:
        types = {failure.type, *failure.bases, *(name for name, _ in failure.wrappers)}
        return all(not error.message for error in claim.errors) and any(error.type in types for error in claim.errors)
    if failure.kind is Kind.CRASH and claim.signal:
        return False
    if is_script and claim.only_in_comments:
        return True
    return claim.summary is None and (is_script or claim.mentions_failure)


def is_trivial(failure: Failure) -> bool:
    in_program = failure.kind is Kind.EXCEPTION and not failure.frames
    return bool(obstacle(failure) or missing_api(failure) or (failure.type in _TRIVIAL and in_program))


def _is_check(error: ClaimedError) -> bool:
    return error.type == "AssertionError" and (
        not error.message or "close" in error.message or "!=" in error.message or any(map(str.isdigit, error.message))
    )


def _same_error(error: ClaimedError, name: str, message: str, failure: Failure) -> bool:
    if not message:
        return False
    if messages.alike(error.message, message):
        # A short message, such as a key, only counts with its type.
        return error.type in (name, *failure.bases) or len(messages.words(error.message)) >= 3
    # Pasted text is often cut short, or has lost its line breaks.
    claimed, seen = messages.words(messages.gist(error.message)), messages.words(message)
    return (
        len(claimed) >= _QUOTED_WORDS
        and _holds(seen, claimed[:-1])
        and not messages.names_conflict(error.message, message)
    )


def _in_text(claim: Claim, failure: Failure) -> bool:
    """A message that the report quotes without its type."""
    seen = messages.words(messages.gist(failure.message or ""))[:12]
    if len(seen) < _QUOTED_WORDS - 1:
        return False
    lines = (line for line in claim.text.split("\n") if seen[0] in line.lower() and seen[-1] in line.lower())
    return any(_holds(messages.words(line[max(line.lower().find(seen[0]), 0) :]), seen) for line in lines)


def _holds(words: list[str], part: list[str]) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(words)} "
