"""A script as one method of a test class."""

import ast
from collections.abc import Iterator

from msgspec import Struct

from reprobisect.rewrite import names
from reprobisect.rewrite.repro import indented

_TEST_CASE = """\
try:
    from torch.testing._internal.common_utils import run_tests, TestCase
except ImportError:  # It needs expecttest and NumPy, which PyTorch's own test machines have.
    from unittest import main as run_tests, TestCase
"""
_IMPORTS = ast.Import | ast.ImportFrom
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Layout(Struct, frozen=True):
    top: str
    """What stands at the level of the module."""
    body: str

    def module(self, test: str, label: str, ending: str) -> str:
        body = "\n".join(indented(self.body, self.body.split("\n"), levels=2))
        parts = (f'# Owner(s): ["{label}"]', self.top, _TEST_CASE, f"class TestRepro(TestCase):\n    def {test}(self):")
        return "\n\n".join(parts) + f'\n{body}\n\n\nif __name__ == "__main__":\n    {ending}\n'


def layouts(script: str) -> Iterator[Layout]:
    """All in the method, as PyTorch's tests are; then with the definitions where pickle and TorchScript look."""
    statements = list(_statements(script))
    for stays_on_top in (_IMPORTS, _IMPORTS | _DEFINITIONS):
        opening = names.opening(ast.parse(script))
        top = [pair for place, pair in enumerate(statements) if place < opening or isinstance(pair[0], stays_on_top)]
        body = [pair for pair in statements if pair not in top]
        read = {name for node, _ in top for name in names.read(node)}
        read |= {name for node, _ in statements for name in _declared_global(node)}
        shared = sorted(read & {name for node, _ in body for name in names.bound(node)})
        lines = [text for _, text in body]
        if shared:
            lines.insert(0, f"global {', '.join(shared)}")
        if body:
            yield Layout("\n".join(text for _, text in top), "\n".join(lines))


def _declared_global(tree: ast.AST) -> Iterator[str]:
    return (name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names)


def _statements(script: str) -> Iterator[tuple[ast.stmt, str]]:
    """Each with its text. A test is imported, so what the script does only as the main program is done plainly."""
    lines = script.split("\n")
    for node in ast.parse(script).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield from ((inner, ast.unparse(inner)) for inner in node.body)
        elif isinstance(node, _DEFINITIONS):
            start = min(part.lineno for part in (node, *node.decorator_list))
            yield node, "\n".join(lines[start - 1 : node.end_lineno])
        else:
            yield node, ast.get_source_segment(script, node) or ast.unparse(node)
