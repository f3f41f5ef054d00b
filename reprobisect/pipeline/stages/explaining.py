"""Whether what was reproduced is a bug at all."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from reprobisect.case import Case, Explaining, Reproduction
from reprobisect.model import Expected, Kind
from reprobisect.model.copying import replace
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.stages import reproducing
from reprobisect.pipeline.work import Work
from reprobisect.render import expected as words

if TYPE_CHECKING:
    from reprobisect.explain import Explained, Unproven

_MOST_MECHANISMS = 6


def is_wanted(request: Request, case: Case) -> bool:
    found = case.reproduction
    return found is not None and (found.bug or found.dismissed) is not None


def options(request: Request, case: Case) -> object:
    """`--good` overrules an explanation, and changes nothing where there is none."""
    has_one = case.explaining not in (None, Explaining())
    return has_one and bool(request.settings.good)


def explain(case: Case, work: Work, keep: Callable[[Explaining], None]) -> Explaining:
    from reprobisect.explain import Explained, Explainer, Unproven

    found, settings = case.reproduction, work.bench.settings
    assert found is not None
    if settings.told:
        if found.rounding:
            work.bench.note(words.overruled_rounding(found.rounding))
        return Explaining()
    if found.rounding:  # That is known already, should the work stop.
        keep(Explaining(Explainer.expected_of(found.rounding)))
    answer = _explained(found, work)
    if isinstance(answer, Unproven):
        work.bench.note(words.unproven(answer.mechanism, answer.statement))
    if not isinstance(answer, Explained):
        return Explaining()
    expected = _with_its_line(answer.expected, work)
    # A script with no claim is taken at its word, and so is a user who knows a build that does better.
    if not found.rounding and (work.request.report.is_bare or settings.good):
        work.bench.note(words.may_be_expected(expected))
        return Explaining(is_overruled=True)
    return _unless_a_bug_remains(expected, answer, found, work)


def _explained(found: Reproduction, work: Work) -> Explained | Unproven | None:
    from reprobisect.explain import Explainer

    bug, bench = found.bug or found.dismissed, work.bench
    assert bug is not None
    bug = replace(bug, home=work.home())
    if found.rounding:
        return Explainer(bug, bench.runner, bench.progress).by_rounding(found.rounding)
    is_about_values = bug.failure.kind is Kind.MISMATCH and not bug.failure.wrappers
    if not is_about_values or not work.home().torch or bench.project:
        return None
    return Explainer(work.shortened(bug) if bug.repro.in_mode else bug, bench.runner, bench.progress).by_mechanism()


def _unless_a_bug_remains(expected: Expected, answer: Explained, first: Reproduction, work: Work) -> Explaining:
    """The report may show a real bug beside the expected behaviour. So the changed program is judged as a report is."""
    from reprobisect.explain import Explained

    checks_passed = {bug.failure.statement for bug in (first.bug, first.dismissed) if bug}
    for _ in range(_MOST_MECHANISMS):
        if answer.changed is None or (answer.passes and answer.expected.rounding):
            return Explaining(expected)
        found = reproducing.reproduce_anew(answer.changed.source, words.repair(answer.expected), work)
        failure = found.failure if found.bug else None
        # Output that is still as the report shows it may well be the part that was right all along.
        if failure is None or failure.wrong_output or failure.statement in checks_passed:
            return Explaining(expected if answer.passes else None)
        checks_passed.add(failure.statement)
        again = _explained(found, work)
        if not isinstance(again, Explained):
            work.bench.note(words.beside_a_bug(expected))
            return Explaining(remaining=found)
        answer = again
    return Explaining()


def _with_its_line(expected: Expected, work: Work) -> Expected:
    lines = (enumerate(program.source.split("\n"), start=1) for program in work.request.report.programs)
    numbers = (number for numbered in lines for number, line in numbered if expected.statement in line)
    return replace(expected, line=next(numbers, None)) if expected.statement else expected
