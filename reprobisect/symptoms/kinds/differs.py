"""A compiled, scripted or exported call that does not do what eager does."""

import libcst as cst

from reprobisect.model import VALUE_SIGNS, Basis, Failure, Kind, Sign
from reprobisect.model.copying import replace
from reprobisect.rewrite import Parsed, modes
from reprobisect.symptoms import quotes
from reprobisect.symptoms.asserting import agreement, asserting, equality
from reprobisect.symptoms.backing import A_WRONG_VALUE, ABOUT_VALUES, ALWAYS, Words, if_words
from reprobisect.symptoms.record import Control, Record
from reprobisect.symptoms.symptom import Absence, Evidence, Rule, Sighting, Symptom
from reprobisect.symptoms.watching import computed_from, layers

_THRESHOLDS = (cst.LessThan, cst.LessThanEqual, cst.GreaterThan, cst.GreaterThanEqual)


def printed_beside_eager(record: Record) -> Evidence:
    for pair in filter(None, (_twin(record, node) for node in _changed(record))):
        yield from agreement(record, *pair, Basis.CONTROL, f"{record.mode} gives what eager gives")


def call_by_call(record: Record) -> Evidence:
    if not record.sites or (control := record.control()) is None:
        return
    failure = control.outcome.failure
    if failure and control.calls.differs and failure.kind is Kind.MISMATCH:
        repairs = (*control.repairs, f"compared each call under {record.mode} with the same call in eager")
        found = Sighting(Basis.CONTROL, control.repro, "differs from eager", repairs, control.outcome)
        backing = ALWAYS if _eagers_error_is_quoted(record, failure) else A_WRONG_VALUE
        yield replace(found, is_beyond_rounding=True, backing=backing)
    elif _compared_all(control):
        yield from _agrees(record, control)


def told(record: Record) -> Evidence:
    for rule in (printed_beside_eager, call_by_call, as_in_eager):
        yield from rule(record)


def _changed(record: Record) -> list[cst.BaseExpression]:
    """What it shows differently in eager."""
    results = record.results() if record.sites else {}
    return [
        node
        for node, seen in results.items()
        if node in record.in_eager() and record.in_eager()[node].digest != seen.digest
    ]


def _compared_all(control: Control) -> bool:
    return control.outcome.clean and control.calls.compared and not control.calls.not_compared


def _eagers_error_is_quoted(record: Record, mismatch: Failure) -> bool:
    eagers = (replace(mismatch, type=kind, message=message, wrappers=()) for kind, message in mismatch.wrappers)
    return any(quotes.is_quoted(record.claim, error) for error in eagers)


def _twin(record: Record, shown: cst.BaseExpression) -> tuple[cst.BaseExpression, cst.BaseExpression] | None:
    """Another shown value that is what this one would be in eager. Whole tensors come before parts of them."""
    program, in_eager = record.parsed, record.in_eager()
    scope = program.enclosing(shown, cst.FunctionDef)
    for got in reversed(layers(shown)):
        if got not in in_eager or got not in record.seen() or in_eager[got].digest == record.seen()[got].digest:
            continue
        for want, seen in record.seen().items():
            is_steady = want in in_eager and in_eager[want].digest == seen.digest == in_eager[got].digest
            if is_steady and isinstance(want, cst.BaseExpression) and program.enclosing(want, cst.FunctionDef) is scope:
                return got, want
    return None


def as_in_eager(record: Record) -> Evidence:
    """A difference that no single call shows, such as a lost side effect."""
    if not record.sites or modes.watches_compiler(record.parsed):
        return
    if (control := record.control()) is None or not _compared_all(control):
        return
    for node in _changed(record):
        if control.calls.may_round and _passes_a_threshold(record.parsed, node):
            continue
        ours, eagers = record.results()[node], record.in_eager()[node]
        is_exact = ours.first.shown in record.steady() and not any(half in ours.first.dtype for half in ("16", "8"))
        is_data = ours.first.kind in ("tensor", "list", "tuple") or (ours.first.text or "").lstrip("-").isdigit()
        if ours.visits == 1 and is_exact and is_data and eagers.first.text and ours.first.kind == eagers.first.kind:
            repro = asserting(record, node, equality(record, ours.first, eagers.first.text))
            yield Sighting.added(record, Basis.CONTROL, repro, "it shows what it shows in eager")


def _passes_a_threshold(program: Parsed, node: cst.BaseExpression) -> bool:
    """Rounding alone can move a value across one, and so change a count."""
    return any(isinstance(part, _THRESHOLDS) for step in computed_from(program, node) for part in program.walk(step))


def _agrees(record: Record, control: Control) -> Evidence:
    if control.calls.both_raise:
        yield Absence(Basis.CONTROL, f"raises under {record.mode} just where eager raises")
        return
    # A program that looks at the graph, or counts compilations, is about more than what its calls return.
    is_about_calls = not modes.watches_compiler(record.parsed) and all(
        node in record.in_eager() for node in record.results()
    )
    if record.outcome().clean and is_about_calls:
        what = f"gives under {record.mode} what it gives in eager"
        yield Absence(Basis.CONTROL, what, backing=if_words(Words.PUT_IT_FIRST, *VALUE_SIGNS))
        yield Absence(Basis.CONTROL, what, backing=if_words(Words.PUT_IT_FIRST | Words.NAME_IT_PLAINLY, Sign.RAISES))


SYMPTOM = Symptom(
    Sign.DIFFERS,
    (
        Rule(Basis.CONTROL, printed_beside_eager, A_WRONG_VALUE),
        Rule(Basis.CONTROL, call_by_call),
        Rule(Basis.CONTROL, as_in_eager, ABOUT_VALUES),
    ),
    told,
)
