"""The answers that releases, nightlies and commits have in common."""

from reprobisect.bisect.prober import Prober
from reprobisect.model import Bisection, Boundary, Probe, Verdict
from reprobisect.model.bisection import Direction, Fact, Saw


def flip(failing: str, passing: Probe, direction: Direction) -> Boundary:
    if passing.is_changed:
        fact = Fact(Saw.ANOTHER_OUTPUT, failing, passing.version, passing.detail)
    else:
        fact = Fact(Saw.FLIP, failing, passing.version)
    before, after = direction.older_first(failing, passing.version)
    return Boundary("flips", before, after, passing.version, answer=(fact,))


def not_good(good: Probe) -> Boundary:
    saw = Saw.GOOD_FAILS if good.verdict is Verdict.FAIL else Saw.GOOD_DOES_NOT_PASS
    return Boundary("unknown", answer=(Fact(saw, other=good.version, detail=good.detail),))


def interrupted(error: Exception) -> Boundary:
    return Boundary("unknown", answer=(Fact(Saw.INTERRUPTED, detail=str(error)),))


def unsearched(builds: tuple[Probe, ...], prober: Prober) -> Bisection:
    """A direction that is given no other boundary lies outside `--good` and `--bad`."""
    outside = Boundary("none", answer=(Fact(Saw.OUTSIDE_THE_ENDS),))
    return Bisection(builds, outside, outside, prober.oracle.home.package, seeks_a_change=prober.seeks_a_change)
