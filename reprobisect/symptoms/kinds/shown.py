"""The wrong output that the report shows, where nothing says what the right one is."""

import re
from dataclasses import replace

from reprobisect.model import VALUE_SIGNS, Basis, Sign
from reprobisect.model.text import one_line
from reprobisect.rewrite import OutputCheck
from reprobisect.symptoms.asserting import asserting
from reprobisect.symptoms.echo import echo_of, quoted_warning
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Rule, Sighting, Symptom

_MOST_PATTERNS = 12
_CHECK = "the output that the report shows is gone"


def look(record: Record) -> Evidence:
    if not record.is_about_values or (record.is_bare and not any(p.is_marked_wrong for p in echo_of(record).pieces)):
        return
    echo = echo_of(record)
    if gone := echo.gone:
        now = f"prints `{one_line(gone.ours, 100)}` in place of" if gone.ours else "no longer prints"
        yield Absence(Basis.SHOWN_OUTPUT, f"{now} the report's `{one_line(gone.shown, 100)}`")
    elif echo.recurs:
        first, warning = echo.pieces[0], None
        # Where no word points to a value, a warning in the output may just as well be what is wrong.
        may_be_a_warning = record.claim.warnings and not any(map(record.claim.is_sure_of, VALUE_SIGNS))
        if may_be_a_warning and (warning := quoted_warning(record)[1]) is None:
            return
        if first.node and not warning and (len(echo.pieces) == 1 or first.is_marked_wrong):
            wrong = record.results()[first.node].first.shown
            shows = "" if first.node in record.watched.printed else "print({})\n"
            repro = asserting(
                record, first.node, lambda got: f"{shows.format(got)}assert str({got}) != {wrong!r}, {got}"
            )
        else:
            printed = [piece.ours for piece in echo.pieces if piece.ours in record.outcome().stdout][-_MOST_PATTERNS:]
            if len(printed) < min(len(echo.pieces), _MOST_PATTERNS):
                return
            wrong = "\n".join(printed)
            repro = replace(record.repro, output=OutputCheck((*_patterns(record, printed), *filter(None, [warning]))))
        yield replace(Sighting.added(record, Basis.SHOWN_OUTPUT, repro, _CHECK), wrong_output=wrong)


def _patterns(record: Record, texts: list[str]) -> list[str]:
    """A line that comes twice must come twice."""
    found = []
    for text in dict.fromkeys(texts):
        literal = re.escape(text).replace("\\ ", " ")
        is_whole_line = any(line.text == text for line in record.lines())
        found.append(r"[\s\S]*".join([rf"^\s*{literal}\s*$" if is_whole_line else literal] * texts.count(text)))
    return found


def told(record: Record) -> Evidence:
    assert record.told is not None
    check = OutputCheck(tuple(filter(None, [record.told.pattern])), record.told.command)
    repairs = (*record.program.repairs, "added your check on its output")
    yield Sighting(Basis.USER, replace(record.repro, output=check), "fails your check", repairs)
    if record.outcome().clean:
        yield Absence(Basis.USER, "ran to the end, and passes your check")


SYMPTOM = Symptom(Sign.PRINTS, (Rule(Basis.SHOWN_OUTPUT, look, is_last_resort=True),), told)
