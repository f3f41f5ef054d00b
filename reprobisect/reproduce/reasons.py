"""What to answer when the bug was not seen."""

from collections.abc import Sequence

from reprobisect.model import COST_SIGNS, Basis, Failure, Missing, Sign, Status, Topic
from reprobisect.model.text import count
from reprobisect.oracle import NOT_EXERCISED, missing_api, missing_module, obstacle
from reprobisect.reproduce.finding import ASK_FOR_SCRIPT, Finding
from reprobisect.symptoms import Absence, Record, quotes

_MOST_OUTPUT = 3000
_OPTIONS = {
    Sign.NAN: "--bug nan",
    Sign.ACCEPTS: "--bug accepts",
    Sign.WARNS: "--bug 'warns:REGEX'",
    Sign.DIFFERS: "--bug differs",
}


def not_seen(record: Record, absences: Sequence[Absence], clean_runs: int) -> Finding:
    program, outcome, label = record.program, record.outcome, record.environment.label
    failure = outcome.failure
    if outcome.limit:
        where = f", at `{failure.statement[:80]}`" if failure else ""
        reason = f"The program was stopped: {outcome.limit}{where}."
        settle = "--bug hangs" if failure else None
        return Finding(Status.CANNOT_RUN, reason, program, ask="a smaller program", settle=settle)
    # An error elsewhere is not explained by what a check found before it.
    absences = [a for a in absences if not failure or a.closes or a.basis is Basis.CONTROL]
    if failure and (not absences or quotes.is_trivial(failure)):
        return failed_otherwise(record, failure)
    what = absences[0].what if absences else "ran to the end"
    if lacks := (program.gap.words if program.gap else None) or _needs_sanitizer(record):
        needs_gpu = program.gap is not None and program.gap.what is Missing.DEVICE
        return Finding(
            Status.CANNOT_RUN, f"The program {lacks}. Here, on {label}, it {what}.", program, needs_gpu=needs_gpu
        )
    if not absences:
        return _could_not_tell(record)
    runs = f" ({count(clean_runs, 'run')}, all alike)" if clean_runs > 1 else ""
    return Finding(
        Status.NOT_REPRODUCED,
        f"On {label} the program {what}{runs}.",
        program,
        basis=absences[0].basis,
        ask=absences[0].ask or ASK_FOR_SCRIPT,
        explanation=absences[0].explanation,
    )


def _needs_sanitizer(record: Record) -> str | None:
    return "needs a sanitizer build to show its fault" if record.claim.weight(Topic.SANITIZER) else None


def _could_not_tell(record: Record) -> Finding:
    claim, outcome = record.claim, record.outcome
    is_about_cost = bool(claim.leading) and claim.leading <= COST_SIGNS
    why = "gave no measurement" if is_about_cost else "nothing in the report says what it should have done"
    fitting = (option for sign, option in _OPTIONS.items() if sign in claim.leading and not record.told)
    return Finding(
        Status.NOT_REPRODUCED,
        f"On {record.environment.label} the program ran to the end, and {why}.",
        record.program,
        ask="a script that asserts a bound" if is_about_cost else "an assertion that states the expected value",
        output=(outcome.stdout + outcome.stderr)[-_MOST_OUTPUT:],
        settle=next(fitting, "--bug 'prints:REGEX'"),
    )


def failed_otherwise(record: Record, failure: Failure) -> Finding:
    program, environment = record.program, record.environment
    need = obstacle(failure, program.source)
    if why := need or missing_api(failure):
        is_a_need = need and failure.type != NOT_EXERCISED
        reason = f"The program {why}." if is_a_need else f"On {environment.label}, {why}."
        if (module := missing_module(failure)) is None:
            return Finding(Status.CANNOT_RUN, reason, program, failure, ask=ASK_FOR_SCRIPT)
        is_torch = module.startswith("torch")
        remedy = "add it with --with" if environment.home else "install it in your environment"
        reason += f" {remedy.capitalize()}." if is_torch else f" If it is a public package, {remedy}."
        return Finding(Status.CANNOT_RUN, reason, program, failure, ask=None if is_torch else ASK_FOR_SCRIPT)
    if program.gap or quotes.is_trivial(failure):
        reason = f"The program {program.gap.words if program.gap else 'is incomplete'}; it stops with {failure}."
        return Finding(Status.CANNOT_RUN, reason, program, failure, ask=ASK_FOR_SCRIPT)
    summary = record.claim.summary
    claimed = f"the report claims {summary.splitlines()[0][:200]}" if summary else "the report names no error"
    claimed = "you named another bug" if record.told else claimed
    option = "--bug raises" if failure.type else "--bug crashes"
    return Finding(
        Status.DIFFERENT_FAILURE,
        f"On {environment.label} the program fails with {failure}, but {claimed}.",
        program,
        failure,
        ask="the exact script and torch build behind the report",
        settle=None if record.told else option,
    )
