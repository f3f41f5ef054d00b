"""What a file does with a table on import. A swap must do that again, or a new row would lie unread."""

import ast
from collections.abc import Iterable

from reprobisect.bisect.grafts.units import Source, Unit
from reprobisect.rewrite import names

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def is_a_value(unit: Unit) -> bool:
    """A statement of the file itself, or a row in one, as against a definition or an import."""
    return (unit.owner is None or unit.is_row) and not isinstance(unit.node, _DEFINITIONS) and not unit.is_import


def to_run_again(source: Source, changed: Iterable[Unit]) -> list[Unit]:
    """Those statements, and all that make or fill something from what they set, in the order of the file."""
    statements = [unit for unit in source.units.values() if unit.owner is None and is_a_value(unit)]
    chosen = {unit.key for unit in changed}
    while True:
        stale = {name for unit in statements if unit.key in chosen for name in _written(source, unit.node)}
        following = {
            unit.key for unit in statements if stale & (_read(source, unit.node) | _written(source, unit.node))
        }
        if following <= chosen:
            return [unit for unit in statements if unit.key in chosen]
        chosen |= following


def _read(source: Source, statement: ast.AST) -> set[str]:
    nodes = (node for part in (statement, *_functions_called(source, statement)) for node in ast.walk(part))
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def _written(source: Source, statement: ast.AST) -> set[str]:
    """The file's own values that it binds, or changes as `TABLE[key] = ...` and `TABLE.add(...)` do."""
    written = set(names.bound(statement))
    for node in (node for part in (statement, *_functions_called(source, statement)) for node in ast.walk(part)):
        match node:
            case ast.Global(names=declared):
                written.update(declared)
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store() | ast.Del()):
                written.add(name)
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id=name)))):
                written.add(name)
    return {name for name in written if any(map(is_a_value, source.binders.get(name, ())))}


def _functions_called(source: Source, statement: ast.AST) -> list[ast.AST]:
    """Those of the same file, which it calls by name."""
    calls = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
    units = (unit for callee in calls if isinstance(callee, ast.Name) for unit in source.binders.get(callee.id, ()))
    return [unit.node for unit in units if isinstance(unit.node, ast.FunctionDef)]
