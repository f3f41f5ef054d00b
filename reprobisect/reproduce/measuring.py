"""When a program's time and memory are measured, and what is then answered."""

import libcst as cst

from reprobisect.model import COST_SIGNS, Basis, Kind, Progress, Sign, Status, reasons
from reprobisect.model.copying import replace
from reprobisect.reproduce import choosing
from reprobisect.reproduce.finding import Finding
from reprobisect.reproduce.judge import measure
from reprobisect.rewrite import Parsed, checks, loops, timings
from reprobisect.symptoms import Record, exits

_ORDERINGS = (cst.LessThan, cst.LessThanEqual, cst.GreaterThan, cst.GreaterThanEqual)


def comes_first(record: Record) -> bool:
    """Where the program is a measurement, and nothing else is claimed or checked. A leaking loop may never end."""
    claim, program = record.claim, record.parsed
    if record.told:
        return record.told.sign in COST_SIGNS
    if not choosing.is_only_about_cost(claim) or _checks(program):
        return False
    return bool(loops.repeating(program) if Sign.LEAKS in claim.leading else timings.find(program))


def after(judged: Finding, record: Record, progress: Progress) -> Finding:
    """A measurement is the weakest evidence. It only outranks another bug that the report does not point to."""
    claim, program = record.claim, record.parsed
    is_only_cost, is_claimed = choosing.is_only_about_cost(claim), choosing.claims_a_cost(claim)
    is_our_own_find = judged.bug is not None and judged.basis is Basis.CONTROL and is_only_cost
    if (judged.failure and not is_our_own_find) or record.told or record.is_bare or _asserts_a_bound(program):
        return judged
    is_timed = bool(timings.find(program))
    if not is_claimed and not (judged.basis is Basis.NONE and choosing.may_mean_a_cost(claim, is_timed)):
        return judged
    measured = finding(record, progress)
    # A check beside a timing, or agreement with eager, is about the values, and says nothing of the cost.
    is_about_values = (judged.basis is Basis.OWN_CHECK and is_timed) or judged.basis is Basis.CONTROL
    has_no_say = judged.bug is None and (judged.basis is Basis.NONE or (is_about_values and is_only_cost))
    return measured if measured and (measured.bug or (is_claimed and has_no_say)) else judged


def finding(record: Record, progress: Progress) -> Finding | None:
    """None if the program gave no measurement."""
    program = record.program
    if not program.is_whole and not record.told:
        return None
    progress.doing("measuring")
    ruling = measure(record)
    if seen := ruling.seen:
        record.runner.one_at_a_time()
        bug = seen.bug
        if program.is_moved and bug.failure.kind is Kind.SLOW and not record.told:
            return Finding(Status.CANNOT_RUN, reasons.SlowOnAnotherDevice(bug.failure), program)
        program = replace(program, source=bug.repro.source, repairs=seen.sighting.repairs)
        reason = reasons.Shows(seen.sighting.how, bug.failure, program.is_moved)
        return Finding(Status.REPRODUCED, reason, program, bug.failure, bug.basis, bug)
    if not ruling.absences:
        return None
    absence = ruling.absences[0]
    if program.gap:
        return Finding(Status.CANNOT_RUN, reasons.RanWithout(program.gap.words, absence.what), program)
    absent = reasons.Absent(absence.what)
    return Finding(Status.NOT_REPRODUCED, absent, program, basis=absence.basis, ask=absence.ask, tried=ruling.tried)


def _checks(program: Parsed) -> list[cst.CSTNode]:
    """Each assertion, and each `if` that decides on a `raise` or an exit."""
    endings = [*checks.all_checks(program), *(node for node, status in exits.exits_of(program) if status != "0")]
    guards = [guard.test for node in endings if not checks.checked(node) and (guard := program.enclosing(node, cst.If))]
    return [*endings, *guards]


def _asserts_a_bound(program: Parsed) -> bool:
    """It measures for itself, and checks a limit: not a tolerance, as in `abs(a - b) < 1e-5`."""
    if not timings.find(program) and not loops.READS_MEMORY.search(program.source):
        return False
    return any(
        any(isinstance(target.operator, _ORDERINGS) for target in test.comparisons)
        and not checks.comparison_in(program, test)
        for check in _checks(program)
        for test in program.find(cst.Comparison, check)
    )
