"""A probe that puts other versions of some definitions into the modules that are loaded, and then runs the program.

What other modules did with the old definition on import stays done, so this only hints at what a real graft would do.
"""

from __future__ import annotations
import __future__

import ast
import contextlib
import functools
import gc
import importlib
import importlib.util
import os
import sys
import types
from typing import Any, Callable, Iterator

from . import lines
from .program import Note
from .uncached import forget_compiled_graphs

CACHED: Any = type(functools.lru_cache()(len))
FILLS: dict[type, Callable[..., None]] = {dict: dict.update, set: set.update, list: list.extend}


def probe(
    execute: Callable[[], None],
    note: Note,
    units: list[dict[str, Any]],
    again: dict[str, list[str]],
    new_files: dict[str, str],
    traces: bool,
) -> None:
    forget_compiled_graphs()
    sys.meta_path.append(NewModules(new_files))
    namespaces = {unit["module"]: vars(importlib.import_module(unit["module"])) for unit in units}
    before = {module: dict(vars(importlib.import_module(module))) for module in again}
    gc.unfreeze()
    # Decorators and tables hold functions where no name leads, but each function refers to its module's globals.
    referrers = gc.get_referrers(*namespaces.values()) if units else []
    functions = [found for found in referrers if isinstance(found, types.FunctionType)]
    gc.freeze()
    for unit in units:
        namespace = namespaces[unit["module"]]
        old = [
            function
            for function in functions
            if function.__globals__ is namespace and unit["start"] <= function.__code__.co_firstlineno < unit["stop"]
        ]
        swap(unit, namespace, old)
    for module, statements in again.items():
        run_again(statements, vars(sys.modules[module]), before[module])
    if traces:
        lines.probe(execute, note)
    else:
        execute()


def swap(unit: dict[str, Any], namespace: dict[str, Any], old: list[types.FunctionType]) -> None:
    """`old` are the functions that the unit's old version has made."""
    # Inside a class of the same name, private names and `super()` mean what they should.
    head = f"class {unit['owners'][-1]}:\n" if unit["owners"] else "if True:\n" * unit["text"][0].isspace()
    tree = ast.increment_lineno(ast.parse(head + unit["text"]), max(0, unit["start"] - 1 - bool(head)))
    definition: Any = tree.body[0].body[0] if head else tree.body[0]
    own = [function for function in old if function.__code__.co_name == getattr(definition, "name", None)]
    if own:
        definition.decorator_list = []
    code = compile(tree, namespace["__file__"], "exec", __future__.annotations.compiler_flag, dont_inherit=True)
    if not own and not unit["owners"]:
        exec(code, namespace)
        if isinstance(definition, ast.FunctionDef) and definition.decorator_list:
            forget_results(namespace)
        return
    made: dict[str, Any] = {}
    exec(code, namespace, made)
    owner: Any = functools.reduce(getattr, unit["owners"], sys.modules[unit["module"]])
    if unit["owners"]:
        made = members_for(owner, made[unit["owners"][-1]])
    fresh = next(iter(made.values()), None)
    fresh = getattr(fresh, "__func__", fresh)
    if own and fresh and all(function.__code__.co_freevars == fresh.__code__.co_freevars for function in own):
        for function in own:
            function.__defaults__, function.__kwdefaults__ = fresh.__defaults__, fresh.__kwdefaults__
        replace_code(old, list(codes_in(fresh.__code__)))
    else:
        for name, value in made.items():
            setattr(owner, name, value)


def run_again(statements: list[str], namespace: dict[str, Any], before: dict[str, Any]) -> None:
    """Other modules and other tables hold the old objects, so those get the new content."""
    for text in statements:
        with contextlib.suppress(Exception):  # It may be one that can only run once.
            exec(compile(text, namespace["__file__"], "exec", dont_inherit=True), namespace)
    for name, old in before.items():
        new = namespace.get(name, old)
        if new is not old and type(new) is type(old) and type(old) in FILLS:
            old.clear()
            FILLS[type(old)](old, new)
            namespace[name] = old
    forget_results(namespace)


def forget_results(namespace: dict[str, Any]) -> None:
    """A table has changed, and the module may have cached a copy of it."""
    for value in list(namespace.values()):
        if isinstance(value, CACHED) and value.__module__ == namespace["__name__"]:
            value.cache_clear()


def members_for(owner: type, stand_in: type) -> dict[str, Any]:
    """What the stand-in's body has defined, with `super()` made to start from the owner."""
    blank = {*vars(type("Blank", (), {})), "__annotations__", "__firstlineno__", "__static_attributes__"}
    members = {name: value for name, value in vars(stand_in).items() if name not in blank}
    if members.get("__hash__", True) is None:  # Python adds it beside `__eq__`.
        del members["__hash__"]
    for value in members.values():
        function = getattr(value, "__func__", None) or getattr(value, "fget", value)
        if isinstance(function, types.FunctionType):
            for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
                if name == "__class__":
                    cell.cell_contents = owner
    return members


def replace_code(functions: list[types.FunctionType], codes: list[types.CodeType]) -> None:
    """Also in inner functions that the old version has handed out, as a maker of lowerings does."""
    for function in functions:
        current = function.__code__
        alike = [code for code in codes if (code.co_name, code.co_freevars) == (current.co_name, current.co_freevars)]
        if len(alike) == 1:
            function.__code__ = alike[0]


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


class NewModules:
    """Finds and loads the files that only the other version has."""

    def __init__(self, files: dict[str, str]) -> None:
        self.files = files

    def find_spec(self, name: str, *_: Any) -> Any:
        path = name.replace(".", "/")
        for file in (f"{path}/__init__.py", f"{path}.py"):
            if file in self.files:
                is_package = os.path.basename(file) == "__init__.py"
                spec: Any = importlib.util.spec_from_loader(name, self, origin=file, is_package=is_package)  # type: ignore[arg-type]
                spec.has_location = True
                return spec
        return None

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        exec(compile(self.files[module.__file__], module.__file__, "exec", dont_inherit=True), vars(module))
