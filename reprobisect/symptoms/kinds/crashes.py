"""A signal that ends the interpreter."""

from reprobisect.model import Basis, Kind, Sign
from reprobisect.oracle import same_signal
from reprobisect.symptoms import quotes
from reprobisect.symptoms.ending import Ending
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Keeps, Rule, Sighting, Symptom


def look(record: Record) -> Evidence:
    claim, failure = record.claim, record.failure()
    if failure and failure.kind is Kind.CRASH:
        if quotes.is_quoted(claim, failure):
            yield Sighting.as_run(record, Basis.QUOTED_ERROR, "crashes as reported")
        elif not claim.signal and (Sign.CRASHES in claim.leading or not quotes.errors_in(claim)):
            is_about_values = bool(claim.expected or record.program.shown) and record.is_about_values
            if claim.weight(Sign.CRASHES) or claim.weight(Sign.RAISES) or not is_about_values:
                yield Sighting.as_run(record, Basis.OWN_CHECK, "crashes")
    elif record.outcome().clean and (claim.signal or Sign.CRASHES in claim.leading):
        yield Absence(Basis.QUOTED_ERROR if claim.signal else Basis.OWN_CHECK, "ran to the end, without a crash")


SYMPTOM = Symptom(
    Sign.CRASHES,
    (Rule(Basis.QUOTED_ERROR, look),),
    told=look,
    explains=lambda failure: failure.kind is Kind.CRASH,
    keeps=Keeps.FAILURE,
    ending=Ending(
        Kind.CRASH,
        "module: crash",
        claimed_by=(Sign.CRASHES,),
        leaves_python_running=False,
        # The harness stands between the program and the call, so the statement is not the same.
        is_same_in_another_mode=same_signal,
    ),
)
