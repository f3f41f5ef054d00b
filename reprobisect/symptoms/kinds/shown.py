"""The wrong output that the report shows, where nothing says what the right one is."""

import re

from reprobisect.model import VALUE_SIGNS, Basis, Sign
from reprobisect.model.copying import replace
from reprobisect.rewrite import OutputCheck
from reprobisect.symptoms.asserting import asserting
from reprobisect.symptoms.backing import A_WRONG_VALUE, ABOUT_VALUES, ALWAYS, Words, if_words
from reprobisect.symptoms.echo import Echo, echo_of, quoted_warning
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Rule, Sighting, Symptom, backed

_MOST_PATTERNS = 12
_VERSION = re.compile(r"\b\d+\.\d+\.\d[\w.+]*")
_CHECK = "the output that the report shows is gone"


def look(record: Record) -> Evidence:
    echo = echo_of(record)
    is_marked_wrong = any(piece.is_marked_wrong for piece in echo.pieces)
    if record.is_bare and not is_marked_wrong:
        return
    if gone := echo.gone:
        yield Absence(Basis.SHOWN_OUTPUT, gone.change, backing=ABOUT_VALUES)
    elif echo.recurs and not record.claim.warnings:
        # What comes before a hang or a slow call is also printed once that is mended.
        yield from backed(ALWAYS if is_marked_wrong or echo.is_to_the_end else ABOUT_VALUES, _is_gone(record, echo))
    elif echo.recurs:
        # A warning in the output may just as well be what is wrong.
        yield from backed(if_words(Words.NAME_IT_PLAINLY, *VALUE_SIGNS), _is_gone(record, echo))
        if warning := quoted_warning(record)[1]:
            yield from backed(ALWAYS if echo.is_to_the_end else ABOUT_VALUES, _is_gone(record, echo, warning))


def _is_gone(record: Record, echo: Echo, warning: str | None = None) -> Evidence:
    first = echo.pieces[0]
    if first.node and not warning and (len(echo.pieces) == 1 or first.is_marked_wrong):
        wrong = record.results()[first.node].first.shown
        shows = "" if first.node in record.watched.printed else "print({})\n"
        repro = asserting(record, first.node, lambda got: f"{shows.format(got)}assert str({got}) != {wrong!r}, {got}")
    else:
        printed = [piece.ours for piece in echo.pieces if piece.ours in record.outcome().stdout][-_MOST_PATTERNS:]
        if len(printed) < min(len(echo.pieces), _MOST_PATTERNS):
            return
        wrong = "\n".join(printed)
        repro = replace(record.repro, output=OutputCheck((*_patterns(record, printed), *filter(None, [warning]))))
    yield replace(Sighting.added(record, Basis.SHOWN_OUTPUT, repro, _CHECK), wrong_output=wrong)


def _patterns(record: Record, texts: list[str]) -> list[str]:
    """A line that comes twice must come twice. The version that it names is another on each build."""
    found = []
    for text in dict.fromkeys(texts):
        literal = r"\S+".join(re.escape(part).replace("\\ ", " ") for part in _VERSION.split(text))
        whole_lines = sum(line.text == text for line in record.lines())
        times = min(texts.count(text), whole_lines or record.outcome().stdout.count(text))
        found.append(r"[\s\S]*".join([rf"^\s*{literal}\s*$" if whole_lines else literal] * times))
    return found


def told(record: Record) -> Evidence:
    assert record.told is not None
    check = OutputCheck(tuple(filter(None, [record.told.pattern])), record.told.command)
    repairs = (*record.program.repairs, "added your check on its output")
    yield Sighting(Basis.USER, replace(record.repro, output=check), "fails your check", repairs)
    if record.outcome().clean:
        yield Absence(Basis.USER, "ran to the end, and passes your check")


SYMPTOM = Symptom(Sign.PRINTS, (Rule(Basis.SHOWN_OUTPUT, look, A_WRONG_VALUE, is_last_resort=True),), told)
