"""Which two of a program's timings the report holds against each other, and which it calls the slow one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

import libcst as cst
from msgspec import Struct

from reprobisect.model import CostClaim, Place, Shown
from reprobisect.model.durations import durations_in
from reprobisect.model.text import one_line
from reprobisect.oracle.sampling import Reading, ratio_of
from reprobisect.rewrite import Parsed, names, timings
from reprobisect.rewrite.parsed import called, last_name

_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|\d+(?:_\d+)*")
_DENIED = re.compile(r"(?i)\b(?:non|no|not|without)[- ]`?(\w+)")
_SAME = {"np": "numpy", "half": "float16", "fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}
_SAME |= {"double": "float64", "fp64": "float64", "long": "int64", "pytorch": "torch"}
_IDLE = frozenset(
    "a an the is are in on of for to with and or as it by at x t s f ms time times timing print start end cpu "
    "slow slower fast faster very much than when range lambda def return".split()
)
APART = 1.2
"""Shown timings that are closer than this say nothing about which is the slow one."""
_STEM = 6
_LEAST_SIZE = 8
_MOST_TIMINGS = 24


class Timed(Struct, frozen=True):
    gauge: str
    reading: Reading
    work: str
    """The code that it times."""
    callers: tuple[str, ...]
    """The statements that led there, innermost first."""
    words: frozenset[str]

    def name(self, others: Sequence["Timed"] = ()) -> str:
        """By what sets it apart from the others."""
        is_shared = any(other.work == self.work and other.callers != self.callers for other in others)
        own = (text for text in self.callers if not any(text in other.callers for other in others if other is not self))
        code = next(own, self.work) if is_shared or not self.work else self.work
        cases = ", ".join(filter(None, self.reading.cases))
        return (f"`{one_line(code, 70)}`" if code else self.gauge) + (f" with {cases}" if cases else "")


class Pair(Struct, frozen=True):
    slow: Timed
    fast: Timed
    stated: int
    """Over 0 if a comparison or the shown timings put them this way round; under 0 if the other way."""
    hinted: int
    """The same for the title's words."""
    shown_ratio: float | None

    @property
    def ratio(self) -> float:
        return ratio_of(self.slow.reading.value, self.fast.reading.value)

    @property
    def more_work(self) -> float:
        """Where only a size sets them apart, the larger may take longer in proportion."""
        sides = (self.slow.words - self.fast.words, self.fast.words - self.slow.words)
        if not all(side and all(word.isdecimal() for word in side) for side in sides):
            return 1
        larger, smaller = (max(map(int, side)) for side in sides)
        return larger / smaller if larger > smaller >= _LEAST_SIZE else 1


def described(program: Parsed, readings: Mapping[str, Reading]) -> list[Timed]:
    """The readings' lines are those of `program`."""
    found = timings.find(program)
    result = []
    for gauge, reading in list(readings.items())[:_MOST_TIMINGS]:
        statements = [node for line in reading.lines if (node := program.statement_at(line))]
        timing = next((t for t in found if statements and program.statement(t.node) is statements[0]), None)
        work = "; ".join(_innermost(program, node) for node in timing.work) if timing else ""
        callers = tuple(_call_in(program, node) for node in statements[1:])
        text = " ".join([work, *reading.cases, *(program.text(node).partition(":\n")[0] for node in statements)])
        words = _words(f"{text} {_definitions(program, ' '.join(re.findall(r'[A-Za-z_][A-Za-z_0-9]*', text)))}")
        result.append(Timed(gauge, reading, work, callers, frozenset(words)))
    return result


def _innermost(program: Parsed, node: cst.CSTNode) -> str:
    """Without the loop that repeats it, or the lambda or quotes that hold it."""
    if isinstance(node, cst.For | cst.With):
        return "; ".join(_innermost(program, inner) for inner in node.body.body)
    if isinstance(node, cst.SimpleString):
        return str(node.evaluated_value)
    return program.text(node.body if isinstance(node, cst.Lambda) else node)


def _call_in(program: Parsed, statement: cst.CSTNode) -> str:
    own = {node.name.value for node in program.statements if isinstance(node, cst.FunctionDef | cst.ClassDef)}
    if isinstance(statement, cst.With):
        return _innermost(program, statement)
    calls = [call for call in program.find(cst.Call, statement) if last_name(call.func) in own]
    if len(calls) == 1 and len(lambdas := program.find(cst.Lambda, calls[0])) == 1:
        return _innermost(program, lambdas[0])
    return program.text(calls[0] if calls else statement)


def _definitions(program: Parsed, mentioned: str) -> str:
    """The text that defines these names, and that prints them under a label."""
    wanted, texts = set(mentioned.split()), []
    for node in program.statements:
        if isinstance(node, cst.FunctionDef | cst.SimpleStatementLine) and not called(node):
            text = program.block_text([node])
            texts += [text] if names.bound_in(text) & wanted else []
    return " ".join(texts)


def _words(text: str) -> set[str]:
    words = (_SAME.get(word := found.lower().replace("_", ""), word) for found in _WORD.findall(text))
    return {word[:_STEM] if word.isalpha() else word[:18] for word in words if word not in _IDLE}


def pairs(timed: Sequence[Timed], claim: CostClaim, shown: Sequence[Shown], stdout: str) -> list[Pair]:
    """Those that differ in one thing, the likeliest to be meant first, and then the widest apart."""
    theirs = _reporters_timings(timed, shown, stdout)
    found = []
    for slow, fast in permutations(timed, 2):
        if _differences(slow, fast) > 1:
            continue
        shown_ratio = theirs[slow.gauge] / theirs[fast.gauge] if theirs else None
        stated = sum(_agreement(slow, fast, contrast.dearer, contrast.cheaper) for contrast in claim.contrasts)
        if shown_ratio and not 1 / APART <= shown_ratio <= APART:
            stated += 1 if shown_ratio > 1 else -1
        hinted = _agreement(slow, fast, claim.title, "")
        found.append(Pair(slow, fast, stated, hinted, shown_ratio if shown_ratio and shown_ratio > 1 else None))
    return sorted(found, key=lambda p: (-p.stated, -(p.shown_ratio or 0), -p.hinted, -p.ratio / p.more_work))


def _differences(first: Timed, second: Timed) -> int:
    is_elsewhere = first.reading.lines != second.reading.lines
    return is_elsewhere + sum(a != b for a, b in zip(first.reading.cases, second.reading.cases, strict=False))


def _agreement(slow: Timed, fast: Timed, dearer: str, cheaper: str) -> int:
    """In "slow without a mask", the mask belongs to the other side."""
    (said_dear, denied_dear), (said_cheap, denied_cheap) = map(_said_and_denied, (dearer, cheaper))
    dear, cheap = said_dear | denied_cheap, said_cheap | denied_dear
    only_slow, only_fast = slow.words - fast.words, fast.words - slow.words
    dear, cheap = dear - cheap, cheap - dear
    return len(dear & only_slow) + len(cheap & only_fast) - len(dear & only_fast) - len(cheap & only_slow)


def _said_and_denied(text: str) -> tuple[set[str], set[str]]:
    return _words(_DENIED.sub(" ", text)), _words(" ".join(_DENIED.findall(text)))


def _reporters_timings(timed: Sequence[Timed], shown: Sequence[Shown], stdout: str) -> dict[str, float]:
    """Empty unless the report shows one for each of ours. They are only ever compared with each other."""
    for theirs in _shown_runs(shown):
        if len(theirs) == len(timed):
            # The program may print in another order than it measures, so our own output tells which is which.
            printed = durations_in(stdout)[-2 * len(timed) : -len(timed)]
            if len(printed) < len(timed):
                return {one.gauge: value for one, value in zip(timed, theirs, strict=True)}
            places = sorted(range(len(timed)), key=printed.__getitem__)
            by_time = sorted(timed, key=lambda one: one.reading.last)
            return {one.gauge: theirs[place] for one, place in zip(by_time, places, strict=True)}
    return {}


def _shown_runs(shown: Sequence[Shown]) -> Iterator[list[float]]:
    for place in (Place.BLOCK, Place.COMMENT):
        texts = dict.fromkeys(
            entry.text if place is Place.BLOCK else entry.words for entry in shown if entry.place is place
        )
        yield [value for value in durations_in("\n".join(texts)) if value > 0]
