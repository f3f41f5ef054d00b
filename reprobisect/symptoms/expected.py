"""For a program that fails before it has a value: an assertion of the one that the report expects.

Without it, a build that gives any value at all would count as fixed.
"""

import re

import libcst as cst

from reprobisect.model import Expectation
from reprobisect.rewrite import Repro, checks
from reprobisect.rewrite.observe import Value
from reprobisect.symptoms.asserting import asserting, equality
from reprobisect.symptoms.record import Record

_PROPERTY = re.compile(r"shape|size|dtype|length|dimension")
_OF_THE_RESULT = re.compile(
    r"(?i)^\W*(?:expected|correct|desired)\b|\bI(?: would|'d)? expect|\b(?:should|must|ought to) (?:\w+ )?"
    r"(?:print|return|give|yield|output|produce)|\b(?:result|output|answer|it)(?: \w+)? (?:should|must|ought)"
)
_OF_SOMETHING_ELSE = re.compile(
    r"(?i)\b(?:exit\w*|status|inputs?|arguments?|number of|count|errors?|warnings?)\b[^.,;]*\d"
)


def with_expected_value(record: Record) -> tuple[Repro, str] | None:
    """With the repair. None unless it is plain which expression is meant."""
    program = record.parsed
    if not record.failing_lines():
        return None
    # A check at the top that has already held is only a precondition.
    own = (node for node in checks.all_checks(program) if program.parent(node) is not program.module
           or program.lines(node)[-1] >= record.failing_lines()[0])  # fmt: skip
    if any(own):
        return None
    meant = {(node, wish.value) for wish in record.claim.expected for node in _meant_by(record, wish)}
    if len(meant) != 1:
        return None
    [(node, wanted)] = meant
    # The value has never been seen, so it is taken for one of the kind that is wanted.
    is_list = wanted[0] in "[("
    assertion = equality(record, Value("list" if is_list else "number", wanted), wanted)
    as_list = "torch.as_tensor({}).tolist()" if is_list and record.environment.torch and "." not in wanted else "{}"
    repro = asserting(record, node, lambda got: assertion(as_list.format(got)))
    return repro, f"asserted that the result is {wanted[:60]}, as the report expects once the error has gone"


def _meant_by(record: Record, wish: Expectation) -> list[cst.BaseExpression]:
    program, watched = record.parsed, record.watched
    is_from_the_error = any(wish.words.strip("`. ") in str(error) or error.message[:40] in wish.words
                            for error in record.claim.errors if error.message)  # fmt: skip
    is_of_the_result = bool(_OF_THE_RESULT.search(wish.words)) and not _OF_SOMETHING_ELSE.search(wish.words)
    if is_from_the_error or wish.value == "None" or not (wish.comment or is_of_the_result):
        return []
    first_unseen = program.statement_at(record.failing_lines()[0])
    start = program.span(first_unseen)[0] if first_unseen else 0
    nodes = [
        node
        for node in watched.shown
        if (program.span(node)[0] >= start or not set(program.lines(node)).isdisjoint(record.failing_lines()))
        and not program.enclosing(node, cst.For)
        and _is_of_its_property(wish, program.text(node))
    ]
    return [node for node in nodes if watched.remark(node) == wish.comment] if wish.comment else nodes


def _is_of_its_property(wish: Expectation, expression: str) -> bool:
    """An expected shape is no expected value."""
    is_about_property = bool(_PROPERTY.search(wish.words.lower())) or wish.value.startswith("torch.")
    return is_about_property == bool(re.search(r"\.(?:shape|size\(.*\)|dtype|ndim)$|^len\(", expression))
