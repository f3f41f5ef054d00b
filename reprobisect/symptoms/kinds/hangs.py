"""A call that never returns."""

from reprobisect.model import Basis, Kind, Sign
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Keeps, Rule, Sighting, Symptom


def look(record: Record) -> Evidence:
    """A run that our limit ends may only be slow. So it takes the reporter's word, or the program's own watchdog."""
    outcome = record.outcome
    if outcome.failure and outcome.failure.kind is Kind.HANG and (record.claim.weight(Sign.HANGS) or not outcome.limit):
        yield Sighting.as_run(record, Basis.OWN_CHECK, "hangs")
    elif outcome.clean and Sign.HANGS in record.claim.leading:
        yield Absence(Basis.OWN_CHECK, "ran to the end, without a hang")


SYMPTOM = Symptom(
    Sign.HANGS, (Rule(Basis.OWN_CHECK, look),), look, lambda failure: failure.kind is Kind.HANG, Keeps.FAILURE
)
