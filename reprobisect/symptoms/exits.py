"""A program that tells of the bug by its exit status, either way round, is made to tell by an assertion."""

import re
from collections.abc import Iterator

import libcst as cst

from reprobisect.model import Topic
from reprobisect.rewrite import Parsed, checks, names
from reprobisect.rewrite.parsed import Statement, called, small
from reprobisect.symptoms.record import Record

_EXITS = ("sys.exit", "exit", "quit", "os._exit", "SystemExit")
_SIGNAL = 'raise AssertionError("the program says that it has found the bug")'
_SAYS_FOUND = re.compile(r"(?i)\b(?:reproduc\w+|bug|mismatch|confirmed|triggered)\b")
_DENIES = re.compile(r"(?i)\b(?:no|not|never|without|cannot|failed to|fixed|gone|absent|non-?zero)\b|n't")


def exits_of(program: Parsed) -> Iterator[tuple[Statement, str]]:
    """Each with the source of its status."""
    for statement in program.statements:
        inner = small(statement)
        call = inner.exc if isinstance(inner, cst.Raise) else called(statement)
        if isinstance(call, cst.Call) and program.dotted(call.func) in _EXITS:
            yield statement, program.text(call.args[0].value) if call.args else "0"


def understood(record: Record) -> Record:
    program, failure = record.parsed, record.failure()
    exits = list(exits_of(program))
    has_exited = failure is not None and failure.type == "SystemExit" and not record.is_an_obstacle(failure)
    if not exits or not (has_exited or record.outcome().clean):
        return record
    if _zero_means_bug(record, exits):
        source = program.edited(program.rewrite(node, _turned_round(program, node, status)) for node, status in exits)
        if all(status.isdigit() and status != "0" for _, status in exits):  # Running to the end is its status 0.
            source += f"{_SIGNAL}\n"
        return record.of(source, "turned its exit status, where 0 means the bug, into an assertion")
    taken = program.statement_at(record.failing_lines()[-1]) if record.failing_lines() else None
    edits = [program.rewrite(node, _asserted(status)) for node, status in exits if has_exited and node is taken]
    return record.of(program.edited(edits), "turned its exit status into an assertion") if edits else record


def _asserted(status: str) -> str:
    return f"assert not ({status})\nraise SystemExit" if names.read_in(status) else _SIGNAL


def _turned_round(program: Parsed, statement: Statement, status: str) -> str:
    if status == "0":
        return _SIGNAL
    handler = program.enclosing(statement, cst.ExceptHandler)
    if handler and status == "1":
        return f"import sys\n{checks.unless_an_api_has_gone('sys.exc_info()[1]')}\nraise SystemExit"
    if not names.read_in(status):
        return f"raise SystemExit({status})" if status.isdigit() and status != "1" else "raise SystemExit"
    name = names.unused_name(program.source, "status")
    return f'{name} = {status}\nassert {name}, "exit status 0 means the bug"\nraise SystemExit({name} - 1 and {name})'


def _zero_means_bug(record: Record, exits: list[tuple[Statement, str]]) -> bool:
    """The report says so, or the words beside an exit do, or it is eager that makes the program exit non-zero."""
    if record.claim.weight(Topic.ZERO_MEANS_BUG):
        return True
    said = {status: _words_beside(record, statement) for statement, status in exits}
    if any(status != "0" for status in said) and _says_found(said.get("0", "")):
        return not any(_says_found(words) for status, words in said.items() if status != "0")
    if not record.sites or all(status == "0" for status in said):
        return False
    in_eager = record.run(record.repro.in_eager()).failure
    return (
        in_eager is not None and in_eager.type == "SystemExit" and (record.outcome().clean or not record.claim.errors)
    )


def _words_beside(record: Record, statement: Statement) -> str:
    siblings = record.parsed.siblings(statement)
    before = siblings[: siblings.index(statement)][-1:]
    texts = (record.parsed.text(text) for node in before for text in record.parsed.find(cst.BaseString, node))  # type: ignore[type-abstract]
    is_printed = bool(before) and called(before[0]) is not None
    return " ".join([record.watched.remark(statement), *(texts if is_printed else ())])


def _says_found(words: str) -> bool:
    return bool(_SAYS_FOUND.search(words)) and not _DENIES.search(words)
