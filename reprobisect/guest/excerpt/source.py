"""The source of one function, ready to stand in another file."""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import linecache
import sys
from typing import Any, Callable, Iterator

from ..literals import Unwritable

_EVERYWHERE = {"torch", "numpy", "builtins", "typing_extensions", *getattr(sys, "stdlib_module_names", ())}
_KEPT_DECORATORS = ("torch.", "staticmethod", "classmethod")
Resolve = Callable[[Any, str], str]
"""From a value and what the function calls it, to an expression for it."""


def is_foreign(thing: Any) -> bool:
    """Whether a class, a function or the module of that name is missing where there is only torch."""
    module = thing if isinstance(thing, str) else getattr(thing, "__module__", None) or "builtins"
    return module.partition(".")[0] not in _EVERYWHERE and not module.startswith(__name__.partition(".")[0])


def unwrapped(function: Any) -> Any:
    return inspect.unwrap(getattr(function, "__func__", function))


@functools.lru_cache(maxsize=None)
def _definitions_in(file: str) -> dict[int, Any]:
    nodes = (
        node for node in ast.walk(ast.parse("".join(linecache.getlines(file)))) if isinstance(node, ast.FunctionDef)
    )
    return {min([node.lineno, *(part.lineno for part in node.decorator_list)]): node for node in nodes}


def definition_of(function: Any, ran: set[int] | None) -> Any:
    """With `ran`, only the statements on those lines, and no assertions or annotations."""
    code = function.__code__
    found = _definitions_in(code.co_filename).get(code.co_firstlineno)
    if found is None or code.co_name == "<lambda>":
        raise Unwritable
    tree = copy.deepcopy(found)
    tree.decorator_list = [node for node in tree.decorator_list if ast.unparse(node).startswith(_KEPT_DECORATORS)]
    for node in ast.walk(tree):
        for field in ("body", "orelse", "finalbody"):
            block = getattr(node, field, None)
            if isinstance(block, list):
                kept = [statement for statement in block if _matters(statement, ran)]
                setattr(node, field, kept or [ast.Pass()] * (field != "orelse" and bool(block)))
        if ran is not None and isinstance(node, (ast.arg, ast.FunctionDef)):
            setattr(node, "annotation" if isinstance(node, ast.arg) else "returns", None)
    return tree


def _matters(statement: Any, ran: set[int] | None) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant):
        return False
    lines = range(getattr(statement, "lineno", 0), getattr(statement, "end_lineno", 0) + 1)
    return ran is None or not (ran.isdisjoint(lines) or isinstance(statement, ast.Assert))


def attributes_in(tree: Any) -> Iterator[tuple[bool, str]]:
    """Each attribute that it may read, and whether that is one of `self`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            yield getattr(node.value, "id", "") == "self", node.attr
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("getattr", "hasattr"):
            yield getattr(node.args[0], "id", "") == "self", str(getattr(node.args[1], "value", ""))


class WithoutGlobals(ast.NodeTransformer):
    """Whatever the function takes from its module is asked of `resolve`."""

    def __init__(self, function: Any, tree: Any, resolve: Resolve) -> None:
        cells = zip(function.__code__.co_freevars, function.__closure__ or ())
        self._outer = {**function.__globals__, **{name: cell.cell_contents for name, cell in cells}}
        self._resolve = resolve
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                self._outer.pop(node.id, None)
            elif isinstance(node, ast.arg):
                self._outer.pop(node.arg, None)

    def _module_behind(self, node: Any) -> Any:
        """The library's module that an expression names, if any."""
        if isinstance(node, ast.Attribute):
            found = getattr(self._module_behind(node.value), node.attr, None)
        else:
            found = self._outer.get(getattr(node, "id", ""))
        return found if inspect.ismodule(found) and is_foreign(found.__name__) else None

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        module = self._module_behind(node.value)
        return self._named(getattr(module, node.attr, None), node.attr) if module else self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> Any:
        return self._named(self._outer[node.id], node.id) if node.id in self._outer else node

    def _named(self, value: Any, name: str) -> Any:
        return ast.parse(self._resolve(value, name), mode="eval").body
