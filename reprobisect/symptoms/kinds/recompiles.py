"""A function that is compiled again and again."""

from reprobisect.model import Basis, Effect, Measure, Sign
from reprobisect.model.text import count
from reprobisect.oracle.sampling import Position, Sampler, Side, Unmeasured
from reprobisect.rewrite import Meter, Repro
from reprobisect.symptoms import measured
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Symptom

_GAUGE = "recompilations"
_BY_DESIGN = 2
"""Dynamo compiles again when a size first changes, and once more for a size of 0 or 1."""


def look(record: Record) -> Evidence:
    if not record.sites:
        return
    repro = Repro(record.program.source, meter=Meter(Measure.RECOMPILATIONS), launch=record.program.launch)
    good = measured.on_the_good_build(record, repro).get(_GAUGE)
    fair = min(_BY_DESIGN, good.value) if good else _BY_DESIGN
    sampler = Sampler(record.runner, Measure.RECOMPILATIONS)
    try:
        comparison = sampler.compare([Side(repro.render(), record.environment, _GAUGE)], fair + 0.5)
    except Unmeasured:
        return
    times = count(round(comparison.size.value), "time")
    if comparison.position is Position.ABOVE:
        bound = (fair + comparison.size.low) // 2 + 0.5
        effect = Effect(Measure.RECOMPILATIONS, _GAUGE, comparison.size, bound, forks=False)
        repair = f"asserted that no function is recompiled more than {count(int(bound), 'time')}"
        yield from measured.asserted(record, repro, effect, f"one function is recompiled {times}", repair)
    elif not comparison.size.high:
        yield Absence(Basis.MEASURED, "recompiles nothing")
    else:
        what = f"recompiles a function {times}, which changing sizes can cause by design"
        yield Absence(Basis.NONE, what, ask="a script that sets `torch._dynamo.config.error_on_recompile`")


SYMPTOM = Symptom(Sign.RECOMPILES, (), measurements=(look,))
