"""A call that takes too long: against the program's other timing, or against another build."""

import math

from msgspec import Struct

from reprobisect.model import Basis, Effect, Kind, Measure, Sign, Topic, cost
from reprobisect.model.copying import replace
from reprobisect.oracle.sampling import Position, Reading, Sampler, Side, Unmeasured, ratio_of, readings
from reprobisect.rewrite import Meter, Repro, timings
from reprobisect.symptoms import contrasts, measured
from reprobisect.symptoms.contrasts import Pair, Timed
from reprobisect.symptoms.ending import Ending
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Sighting, Symptom

_UNCLAIMED = 1.5
_UNDIRECTED = 3
"""Where nothing says which of two calls is the slow one, either would do, so a small gap proves nothing."""
_MOSTLY_ONCE = 3
"""A first round that is this much longer than the best one is mostly work that is done only once."""
_ASK_WHICH = "which of the timings is too slow, and what it should be compared with"


class _Survey(Struct, frozen=True):
    """One run, which shows what there is to compare."""

    repro: Repro
    readings: dict[str, Reading]
    stdout: str

    @property
    def is_cold(self) -> bool:
        return bool(self.repro.meter and self.repro.meter.is_cold)

    def first_calls(self) -> "_Survey | None":
        """The timings that a warm-up all but removes."""
        cold = {
            gauge: replace(reading, values=(reading.first,))
            for gauge, reading in self.readings.items()
            if reading.first > _MOSTLY_ONCE * reading.value
        }
        repro = replace(self.repro, meter=Meter(Measure.TIME, is_cold=True))
        return _Survey(repro, cold, self.stdout) if cold else None


def look(record: Record) -> Evidence:
    claim, program = record.claim, record.parsed
    is_timed = bool(timings.find(program))
    if claim.weight(Sign.RECOMPILES) and not is_timed:
        return
    survey = _survey(record, timings.reporting(program)) if is_timed else None
    timed = contrasts.described(program, survey.readings) if survey else []
    if (survey := survey or _survey(record, timings.timed_whole(program))) is None:
        return
    pair = next(iter(contrasts.pairs(timed, claim.cost, record.program.shown, survey.stdout)), None)
    # Two timings in a report on a regression may be just two examples of it.
    is_regression = bool(claim.worked_in or claim.weight(Topic.REGRESSION))
    is_across_builds = is_regression or bool(record.references.named() and not claim.cost.ratio)
    in_one_run: list[Sighting | Absence] = []
    if pair and (not is_across_builds or _is_compared(pair) or _is_gone_on_the_good_build(record, survey, pair)):
        in_one_run = [*_compared(record, survey, pair, timed)]
        is_seen = any(isinstance(evidence, Sighting) for evidence in in_one_run)
        if is_seen or not (is_regression or record.references.named()):
            yield from in_one_run
            return
    may_go_back = Sign.SLOW in claim.leading
    yield from _between_builds(record, survey, timed).look(may_go_back)
    # Start-up differs between any two distant releases, so it needs the reporter's clock or the reporter's build.
    if (cold := survey.first_calls()) and (timed or record.references.named()):
        yield from _between_builds(record, cold, timed).look(may_go_back)
    yield from in_one_run


def _between_builds(record: Record, survey: _Survey, timed: list[Timed]) -> measured.BetweenBuilds:
    names = {gauge: gauge for gauge in survey.readings} | {one.gauge: one.name(timed) for one in timed}
    repair = "repeated it on one thread, to print its best times"
    if survey.is_cold:
        names = {gauge: f"the first run of {name}" for gauge, name in names.items()}
        repair = "made it print its times, on one thread"
    return measured.BetweenBuilds(record, survey.repro, survey.readings, names, repair)


def _survey(record: Record, source: str) -> _Survey | None:
    """A program that cannot run twice in one process, as when it registers an operator, gets one round."""
    for is_cold in (True,) if record.claim.weight(Topic.FIRST_CALL) else (False, True):
        repro = Repro(source, meter=Meter(Measure.TIME, is_cold=is_cold), launch=record.program.launch)
        outcome = record.run(repro)
        if found := readings(outcome):
            own = {name: replace(reading, lines=repro.source_lines(reading.lines)) for name, reading in found.items()}
            return _Survey(repro, own, outcome.stdout)
        if not outcome.notes:
            break
    return None


def _is_compared(pair: Pair) -> bool:
    """In words: shown timings also differ where each is only an example."""
    by_timings = 1 if pair.shown_ratio and pair.shown_ratio > contrasts.APART else 0
    return pair.stated > by_timings


def _is_gone_on_the_good_build(record: Record, survey: _Survey, pair: Pair) -> bool:
    if pair.ratio < _UNCLAIMED:
        return False
    return 0.5 < _ratio_in(measured.on_the_good_build(record, survey.repro), pair) < pair.ratio ** (1 / 3)


def _ratio_in(found: dict[str, Reading], pair: Pair) -> float:
    slow, fast = found.get(pair.slow.gauge), found.get(pair.fast.gauge)
    return ratio_of(slow.value, fast.value) if slow and fast else 0


def _may_be_start_up(record: Record, survey: _Survey, pair: Pair, needed: float) -> bool:
    """Without a warm-up, whichever call comes first pays for what the library loads on first use."""
    gauges = list(survey.readings)
    if not survey.is_cold or gauges.index(pair.slow.gauge) > gauges.index(pair.fast.gauge):
        return False
    record.runner.cool_down()  # An earlier fork may have left its compiled code in the worker's folder.
    in_a_fork = Sampler(record.runner, Measure.TIME, forks=True).read(survey.repro.render(), record.environment)
    return _ratio_in(in_a_fork, pair) < needed


def _compared(record: Record, survey: _Survey, pair: Pair, timed: list[Timed]) -> Evidence:
    repro, claimed = survey.repro, record.claim.cost.ratio or pair.shown_ratio
    is_directed = pair.stated > 0 or pair.hinted > 0
    unclaimed = _UNCLAIMED if is_directed else _UNDIRECTED
    needed = measured.needed_ratio(record, claimed and claimed / pair.more_work, unclaimed) * pair.more_work
    # A title is weak evidence. The claimed ratio, found the other way round, shows that we misread it.
    if not pair.stated and claimed and 1 / pair.ratio > max(claimed / 2, _UNCLAIMED**2):
        pair = replace(pair, slow=pair.fast, fast=pair.slow)
    source, (slow, fast) = repro.render(), (one.name(timed) for one in (pair.slow, pair.fast))
    sides = [Side(source, record.environment, one.gauge) for one in (pair.slow, pair.fast)]
    try:
        comparison = Sampler(record.runner, Measure.TIME).compare(sides, needed)
    except Unmeasured as error:
        yield Absence(Basis.NONE, f"could not be timed again ({error.outcome})")
        return
    amounts = " against ".join(cost.amount(Measure.TIME, value) for value in comparison.amounts)
    message = f"{slow} takes {cost.with_interval(Measure.TIME, comparison.size)} as long as {fast}, {amounts}"
    seen = f"shows, {'' if survey.is_cold else 'warmed up and '}on one thread, that {message}"
    is_called_slow = record.claim.weight(Sign.SLOW) and (is_directed or len(timed) == 2)
    at_first = ratio_of(pair.slow.reading.first, pair.fast.reading.first)
    if comparison.size.high < 1 / needed and pair.stated <= 0:
        yield Absence(Basis.NONE, f"{seen}, and the report seems to say the opposite", ask=_ASK_WHICH)
    elif comparison.position is Position.BELOW and at_first > max(needed, _MOSTLY_ONCE * pair.ratio):
        yield Absence(Basis.NONE, f"{seen}; only before the warm-up did it take {at_first:.0f}× as long")
    elif comparison.position is not Position.ABOVE:
        yield measured.short_of(record, comparison, needed, seen, pair.more_work)
    elif not (is_called_slow or pair.stated > 0 or claimed or record.told):
        yield Absence(Basis.NONE, f"{seen}, but the report does not say that it compares these", ask=_ASK_WHICH)
    elif _may_be_start_up(record, survey, pair, needed):
        yield Absence(Basis.NONE, f"{seen}, but not once the library has been loaded by another call")
    else:
        bound = math.sqrt(comparison.size.value * pair.more_work)
        gauges = (pair.slow.gauge, pair.fast.gauge)
        forks = measured.forks_agree(record, repro, dict(zip(gauges, comparison.amounts, strict=True)))
        effect = Effect(Measure.TIME, gauges[0], comparison.size, bound, gauges[1], None, comparison.amounts, forks)
        repair = f"ran it on one thread, and asserted that the ratio of its timings is under {bound:.3g}"
        yield from measured.asserted(record, repro, effect, message, repair)


SYMPTOM = Symptom(
    Sign.SLOW, (), measurements=(look,), ending=Ending(Kind.SLOW, "module: performance", suits_a_test_suite=False)
)
