"""An operator that gives another result on DTensors than on the plain tensors that they stand for."""

from reprobisect.model import Basis, Sign
from reprobisect.model.copying import replace
from reprobisect.rewrite import ranks
from reprobisect.symptoms.backing import ABOUT_VALUES
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Evidence, Rule, Sighting, Symptom


def look(record: Record) -> Evidence:
    """Not where a compiler would trace the check."""
    if ranks.makes_dtensors(record.parsed) and record.outcome().clean and not record.sites:
        repairs = (*record.program.repairs, "compared each operator on DTensors with the same one on plain tensors")
        repro = replace(record.repro, against_plain=True)
        yield Sighting(Basis.CONTROL, repro, "differs from the same on plain tensors", repairs, is_beyond_rounding=True)


SYMPTOM = Symptom(Sign.DIFFERS, (Rule(Basis.CONTROL, look, ABOUT_VALUES),), told=look)
