"""Whether a program's check is about NaN."""

import ast
from collections import defaultdict
from collections.abc import Iterator

from reprobisect.rewrite import names

_TESTS_FOR_NAN = frozenset({"isnan", "isfinite"})


def looks_for_nan(source: str) -> bool:
    """Whether the check tests for NaN, itself or through the variables and functions that it reads."""
    tree = ast.parse(source)
    # A check that we cannot find, such as an exit status, may be anywhere.
    pending: list[ast.AST] = list(_conditions(tree)) or [tree]
    definitions = _definitions(tree)
    while pending:
        read = _names_and_attributes(pending.pop())
        if read & _TESTS_FOR_NAN:
            return True
        for name in read:
            pending += definitions.pop(name, [])
    return False


def _conditions(tree: ast.Module) -> Iterator[ast.expr]:
    """What decides whether the program raises."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert):
            yield node.test
        elif isinstance(node, ast.Expr) and is_assertion(node.value):
            yield node.value
        elif isinstance(node, ast.If) and any(isinstance(inner, ast.Raise | ast.Assert) for inner in ast.walk(node)):
            yield node.test


def _definitions(tree: ast.Module) -> dict[str, list[ast.AST]]:
    """The code that gives each name its value, in whatever scope."""
    found: dict[str, list[ast.AST]] = defaultdict(list)
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.FunctionDef | ast.If):
            for name in names.bound(node):
                found[name].append(node.test if isinstance(node, ast.If) else node)
    return found


def _names_and_attributes(tree: ast.AST) -> set[str]:
    return names.read(tree) | {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}


def is_assertion(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and name_called(node).startswith("assert")


def name_called(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")
