"""An exception."""

from reprobisect.model import VALUE_SIGNS, Basis, Failure, Kind, Mark, Missing, Place, Sign
from reprobisect.model.output import data_in
from reprobisect.oracle import Signature, obstacle
from reprobisect.rewrite import checks, handlers
from reprobisect.symptoms import quotes
from reprobisect.symptoms.ending import Ending
from reprobisect.symptoms.expected import with_expected_value
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Keeps, Rule, Sighting, Symptom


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
    claim = record.claim
    if not record.outcome().clean or any(
        record.is_quoted(f) for failures in record.caught().values() for f in failures
    ):
        return
    # Beside wrong values, an error in the report may be a side remark.
    is_aside = bool(claim.leading) and Sign.RAISES not in claim.leading and record.prints_data()
    if claim.errors and not is_aside and Sign.ACCEPTS not in claim.leading and not any(record.caught().values()):
        yield Absence(Basis.QUOTED_ERROR, f"ran to the end, without {str(claim.errors[-1]).splitlines()[0][:200]}")
    elif not record.prints_data() and not any(record.caught().values()) and not record.outcome().stderr.strip():
        if record.is_bare or (claim.leading == {Sign.RAISES} and claim.is_sure_of(Sign.RAISES)):
            yield Absence(Basis.OWN_CHECK, "ran to the end, and raised nothing")
    elif record.is_bare and not record.prints_data():
        yield Absence(Basis.OWN_CHECK, "ran to the end")


def unquoted(record: Record) -> Evidence:
    claim = record.claim
    if quotes.errors_in(claim) or claim.signal:
        return
    for ending, failure in record.endings():
        if not _is_exception(record, failure) or quotes.is_trivial(failure) or _reporter_got_further(record):
            continue
        if ending.sites and ending.run(ending.repro.in_eager(ending.failing_lines())).clean:
            yield from _sightings(ending, Basis.CONTROL, f"raises under {ending.mode}, and not in eager")
        elif (control := record.control()) and control.calls.only_mode_raises:
            yield Sighting.as_run(ending, Basis.CONTROL, f"raises under {ending.mode}, where eager returns")
        elif control and control.calls.both_raise and not record.is_bare:
            yield Absence(Basis.CONTROL, f"raises under {ending.mode} just where eager raises: {failure}")
        elif not (control and control.calls.differs) and _is_complained_of(record, ending, failure):
            yield from _sightings(ending, Basis.OWN_CHECK, "fails by itself (no error was quoted)")


def _reporter_got_further(record: Record) -> bool:
    """The report speaks of no error, and shows values that our run never came to print."""
    claim = record.claim
    if claim.errors or claim.is_sure_of(Sign.RAISES):
        return False
    wrong = [shown for shown in record.program.shown if shown.mark is not Mark.RIGHT]
    in_blocks = sum(len(data_in(shown.text)) for shown in wrong if shown.place is Place.BLOCK)
    has_more = in_blocks > sum(len(line.data) for line in record.lines()) or bool(claim.expected)
    is_of_output = bool(claim.leading) and claim.leading <= VALUE_SIGNS and not claim.weight(Sign.RAISES)
    comments = {shown.words for shown in wrong if shown.place is Place.COMMENT}
    meant = (node for node in record.watched.printed if is_of_output or record.watched.remark(node) in comments)
    has_a_check = is_of_output and bool(checks.all_checks(record.parsed))
    return has_more or has_a_check or any(node not in record.seen() for node in meant)


def _is_complained_of(record: Record, ending: Record, failure: Failure) -> bool:
    claim = record.claim
    gap = record.program.gap
    if gap and gap.what is not Missing.SYNTAX:  # The CPU, and a stand-in for data, have errors of their own.
        return False
    if claim.errors:
        return quotes.is_named(claim, failure)
    if record.is_bare:
        return ending.handler is None or handlers.catches_all(record.parsed, ending.handler)
    if Sign.ACCEPTS in claim.leading:
        return False
    may_be_an_error = claim.leading <= VALUE_SIGNS and claim.is_sure_of(Sign.RAISES) and not claim.weight(Sign.ACCEPTS)
    return Sign.RAISES in claim.leading or may_be_an_error or (not claim.leading and ending.handler is None)


SYMPTOM = Symptom(
    Sign.RAISES,
    (Rule(Basis.QUOTED_ERROR, quoted), Rule(Basis.QUOTED_ERROR, gone), Rule(Basis.OWN_CHECK, unquoted)),
    told,
    explains=lambda failure: failure.type is not None,
    keeps=Keeps.FAILURE,
    ending=Ending(Kind.EXCEPTION, claimed_by=(Sign.RAISES, Sign.DIFFERS)),
)
