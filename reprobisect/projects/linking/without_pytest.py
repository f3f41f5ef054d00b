"""Taking pytest out of a linked program, so that it runs where pytest is not installed."""

import ast

_CASE = "unittest.TestCase()"
# By name, and whether it is given `match`.
_CONTEXTS = {
    ("raises", False): "assertRaises",
    ("raises", True): "assertRaisesRegex",
    ("warns", False): "assertWarns",
    ("warns", True): "assertWarnsRegex",
}


class WithoutMarks(ast.NodeTransformer):
    """Fixtures and tests become plain functions, and `pytest.param(...)` its values."""

    def __init__(self, tree: ast.Module) -> None:
        self._imported: dict[str, str] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                origin = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                self._imported |= {alias.asname or alias.name: origin + alias.name for alias in node.names}
            elif isinstance(node, ast.Assign) and self._member(node.value).startswith("mark."):
                self._imported[ast.unparse(node.targets[0])] = "pytest.mark.own"

    def _member(self, node: ast.AST) -> str:
        """`mark.skip` for `pytest.mark.skip(...)`; nothing for what is not pytest's."""
        first, dot, rest = ast.unparse(node.func if isinstance(node, ast.Call) else node).partition(".")
        library, _, member = (self._imported.get(first, "") + dot + rest).partition(".")
        return member if library == "pytest" else ""

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            node.decorator_list = [decorator for decorator in node.decorator_list if not self._member(decorator)]
        return super().generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        return ast.Pass() if ast.unparse(node.targets[0]) == "pytestmark" else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if self._member(node) == "param":
            return node.args[0] if len(node.args) == 1 else ast.Tuple(node.args, ast.Load())
        return node


class WithoutPytest(WithoutMarks):
    """Its checks become those of the standard library too. The result needs `math` and `unittest`."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        member, given = self._member(node), [ast.unparse(argument) for argument in node.args]
        patterns = [ast.unparse(keyword.value) for keyword in node.keywords if keyword.arg == "match"]
        if context := _CONTEXTS.get((member, bool(patterns))):
            return _expression(f"{_CASE}.{context}({', '.join([*given[:1], *patterns, *given[1:]])})")
        if member in ("fail", "skip"):
            return _expression(
                f"{_CASE}.{'fail' if member == 'fail' else 'skipTest'}({given[0] if given else repr('')})"
            )
        if member == "importorskip" and given:
            return _expression(f"__import__({given[0]}, fromlist='*')")
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        got, want = sorted((node.left, node.comparators[0]), key=lambda side: self._member(side) == "approx")
        is_approximate = isinstance(want, ast.Call) and self._member(want) == "approx" and len(want.args) == 1
        if not (is_approximate and isinstance(want, ast.Call) and [type(op) for op in node.ops] == [ast.Eq]):
            return node
        bounds = {keyword.arg: ast.unparse(keyword.value) for keyword in want.keywords}
        relative, absolute = bounds.get("rel", "0" if "abs" in bounds else "1e-6"), bounds.get("abs", "1e-12")
        operands = f"{ast.unparse(got)}, {ast.unparse(want.args[0])}"
        return _expression(f"math.isclose({operands}, rel_tol={relative}, abs_tol={absolute})")


def _expression(code: str) -> ast.AST:
    return ast.parse(code, mode="eval").body
