"""What the measured kinds of bug share: how much is enough, and the comparison of two builds."""

import contextlib
import math
from collections.abc import Mapping

from msgspec import Struct

from reprobisect.model import Basis, Effect, Environment, Failure, Kind, Measure, Outcome, Topic, UserError, cost
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line
from reprobisect.oracle.costs import this_machine
from reprobisect.oracle.sampling import Comparison, Position, Reading, Sampler, Side, Unmeasured, ratio_of, readings
from reprobisect.rewrite import Repro
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.references import Reference
from reprobisect.symptoms.symptom import Absence, Evidence, Sighting

ASK_FOR_A_REFERENCE = "a release on which it was better (pass it as --good), or a second call that it should match"
_LEAST_RATIO = 1.1
_ALWAYS_ENOUGH = 5
_UNCLAIMED = 1.3
_UNCLAIMED_AND_UNNAMED = 2
"""Among several old releases, one will be a little better at almost anything."""
_LEEWAY_OF_THE_USER = 0.9
_FORKS_WITHIN = 1.5
_KINDS = {
    Measure.TIME: (Kind.SLOW, "is slow"),
    Measure.RECOMPILATIONS: (Kind.SLOW, "is slow"),
    Measure.GROWTH: (Kind.LEAK, "leaks"),
    Measure.PEAK: (Kind.LEAK, "needs more memory"),
}


def needed_ratio(record: Record, claimed: float | None, unclaimed: float) -> float:
    """Half of the claimed effect, on a scale of logarithms, since machines differ."""
    if record.told and record.told.ratio:
        return max(record.told.ratio * _LEEWAY_OF_THE_USER, math.sqrt(record.told.ratio))
    return min(max(math.sqrt(claimed), _LEAST_RATIO), _ALWAYS_ENOUGH) if claimed else unclaimed


def on_the_good_build(record: Record, repro: Repro) -> dict[str, Reading]:
    """Nothing if the user and the report name none, or if it cannot be had."""
    assert repro.meter is not None
    if named := record.references.named():
        with contextlib.suppress(UserError), named.environment() as environment:
            return Sampler(record.runner, repro.meter.measure).read(repro.render(), environment)
    return {}


def forks_agree(record: Record, repro: Repro, amounts: Mapping[str, float]) -> bool:
    """Whether a fork, which is far cheaper, reads on these gauges about what new interpreters did."""
    assert repro.meter is not None
    if repro.meter.is_cold or repro.meter.measure is Measure.PEAK or "os.environ" in record.program.source:
        return False
    sampler = Sampler(record.runner, repro.meter.measure, forks=True)
    tries = (sampler.read(repro.render(), record.environment) for _ in range(3))
    return any(
        all(
            gauge in found and amount / _FORKS_WITHIN < found[gauge].value < amount * _FORKS_WITHIN
            for gauge, amount in amounts.items()
        )
        for found in tries
    )


def _sighting(record: Record, repro: Repro, effect: Effect, message: str, repair: str) -> Sighting:
    kind, how = _KINDS[effect.measure]
    failure = Failure(kind, None if effect.needs_two_builds else "AssertionError", message, effect=effect)
    return Sighting(Basis.MEASURED, repro, how, (*record.program.repairs, repair), Outcome(failure))


def asserted(record: Record, repro: Repro, effect: Effect, message: str, repair: str) -> Evidence:
    """The script that the user gets asserts the effect's bound, and must itself fail."""
    assert repro.meter is not None
    checked = replace(repro, meter=replace(repro.meter, bound=effect.bound, gauge=effect.gauge, against=effect.against))
    outcome = record.run(checked)
    if outcome.failure and readings(outcome):
        yield _sighting(record, checked, effect, message, repair)
    else:
        yield Absence(Basis.NONE, f"showed that {message}, but not when it was run once more ({outcome})")


def short_of(record: Record, comparison: Comparison, needed: float, seen: str, fair: float = 1) -> Absence:
    """`seen` says what was measured, to follow "the program". A ratio of `fair` is no effect at all."""
    if comparison.position is Position.UNCLEAR:
        return Absence(Basis.NONE, f"{seen}; {comparison.runs} runs could not tell whether that is over {needed:.2g}×")
    what = f"{seen}, where the claim needs at least {needed:.2g}×"
    if comparison.size.value / fair > max(_UNCLAIMED, math.sqrt(needed / fair)):
        return Absence(Basis.NONE, f"{what}; this may be the same effect, on a machine where it is smaller")
    if record.claim.weight(Topic.THREADS):
        return Absence(Basis.NONE, f"{what}; but the report speaks of threads, and it was measured on one")
    return Absence(Basis.MEASURED, what)


class BetweenBuilds(Struct, frozen=True):
    """A cost that only another build can show to be too high."""

    record: Record
    repro: Repro
    ours: dict[str, Reading]
    names: dict[str, str]
    """For each gauge, what it measures."""
    repair: str

    @property
    def _measure(self) -> Measure:
        assert self.repro.meter is not None
        return self.repro.meter.measure

    def look(self, may_go_back: bool) -> Evidence:
        references = self.record.references
        if named := references.named():
            yield self._against(named, _UNCLAIMED)
            return
        tried = []
        for reference in references.older() if may_go_back else ():
            if isinstance(evidence := self._against(reference, _UNCLAIMED_AND_UNNAMED), Sighting):
                yield evidence
                return
            tried.append(evidence.what)
        gauge = max(self.ours, key=lambda name: self.ours[name].value)
        alone = f"needs {cost.amount(self._measure, self.ours[gauge].value)} for {self.names[gauge]}"
        # Older releases may all have had the fault, so their likeness does not refute the report.
        what = f"{tried[-1]}, and no older release that was tried is clearly better" if tried else None
        yield Absence(
            Basis.NONE, what or f"{alone}, and there is nothing to compare that with", ask=ASK_FOR_A_REFERENCE
        )

    def _against(self, reference: Reference, unclaimed: float) -> Sighting | Absence:
        try:
            with reference.environment() as environment:
                return self._compared(reference, environment, unclaimed)
        except UserError as error:
            why = str(error)
        except Unmeasured as error:
            why = f"{error.side.environment.label} gives {error.outcome}"
        return Absence(Basis.NONE, f"could not be compared with {reference.label}: {one_line(why, 200)}")

    def _compared(self, reference: Reference, environment: Environment, unclaimed: float) -> Sighting | Absence:
        record, measure, source = self.record, self._measure, self.repro.render()
        sampler, gauge = Sampler(record.runner, measure), next(iter(self.ours))
        if len(self.ours) > 1:
            # These runs only choose the gauge. Fresh ones judge it, or the choice would pick up noise.
            theirs = sampler.read(source, environment)
            shared = [name for name in self.ours if name in theirs]
            gauge = max(shared, key=lambda name: ratio_of(self.ours[name].value, theirs[name].value), default=gauge)
        needed = needed_ratio(record, record.claim.cost.ratio, unclaimed)
        comparison = sampler.compare(
            [Side(source, record.environment, gauge), Side(source, environment, gauge)], needed
        )
        here, there = (cost.amount(measure, value) for value in comparison.amounts)
        ratio = f"{cost.with_interval(measure, comparison.size)} the {measure} on {reference.label}"
        if comparison.position is not Position.ABOVE:
            return short_of(record, comparison, needed, f"needs {here} for {self.names[gauge]} on one thread, {ratio}")
        effect = Effect(
            measure,
            gauge,
            comparison.size,
            bound=math.sqrt(comparison.size.value),
            reference=reference.label,
            amounts=comparison.amounts,
            forks=forks_agree(record, self.repro, {gauge: comparison.amounts[0]}),
            machine=this_machine(),
        )
        verb = "takes" if measure is Measure.TIME else "reaches"
        message = f"{self.names[gauge]} {verb} {ratio}, {here} against {there}"
        return _sighting(record, self.repro, effect, message, self.repair)
