"""The rank tests, and the verdicts that they give on times that were recorded on a busy machine."""

import itertools
from pathlib import Path
from types import SimpleNamespace

import pytest

from reprobisect.model import Budget, Effect, Environment, Estimate, Failure, Kind, Measure, Outcome, Verdict
from reprobisect.model.copying import replace
from reprobisect.oracle import Oracle, Signature, ranks
from reprobisect.oracle.costs import this_machine
from reprobisect.oracle.sampling import Side, readings

# 160 runs in a row of one unchanged program, on two cores under a load of five.
RECORDED = [
    float(word) for word in (Path(__file__).parent / "fixtures/busy-machine-milliseconds.txt").read_text().split()
]
HOME, OTHER = (Environment(Path(name), "3.11", {}) for name in ("home", "other"))
TWICE = Effect(Measure.TIME, "call", Estimate(2, 1.8, 2.2), 2**0.5, reference="old", amounts=(29, 14.5), forks=False)


def replaying(times, factor, order=None):
    """A runner on which the home takes twice the next time, and the other build `factor` times it."""

    def run(source, environment, **options):
        if order is not None:
            order.append(environment)
        return Outcome(notes=({"gauge": "call", "values": [next(times) * (2 if environment == HOME else factor)]},))

    return SimpleNamespace(run=run, budget=Budget(), settle_in=lambda _: None, cool_down=lambda _: None)


def judged(runner, effect=TWICE, is_anchored=True):
    anchor = Side("", HOME, "call") if is_anchored else None
    return Oracle(runner, Signature(Failure(Kind.SLOW, effect=effect)), HOME, anchor=anchor).judge("", OTHER)


def recorded(start=0):
    return itertools.islice(itertools.cycle(RECORDED), start, None)


def test_the_intervals_are_those_of_the_published_tables():
    # At 1% on two sides, U must be at most 0 for 5 and 5, and at most 7 for 8 and 8; 4 and 4 can never do.
    assert ranks.ratio([1] * 4, [1] * 4) is None
    assert ranks.ratio([2, 3, 4, 5, 6], [1] * 5) == Estimate(4, 2, 6)
    dearer, cheaper = [3**n for n in range(8)], [2**n for n in range(8)]
    ratios = sorted(first / second for first in dearer for second in cheaper)
    found = ranks.ratio(dearer, cheaper)
    assert (found.low, found.high) == (ratios[7], ratios[-8])
    # The sign test allows no exception among 8, and one among 12.
    assert ranks.median(range(7)) is None
    assert (ranks.median(range(8)), ranks.median(range(12))) == (Estimate(3.5, 0, 7), Estimate(5.5, 1, 10))


@pytest.mark.parametrize(("factor", "verdict"), [(1, Verdict.PASS), (1.05, Verdict.PASS), (2, Verdict.FAIL)])
def test_the_verdict_is_the_same_wherever_in_the_noise_it_starts(factor, verdict):
    assert {judged(replaying(recorded(start), factor)).verdict for start in range(len(RECORDED))} == {verdict}


def test_half_of_the_effect_is_neither_a_pass_nor_a_failure():
    found = judged(replaying(recorded(), 2**0.5))

    assert found.verdict is Verdict.OTHER
    assert "could not place above or below 1.41×" in found.detail


def test_the_builds_take_turns_so_a_machine_that_slows_down_changes_nothing():
    order = []
    slowing = (time * 3 * 1.02**number for number, time in enumerate(recorded()))

    assert judged(replaying(slowing, 1, order)).verdict is Verdict.PASS
    assert order[:4] == [OTHER, HOME, HOME, OTHER]


def test_stored_times_serve_only_on_the_same_kind_of_machine():
    def verdict(factor, machine):
        return judged(replaying(recorded(), factor), replace(TWICE, machine=machine), is_anchored=False).verdict

    assert (verdict(1, this_machine()), verdict(2, this_machine())) == (Verdict.PASS, Verdict.FAIL)
    assert verdict(2, "another") is Verdict.SKIP


def test_a_build_that_raises_is_not_fast():
    runner = replaying(recorded(), 1)
    runner.run = lambda *_, **__: Outcome(Failure(Kind.EXCEPTION, "ValueError", "no such order"))

    assert judged(runner).verdict is Verdict.OTHER


def test_notes_that_make_no_sense_are_no_readings():
    notes = [{"gauge": "call", "values": values} for values in ([], ["nan"], "x", None)] + [{"values": [1]}]

    assert readings(Outcome(notes=tuple(notes))) == {}
