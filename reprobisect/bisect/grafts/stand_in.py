"""A quicker program to search with: most of a graft's time would go on a compiler that the bug does not need."""

from reprobisect.bisect.prober import Prober
from reprobisect.model import Environment, Verdict
from reprobisect.symptoms import Bug


def quickest(prober: Prober, small: Bug, failing: Environment, passing: Environment) -> Prober:
    """That of the small program, if it parts the two builds as the whole one does; else the whole one's."""
    runner = prober.oracle.runner
    quick = Prober(small.repro.render(), small.oracle(runner), prober.progress, prober.memo)
    if quick.source == prober.source:
        return prober
    prober.progress.doing("trying a quicker program to search with")
    parts_them = all(
        quick.oracle.judge(quick.source, end, warm_for=prober.source, loosely=True).sought is wanted
        for end, wanted in ((failing, Verdict.FAIL), (passing, Verdict.PASS))
    )
    return quick if parts_them else prober
