"""A probe that sees what `usage` sees, and how pytest calls each test: with which fixtures and parameters."""

from __future__ import annotations

import ast
import contextlib
import enum
import importlib
import inspect
import re
import sys
import unittest
from typing import Any, Callable

from . import usage
from .program import Note

_SET_UPS = ("setup_module", "setUpModule", "setup_function", "setup_class", "setUpClass", "setup_method")


def probe(execute: Callable[[], None], note: Note) -> None:
    class Watcher:
        def pytest_runtest_setup(self, item: Any) -> None:
            with contextlib.suppress(Exception):  # Not every item is a Python function.
                note(**describe_test(item))

        def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> None:
            with contextlib.suppress(Exception):
                note(**describe_fixture(fixturedef, request))

    pytest: Any = importlib.import_module("pytest")
    main = pytest.main
    pytest.main = lambda arguments, plugins: main(arguments, [*plugins, Watcher()])
    usage.probe(execute, note)


def describe_test(item: Any) -> dict[str, Any]:
    given = getattr(getattr(item, "callspec", None), "params", {})
    is_unittest = item.cls is not None and issubclass(item.cls, unittest.TestCase)
    set_ups = ((name, getattr(item.cls, name, None) or getattr(item.module, name, None)) for name in _SET_UPS)
    return {
        "test": item.originalname or item.name,
        "file": item.module.__file__,
        "owner": ".".join(node.name for node in item.listchain() if type(node).__name__.endswith(("Class", "Case"))),
        "is_unittest": is_unittest,
        "arguments": [] if is_unittest else list(item._fixtureinfo.argnames),
        "fixtures": list(item.fixturenames),
        "parameters": {name: {**spelled(value), **position(item, name, value)} for name, value in given.items()},
        "set_ups": {
            name: len([p for p in inspect.signature(function).parameters if p not in ("self", "cls")])
            for name, function in set_ups
            if function and function.__module__ != "unittest.case"
        },
    }


def describe_fixture(definition: Any, request: Any) -> dict[str, Any]:
    function = inspect.unwrap(definition.func)
    return {
        "fixture": definition.argname,
        "file": function.__code__.co_filename,
        "function": function.__name__,
        "is_method": inspect.ismethod(definition.func),
        "arguments": list(definition.argnames),
        "row": request.param_index if definition.params else None,
    }


def spelled(value: Any) -> dict[str, Any]:
    """An expression for the value, with the module that it needs; nothing if there is none."""
    if isinstance(value, enum.Enum):
        return {
            "code": f"{type(value).__module__}.{type(value).__name__}.{value.name}",
            "needs": type(value).__module__,
        }
    with contextlib.suppress(Exception):
        if type(value).__module__ == "builtins" and ast.literal_eval(repr(value)) == value:
            return {"code": repr(value)}
    if type(value).__module__ == "torch" and re.fullmatch(r"torch\.\w+", repr(value)):
        return {"code": repr(value), "needs": "torch"}
    module, name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
    if isinstance(name, str) and getattr(sys.modules.get(module), name, None) is value:
        return {"code": f"{module}.{name}", "needs": module}
    return {}


def position(item: Any, name: str, value: Any) -> dict[str, Any]:
    """Where in the table of its `parametrize` the value stands."""
    for mark in item.iter_markers("parametrize"):
        names, rows = [*mark.args, *(mark.kwargs[key] for key in ("argnames", "argvalues") if key in mark.kwargs)][:2]
        names = re.findall(r"\w+", names) if isinstance(names, str) else list(names)
        for number, row in enumerate(rows if name in names else ()):
            if type(row).__name__ == "ParameterSet":
                row = row.values[0] if len(row.values) == 1 else row.values
            if row is value:
                return {"row": number}
            if isinstance(row, (list, tuple)) and len(row) == len(names) and row[names.index(name)] is value:
                return {"row": number, "column": names.index(name)}
    return {}
