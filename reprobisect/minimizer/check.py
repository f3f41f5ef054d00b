"""The program's one check: making it the only one, and seeing that no edit weakens it."""

import ast
import re

import libcst as cst

from reprobisect.rewrite import Edit, Parsed, checks
from reprobisect.rewrite.nan_checks import is_assertion, name_called
from reprobisect.rewrite.parsed import Statement

_PART_OF_CHECK = re.compile(r"assert\w*|allclose|equal|isclose|is(?:nan|inf|finite)|any|all|abs|max|search")


def with_only_check(program: Parsed, line: int | None, is_mismatch: bool) -> str:
    """Every other check becomes the expressions that it evaluates, so that none can take this one's place."""
    kept = program.statement_at(line) if line else None
    edits: list[Edit] = []
    for statement in program.statements:
        test = checks.checked(statement)
        if test and statement is not kept:
            is_call = (
                isinstance(test, cst.Call)
                and program.parent(program.parent(test)) is statement
                and not program.find(cst.Assert, statement)
            )
            if is_call and not is_mismatch:
                continue  # `assert_close` may be the very call that raises.
            parts = (
                [arg.value for arg in test.args if not arg.star] if is_call and isinstance(test, cst.Call) else [test]
            )
            edits.append(program.rewrite(statement, "\n".join(f"({program.text(part)})" for part in parts) or "pass"))
    return program.edited(edits)


def find_check(program: Parsed) -> Statement | None:
    """With the `if` or `try` that decides on a `raise`."""
    for statement in program.statements:
        if checks.checked(statement):
            return statement
        if program.text(statement).startswith("raise AssertionError"):
            return next(
                (outer for outer in program.ancestors(statement) if isinstance(outer, cst.If | cst.Try)), statement
            )
    return None


def skeleton(source: str) -> list[object]:
    """Each check with holes for the values that it tests: its functions, operators, bounds and tolerances."""
    found: list[object] = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Assert):
            found.append(_outline(node.test))
        elif isinstance(node, ast.Expr) and is_assertion(node.value):
            found.append(_outline(node.value))
        elif isinstance(node, ast.If) and _raises(node.body + node.orelse):
            found.append((_outline(node.test), _raises(node.body)))
        elif isinstance(node, ast.Try) and _raises(node.body + node.orelse):
            found.append([ast.dump(handler.type) if handler.type else None for handler in node.handlers])
            found += [ast.dump(line) for handler in node.handlers for line in handler.body]
        elif isinstance(node, ast.Raise) and _raises([node]):
            found.append("raise")
    return found


def _raises(statements: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Raise) and "AssertionError" in ast.unparse(node) for node in statements)


def _outline(node: ast.AST) -> object:
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.UnaryOp | ast.BoolOp):
        return type(node.op).__name__, [
            _outline(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)
        ]
    if isinstance(node, ast.Compare):
        return [type(op).__name__ for op in node.ops], [_outline(side) for side in (node.left, *node.comparators)]
    if isinstance(node, ast.Call) and _PART_OF_CHECK.fullmatch(name_called(node)):
        owner = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        options = [ast.unparse(option) for option in node.keywords if option.arg not in ("msg", "actual", "expected")]
        return name_called(node), [_outline(operand) for operand in (*owner, *node.args)], options
    return None
