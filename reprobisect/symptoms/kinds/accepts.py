"""An error that should have come, and did not."""

import textwrap

import libcst as cst

from reprobisect.model import Basis, Kind, Sign, Topic
from reprobisect.rewrite import Parsed, checks, cuts, names
from reprobisect.rewrite.parsed import Statement, last_name
from reprobisect.symptoms import quotes
from reprobisect.symptoms.echo import echo_of
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Absence, Evidence, Rule, Sighting, Symptom
from reprobisect.symptoms.watching import FOR_SHOW, MAKES_INPUT

_FAILS = 'raise AssertionError("no error was raised")'
_CHECK = "it raises an error"
_MOST_NEIGHBOURS = 4


def look(record: Record) -> Evidence:
    claim = record.claim
    is_wished = Sign.ACCEPTS in claim.leading or claim.is_sure_of(Sign.ACCEPTS)
    if not is_wished and not any(silent.should_raise for silent in claim.silent):
        return
    if not record.told and (control := record.control()) and (control.calls.differs or control.calls.both_raise):
        return  # Eager says exactly what should be raised.
    if record.failure():
        yield from _beside_an_error(record)
    elif record.outcome().clean and not claim.signal and not (claim.errors and Sign.ACCEPTS not in claim.leading):
        yield from _in_a_clean_run(record)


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
            yield from _now_raises(record, str(list(record.caught().values())[-1][0]), closes=False)
    elif statements := marked[-1:] or _last_work(program):
        yield _demanding(record, statements)


def _beside_an_error(record: Record) -> Evidence:
    """The error may be the wished-for one, or that of a neighbour which shows how it should be."""
    claim = record.claim
    for _ in range(_MOST_NEIGHBOURS):
        failure, program = record.failure(), record.parsed
        if failure is None:
            break
        if failure.kind is not Kind.EXCEPTION or quotes.is_trivial(failure) or failure.is_internal:
            return
        lines, marked = record.failing_lines(), _marked(record)
        is_quoted = quotes.is_quoted(claim, failure)
        if is_quoted and not marked and (claim.weight(Topic.BETTER_ERROR) or claim.leading != {Sign.ACCEPTS}):
            return
        failing = program.statement_at(lines[0]) if lines else None
        others = [node for node in marked or _twins(program, failing) if not set(lines) & set(program.lines(node))]
        if not others:
            is_wrong_error = is_quoted and not marked and any(e.type != failure.type for e in claim.wanted_errors)
            yield from () if is_wrong_error else _now_raises(record, str(failure), closes=True)
            return
        if not marked and not is_quoted:
            yield from _now_raises(record, str(failure), closes=True)
            return
        wanted = program.text(others[-1])
        record = record.of(cuts.without_statement(program, lines), "left out the call that raises as it should")
        silent = [node for node in record.parsed.statements if record.parsed.text(node) == wanted]
        if record.outcome().clean and silent:
            yield _demanding(record, silent[-1:])
            return


def _now_raises(record: Record, error: str, closes: bool) -> Evidence:
    if Sign.ACCEPTS in record.claim.leading or record.claim.is_sure_of(Sign.ACCEPTS) or record.claim.silent:
        yield Absence(Basis.STATED_VALUE, f"now raises an error, as the report asks: {error}", closes)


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


def _ends_in_a_quoted_error(record: Record) -> bool:
    failure = record.failure()
    return failure is not None and quotes.is_quoted(record.claim, failure)


def beside_a_quoted_error(record: Record) -> Evidence:
    """Where the report quotes the error of the neighbour, that must not be taken for the bug."""
    if _ends_in_a_quoted_error(record):
        yield from look(record)


def otherwise(record: Record) -> Evidence:
    if not _ends_in_a_quoted_error(record):
        yield from look(record)


SYMPTOM = Symptom(
    Sign.ACCEPTS, (Rule(Basis.USER, beside_a_quoted_error), Rule(Basis.STATED_VALUE, otherwise)), told=look
)
