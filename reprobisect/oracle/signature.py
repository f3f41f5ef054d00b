"""What "the same failure" means."""

import re

from msgspec import Struct

from reprobisect.model import Failure, Fate, Kind
from reprobisect.oracle import messages

# Reading or writing bad memory ends in any of these, as luck has it.
MEMORY_FAULTS = frozenset({"SIGSEGV", "SIGABRT", "SIGBUS"})
_CALL = re.compile(r"(\w+)\(")
_DIFFERENCE = re.compile(r"attribute '(\w+)' do not match|(length of the sequences|keys of the mappings)")


class Signature(Struct, frozen=True):
    failure: Failure
    only_check: bool = False
    """The program has a single check, so whichever fails is that one."""

    def matches(self, other: Failure, *, same_build: bool) -> bool:
        """Across builds the type may be a subclass, the place may move and the message may be reworded."""
        ours = self.failure
        if other.kind is not ours.kind:
            return False
        if ours.kind is Kind.MISMATCH:
            is_same_check = self.only_check or _check(other) == _check(ours)
            return (
                is_same_check
                and _difference(other) == _difference(ours)
                and (not same_build or _same_cause(ours, other))
            )
        if ours.kind is Kind.EXCEPTION:
            return _identical(ours, other) if same_build else _alike(ours, other)
        is_elsewhere = same_build and not ours.wanders and in_other_native_code(ours, other)
        is_same_call = _same_call(ours, other, same_build) and _awaited(ours) == _awaited(other)
        return same_signal(ours, other) and is_same_call and not is_elsewhere


def _check(failure: Failure) -> str:
    """Formatting a program changes its quotes."""
    return failure.statement.replace('"', "'")


def _awaited(failure: Failure) -> set[str]:
    """The calls in which the ranks of a hang wait for each other."""
    waiting = (rank.statement for rank in failure.ranks if failure.kind is Kind.HANG and rank.fate is Fate.WAITS)
    return {call for statement in waiting for call in _CALL.findall(statement)[:1]}


def same_signal(ours: Failure, other: Failure) -> bool:
    return other.signal == ours.signal or {other.signal, ours.signal} <= MEMORY_FAULTS


def in_other_native_code(ours: Failure, other: Failure) -> bool:
    """Only of use within one build: another has other names, and other functions inlined."""
    if ours.native_place is None or other.native_place is None:
        return False
    if ours.kind is Kind.HANG:  # The samples may all have met a callee of the function that loops.
        return ours.native_place not in other.native_frames and other.native_place not in ours.native_frames
    return ours.native_place.function != other.native_place.function


def _difference(failure: Failure) -> str:
    """A wrong dtype, a wrong shape and wrong values are three bugs, though one call reports them all."""
    found = _DIFFERENCE.search(failure.message or "") if failure.frames else None
    return found[0] if found else "values"


def _same_cause(ours: Failure, other: Failure) -> bool:
    """Where the mismatch is that only eager raises, its error is part of the bug."""
    causes = [[(kind, messages.words(messages.gist(text))) for kind, text in f.wrappers[:1]] for f in (ours, other)]
    return causes[0] == causes[1]


def _identical(ours: Failure, other: Failure) -> bool:
    # Native code is entered from several functions of one file, so beside a telling message the file is enough.
    depth = 1 if messages.is_telling(ours.message or "") else 2
    return (
        other.type == ours.type
        and other.place[:depth] == ours.place[:depth]
        and messages.identical(ours.message or "", other.message or "")
    )


def _alike(ours: Failure, other: Failure) -> bool:
    related = other.type in (ours.type, *ours.bases) or ours.type in other.bases
    if not messages.words(ours.message or ""):
        # With no words, only the place and the bare text tell two errors of one type apart.
        return related and (other.message or "") == (ours.message or "") and ours.place[1:] == other.place[1:]
    if related and messages.alike(ours.message or "", other.message or ""):
        return True
    # One release may hand on an error that another turns into an exception of its own, quoting it.
    return any(
        _raised_too(first, second) and _quotes(second.message or "", first.message or "")
        for first, second in ((ours, other), (other, ours))
    )


def _raised_too(inner: Failure, outer: Failure) -> bool:
    return any(name == inner.type for name, _ in outer.wrappers)


def _quotes(outer: str, inner: str) -> bool:
    return bool(inner) and (messages.gist(inner) in outer or messages.alike(outer, inner))


def _same_call(ours: Failure, other: Failure, same_build: bool) -> bool:
    if not ours.lines or not other.lines:
        return ours.lines == other.lines
    calls = [set(_CALL.findall(failure.statement)) - {"print"} for failure in (ours, other)]
    same_statement = other.statement == ours.statement or not calls[0].isdisjoint(calls[1])
    if ours.signal is None or not same_build:
        return same_statement  # A hang in Python code is somewhere else each time one looks.
    return ours.place == other.place and (same_statement or bool(ours.place))
