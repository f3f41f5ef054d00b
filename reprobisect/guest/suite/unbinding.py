"""Rewriting a function of the suite so that it needs no test case, and none of the suite's modules."""

from __future__ import annotations

import ast
import inspect
import sys
import unittest
from typing import TYPE_CHECKING, Any

from . import checks
from .sources import is_of_the_suite

if TYPE_CHECKING:
    from .writer import Writer

_OF_THE_CASE = ("self", "cls")


def expression(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def own_names(node: Any) -> set[str]:
    """What a function binds, or any function inside it."""
    found = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load):
            found.add(part.id)
        elif isinstance(part, ast.arg):
            found.add(part.arg)
        elif isinstance(part, ast.alias):
            found.add(part.asname or part.name.partition(".")[0])
        elif isinstance(part, (ast.FunctionDef, ast.ClassDef)) and part is not node:
            found.add(part.name)
    return found


def _is_case(value: Any) -> bool:
    return issubclass(value if inspect.isclass(value) else type(value), unittest.TestCase)


class Unbinding(ast.NodeTransformer):
    """Whatever the code takes from outside is asked of the writer, which defines it."""

    def __init__(self, writer: Writer, scope: dict[str, Any], file: str) -> None:
        self._writer, self._scope, self._file = writer, scope, file
        self._own: set[str] = set()
        self._has_own_self = False

    def visit_FunctionDef(self, node: Any) -> Any:
        outer = self._own
        inner = (part for part in ast.walk(node) if isinstance(part, (ast.FunctionDef, ast.ClassDef, ast.Lambda)))
        nested = {name for part in inner if part is not node for name in own_names(part)}
        # Only what a scope further in binds may mean something else here. To define it needlessly does no harm.
        self._own = outer | (own_names(node) - nested) | {arg.arg for arg in node.args.args}
        self._own -= {name for part in ast.walk(node) if isinstance(part, ast.Global) for name in part.names}
        self.generic_visit(node)
        self._own = outer
        return node

    visit_Lambda = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        outer, self._has_own_self = self._has_own_self, True
        self.generic_visit(node)
        self._has_own_self = outer
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        module = sys.modules.get(node.module or "")
        if module is None or not is_of_the_suite(node.module):
            return node
        for alias in node.names:
            self._writer.define(alias.asname or alias.name, getattr(module, alias.name, None), vars(module))
        return None

    def _means_the_case(self, node: Any) -> bool:
        if not isinstance(node, ast.Name):
            return False
        if node.id in _OF_THE_CASE:
            return not self._has_own_self
        return node.id not in self._own and _is_case(self._scope.get(node.id))

    def _module_behind(self, node: Any) -> Any:
        if isinstance(node, ast.Attribute):
            owner = self._module_behind(node.value)
            found = owner and sys.modules.get(f"{owner.__name__}.{node.attr}")
        else:
            found = self._scope.get(node.id) if isinstance(node, ast.Name) and node.id not in self._own else None
        return found if inspect.ismodule(found) else None

    def visit_Name(self, node: ast.Name) -> Any:
        if self._means_the_case(node) and node.id not in self._own:
            return expression(self._writer.case_name())
        if isinstance(node.ctx, ast.Load) and node.id not in self._own:
            self._writer.read(node.id, self._scope)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if self._means_the_case(node.value):
            return expression(self._writer.member(node.attr, is_stored=not isinstance(node.ctx, ast.Load)))
        module = self._module_behind(node.value)
        if module and is_of_the_suite(module.__name__) and isinstance(node.ctx, ast.Load):
            self._writer.read(node.attr, vars(module))
            return expression(node.attr)
        if module:
            self._writer.load(module.__name__)
        self._writer.attributes.add(node.attr)
        return self.generic_visit(node)

    def _check_called(self, node: Any) -> str | None:
        """A helper may know the test case by any name."""
        function = getattr(node, "func", None)
        name = getattr(function, "attr", None) or getattr(function, "id", "")
        is_of_a_name = isinstance(getattr(function, "value", None), ast.Name)
        return name if name.startswith("assert") or (is_of_a_name and name in ("fail", "subTest")) else None

    def _has_failed(self, node: ast.AST) -> bool:
        return self._writer.failed.is_a_check and self._writer.failed.is_in(self._file, node)

    def visit_Assert(self, node: ast.Assert) -> Any:
        self.generic_visit(node)
        return node if self._has_failed(node) else checks.evaluations([node.test])

    def visit_Expr(self, node: Any) -> Any:
        call, writer = node.value, self._writer
        if isinstance(call, ast.Constant) or ast.unparse(call).startswith("super()."):
            return None
        name = self._check_called(call)
        if name is None:
            return self.generic_visit(node)
        if name in checks.CONTEXTS:
            context, body = checks.as_a_block(name, call)
            return self._block(name, context, None, self._visited(body), node)
        if not writer.failed.is_in(self._file, node) and name != "fail":
            return [*self._visited(checks.evaluations(call.args)), *writer.in_place_of_a_check()]
        plain = checks.statement(name, call, writer.failed.comparison(writer.case), writer.style.is_lenient)
        if plain is None:
            return self.generic_visit(node)
        if not self._has_failed(node) and name != "fail":
            return self._visited(checks.evaluations(call.args))
        return [self.generic_visit(statement) for statement in plain]

    def visit_With(self, node: ast.With) -> Any:
        names = [self._check_called(item.context_expr) for item in node.items]
        if not any(name in checks.CONTEXTS for name in names):
            return self.generic_visit(node)
        is_inside = any(self._has_failed(inner) and self._is_a_check(inner) for inner in ast.walk(node))
        body = self._visited(node.body)
        for name, item in reversed(list(zip(names, node.items))):
            if name in checks.CONTEXTS:
                body = self._block(name, item.context_expr, item.optional_vars, body, None if is_inside else node)
            else:
                body = [ast.With([self.visit(item)], body)]
        return body

    def _is_a_check(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Assert) or (isinstance(node, ast.Expr) and bool(self._check_called(node.value)))

    def _block(self, name: Any, call: Any, target: Any, body: list[ast.stmt], place: ast.AST | None) -> list[ast.stmt]:
        call.args = [] if name == "subTest" else [self.visit(argument) for argument in call.args]
        return checks.block(name, call, target, body, has_failed=place is not None and self._has_failed(place))

    def _visited(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        holder = ast.Module(statements, [])
        self.generic_visit(holder)
        return holder.body


def with_full_blocks(tree: ast.AST) -> ast.AST:
    """A block may have lost all its statements."""
    for node in ast.walk(tree):
        if getattr(node, "body", None) == []:
            node.body = [ast.Pass()]  # type: ignore[attr-defined]
        if isinstance(node, ast.Try) and not node.handlers and not node.finalbody:
            node.finalbody = [ast.Pass()]
    return ast.fix_missing_locations(tree)
