"""Code that is valid where the reporter ran it, but not in a script on the Python that reads it here."""

import ast
import re
from collections.abc import Iterator

import libcst as cst

from reprobisect.model import Gap, Missing, Program
from reprobisect.rewrite import Edit, Parsed, names, parses
from reprobisect.rewrite.parsed import called

OLDER_SYNTAX = "wrote the syntax of Python 3.12 in that of 3.11"
NEWER = Gap(Missing.SYNTAX, "uses syntax of Python 3.12, which had to be rewritten")
_LOOKS_NEWER = re.compile(
    r"""(?m)^\s*(?:type \w+(?:\[.*\])? =|(?:def|class) \w+\[)|f(["'])[^\n]{0,300}\{[^}\n]{0,80}\1"""
)
_DEBUGGERS = ("breakpoint", "pdb.set_trace", "ipdb.set_trace")


def in_older_syntax(source: str) -> str | None:
    """Without type parameters, `type` statements and quotes reused in f-strings; None if those are not its fault."""
    if not _LOOKS_NEWER.search(source) or parses(source):
        return None
    try:
        program = Parsed(source)
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
        return None
    older = program.edited(_older(program))
    if parses(older) is None:
        return None
    variables = dict.fromkeys(program.text(node.param.name) for node in program.find(cst.TypeParam))
    lines = ["import typing", *(f'{name} = typing.TypeVar("{name}")' for name in variables)]
    return names.prepend(older, "\n".join(lines)) if variables else older


def _older(program: Parsed) -> Iterator[Edit]:
    for alias in program.find(cst.TypeAlias):
        yield Edit(*program.span(alias), f"{alias.name.value} = {program.text(alias.value)}")
    for parameters in program.find(cst.TypeParameters):
        yield Edit(*program.span(parameters), "")
    for outer in program.find(cst.FormattedString):
        for inner in program.find(cst.SimpleString, outer):
            if inner.quote == outer.quote:
                other = "'" if inner.quote == '"' else '"'
                yield Edit(*program.span(inner), f"{inner.prefix}{other}{inner.raw_value}{other}")


def without_top_level_await(program: Program) -> Program:
    if "await" not in program.source:
        return program
    parsed = Parsed(program.source)
    awaits = [node for node in parsed.find(cst.Await) if parsed.enclosing(node, cst.FunctionDef) is None]
    edits = [parsed.replace(node, f"_loop.run_until_complete({parsed.text(node.expression)})") for node in awaits]
    source = names.after_imports(parsed.edited(edits), "import asyncio\n\n_loop = asyncio.new_event_loop()")
    return program.mended(source, "ran its top-level `await` in an event loop") if awaits else program


def without_debugger(program: Program) -> Program:
    if not any(word in program.source for word in ("breakpoint", "set_trace")):
        return program
    parsed = Parsed(program.source)
    calls = {statement: called(statement) for statement in parsed.statements}
    stops = [statement for statement, call in calls.items() if call and parsed.dotted(call.func) in _DEBUGGERS]
    return program.mended(parsed.edited(map(parsed.remove, stops)), "removed a call of the debugger")


def is_runnable(source: str) -> bool:
    """`return` outside a function parses, but marks a piece cut out of a library."""
    try:
        compile(source, "<unknown>", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
