"""Memory that grows with every turn of a loop, or whose peak is higher than on another build."""

from msgspec import Struct

from reprobisect.model import Basis, Effect, Kind, Measure, Sign, Topic, cost
from reprobisect.oracle.sampling import Position, Reading, Sampler, Side, Unmeasured, readings
from reprobisect.rewrite import Meter, Repro, loops, names, timings
from reprobisect.symptoms import measured
from reprobisect.symptoms.ending import Ending
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Symptom

_MOST_LOOPS = 3
_PART_THAT_COUNTS = 3
"""A build that leaks less than a third as much does not have this leak."""
_BOOKKEEPING_BYTES = 1000
_NOTABLE_RISE = 32e6


class _Watched(Struct, frozen=True):
    repro: Repro
    gauge: str
    reading: Reading

    @property
    def grows(self) -> bool:
        return self.reading.value > self.reading.floor


def growth(record: Record) -> Evidence:
    program, absences = record.parsed, []
    for loop in loops.repeating(program)[:_MOST_LOOPS]:
        if watched := _watch(record, loops.watching(program, loop)):
            evidence = list(_judged(record, _without_its_own_stores(record, loop, watched)))
            if not isinstance(evidence[0], Absence):
                yield from evidence
                return
            absences += evidence
    if absences or record.claim.weight(Topic.PEAK):
        yield from absences
    elif watched := _watch(record, loops.watching_whole(program)):
        yield from _judged(record, watched)


def _watch(record: Record, source: str) -> _Watched | None:
    repro = Repro(source, meter=Meter(Measure.GROWTH), launch=record.program.launch)
    found = Sampler(record.runner, Measure.GROWTH).read(repro.render(), record.environment)
    return max((_Watched(repro, *entry) for entry in found.items()), key=lambda w: w.reading.value, default=None)


def _without_its_own_stores(record: Record, loop: loops.Loop, watched: _Watched) -> _Watched | Absence:
    """A loop that keeps its results grows on any build. That is a leak only if it grows less on a good one."""
    if not watched.grows or not (stores := loops.stores(record.parsed, loop)):
        return watched
    control = _watch(record, loops.watching(record.parsed, loop, keeps=False))
    if control and control.grows:
        return control if control.reading.value < watched.reading.value / 2 else watched
    if control and watched.reading.value < _BOOKKEEPING_BYTES:
        return control
    good = measured.on_the_good_build(record, watched.repro).values()
    if good and max(reading.value for reading in good) < watched.reading.value / _PART_THAT_COUNTS:
        return watched
    rate = cost.amount(Measure.GROWTH, watched.reading.value)
    why = "and not once it stops keeping" if control else "which may only be because it keeps"
    what = f"grows by {rate} per iteration, {why} its results in `{stores[0]}`"
    return Absence(Basis.NONE, what, ask=measured.ASK_FOR_A_REFERENCE)


def _judged(record: Record, watched: _Watched | Absence) -> Evidence:
    if isinstance(watched, Absence):
        yield watched
        return
    gauge, floor = watched.gauge, watched.reading.floor
    try:
        side = Side(watched.repro.render(), record.environment, gauge)
        comparison = Sampler(record.runner, Measure.GROWTH).compare([side], floor)
    except Unmeasured as error:
        yield Absence(Basis.NONE, f"could not be measured again ({error.outcome})")
        return
    rate = f"{cost.with_interval(Measure.GROWTH, comparison.size)} per iteration"
    span = f"over {watched.reading.turns:,.0f} iterations after warm-up and garbage collection"
    if comparison.position is Position.ABOVE:
        bound = comparison.size.value / _PART_THAT_COUNTS
        forks = measured.forks_agree(record, watched.repro, {gauge: comparison.size.value})
        effect = Effect(Measure.GROWTH, gauge, comparison.size, bound, forks=forks)
        repair = f"asserted that memory grows by less than {cost.amount(Measure.GROWTH, bound)} per iteration"
        yield from measured.asserted(record, watched.repro, effect, f"{gauge} grows by {rate}, {span}", repair)
    elif comparison.position is Position.UNCLEAR:
        yield Absence(Basis.NONE, f"changes its {gauge} by {rate}, too unevenly for {comparison.runs} runs to tell")
    elif watched.reading.risen > _NOTABLE_RISE:
        risen = cost.amount(Measure.GROWTH, watched.reading.risen)
        yield Absence(Basis.NONE, f"takes {risen} more of {gauge} at first and then levels off, as a cache does")
    else:
        least = cost.amount(Measure.GROWTH, floor)
        yield Absence(Basis.MEASURED, f"grows by less than {least} per iteration, {span}")


def peak(record: Record) -> Evidence:
    if not record.claim.weight(Topic.PEAK) and not (record.told and record.references.named()):
        return
    source = names.after_imports(timings.without_last_exit(record.parsed), "_imports_end()")
    repro = Repro(source, meter=Meter(Measure.PEAK), launch=record.program.launch)
    if found := readings(record.run(repro)):
        named = {gauge: f"its {gauge}" for gauge in found}
        between = measured.BetweenBuilds(record, repro, found, named, "made it print its peak of memory")
        yield from between.look(may_go_back=bool(record.claim.weight(Topic.REGRESSION)))


SYMPTOM = Symptom(
    Sign.LEAKS,
    (),
    measurements=(peak, growth),
    ending=Ending(Kind.LEAK, "module: memory usage", suits_a_test_suite=False),
)
