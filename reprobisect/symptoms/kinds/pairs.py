"""Two of the program's own values that should be the same."""

import libcst as cst

from reprobisect.model import Basis, Mark, Place, Sign
from reprobisect.model.text import one_line
from reprobisect.rewrite import Parsed, checks, names
from reprobisect.symptoms.asserting import agreement
from reprobisect.symptoms.backing import A_WRONG_VALUE, ABOUT_VALUES, Words, if_words
from reprobisect.symptoms.echo import Fate, echo_of
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.roles import results_and_references
from reprobisect.symptoms.symptom import Absence, Evidence, Rule, Symptom
from reprobisect.symptoms.watching import computed_from


def compared(record: Record) -> Evidence:
    """The program prints a comparison, such as `allclose(a, b)` or the largest difference."""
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
        yield Absence(Basis.OWN_CHECK, "finds that the values that it compares agree", backing=ABOUT_VALUES)


def named(record: Record) -> Evidence:
    """The program calls one of them `expected`, or prints it as the reference."""
    pairs = results_and_references(record)
    differing = [(got, want) for got, want in pairs if record.results()[got].digest != record.results()[want].digest]
    for got, want in differing:
        yield from agreement(record, got, want, Basis.STATED_VALUE, f"the result is `{_name(record, want)}`")
    if pairs and not differing:
        what = f"gives the value that it calls `{_name(record, pairs[-1][1])}`"
        yield Absence(Basis.STATED_VALUE, what, backing=ABOUT_VALUES)


def _name(record: Record, node: cst.BaseExpression) -> str:
    return one_line(record.parsed.text(node), 60)


def marked_right_and_wrong(record: Record) -> Evidence:
    if {Mark.RIGHT, Mark.WRONG} <= {shown.mark for shown in record.program.shown if shown.place is Place.COMMENT}:
        yield from two_results(record)


def two_results(record: Record) -> Evidence:
    """The program shows just two, and no comparison of its own that would say which should agree."""
    program = record.parsed
    if record.claim.expected or any(checks.comparison_in(program, node) for node in record.results()):
        return
    results = [
        (node, seen.first)
        for node, seen in record.results().items()
        if seen.visits == 1 and seen.first.kind in ("tensor", "number")
    ]
    if len(results) != 2:
        return
    (want, wanted), (got, value) = results
    is_derived = program.text(want) in _sources(program, got) or program.text(got) in _sources(program, want)
    echo = echo_of(record)
    if is_derived or (wanted.shape != value.shape and not echo.recurs):
        return
    if wanted.digest == value.digest and not echo.recurs:
        yield Absence(
            Basis.STATED_VALUE, "prints two results that agree", backing=if_words(Words.PUT_IT_FIRST, Sign.DIFFERS)
        )
    elif wanted.digest != value.digest and not echo.gone and wanted.shape == value.shape:
        yield from agreement(record, got, want, Basis.STATED_VALUE, "the two results that it prints agree")


def _sources(program: Parsed, node: cst.BaseExpression) -> set[str]:
    """The variables that an expression is computed from, without itself."""
    steps = computed_from(program, node)
    return {name for step in steps for name in names.read_in(program.text(step))} - {program.text(node)}


def told(record: Record) -> Evidence:
    for rule in (compared, named, two_results):
        yield from rule(record)


SYMPTOM = Symptom(
    Sign.DIFFERS,
    (
        Rule(Basis.STATED_VALUE, named, A_WRONG_VALUE),
        Rule(Basis.OWN_CHECK, compared, A_WRONG_VALUE),
        Rule(Basis.MEASURED, marked_right_and_wrong, A_WRONG_VALUE),
        # Any two results differ.
        Rule(
            Basis.MEASURED,
            two_results,
            if_words(Words.MENTION_IT | Words.OUTWEIGH_A_QUOTE | Words.HAVE_NO_OTHER_SUBJECT, Sign.DIFFERS),
        ),
    ),
    told,
)
