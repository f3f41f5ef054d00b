"""The bug is recorded and judged with the harness, but people get the reporter's code with a few lines of check."""

from reprobisect.model import Failure, Kind, Outcome
from reprobisect.rewrite import Repro, parses
from reprobisect.rewrite.short_checks import short_forms
from reprobisect.runner import Runner
from reprobisect.symptoms import Bug


def shortened(bug: Bug, runner: Runner) -> Bug:
    """In the first short form that a run shows to fail as it should; else the bug as it is."""
    for source in filter(parses, short_forms(bug.repro, bug.failure)):
        short = Repro(source, launch=bug.repro.launch)
        # A check that cannot hold in eager would also fail once the bug is fixed.
        if bug.repro.in_mode and not runner.run(short.in_eager().render(), bug.home, warm_for="import torch").clean:
            continue
        runs = (runner.run(short.render(), bug.home) for _ in range(bug.repeats))
        if failure := next(filter(None, (_as_the_bug(bug, outcome) for outcome in runs)), None):
            return bug.shown_by(short, failure)
    return bug


def _as_the_bug(bug: Bug, outcome: Outcome) -> Failure | None:
    failure = outcome.failure
    if failure is None:
        return None
    if bug.failure.kind is not Kind.MISMATCH and not bug.failure.effect:
        return failure if (failure.kind, failure.type) == (bug.failure.kind, bug.failure.type) else None
    is_the_reporters = " ".join(failure.statement.split()) in " ".join(bug.repro.source.split())
    is_our_check = failure.kind is Kind.MISMATCH and not is_the_reporters
    return failure if is_our_check else None
