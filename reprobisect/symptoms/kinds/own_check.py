"""The program's own assertion."""

import re

from reprobisect.model import Basis, Failure, Kind, Rounding, Sign, Topic
from reprobisect.model.copying import replace
from reprobisect.rewrite import checks
from reprobisect.symptoms import exits, quotes, rounding
from reprobisect.symptoms.backing import A_WRONG_VALUE, ALWAYS
from reprobisect.symptoms.ending import Ending
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Rule, Sighting, Symptom

# Some scripts assert that the bug is there.
_BUG_IS_GONE = re.compile(r"(?i)(?:not?|n't|failed to) (?:\w+ )?(?:reproduc|trigger)|bug (?:\w+ ){0,3}(?:fixed|gone)")


def fails(record: Record) -> Evidence:
    claim = record.claim
    for ending, failure in record.endings():
        if failure.kind is not Kind.MISMATCH or quotes.is_trivial(failure):
            continue
        is_quoted = quotes.is_quoted(claim, failure)
        if _BUG_IS_GONE.search(failure.message or "") and not is_quoted:
            yield Absence(Basis.OWN_CHECK, f"says that the bug is gone: {failure}", closes=True)
        else:
            found = Sighting.as_run(ending, Basis.QUOTED_ERROR if is_quoted else Basis.OWN_CHECK, "fails its own check")
            yield replace(found, rounding=_as_rounding(ending, failure), backing=ALWAYS if is_quoted else A_WRONG_VALUE)


def _as_rounding(record: Record, failure: Failure) -> Rounding | None:
    """A report's own check may fail on rounding alone. A script without a claim is taken at its word."""
    if record.claim.weight(Topic.EXACT) or record.is_bare or not record.failing_lines() or not record.environment.torch:
        return None
    program = record.parsed
    statement = program.statement_at(record.failing_lines()[-1])
    test = checks.checked(statement) if statement else None
    pair = checks.comparison_in(program, test) if test else None
    if statement is None or pair is None or "attribute '" in str(failure.message):
        return None
    got, want = program.text(pair.got), program.text(pair.want)
    notes = record.fork(program.edited([program.rewrite(statement, f"_probe_({got}, {want})")]), rounding.PROBE).notes
    # Beside compiled code, the check's second operand need not be the eager one.
    closeness = rounding.judge_closeness(notes, want_is_reference=False)
    return closeness.as_rounding(got, want) if closeness else None


def passes(record: Record) -> Evidence:
    """A check that comes before the results may be no more than a precondition."""
    program = record.parsed
    own = [*checks.all_checks(program), *(node for node, status in exits.exits_of(program) if status != "0")]
    if not own or not record.outcome().clean or any(record.caught().values()):
        return
    last = max(program.span(node)[0] for node in own)
    is_quoted = any(map(quotes.is_check, record.claim.errors))
    if is_quoted or not any(program.span(node)[0] > last for node in record.watched.printed):
        yield Absence(Basis.OWN_CHECK, "ran to the end, and passes its own check")


SYMPTOM = Symptom(
    Sign.PRINTS,
    (Rule(Basis.QUOTED_ERROR, fails), Rule(Basis.OWN_CHECK, passes)),
    ending=Ending(Kind.MISMATCH, "module: correctness (silent)", claimed_by=(Sign.DIFFERS,)),
)
