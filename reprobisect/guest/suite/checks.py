"""unittest's checks as plain Python. Only the one that failed stays a check, so that no other can fail in its place."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

_EQUAL = "assert {0} == {1}"
_STATEMENTS = {
    "assertTrue": "assert {0}",
    "assertFalse": "assert not {0}",
    "assertNotEqual": "assert {0} != {1}",
    "assertIs": "assert {0} is {1}",
    "assertIsNot": "assert {0} is not {1}",
    "assertIsNone": "assert {0} is None",
    "assertIsNotNone": "assert {0} is not None",
    "assertIn": "assert {0} in {1}",
    "assertNotIn": "assert {0} not in {1}",
    "assertIsInstance": "assert isinstance({0}, {1})",
    "assertNotIsInstance": "assert not isinstance({0}, {1})",
    "assertGreater": "assert {0} > {1}",
    "assertGreaterEqual": "assert {0} >= {1}",
    "assertLess": "assert {0} < {1}",
    "assertLessEqual": "assert {0} <= {1}",
    "assertRegex": "assert re.search({1}, {0})",
    "assertNotRegex": "assert not re.search({1}, {0})",
    "assertExpectedInline": "assert str({0}) == {1}",
    "fail": "raise AssertionError({0})",
    **{f"assert{kind}Equal": _EQUAL for kind in ("List", "Tuple", "Set", "Dict", "MultiLine")},
}
_RAISES = ("assertRaises", "assertRaisesRegex", "assertRaisesRegexWithHighlight")
_WARNS = ("assertWarns", "assertWarnsRegex", "assertWarnsOnceRegex")
CONTEXTS = (*_RAISES, *_WARNS, "subTest")
MODULES = ("contextlib", "re", "types", "warnings")
"""Those that the plain checks use."""
_OPTIONS = {"atol": "atol", "rtol": "rtol", "exact_dtype": "check_dtype", "exact_stride": "check_stride"}


@dataclass(frozen=True)
class Comparison:
    """What the `assertEqual` that failed was given."""

    is_of_numbers: bool = True
    """Tensors or floats, which are only ever close."""
    has_nan: bool = True
    tolerances: tuple[float, float] | None = None
    """The relative and the absolute one, where the suite overrides the usual."""


def parsed(code: str) -> list[ast.stmt]:
    """On no line of the suite's."""
    statements = ast.parse(code).body
    for node in (node for statement in statements for node in ast.walk(statement) if hasattr(node, "lineno")):
        node.lineno = node.end_lineno = 0  # type: ignore[attr-defined]
    return statements


def evaluations(operands: list[ast.expr]) -> list[ast.stmt]:
    """All that is left of a check that passed. Its operands may have effects."""
    calls = (node for node in operands if any(isinstance(part, ast.Call) for part in ast.walk(node)))
    return [ast.Expr(node) for node in calls if not isinstance(node, (ast.Lambda, ast.Starred))]


def statement(name: str, call: ast.Call, comparison: Comparison, is_lenient: bool) -> list[ast.stmt] | None:
    """None for a check of another kind."""
    operands = [f"({ast.unparse(node)})" for node in call.args]
    if name == "assertEqual" and len(operands) >= 2:
        if not comparison.is_of_numbers:
            return parsed(_EQUAL.format(*operands))
        return parsed(_assert_close(operands[:2], call, comparison, is_lenient))
    return parsed(_STATEMENTS[name].format(*operands, "''", "''")) if name in _STATEMENTS else None


def _assert_close(operands: list[str], call: ast.Call, comparison: Comparison, is_lenient: bool) -> str:
    """The suite's own comparison also holds a tensor against a number, a list or an array."""
    options = {_OPTIONS[item.arg]: ast.unparse(item.value) for item in call.keywords if item.arg in _OPTIONS}
    if comparison.tolerances:
        options["rtol"], options["atol"] = map(repr, comparison.tolerances)
    if comparison.has_nan:
        options["equal_nan"] = "True"
    if is_lenient:
        operands, options["check_dtype"] = [f"torch.as_tensor({operand})" for operand in operands], "False"
    return f"torch.testing.assert_close({', '.join([*operands, *map('='.join, options.items())])})"


def as_a_block(name: str, call: ast.Call) -> tuple[ast.Call, list[ast.stmt]]:
    """`assertRaises(Error, function, x)` is `with assertRaises(Error): function(x)`."""
    own = 1 + ("Regex" in name)
    function, arguments = call.args[own], call.args[own + 1 :]
    inner: ast.expr = ast.Call(function, arguments, call.keywords)
    if isinstance(function, ast.Lambda) and not ast.unparse(function.args):
        inner = function.body
    return ast.Call(call.func, call.args[:own], []), [ast.Expr(inner)]


def block(name: str, call: ast.Call, target: Any, body: list[ast.stmt], has_failed: bool) -> list[ast.stmt]:
    """For `with self.name(...) as target: body`."""
    operands = [ast.unparse(node) for node in call.args]
    pattern = operands[1] if len(operands) > 1 else None
    if name in _RAISES and not has_failed and target is None:
        return [_around(f"with contextlib.suppress({operands[0]}): pass", body)]
    if name in _RAISES:
        steps = [f"{ast.unparse(target)} = types.SimpleNamespace(exception=error)"] if target else []
        steps += [f"assert re.search({pattern}, str(error)), error"] if pattern and has_failed else []
        code = f"try: pass\nexcept {operands[0]} as error: {'; '.join(steps) or 'pass'}\n"
        otherwise = f"else: raise AssertionError({operands[0] + ' not raised'!r})" if has_failed else ""
        return [_around(code + otherwise, body)]
    if name in _WARNS and has_failed:
        tests = [f"issubclass(item.category, {operands[0]})"]
        tests += [f"re.search({pattern}, str(item.message))"] if pattern else []
        body = [*parsed("warnings.simplefilter('always')"), *body]
        recording = _around("with warnings.catch_warnings(record=True) as caught: pass", body)
        return [recording, *parsed(f"assert any({' and '.join(tests)} for item in caught)")]
    return body


def _around(heading: str, body: list[ast.stmt]) -> ast.stmt:
    node: Any = parsed(heading)[0]
    node.body = body
    return node  # type: ignore[no-any-return]
