"""A warning that should not be there."""

import re
from dataclasses import replace

from reprobisect.model import Basis, Sign
from reprobisect.rewrite import OutputCheck
from reprobisect.symptoms.echo import WARNING, quoted_warning
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Keeps, Rule, Sighting, Symptom

_CHECK = "the warning is gone"


def _silent_about(record: Record, pattern: str, basis: Basis) -> Sighting:
    return Sighting.added(record, basis, replace(record.repro, output=OutputCheck((pattern,))), _CHECK)


def _quoted(record: Record) -> Evidence:
    if not record.claim.warnings or not record.outcome().clean:
        return
    message, pattern = quoted_warning(record)
    if pattern:
        yield _silent_about(record, pattern, Basis.QUOTED_ERROR)
    else:
        yield Absence(Basis.QUOTED_ERROR, f"ran to the end, without the warning {message[:120]!r}")


def complained_of(record: Record) -> Evidence:
    if Sign.WARNS in record.claim.leading:
        yield from _quoted(record)


def merely_shown(record: Record) -> Evidence:
    """With nothing else in the report that could be the bug."""
    claim = record.claim
    is_alone = not (claim.errors or claim.signal or claim.expected or record.prints_data())
    if Sign.WARNS not in claim.leading and is_alone and (claim.weight(Sign.WARNS) or not claim.leading):
        yield from _quoted(record)


def told(record: Record) -> Evidence:
    named = record.told and record.told.pattern
    lines = [line for line in record.outcome().stderr.splitlines() if WARNING.search(line)]
    pattern = named or r"Warning: "
    if any(re.search(pattern, line) for line in lines):
        yield _silent_about(record, pattern, Basis.USER)
    if record.outcome().clean:
        yield Absence(Basis.USER, "ran to the end, without the warning that you named")


SYMPTOM = Symptom(
    Sign.WARNS,
    (Rule(Basis.QUOTED_ERROR, complained_of), Rule(Basis.QUOTED_ERROR, merely_shown, is_last_resort=True)),
    told,
    keeps=Keeps.FAILURE,
)
