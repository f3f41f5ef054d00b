"""Which of the values that a program shows is the result, and which the reference, by their labels and names."""

import re
from enum import Enum, auto

import libcst as cst

from reprobisect.rewrite import Parsed, checks, names
from reprobisect.rewrite.parsed import string
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.watching import layers


class Role(Enum):
    GOT = auto()
    REFERENCE = auto()
    NEITHER = auto()


# The first row that has one of a value's words decides.
_WORDS = (
    (Role.NEITHER, "input inputs diff difference error err abs rel match matches equal time shape dtype"),
    (Role.REFERENCE, "expect expected want wanted ref reference correct exact truth gold golden oracle"),
    (Role.GOT, "actual got observed computed wrong buggy"),
    (Role.REFERENCE, "numpy scipy mpmath"),
    (Role.GOT, "torch pytorch res result out output"),
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def results_and_references(record: Record) -> list[tuple[cst.BaseExpression, cst.BaseExpression]]:
    """Empty unless each reference has just one result that it could be meant for."""
    program, results = record.parsed, record.results()
    roles = {node: _role(program, node) for node in results if not checks.comparison_in(program, node)}
    references = [node for node, role in roles.items() if role is Role.REFERENCE]
    called = [node for node, role in roles.items() if role is Role.GOT]
    if len(references) != 1:
        pairs = list(zip(called, references, strict=False))
        return pairs if len(called) == len(references) and all(_fits(record, *pair) for pair in pairs) else []
    [want] = references
    others = [node for node, role in roles.items() if role is None]
    is_the_only_other = len(others) == 1 and results[others[0]].first.shape == results[want].first.shape
    meant = [node for node in called or (others if is_the_only_other else []) if _fits(record, node, want)]
    return [(meant[0], want)] if len(meant) == 1 else []


def _fits(record: Record, got: cst.BaseExpression, want: cst.BaseExpression) -> bool:
    program, first, second = record.parsed, record.results()[got], record.results()[want]
    is_derived = program.text(want) in names.read_in(program.text(got))
    is_in_step = first.visits == 1 or program.parent(program.statement(got)) is program.parent(program.statement(want))
    return is_in_step and not is_derived and (first.visits, first.first.kind) == (second.visits, second.first.kind)


def _role(program: Parsed, node: cst.BaseExpression) -> Role | None:
    whole = layers(node)[-1]
    for text in (_label(program, node), whole.value if isinstance(whole, cst.Name) else ""):
        words = {word.lower() for word in _WORD.findall(re.sub(r"\btorch\.", "", text))}
        if role := next((role for role, row in _WORDS if words & set(row.split())), None):
            return role
    return None


def _label(program: Parsed, node: cst.BaseExpression) -> str:
    """The words that are printed just before it."""
    holder = program.parent(node)
    parts = getattr(program.parent(holder), "parts", None) or getattr(program.parent(holder), "args", ())
    before = [part for part in parts if program.span(part)[0] < program.span(holder)[0]]
    if not before:
        return ""
    last = before[-1]
    if isinstance(last, cst.FormattedStringText):
        return last.value.rpartition("\\n")[2]
    return (string(last.value) or "") if isinstance(last, cst.Arg) else ""
