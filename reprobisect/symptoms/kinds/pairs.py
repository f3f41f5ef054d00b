"""Two of the program's own values that should be the same."""

import re

import libcst as cst

from reprobisect.model import Basis, Mark, Place, Sign
from reprobisect.rewrite import Parsed, checks, names
from reprobisect.symptoms.asserting import agreement
from reprobisect.symptoms.echo import Fate, echo_of
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Rule, Symptom

_EXPECTED = re.compile(r"(?i)(?:\w+_)?(?:expect(?:ed)?|want(?:ed)?|ref(?:erence)?|correct|exact|truth)(?:_\w+)?")
_ACTUAL = re.compile(r"(?i)(?:\w+_)?(?:actual|got|res(?:ult)?|out(?:put)?|observed|computed)(?:_\w+)?")


def compared(record: Record) -> Evidence:
    """The program prints a comparison, such as `allclose(a, b)` or the largest difference."""
    if not record.is_about_values:
        return
    wants_false = any(expected.value == "False" for expected in record.claim.expected)
    gone = [piece for piece in echo_of(record).pieces if piece.fate is Fate.GONE]
    verdicts = []
    for node, seen in record.results().items():
        pair = checks.comparison_in(record.parsed, node)
        if pair is None or pair.got not in record.seen() or pair.want not in record.seen() or wants_false:
            continue
        if isinstance(node, cst.Comparison) and not record.seen()[pair.want].first.holds_tensors:
            continue
        agrees = seen.visits == len(seen.values) and all(value.text in ("True", "0", "0.0") for value in seen.values)
        # The reporter saw True here, so it may be the agreement that was wrong.
        was_true = seen.first.text == "False" and any("False" in p.ours and "True" in p.shown for p in gone)
        verdicts.append(agrees)
        if not agrees and not was_true:
            yield from agreement(record, pair.got, pair.want, Basis.OWN_CHECK, "the values that it compares are close")
    if verdicts and all(verdicts) and record.claim.summary and not echo_of(record).recurs:
        yield Absence(Basis.OWN_CHECK, "finds that the values that it compares agree")


def named(record: Record) -> Evidence:
    """The program calls one of them `expected`."""
    if not record.is_about_values:
        return
    shown = {
        node.value: node for node, seen in record.results().items() if isinstance(node, cst.Name) and seen.visits == 1
    }
    wanted = [node for name, node in shown.items() if _EXPECTED.fullmatch(name)]
    if len(wanted) != 1:
        return
    want = record.results()[wanted[0]].first
    others = [
        node
        for node, seen in record.results().items()
        if seen.visits == 1
        and seen.first.kind == want.kind
        and wanted[0].value not in names.read_in(record.parsed.text(node))
    ]
    called = [node for node in others if _ACTUAL.fullmatch(record.parsed.text(node))]
    if len(got := called or [node for node in others if record.results()[node].first.shape == want.shape]) != 1:
        return
    if record.results()[got[0]].digest == record.results()[wanted[0]].digest:
        yield Absence(Basis.STATED_VALUE, f"gives the value that it calls `{wanted[0].value}`")
    else:
        yield from agreement(record, got[0], wanted[0], Basis.STATED_VALUE, f"the result is `{wanted[0].value}`")


def two_results(record: Record) -> Evidence:
    """The program shows just two, and the report says that they differ, or marks one right and one wrong."""
    program, claim = record.parsed, record.claim
    marks = {shown.mark for shown in record.program.shown if shown.place is Place.COMMENT}
    if (
        not (claim.weight(Sign.DIFFERS) or {Mark.RIGHT, Mark.WRONG} <= marks)
        or claim.expected
        or not record.is_about_values
    ):
        return
    results = [
        (node, seen.first)
        for node, seen in record.results().items()
        if seen.visits == 1 and seen.first.kind in ("tensor", "number") and not checks.comparison_in(program, node)
    ]
    if len(results) != 2:
        return
    (want, wanted), (got, value) = results
    is_derived = program.text(want) in _sources(program, got) or program.text(got) in _sources(program, want)
    echo = echo_of(record)
    if is_derived or (wanted.shape != value.shape and not echo.recurs):
        return
    if wanted.digest == value.digest and Sign.DIFFERS in claim.leading and not echo.recurs:
        yield Absence(Basis.STATED_VALUE, "prints two results that agree")
    elif wanted.digest != value.digest and not echo.gone and wanted.shape == value.shape:
        yield from agreement(record, got, want, Basis.STATED_VALUE, "the two results that it prints agree")


def _sources(program: Parsed, node: cst.CSTNode) -> set[str]:
    """The variables that an expression is computed from, without itself."""
    found = names.read_in(program.text(node))
    for assignment in reversed(program.find(cst.Assign)):
        if names.bound_in(program.text(assignment)) & found:
            found |= names.read_in(program.text(assignment.value))
    return found - {program.text(node)}


def told(record: Record) -> Evidence:
    for rule in (compared, named, two_results):
        yield from rule(record)


SYMPTOM = Symptom(
    Sign.DIFFERS,
    (Rule(Basis.STATED_VALUE, named), Rule(Basis.OWN_CHECK, compared), Rule(Basis.MEASURED, two_results)),
    told,
)
