"""The definitions that a test needs once it has left its suite. What cannot be written stays undefined."""

from __future__ import annotations

import ast
import contextlib
import enum
import functools
import inspect
import re
import sys
from dataclasses import dataclass
from typing import Any

from . import checks, values
from .failure import Failed
from .sources import (
    Unwritable,
    binding,
    class_source,
    function_source,
    is_of_the_suite,
    is_of_the_tree,
    scope_of,
    unwrapped,
)
from .unbinding import Unbinding, with_full_blocks

_MOST_DEFINITIONS = 80
_ALWAYS_LOADED = re.compile(r"(?!torch\.)|torch\.(?:nn|ops|backends|testing|linalg|fft|special|cuda|autograd|_C)\b")
_GIVES_SAMPLES = re.compile(r"\w*inputs\w*")


@dataclass(frozen=True)
class Style:
    """How much of the suite's way of running a test a program keeps."""

    has_set_up: bool = False
    is_in_a_function: bool = False
    is_lenient: bool = False
    """Its comparison takes operands of different types, and a compiler stops at each check, as in the suite."""


class Writer:
    def __init__(self, case: Any, failed: Failed, style: Style, taken: set[str], is_compiled: bool) -> None:
        """`taken` are the names of the test's own variables."""
        self.case, self.failed, self.style = case, failed, style
        self.attributes: set[str] = set()
        """All that the program reads, from whichever object."""
        self._is_compiled, self._taken = is_compiled, set(taken)
        self._imports: list[str] = []
        self._statements: list[str] = []
        self._defined: set[str] = set()
        self._names: dict[Any, str] = {}
        self._stand_ins: dict[str, Any] = {}
        self._of_the_case: set[str] = set()

    def text(self, body: str) -> str:
        settings = self._settings()
        code = "\n".join([*self._statements, *settings, body])
        used = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)} - self._defined
        imports = [*self._imports, *(f"import {name}" for name in (*checks.MODULES, "torch") if name in used)]
        return "\n".join([*sorted(set(imports)), code, ""])

    def unbound(self, node: Any, scope: dict[str, Any]) -> Any:
        return with_full_blocks(Unbinding(self, scope, scope.get("__file__") or "").visit(node))

    def in_place_of_a_check(self) -> list[ast.stmt]:
        return checks.parsed("torch._dynamo.graph_break()") if self._is_compiled and self.style.is_lenient else []

    def load(self, module: str) -> None:
        if not _ALWAYS_LOADED.match(module) and not is_of_the_suite(module):
            self._imports.append(f"import {module}")

    def read(self, name: str, scope: dict[str, Any]) -> None:
        if name in scope and not name.startswith("__"):
            self.define(name, scope[name], scope)

    def define(self, name: str, value: Any, scope: dict[str, Any]) -> None:
        if name not in self._defined and len(self._defined) < _MOST_DEFINITIONS:
            self._defined.add(name)
            with contextlib.suppress(Unwritable):
                self._define(name, value, scope)

    def _define(self, name: str, value: Any, scope: dict[str, Any]) -> None:
        if inspect.ismodule(value):
            if not is_of_the_suite(value.__name__):
                self._imports.append(f"import {value.__name__}" + (f" as {name}" if name != value.__name__ else ""))
            return
        source = binding(name, scope)
        if isinstance(source, ast.ImportFrom):
            module, known = str(source.module), source.names[0].name
            if not is_of_the_suite(module):
                self._imports.append(ast.unparse(source))
                return
            scope = vars(sys.modules.get(module, sys))
            source = binding(known, scope) if known == name else None
        with contextlib.suppress(Unwritable):
            self._statements.append(f"{name} = {values.literal(value)}")
            return
        if isinstance(source, ast.Assign) and not values.public_name(value):
            self._statements.append(ast.unparse(self.unbound(source, scope)))
        elif _is_written_in_the_suite(value):
            self._copy(name, value)
        else:
            self._statements.append(f"{name} = {self.value(value, name)}")

    def _copy(self, name: str, value: Any, is_a_method: bool = False) -> None:
        if inspect.isclass(value):
            node, scope = class_source(value), vars(sys.modules[value.__module__])
        else:
            node, scope = function_source(unwrapped(value)), scope_of(unwrapped(value))
        if isinstance(node, ast.Lambda):
            self._statements.append(f"{name} = {ast.unparse(self.unbound(node, scope))}")
            return
        node.name = name
        node.decorator_list = [part for part in node.decorator_list if not ast.unparse(part).endswith("method")]
        if isinstance(node, ast.FunctionDef):
            node.returns = None
            node.args.args = node.args.args[1:] if is_a_method else node.args.args
            for argument in (part for part in ast.walk(node.args) if isinstance(part, ast.arg)):
                argument.annotation = argument.annotation if _is_in_the_tree(scope) else None
        self._statements.append(ast.unparse(self.unbound(node, scope)))

    def _new_name(self, wish: str) -> str:
        wish = wish if wish.isidentifier() else "function"
        names = (f"{wish}{number or ''}" for number in range(999))
        name = next(name for name in names if name not in self._taken and name not in self._defined)
        self._defined.add(name)
        return name

    def value(self, value: Any, wish: str = "value") -> str:
        """Raises Unwritable."""
        return values.literal(value, functools.partial(self._object, wish=wish))

    def _object(self, value: Any, wish: str) -> str:
        public = values.public_name(value)
        if public:
            self._imports.append(f"import {public[0] if not public[0].startswith('torch.') else 'torch'}")
            self.load(public[0])
            return ".".join(public)
        if isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
            return values.tensor(value)
        if isinstance(value, enum.Enum):
            return f"{self.value(type(value))}.{value.name}"
        if isinstance(value, functools.partial):
            self._imports.append("import functools")
            options = (f"{name}={self.value(item)}" for name, item in value.keywords.items())
            return f"functools.partial({', '.join([*map(self.value, (value.func, *value.args)), *options])})"
        if id(value) not in self._names:
            if len(self._defined) >= _MOST_DEFINITIONS:
                raise Unwritable
            if _is_written_in_the_suite(value):
                self._names[id(value)] = self._new_name(value.__name__)
                self._copy(self._names[id(value)], value)
            elif is_of_the_suite(type(value).__module__):
                self._stand_in(value, wish)
            else:
                raise Unwritable
        return self._names[id(value)]

    def _stand_in(self, value: Any, wish: str) -> None:
        """For an object such as an operator's entry in the suite's table. It gets the attributes that are read."""
        made = "types.SimpleNamespace()"
        if callable(value):
            self._imports.append("import functools")
            made = f"functools.partial({self.value(getattr(value, 'op', print))})"
        self._names[id(value)] = name = self._new_name(wish)
        self._stand_ins[name] = value
        self._statements.append(f"{name} = {made}")

    def _settings(self) -> list[str]:
        """Each may bring in more code, which reads more attributes."""
        found: dict[tuple[str, str], str] = {}
        while True:
            wanted = [(name, key) for name in self._stand_ins for key in sorted(self.attributes)]
            new = [pair for pair in wanted if pair not in found]
            if not new:
                return [line for line in found.values() if line]
            for name, key in new:
                found[name, key] = ""
                with contextlib.suppress(Exception):  # A property may raise anything.
                    found[name, key] = f"{name}.{key} = {self._attribute(self._stand_ins[name], key)}"

    def _attribute(self, owner: Any, key: str) -> str:
        value = getattr(owner, key)
        if not inspect.ismethod(value):
            return self.value(value, key)
        if _GIVES_SAMPLES.fullmatch(key) and self.failed.sample is not None:
            return f"lambda *args, **kwargs: [{self.value(self.failed.sample, 'failing_sample')}]"
        return f"lambda: {self.value(value(), key)}"

    def case_name(self) -> str:
        """Of what keeps the test's own attributes."""
        if id(self.case) not in self._names:
            self._names[id(self.case)] = self._new_name("case")
            self._statements.insert(0, f"{self._names[id(self.case)]} = types.SimpleNamespace()")
        return self._names[id(self.case)]

    def member(self, name: str, is_stored: bool) -> str:
        """An expression for `self.name`. A method becomes a function, and a constant its value."""
        static = inspect.getattr_static(type(self.case), name, None)
        if name in self._names:
            return self._names[name]
        if inspect.isroutine(static) and not is_stored:
            self._names[name] = self._new_name(name)
            if _is_written_in_the_suite(unwrapped(static)):
                with contextlib.suppress(Unwritable):
                    self._copy(self._names[name], static, is_a_method=not isinstance(static, staticmethod))
            return self._names[name]
        attribute = f"{self.case_name()}.{name}"
        if name not in self._of_the_case and not is_stored:
            with contextlib.suppress(Exception):
                self._statements.append(f"{attribute} = {self.value(getattr(self.case, name), name)}")
        self._of_the_case.add(name)
        return attribute


def _is_in_the_tree(scope: dict[str, Any]) -> bool:
    return is_of_the_tree(scope.get("__file__"))


def _is_written_in_the_suite(value: Any) -> bool:
    if inspect.isclass(value):
        return is_of_the_suite(value.__module__)
    function = unwrapped(value) if callable(value) else None
    return inspect.isfunction(function) and is_of_the_suite(function.__globals__.get("__name__"))
