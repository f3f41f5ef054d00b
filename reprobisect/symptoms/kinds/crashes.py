"""A signal that ends the interpreter."""

from reprobisect.model import Basis, Kind, Sign
from reprobisect.model.copying import replace
from reprobisect.oracle import same_signal
from reprobisect.symptoms import quotes
from reprobisect.symptoms.backing import Words, if_words
from reprobisect.symptoms.ending import Ending
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Keeps, Rule, Sighting, Symptom

_NO_CRASH = "ran to the end, without a crash"
_UNQUOTED = if_words(Words.OUTWEIGH_A_QUOTE, Sign.CRASHES)
_BESIDE_OUTPUT = if_words(Words.MENTION_IT, Sign.CRASHES, Sign.RAISES)
"""The reporter's run gave values, so it may have come further than ours."""


def look(record: Record) -> Evidence:
    claim, failure = record.claim, record.failure()
    if failure and failure.kind is Kind.CRASH:
        if quotes.is_quoted(claim, failure) or _dies_of_a_quoted_error(record):
            yield Sighting.as_run(record, Basis.QUOTED_ERROR, "crashes as reported")
        elif not claim.signal:
            crash = Sighting.as_run(record, Basis.OWN_CHECK, "crashes")
            has_output = bool(claim.expected or record.program.shown) and not quotes.errors_in(claim)
            yield replace(crash, backing=_BESIDE_OUTPUT if has_output else _UNQUOTED)
    elif record.outcome().clean and claim.signal:
        yield Absence(Basis.QUOTED_ERROR, _NO_CRASH)
    elif record.outcome().clean:
        yield Absence(Basis.OWN_CHECK, _NO_CRASH, backing=if_words(Words.PUT_IT_FIRST, Sign.CRASHES))


def _dies_of_a_quoted_error(record: Record) -> bool:
    """An exception that leaves native code uncaught aborts the process, whose last words are its message."""
    last_words = record.outcome().stderr.partition("terminate called")[2]
    return any(error.message.partition("\n")[0] in last_words for error in quotes.errors_in(record.claim))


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
