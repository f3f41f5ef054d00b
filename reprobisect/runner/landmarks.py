"""Telling a program that passed its check from one that left before it.

A failure's *landmark* is the last statement on the way to it that a run without the bug must also reach.
"""

import ast
from collections.abc import Iterator, Sequence
from itertools import pairwise

from reprobisect.model import Frame

_BRANCHES = (ast.If, ast.While, ast.Try, ast.TryStar, ast.Match)
_COMPOUND = (*_BRANCHES, ast.For, ast.With)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def landmark(source: str, calls: Sequence[Frame]) -> str:
    """`calls` are the program's own frames, outermost first. Empty if nothing is sure to be reached."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ""
    found = ""
    for frame, callee in pairwise([*calls, None]):
        assert frame is not None
        path = _path_in_its_scope(tree, frame.line)
        if not path:
            break
        statement, siblings = path[-1]
        if branch := next((node for node, _ in path if _decides_on(node, statement, frame.line)), None):
            return _heading(branch)
        if _always_fails(statement):
            # Only a branch before it, which leaves if all is well, can have been the check.
            before = [node for node in siblings[: siblings.index(statement)] if isinstance(node, _COMPOUND)]
            return _heading(before[-1]) if before else found
        # An assertion after the failing call says what that should have given.
        later = [node for node in siblings[siblings.index(statement) + 1 :] if _is_a_check(node)]
        if later and not _is_a_check(statement) and callee is None:
            return _heading(later[0])
        found = _heading(statement)
        # What a library calls back, it may call in another way on another build, or compile.
        if callee and callee.function not in found and not callee.function.startswith("test"):
            break
    return found


def lines_of(landmark: str, source: str) -> list[int]:
    """Where it stands in a program, which may have been edited since."""
    try:
        nodes = ast.walk(ast.parse(source)) if landmark else ()
    except (SyntaxError, ValueError, RecursionError):
        return []
    statements = (node for node in nodes if isinstance(node, ast.stmt) and not isinstance(node, _DEFINITIONS))
    return [node.lineno for node in statements if _heading(node) == landmark]


def _path_in_its_scope(tree: ast.Module, line: int) -> list[tuple[ast.stmt, list[ast.stmt]]]:
    """The statements that hold the line, outermost first, each with its block."""
    path: list[tuple[ast.stmt, list[ast.stmt]]] = []
    node: ast.AST = tree
    while step := next(_holding(node, line), None):
        node = step[0]
        path = [] if isinstance(node, _DEFINITIONS) else [*path, step]
    return path


def _holding(owner: ast.AST, line: int) -> Iterator[tuple[ast.stmt, list[ast.stmt]]]:
    for field in ("body", "orelse", "finalbody"):
        block = getattr(owner, field, [])
        yield from ((node, block) for node in block if node.lineno <= line <= node.end_lineno)


def _decides_on(branch: ast.stmt, statement: ast.stmt, line: int) -> bool:
    """Whether a run without the bug may rightly take another way there."""
    if isinstance(branch, ast.Try) and line <= (branch.body[-1].end_lineno or 0):
        return _always_fails(statement)
    return isinstance(branch, _BRANCHES) and "__name__" not in _heading(branch)


def _is_a_check(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return ast.unparse(node.value.func).rpartition(".")[2].startswith("assert")
    return isinstance(node, ast.Assert) and not _always_fails(node)


def _always_fails(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assert):
        return isinstance(node.test, ast.Constant)
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        is_plain = not any(isinstance(part, ast.Call) for argument in call.args for part in ast.walk(argument))
        return is_plain and ast.unparse(call.func).endswith(("exit", "fail", "abort"))
    return isinstance(node, ast.Raise)


def _heading(node: ast.stmt) -> str:
    """The same however the source is laid out."""
    if isinstance(node, ast.Try | ast.TryStar):
        return f"try: {_heading(node.body[0])}"
    try:
        return ast.unparse(node).partition("\n")[0][:400]
    except RecursionError:
        return "..."
