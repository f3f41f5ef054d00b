"""An exception."""

from reprobisect.model import Basis, Claim, Failure, Kind, Mark, Missing, Place, Sign
from reprobisect.model.copying import replace
from reprobisect.model.output import data_in
from reprobisect.oracle import Signature, obstacle
from reprobisect.rewrite import checks, handlers
from reprobisect.symptoms import quotes
from reprobisect.symptoms.backing import ALWAYS, Backing, Words, if_words
from reprobisect.symptoms.ending import Ending
from reprobisect.symptoms.expected import with_expected_value
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Keeps, Rule, Sighting, Symptom, backed

_UNLESS_WANTED = if_words(Words.DO_NOT_WANT_IT, Sign.RAISES)


def _is_exception(record: Record, failure: Failure) -> bool:
    return failure.kind is Kind.EXCEPTION and not record.is_an_obstacle(failure)


def _sightings(ending: Record, basis: Basis, how: str) -> Evidence:
    """First with the value that the report expects in the error's place, unless that spoils the program."""
    if expecting := with_expected_value(ending):
        repro, repair = expecting
        outcome, known = ending.run(repro), ending.failure()
        is_same = known and outcome.failure and Signature(known).matches(outcome.failure, same_build=True)
        # Where eager works, it shows whether the report was read rightly.
        eager_works = bool(ending.sites) and ending.run(ending.repro.in_eager()).clean
        if is_same and (not eager_works or ending.run(repro.in_eager()).clean):
            yield Sighting(basis, repro, how, (*ending.program.repairs, repair), outcome)
    yield Sighting.as_run(ending, basis, how)


def quoted(record: Record) -> Evidence:
    for ending, failure in record.endings():
        if _is_exception(record, failure) and record.is_quoted(failure):
            yield from _sightings(ending, Basis.QUOTED_ERROR, "fails as reported")


def told(record: Record) -> Evidence:
    for ending, failure in record.endings():
        is_named = (record.told and record.told.pattern) or (obstacle(failure) and not record.is_an_obstacle(failure))
        is_meant = is_named or not quotes.is_trivial(failure)
        if failure.type and is_meant and record.is_quoted(failure):
            yield from _sightings(ending, Basis.USER, "raises, as you said")
    if record.outcome().clean:
        yield Absence(Basis.USER, "ran to the end, without the error that you named")


def gone(record: Record) -> Evidence:
    claim, wanted = record.claim, Claim(errors=record.claim.wanted_errors)
    caught = [one for failures in record.caught().values() for one in failures if not quotes.is_quoted(wanted, one)]
    if not record.outcome().clean or any(map(record.is_quoted, caught)):
        return
    if claim.errors and not caught:
        # Beside wrong values, an error in the report may be a side remark.
        backing = _UNLESS_WANTED.also(Words.LEAVE_IT_OPEN) if record.prints_data() else _UNLESS_WANTED
        what = f"ran to the end, without {str(claim.errors[-1]).splitlines()[0][:200]}"
        yield Absence(Basis.QUOTED_ERROR, what, backing=backing)
    elif not record.prints_data() and not caught and not record.outcome().stderr.strip():
        backing = ALWAYS if record.is_bare else if_words(Words.PUT_ONLY_IT_FIRST | Words.NAME_IT_PLAINLY, Sign.RAISES)
        yield Absence(Basis.OWN_CHECK, "ran to the end, and raised nothing", backing=backing)
    elif record.is_bare and not record.prints_data():
        yield Absence(Basis.OWN_CHECK, "ran to the end")


def unquoted(record: Record) -> Evidence:
    if quotes.errors_in(record.claim) or record.claim.signal:
        return
    for ending, failure in record.endings():
        if not _is_exception(record, failure) or quotes.is_trivial(failure) or quotes.is_wanted(record.claim, failure):
            continue
        backing = ALWAYS if _is_complained_of(ending) else _for_stopping_short(record)
        if ending.sites and ending.run(ending.repro.in_eager(ending.failing_lines())).clean:
            yield from backed(
                backing, _sightings(ending, Basis.CONTROL, f"raises under {ending.mode}, and not in eager")
            )
        elif (control := record.control()) and control.calls.only_mode_raises:
            how = f"raises under {ending.mode}, where eager returns"
            yield replace(Sighting.as_run(ending, Basis.CONTROL, how), backing=backing)
        elif control and control.calls.both_raise and not record.is_bare:
            what = f"raises under {ending.mode} just where eager raises: {failure}"
            yield Absence(Basis.CONTROL, what, backing=backing)
        elif not (control and control.calls.differs) and (more := _for_failing_by_itself(record, ending, failure)):
            by_itself = _sightings(ending, Basis.OWN_CHECK, "fails by itself (no error was quoted)")
            yield from backed(more.also(backing.words), by_itself)


def _is_complained_of(ending: Record) -> bool:
    """The program ends at a statement whose comment says that it fails."""
    statements = (ending.parsed.statement_at(line) for line in ending.failing_lines())
    remarks = (ending.watched.remark(statement) for statement in statements if statement)
    return ending.handler is None and any(remark in ending.claim.complaints for remark in remarks)


def _for_stopping_short(record: Record) -> Backing:
    """An error is not the bug if the reporter's run went past it. What the report shows tells how likely that is."""
    if record.claim.errors:
        return ALWAYS
    wrong = [shown for shown in record.program.shown if shown.mark is not Mark.RIGHT]
    in_blocks = sum(len(data_in(shown.text)) for shown in wrong if shown.place is Place.BLOCK)
    comments = {shown.words for shown in wrong if shown.place is Place.COMMENT}
    unreached = [node for node in record.watched.printed if node not in record.seen()]
    shows_more = in_blocks > sum(len(line.data) for line in record.lines()) or bool(record.claim.expected)
    if shows_more or any(record.watched.remark(node) in comments for node in unreached):
        return if_words(Words.NAME_IT_PLAINLY, Sign.RAISES)
    if unreached or checks.all_checks(record.parsed):
        return if_words(Words.LEAVE_IT_OPEN, Sign.RAISES, Sign.ACCEPTS, Sign.CRASHES)
    return ALWAYS


def _for_failing_by_itself(record: Record, ending: Record, failure: Failure) -> Backing | None:
    """None where no words could make it the bug."""
    gap = record.program.gap
    if gap and gap.what is not Missing.SYNTAX:  # The CPU, and a stand-in for data, have errors of their own.
        return None
    if record.claim.errors and not quotes.is_named(record.claim, failure):
        return None
    if ending.handler and not (record.is_bare and handlers.catches_all(record.parsed, ending.handler)):
        # Nearly every long report speaks of an error somewhere, and a program may well expect one.
        return _UNLESS_WANTED.also(Words.HAVE_IT_AS_SUBJECT)
    if record.claim.errors:
        return if_words(Words(0), Sign.RAISES)
    return _UNLESS_WANTED if _is_complained_of(ending) else _UNLESS_WANTED.also(Words.LEAVE_IT_OPEN)


SYMPTOM = Symptom(
    Sign.RAISES,
    (Rule(Basis.QUOTED_ERROR, quoted), Rule(Basis.QUOTED_ERROR, gone), Rule(Basis.OWN_CHECK, unquoted)),
    told,
    explains=lambda failure: failure.type is not None,
    keeps=Keeps.FAILURE,
    ending=Ending(Kind.EXCEPTION, claimed_by=(Sign.RAISES, Sign.DIFFERS)),
)
