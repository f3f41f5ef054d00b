"""A call that takes too long: against the program's other timing, or against another build."""

import math
from dataclasses import dataclass, replace

from reprobisect.model import Basis, Effect, Measure, Sign, Topic, UserError, cost
from reprobisect.oracle.sampling import Lies, Reading, Scales, Side, Unmeasured, readings
from reprobisect.rewrite import Meter, Repro, timings
from reprobisect.symptoms import contrasts, measured
from reprobisect.symptoms.contrasts import Pair, Timed
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Sighting, Symptom

_UNCLAIMED = 1.5
_ASK_WHICH = "which of the timings is too slow, and what it should be compared with"


@dataclass(frozen=True)
class _Survey:
    """One run, which shows what there is to compare."""

    repro: Repro
    readings: dict[str, Reading]
    stdout: str


def look(record: Record) -> Evidence:
    claim, program = record.claim, record.parsed
    is_timed = bool(timings.find(program))
    if claim.weight(Topic.RECOMPILING) and not is_timed:
        return
    survey = _survey(record, timings.reporting(program)) if is_timed else None
    timed = contrasts.described(program, survey.readings) if survey else []
    if (survey := survey or _survey(record, timings.timed_whole(program))) is None:
        return
    pair = next(iter(contrasts.pairs(timed, claim.cost, record.program.shown, survey.stdout)), None)
    # Two timings in a report on a regression may be just two examples of it.
    is_across_builds = bool(record.references.named() or claim.weight(Topic.REGRESSION))
    in_one_run: list[Sighting | Absence] = []
    if pair and (not is_across_builds or _is_compared(pair) or _is_gone_on_the_good_build(record, survey, pair)):
        in_one_run = [*_weighed(record, survey.repro, pair, timed)]
        if not is_across_builds or any(isinstance(evidence, Sighting) for evidence in in_one_run):
            yield from in_one_run
            return
    names = {gauge: gauge for gauge in survey.readings} | {one.gauge: one.name(timed) for one in timed}
    repair = "repeated it on one thread, to print its best times"
    between = measured.BetweenBuilds(record, survey.repro, survey.readings, names, repair)
    yield from between.look(may_go_back=Sign.SLOW in claim.leading)
    yield from in_one_run


def _survey(record: Record, source: str) -> _Survey | None:
    """A program that cannot run twice in one process, as when it registers an operator, gets one round."""
    for is_cold in (True,) if record.claim.weight(Topic.FIRST_CALL) else (False, True):
        repro = Repro(source, meter=Meter(Measure.TIME, is_cold=is_cold))
        outcome = record.run(repro)
        if found := readings(outcome):
            own = {name: replace(reading, lines=repro.source_lines(reading.lines)) for name, reading in found.items()}
            return _Survey(repro, own, outcome.stdout)
        if not outcome.notes:
            break
    return None


def _is_compared(pair: Pair) -> bool:
    """In words: shown timings also differ where each is only an example."""
    return pair.stated > bool(pair.shown_ratio and pair.shown_ratio > contrasts.APART)


def _is_gone_on_the_good_build(record: Record, survey: _Survey, pair: Pair) -> bool:
    if (named := record.references.named()) is None or pair.ratio < _UNCLAIMED:
        return False
    try:
        with named.environment() as environment:
            theirs = readings(Scales(record.runner, Measure.TIME).run(survey.repro.render(), environment))
    except UserError:
        return False
    slow, fast = theirs.get(pair.slow.gauge), theirs.get(pair.fast.gauge)
    return bool(slow and fast and 0.5 < slow.value / max(fast.value, 1e-9) < pair.ratio ** (1 / 3))


def _weighed(record: Record, repro: Repro, pair: Pair, timed: list[Timed]) -> Evidence:
    assert repro.meter is not None
    claimed = record.claim.cost.ratio or pair.shown_ratio
    needed = measured.needed_ratio(record, claimed and claimed / pair.more_work, _UNCLAIMED) * pair.more_work
    # A title is weak evidence. The claimed ratio, found the other way round, shows that we misread it.
    if not pair.stated and claimed and 1 / pair.ratio > max(claimed / 2, _UNCLAIMED**2):
        pair = replace(pair, slow=pair.fast, fast=pair.slow)
    source, (slow, fast) = repro.render(), (one.name(timed) for one in (pair.slow, pair.fast))
    sides = [Side(source, record.environment, one.gauge) for one in (pair.slow, pair.fast)]
    try:
        weighing = Scales(record.runner, Measure.TIME).weigh(sides, needed)
    except Unmeasured as error:
        yield Absence(Basis.NONE, f"could not be timed again ({error.outcome})")
        return
    amounts = " against ".join(cost.amount(Measure.TIME, value) for value in weighing.amounts)
    ratio = cost.with_interval(Measure.TIME, weighing.size)
    message = f"{slow} takes {ratio} as long as {fast}, {amounts}"
    seen = f"shows, {'' if repro.meter.is_cold else 'warmed up and '}on one thread, that {message}"
    is_pointed_at = pair.stated > 0 or pair.hinted > 0 or len(timed) == 2 or claimed or record.told
    if weighing.size.high < 1 / needed and pair.stated <= 0:
        yield Absence(Basis.NONE, f"{seen}, and the report seems to say the opposite", ask=_ASK_WHICH)
    elif weighing.lies is not Lies.ABOVE:
        yield measured.short_of(weighing, needed, seen)
    elif not is_pointed_at:
        yield Absence(Basis.NONE, f"{seen}, but the report does not say that it compares these", ask=_ASK_WHICH)
    else:
        bound = math.sqrt(weighing.size.value * pair.more_work)
        meter = replace(repro.meter, bound=bound, gauge=pair.slow.gauge, against=pair.fast.gauge)
        forks = measured.can_fork(record, repro)
        effect = Effect(
            Measure.TIME, pair.slow.gauge, weighing.size, bound, pair.fast.gauge, None, weighing.amounts, forks
        )
        repair = f"repeated it on one thread, and asserted that the ratio of its timings is under {bound:.3g}"
        yield from measured.asserted(record, replace(repro, meter=meter), effect, message, repair)


SYMPTOM = Symptom(Sign.SLOW, (), measurements=(look,))
