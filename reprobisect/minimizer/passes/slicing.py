"""Passes that cut most of a long program at once."""

import re
from collections import defaultdict
from collections.abc import Iterator

import libcst as cst

from reprobisect.minimizer.engine import Change, Traced, batched
from reprobisect.rewrite import Edit, names, observe
from reprobisect.rewrite.literals import LongLiteral, long_literals
from reprobisect.rewrite.parsed import Statement, small

_MOST_CALLS = 3
_ALWAYS_NEEDED = re.compile(r"\b(?:assert\w*|return|raise|yield|import|super)\b|seed|set_|environ|\bdist(?:ributed)?\.")
_SHARED_STATE = re.compile(r"\bself\b|config")


def shorten_long_literals(program: Traced) -> Iterator[Change]:
    """Without a half, a quarter or an eighth of the elements. Literals of one length lose the same part together."""
    by_length: dict[int, list[LongLiteral]] = defaultdict(list)
    pending = long_literals(program.source)
    for literal in pending:
        by_length[len(literal.items)].append(literal)
        pending += literal.rows
    for parts in (2, 4, 8):
        for length, literals in sorted(by_length.items(), reverse=True):
            for part in reversed(range(parts)) if length >= parts else ():
                start, end = length * part // parts, length * (part + 1) // parts
                yield [_without_items(literal, start, end) for literal in literals]


def _without_items(literal: LongLiteral, start: int, end: int) -> Edit:
    items = literal.items
    return Edit(items[start - 1][1], items[end - 1][1], "") if start else Edit(items[0][0], items[end][0], "")


def return_at_the_failure(program: Traced) -> Iterator[Change]:
    """A function on the failure's stack ends with the call that leads there. Its caller is cut first."""
    for line in program.stack:
        statement = program.statement_at(line)
        function = statement and program.enclosing(statement, cst.FunctionDef)
        if statement is None or function is None:
            continue
        around = [node for node in (statement, *program.ancestors(statement)) if function in program.ancestors(node)]
        later = [
            program.rewrite(sibling, "")
            for node in around
            if isinstance(node, Statement)
            for sibling in program.siblings(node)[program.siblings(node).index(node) + 1 :]
        ]
        if isinstance(statement, cst.If):
            yield [program.rewrite(statement, f"if {program.text(statement.test)}: pass\nreturn"), *later]
            yield [program.rewrite(statement, f"if {program.text(statement.test)}: pass"), *later]
        for call in program.find(cst.Call, statement)[:_MOST_CALLS] if small(statement) else ():
            yield [program.rewrite(statement, f"return {program.text(call)}"), *later]
        yield later


@batched(1 << 20)
def delete_empty_branches(program: Traced) -> Iterator[Change]:
    """Those of which nothing but `pass` is left, unless the failure lies in their test."""
    for node in program.statements:
        if isinstance(node, cst.If) and set(program.lines(node)).isdisjoint(program.stack):
            inner = (small(part) for part in program.find(cst.SimpleStatementLine, node))
            if all(isinstance(part, cst.Pass) for part in inner):
                yield program.rewrite(node, "")


@batched(1 << 20)
def delete_what_never_ran(program: Traced) -> Iterator[Change]:
    watched = set(observe.readable_expressions(program))
    for statement in program.statements:
        inside = [node for node in program.walk(statement) if node in watched]
        if program.seen and inside and not any(node in program.seen for node in inside):
            yield program.rewrite(statement, "")


@batched(1 << 20)
def delete_what_the_end_does_not_need(program: Traced) -> Iterator[Change]:
    """A backward slice of each block: keep its last statement, its checks, and whatever touches what those read."""
    blocks: list[cst.Module | cst.IndentedBlock] = [program.module, *program.find(cst.IndentedBlock)]
    for block in blocks:
        if (
            not isinstance(program.parent(block), cst.Module | cst.FunctionDef)
            and "__name__" not in program.text(program.parent(block))[:20]
        ):
            continue
        body = [
            node
            for node in block.body
            if isinstance(node, Statement) and not isinstance(node, cst.FunctionDef | cst.ClassDef)
        ]
        needed = (
            {
                name
                for node in program.find(cst.FunctionDef, block)
                for name in names.read_in(program.block_text([node]))
            }
            if block is not program.module
            else _read_by_definitions(program)
        )
        for statement in reversed(body):
            text = program.block_text([statement])
            reads, binds = names.read_in(text), names.bound_in(text)
            is_plain = isinstance(small(statement), cst.Assign) and bool(binds)
            touched = (
                binds if is_plain and "_(" not in text else (binds | reads) - program.imported.keys() - names.BUILTINS
            )
            may_change_state = not is_plain and _SHARED_STATE.search(text)
            is_kept = statement is body[-1] or _ALWAYS_NEEDED.search(text) or may_change_state
            if is_kept or touched & needed or not set(program.lines(statement)).isdisjoint(program.stack):
                needed |= reads
            else:
                yield program.rewrite(statement, "")


def _read_by_definitions(program: Traced) -> set[str]:
    definitions = (node for node in program.module.body if isinstance(node, cst.FunctionDef | cst.ClassDef))
    return {name for node in definitions for name in names.free_in(program.block_text([node]))}
