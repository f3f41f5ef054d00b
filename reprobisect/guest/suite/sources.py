"""Which objects belong to the suite, and where their source is."""

from __future__ import annotations

import ast
import copy
import functools
import inspect
import linecache
import sys
from importlib.util import resolve_name
from typing import Any, Iterator

from ..usage import INSIDE

_MACHINERY = ("torch.testing._internal", "torch._dynamo.test_case", "torch._inductor.test_case", "expecttest")


class Unwritable(Exception):
    pass


def is_of_the_tree(file: object) -> bool:
    return INSIDE in str(file)


def is_of_the_suite(module: str | None) -> bool:
    """A module of the tests, or one that torch only ships for them."""
    found = vars(sys.modules.get(module or "", sys))
    return (module or "").startswith(_MACHINERY) or is_of_the_tree(found.get("__file__") or found.get("__path__"))


def unwrapped(function: Any) -> Any:
    return inspect.unwrap(getattr(function, "__func__", function))


def scope_of(function: Any) -> dict[str, Any]:
    """What the names in a function mean, unless they are its own."""
    scope = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        scope[name] = cell.cell_contents
    return scope


@functools.lru_cache(maxsize=None)
def _parsed(file: str) -> ast.Module:
    return ast.parse("".join(linecache.getlines(file)))


@functools.lru_cache(maxsize=None)
def _definitions(file: str) -> list[Any]:
    return [node for node in ast.walk(_parsed(file)) if isinstance(node, (ast.FunctionDef, ast.Lambda, ast.ClassDef))]


def _first_line(node: Any) -> int:
    return int(min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))))


def function_source(function: Any) -> Any:
    code = function.__code__
    for node in _definitions(code.co_filename):
        if getattr(node, "name", "<lambda>") == code.co_name and _first_line(node) == code.co_firstlineno:
            return copy.deepcopy(node)
    raise Unwritable


def class_source(kind: type) -> Any:
    for node in _definitions(sys.modules[kind.__module__].__file__ or ""):
        if isinstance(node, ast.ClassDef) and node.name == kind.__name__:
            return copy.deepcopy(node)
    raise Unwritable


def decorators_around(function: Any) -> list[ast.expr]:
    """Those of the class in which it is written, and then its own."""
    file, line = function.__code__.co_filename, function.__code__.co_firstlineno
    holders = (node for node in _definitions(file) if _first_line(node) <= line <= node.end_lineno)
    return [copy.deepcopy(decorator) for node in holders for decorator in getattr(node, "decorator_list", ())]


def _at_the_top(block: list[Any]) -> Iterator[Any]:
    for node in block:
        yield node
        if isinstance(node, (ast.If, ast.Try)):
            yield from _at_the_top([*node.body, *node.orelse])


def binding(name: str, scope: dict[str, Any]) -> Any:
    """The import or the assignment that gives a module that name, if there is one."""
    for node in _at_the_top(_parsed(scope.get("__file__") or "").body):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    module = "." * node.level + (node.module or "")
                    return ast.ImportFrom(resolve_name(module, scope.get("__package__")), [alias], 0)
        elif isinstance(node, ast.Assign) and name in (getattr(target, "id", "") for target in node.targets):
            return ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], copy.deepcopy(node.value)), node)
    return None
