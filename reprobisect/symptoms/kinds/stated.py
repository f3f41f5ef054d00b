"""A result that is not the value that the report states."""

import ast
import math
from collections.abc import Sequence

import libcst as cst

from reprobisect.model import Basis, Expectation, Sign
from reprobisect.model.copying import replace
from reprobisect.model.output import Datum, data_in
from reprobisect.rewrite import checks
from reprobisect.rewrite.observe import Value
from reprobisect.symptoms.asserting import asserting, equality
from reprobisect.symptoms.backing import A_WRONG_VALUE
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Rule, Sighting, Symptom


def look(record: Record) -> Evidence:
    return _against(record, record.claim.expected)


def beside_the_code(record: Record) -> Evidence:
    """A comment says which value it means, so it goes before a check that only knows what is wrong, such as a NaN."""
    in_comments = [expected for expected in record.claim.expected if expected.comment]
    yield from (one for one in _against(record, in_comments) if isinstance(one, Sighting))


def _against(record: Record, expectations: Sequence[Expectation]) -> Evidence:
    held = []
    for expected in expectations:
        meant = _meant_by(record, expected)
        wrong = [node for node in meant if not _equals(record.results()[node].first, expected)]
        if expected.in_place_of:  # Otherwise the sentence is about something else.
            seen = replace(expected, value=expected.in_place_of)
            wrong = [node for node in wrong if _equals(record.results()[node].first, seen)]
        if len(meant) > 1:
            wrong = [node for node in wrong if _is_in_the_report(record, record.results()[node].first)]
        # With two values that could be meant, either assertion might be false on every build.
        if len(wrong) == 1 and _can_be_held_to(record, wrong[0], expected):
            repro = asserting(record, wrong[0], equality(record, record.results()[wrong[0]].first, expected.value))
            yield Sighting.added(
                record, Basis.STATED_VALUE, repro, f"the result is {expected.value[:60]}, as the report expects"
            )
        if meant:
            held.append(expected.value if all(_equals(record.results()[n].first, expected) for n in meant) else None)
    if held and all(held):
        yield Absence(Basis.STATED_VALUE, f"gives {str(held[-1])[:60]}, as the report expects")


def _meant_by(record: Record, expected: Expectation) -> list[cst.BaseExpression]:
    nodes = [node for node, seen in record.results().items() if seen.visits == 1 and _fits(seen.first, expected)]
    if expected.comment:
        return [node for node in nodes if record.watched.remark(node) == expected.comment]
    if expected.label:
        data = [datum for line in record.lines() if line.label == expected.label for datum in line.data]
        return [node for node in nodes if any(map(_as_datum(record.results()[node].first).is_shown_by, data))]
    return nodes


def _can_be_held_to(record: Record, node: cst.BaseExpression, expected: Expectation) -> bool:
    """Not a comparison, which may be false by rounding alone, nor a value that depends on our random numbers."""
    if checks.comparison_in(record.parsed, node) and expected.value != "False":
        sides = (
            record.seen()[part].first for part in record.parsed.walk(node) if part in record.seen() and part is not node
        )
        return not any(side.holds_tensors for side in sides) and record.results()[node].first.text == "False"
    return record.results()[node].first.shown in record.steady() or not Datum(expected.value).is_inexact


def _as_datum(value: Value) -> Datum:
    return Datum(value.shown)


def _is_in_the_report(record: Record, value: Value) -> bool:
    return any(map(_as_datum(value).is_shown_by, data_in(record.claim.text[:100_000])))


def _shape(literal: object) -> tuple[int, ...]:
    return (len(literal), *_shape(literal[0])) if isinstance(literal, list | tuple) and literal else ()


def _fits(value: Value, expected: Expectation) -> bool:
    """Whether the expectation could be about this value."""
    wanted = expected.value
    if wanted.startswith("torch."):
        return value.kind == "constant" and str(value.text).startswith("torch.")
    if value.text is None or value.kind in ("text", "constant") or wanted == "None":
        return False
    if (wanted in ("True", "False")) != (value.text in ("True", "False")):
        return False
    shape = () if wanted.lstrip("-") in ("inf", "nan") else _shape(ast.literal_eval(wanted))
    if value.kind in ("list", "tuple"):
        return bool(shape)
    return value.shape == shape or (not shape and all(size == 1 for size in value.shape))


def _equals(value: Value, expected: Expectation) -> bool:
    ours, theirs = Datum(value.text or "").atoms, Datum(expected.value).atoms
    return len(ours) == len(theirs) and all(map(_is_close, ours, theirs))


def _is_close(ours: str, theirs: str) -> bool:
    try:
        margin = 0 if "e-" in theirs else 1e-4
        is_whole = ours.lstrip("-").isdigit()
        return ours == theirs or math.isclose(
            float(ours), float(theirs), rel_tol=0 if is_whole else 1e-3, abs_tol=margin
        )
    except ValueError:
        return False


SYMPTOM = Symptom(
    Sign.PRINTS,
    (Rule(Basis.SHOWN_OUTPUT, beside_the_code, A_WRONG_VALUE), Rule(Basis.STATED_VALUE, look, A_WRONG_VALUE)),
)
