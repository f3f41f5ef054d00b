"""An error that should have come, and did not."""

import textwrap

import libcst as cst

from reprobisect.model import Basis, Failure, Kind, Sign
from reprobisect.model.copying import replace
from reprobisect.rewrite import Parsed, checks, cuts, names
from reprobisect.rewrite.parsed import Statement, last_name
from reprobisect.symptoms import quotes
from reprobisect.symptoms.backing import ALWAYS, Words, if_words
from reprobisect.symptoms.echo import echo_of
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Rule, Sighting, Symptom, backed
from reprobisect.symptoms.watching import FOR_SHOW, MAKES_INPUT

_FAILS = 'raise AssertionError("no error was raised")'
_CHECK = "it raises an error"
_MOST_NEIGHBOURS = 4
# Every program that runs to its end lacks an error.
_WISHED = if_words(Words.CLAIM_IT, Sign.ACCEPTS)
_OVER_A_QUOTED_ERROR = if_words(Words.PUT_ONLY_IT_FIRST | Words.DO_NOT_WANT_IT, Sign.ACCEPTS)


def beside_a_quoted_error(record: Record) -> Evidence:
    """Where the report quotes the error of the neighbour, that must not be taken for the bug."""
    if _ends_in_a_quoted_error(record) and not _eager_settles_it(record):
        yield from _beside_an_error(record)
    elif _catches_a_quoted_error(record) and _marked(record) and not _eager_settles_it(record):
        yield from _in_a_clean_run(record)


def otherwise(record: Record) -> Evidence:
    if _ends_in_a_quoted_error(record) or _eager_settles_it(record):
        return
    if record.failure():
        yield from _beside_an_error(record)
    elif record.outcome().clean and not record.claim.signal:
        yield from backed(if_words(Words.OUTWEIGH_A_QUOTE, Sign.ACCEPTS), _in_a_clean_run(record))


def told(record: Record) -> Evidence:
    yield from beside_a_quoted_error(record)
    yield from otherwise(record)


def _ends_in_a_quoted_error(record: Record) -> bool:
    failure = record.failure()
    return failure is not None and quotes.is_quoted(record.claim, failure)


def _catches_a_quoted_error(record: Record) -> bool:
    caught = (failure for failures in record.caught().values() for failure in failures)
    return record.outcome().clean and any(quotes.is_quoted(record.claim, failure) for failure in caught)


def _eager_settles_it(record: Record) -> bool:
    """Eager says exactly what should be raised, and by which side."""
    control = None if record.told else record.control()
    return control is not None and (control.calls.differs or control.calls.both_raise or control.calls.only_mode_raises)


def _in_a_clean_run(record: Record) -> Evidence:
    program = record.parsed
    idle = [attempt for attempt, errors in record.caught().items() if not errors]
    marked = _marked(record)
    if record.caught() and (not marked or any(program.enclosing(node, cst.Try) for node in marked)):
        own = [attempt for attempt in record.caught() if any(program.enclosing(n, cst.Try) is attempt for n in marked)]
        idle = [attempt for attempt in idle if not own or attempt in own]
        if idle and not echo_of(record).gone:
            yield _demanding(record, [node for node in idle[-1].body.body if isinstance(node, Statement)], idle[-1])
        elif not idle and all(len(errors) == 1 for errors in record.caught().values()) and not echo_of(record).recurs:
            yield _now_raises(list(record.caught().values())[-1][0], closes=False)
    elif statements := marked[-1:] or _last_work(program):
        yield _demanding(record, statements)


def _beside_an_error(record: Record) -> Evidence:
    """The error may be the wished-for one, or that of a neighbour which shows how it should be."""
    backing = ALWAYS
    for neighbours in range(_MOST_NEIGHBOURS):
        failure, program = record.failure(), record.parsed
        if failure is None or failure.kind is not Kind.EXCEPTION or quotes.is_trivial(failure) or failure.is_internal:
            return
        lines, marked = record.failing_lines(), _marked(record)
        may_be_the_bug = quotes.is_quoted(record.claim, failure) and not marked
        if may_be_the_bug:
            backing = _OVER_A_QUOTED_ERROR
        failing = program.statement_at(lines[0]) if lines else None
        others = [node for node in marked or _twins(program, failing) if not set(lines) & set(program.lines(node))]
        if not others or not (marked or may_be_the_bug):
            if not may_be_the_bug or _is_new_here(record, failure, neighbours):
                yield replace(_now_raises(failure, closes=True), backing=backing)
            return
        wanted = program.text(others[-1])
        record = record.of(cuts.without_statement(program, lines), "left out the call that raises as it should")
        silent = [node for node in record.parsed.statements if record.parsed.text(node) == wanted]
        if record.outcome().clean and silent:
            yield replace(_demanding(record, silent[-1:]), backing=backing)
            return


def _is_new_here(record: Record, quoted: Failure, neighbours: int) -> bool:
    """The reporter has seen this error. It is only the wished-for one if they saw it somewhere else."""
    if any(error.type != quoted.type for error in record.claim.wanted_errors):
        return False
    is_of_another_call = record.is_newer_than_reported() and not record.is_its_own_error(quoted)
    return bool(record.told or neighbours or is_of_another_call)


def _now_raises(error: Failure, closes: bool) -> Absence:
    return Absence(Basis.STATED_VALUE, f"now raises an error, as the report asks: {error}", closes)


def _marked(record: Record) -> list[Statement]:
    """The statements whose comment says that they raise nothing. Some of those may be the valid ones."""
    silent = record.claim.silent
    comments = {entry.comment for entry in silent if entry.should_raise} or {entry.comment for entry in silent}
    lines = (node for node in record.parsed.statements if isinstance(node, cst.SimpleStatementLine))
    return [node for node in lines if record.watched.remark(node) in comments]


def _work_in(program: Parsed, statement: cst.CSTNode) -> set[str]:
    if isinstance(statement, cst.FunctionDef | cst.ClassDef):
        return set()
    calls = (call for call in program.find(cst.Call, statement) if not MAKES_INPUT.fullmatch(program.dotted(call.func)))
    return {last_name(call.func) for call in calls} - {*FOR_SHOW, "print", "format", "manual_seed", "float"}


def _twins(program: Parsed, failing: Statement | None) -> list[Statement]:
    """Statements that call what the failing one calls."""
    work = _work_in(program, failing) if failing else set()
    return [node for node in program.siblings(failing) if _work_in(program, node) & work] if failing else []


def _last_work(program: Parsed) -> list[Statement]:
    """With the work that leads up to it, since a fix may put its check in any of that."""
    body = [node for node in program.module.body if isinstance(node, Statement)]
    working = [node for node in body if _work_in(program, node)] or [
        node for node in body if program.find(cst.Call, node) and isinstance(node, cst.SimpleStatementLine)
    ][-1:]
    if not working:
        return []
    first, needed = working[-1], names.read_in(program.block_text(working[-1:]))
    for node in reversed(working[:-1]):
        if names.bound_in(text := program.block_text([node])) & needed:
            first, needed = node, needed | names.read_in(text)
    return body[body.index(first) : body.index(working[-1]) + 1]


def _demanding(record: Record, statements: list[Statement], attempt: cst.Try | None = None) -> Sighting:
    program = record.parsed
    replaced = [attempt] if attempt else statements
    check = "\n".join(
        [
            "try:",
            textwrap.indent(program.block_text(statements), "    ").rstrip("\n"),
            "except Exception as error:",
            textwrap.indent(checks.unless_an_api_has_gone("error"), "    "),
            "else:",
            f"    {_FAILS}",
        ]
    )
    # What follows may need what the call no longer gives.
    is_on_top = program.parent(replaced[0]) is program.module
    edits = [program.rewrite(replaced[0], check if is_on_top else f"{check}\nraise SystemExit")]
    later = program.siblings(replaced[0])
    edits += [program.rewrite(node, "") for node in later[later.index(replaced[0]) + 1 :]]
    return Sighting.added(record, Basis.STATED_VALUE, record.repro.with_source(program.edited(edits)), _CHECK)


SYMPTOM = Symptom(
    Sign.ACCEPTS,
    (Rule(Basis.USER, beside_a_quoted_error, _WISHED), Rule(Basis.STATED_VALUE, otherwise, _WISHED)),
    told,
)
