"""Leaving parts of a program out."""

from collections.abc import Sequence

import libcst as cst

from reprobisect.rewrite import names
from reprobisect.rewrite.parsed import Edit, Parsed, Statement


def up_to(program: Parsed, line: int) -> str:
    """Without what follows that line at the top level, unless the line only runs later."""
    top = next(node for node in program.module.body if line <= program.lines(node)[-1])
    if isinstance(top, cst.FunctionDef | cst.ClassDef):
        return program.source
    return program.edited([Edit(program.after(top, "").start, len(program.source), "")])


def before(program: Parsed, line: int) -> str:
    """Without the statement at the top level that holds the line, and all that follows."""
    top = next(node for node in program.module.body if line <= program.lines(node)[-1])
    return program.edited([Edit(program.before(top, "").start, len(program.source), "")])


def without_statement(program: Parsed, stack: Sequence[int]) -> str:
    """Without the failing call, and the later statements that need what it gives.

    `stack` has the lines from the outermost in. A bare call of the program's `main` is not the one that is meant.
    """
    statements = [node for line in stack if (node := program.statement_at(line))]
    if not statements:
        return program.source
    failing = next((node for node in statements if not _is_bare_call(program, node)), statements[-1])
    siblings = program.siblings(failing)
    lost, dropped = names.bound_in(program.block_text([failing])), [failing]
    for node in siblings[siblings.index(failing) + 1 :]:
        text = program.block_text([node])
        if names.read_in(text) & lost:
            lost |= names.bound_in(text)
            dropped.append(node)
        else:
            lost -= names.bound_in(text)
    filler = "pass" * (len(dropped) == len(siblings))
    return program.edited(program.rewrite(node, filler if node is failing else "") for node in dropped)


def _is_bare_call(program: Parsed, statement: Statement) -> bool:
    return any(program.text(statement).startswith(f"{node.name.value}()") for node in program.find(cst.FunctionDef))
