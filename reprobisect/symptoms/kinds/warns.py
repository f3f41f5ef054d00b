"""A warning that should not be there."""

import re

from reprobisect.model import Basis, Sign
from reprobisect.model.copying import replace
from reprobisect.rewrite import OutputCheck
from reprobisect.symptoms.backing import ALWAYS, Words, if_words
from reprobisect.symptoms.echo import WARNING, echo_of, quoted_warning
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Keeps, Rule, Sighting, Symptom

_CHECK = "the warning is gone"
# Logs are pasted with whatever warnings they happen to hold.
_IN_A_LOG = if_words(Words.LEAVE_IT_OPEN, Sign.WARNS)


def _silent_about(record: Record, pattern: str, basis: Basis) -> Sighting:
    return Sighting.added(record, basis, replace(record.repro, output=OutputCheck((pattern,))), _CHECK)


def quoted(record: Record) -> Evidence:
    if not record.claim.warnings or not record.outcome().clean:
        return
    message, pattern = quoted_warning(record)
    if pattern:
        # Beside wrong values that have come again, the warning may be a fair one.
        backing = if_words(Words.NAME_IT_IN_THE_TITLE, Sign.WARNS) if echo_of(record).recurs else ALWAYS
        yield replace(_silent_about(record, pattern, Basis.QUOTED_ERROR), backing=backing)
    else:
        yield Absence(Basis.QUOTED_ERROR, f"ran to the end, without the warning {message[:120]!r}")


def merely_shown(record: Record) -> Evidence:
    """With nothing else in the report that could be the bug."""
    claim = record.claim
    if not (claim.errors or claim.signal or claim.expected or record.prints_data()):
        yield from quoted(record)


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
    (
        Rule(Basis.QUOTED_ERROR, quoted, if_words(Words.PUT_IT_FIRST, Sign.WARNS)),
        Rule(Basis.QUOTED_ERROR, merely_shown, _IN_A_LOG, is_last_resort=True),
    ),
    told,
    keeps=Keeps.FAILURE,
)
