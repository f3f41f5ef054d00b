"""A function that is compiled again and again."""

import contextlib
from dataclasses import replace

from reprobisect.model import Basis, Effect, Measure, Sign, Topic, UserError
from reprobisect.model.text import count
from reprobisect.oracle.sampling import Lies, Scales, Side, Unmeasured, readings
from reprobisect.rewrite import Meter, Repro
from reprobisect.symptoms import measured
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Symptom

_GAUGE = "recompilations"
_BY_DESIGN = 2
"""Dynamo compiles again when a size first changes, and once more for a size of 0 or 1."""


def look(record: Record) -> Evidence:
    if not record.claim.weight(Topic.RECOMPILING) or not record.sites:
        return
    repro = Repro(record.program.source, meter=Meter(Measure.RECOMPILATIONS))
    scales, fair = Scales(record.runner, Measure.RECOMPILATIONS), _fair_count(record, repro)
    try:
        weighing = scales.weigh([Side(repro.render(), record.environment, _GAUGE)], fair + 0.5)
    except Unmeasured:
        return
    times = count(round(weighing.size.value), "time")
    if weighing.lies is Lies.ABOVE:
        bound = (fair + weighing.size.low) // 2 + 0.5
        effect = Effect(Measure.RECOMPILATIONS, _GAUGE, weighing.size, bound, forks=False)
        checked = replace(repro, meter=Meter(Measure.RECOMPILATIONS, bound))
        repair = f"asserted that no function is recompiled more than {count(int(bound), 'time')}"
        yield from measured.asserted(record, checked, effect, f"one function is recompiled {times}", repair)
    elif not weighing.size.high:
        yield Absence(Basis.MEASURED, "recompiles nothing")
    else:
        what = f"recompiles a function {times}, which changing sizes can cause by design"
        yield Absence(Basis.NONE, what, ask="a script that sets `torch._dynamo.config.error_on_recompile`")


def _fair_count(record: Record, repro: Repro) -> float:
    if named := record.references.named():
        with contextlib.suppress(UserError, KeyError), named.environment() as environment:
            return min(_BY_DESIGN, readings(record.runner.run(repro.render(), environment))[_GAUGE].value)
    return _BY_DESIGN


SYMPTOM = Symptom(Sign.SLOW, (), measurements=(look,))
