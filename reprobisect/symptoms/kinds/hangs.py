"""A call that never returns."""

from reprobisect.model import Basis, Failure, Kind, Sign
from reprobisect.model.copying import replace
from reprobisect.rewrite import Repro, names
from reprobisect.symptoms.backing import ALWAYS, Words, if_words
from reprobisect.symptoms.ending import Ending
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Keeps, Rule, Sighting, Symptom

_PATIENCE_S = 2.0
_COMPILING_PATIENCE_S = 25.0


def look(record: Record) -> Evidence:
    """A run that our limit ends may only be slow. So it takes the reporter's word, or the program's own watchdog."""
    outcome = record.outcome()
    if outcome.failure and outcome.failure.kind is Kind.HANG:
        backing = if_words(Words.MENTION_IT, Sign.HANGS) if outcome.limit else ALWAYS
        yield replace(Sighting.as_run(record, Basis.OWN_CHECK, "hangs"), backing=backing)
    elif outcome.clean:
        yield Absence(
            Basis.OWN_CHECK, "ran to the end, without a hang", backing=if_words(Words.PUT_IT_FIRST, Sign.HANGS)
        )


class _Waiting:
    def to_repeat(self, script: str, limit: float) -> float:
        """It only has to get stuck at the same call."""
        return limit if names.has_watchdog(script) else limit / 4

    def for_a_candidate(self, seconds: float, compiles: bool) -> float:
        return (_COMPILING_PATIENCE_S if compiles else _PATIENCE_S) + 3 * seconds

    def ending_by_itself(self, repro: Repro, limit: float) -> Repro:
        return repro if names.has_watchdog(repro.source) else replace(repro, watchdog=limit)


def _is_compiling(failure: Failure) -> bool:
    """A compiler that is slow is not the call that never returns."""
    return any(frame.file == "torch/_dynamo/convert_frame.py" for frame in failure.frames)


SYMPTOM = Symptom(
    Sign.HANGS,
    (Rule(Basis.OWN_CHECK, look),),
    told=look,
    explains=lambda failure: failure.kind is Kind.HANG,
    keeps=Keeps.FAILURE,
    ending=Ending(
        Kind.HANG,
        "module: deadlock",
        claimed_by=(Sign.HANGS,),
        leaves_python_running=False,
        suits_a_test_suite=False,
        is_same_in_another_mode=lambda bug, seen: _is_compiling(bug) == _is_compiling(seen),
        waiting=_Waiting(),
    ),
)
