"""What to answer when the bug was not seen."""

from collections.abc import Sequence

from reprobisect.model import COST_SIGNS, Basis, Failure, Program, Sign, Status, Topic, reasons
from reprobisect.model.reasons import Ask
from reprobisect.oracle import NOT_EXERCISED, missing_api, missing_module, obstacle
from reprobisect.reproduce.finding import Finding
from reprobisect.symptoms import Absence, Record, quotes

_MOST_OUTPUT = 3000
_OPTIONS = {
    Sign.NAN: "--bug nan",
    Sign.ACCEPTS: "--bug accepts",
    Sign.WARNS: "--bug 'warns:REGEX'",
    Sign.DIFFERS: "--bug differs",
}


def not_seen(record: Record, absences: Sequence[Absence], clean_runs: int) -> Finding:
    program, outcome = record.program, record.outcome()
    failure = outcome.failure
    if outcome.limit:
        reason, settle = reasons.HitALimit(outcome.limit, failure), "--bug hangs" if failure else None
        return Finding(Status.CANNOT_RUN, reason, program, ask=Ask.SMALLER_PROGRAM, settle=settle)
    # An error elsewhere is not explained by what a check found before it.
    absences = [a for a in absences if not failure or a.closes or a.basis is Basis.CONTROL]
    if failure and (not absences or quotes.is_trivial(failure)):
        return failed_otherwise(record, failure)
    what = absences[0].what if absences else "ran to the end"
    if need := _unmet_need(record):
        return Finding(
            Status.CANNOT_RUN,
            reasons.RanWithout(need, what),
            program,
            needs_device=program.gap.device if program.gap else None,
        )
    if not absences:
        return _could_not_tell(record)
    return Finding(
        Status.NOT_REPRODUCED,
        reasons.Absent(what, clean_runs),
        program,
        basis=absences[0].basis,
        ask=absences[0].ask or Ask.SCRIPT,
    )


def _unmet_need(record: Record) -> str | None:
    if record.program.gap:
        return record.program.gap.words
    return "needs a sanitizer build to show its fault" if record.claim.weight(Topic.SANITIZER) else None


def _could_not_tell(record: Record) -> Finding:
    claim, outcome = record.claim, record.outcome()
    is_about_cost = bool(claim.leading) and claim.leading <= COST_SIGNS
    fitting = (option for sign, option in _OPTIONS.items() if sign in claim.leading and not record.told)
    return Finding(
        Status.NOT_REPRODUCED,
        reasons.NoMeasurement() if is_about_cost else reasons.NothingToJudgeBy(),
        record.program,
        ask=Ask.BOUND if is_about_cost else Ask.ASSERTION,
        output=(outcome.stdout + outcome.stderr)[-_MOST_OUTPUT:],
        settle=next(fitting, "--bug 'prints:REGEX'"),
    )


def failed_otherwise(record: Record, failure: Failure) -> Finding:
    program = record.program
    if hindrance := _hindrance(program, failure):
        is_ours_to_mend = isinstance(hindrance, reasons.LacksAModule) and hindrance.is_of_torch
        return Finding(Status.CANNOT_RUN, hindrance, program, failure, ask=None if is_ours_to_mend else Ask.SCRIPT)
    option = "--bug raises" if failure.type else "--bug crashes"
    return Finding(
        Status.DIFFERENT_FAILURE,
        reasons.AnotherFailure(failure, record.claim.summary, is_told=record.told is not None),
        program,
        failure,
        ask=Ask.EXACT_BUILD,
        settle=None if record.told else option,
    )


def _hindrance(program: Program, failure: Failure) -> reasons.Reason | None:
    """What kept the program from being tried."""
    need = obstacle(failure, program.source)
    if need and (module := missing_module(failure)):
        return reasons.LacksAModule(need, is_of_torch=module.startswith("torch"))
    if need and failure.type != NOT_EXERCISED:
        return reasons.Needs(need)
    if why := need or missing_api(failure):
        return reasons.NotInThisBuild(why)
    if program.gap or quotes.is_trivial(failure):
        return reasons.Incomplete(program.gap.words if program.gap else None, failure)
    return None
