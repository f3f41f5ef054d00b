"""Source for live values: a library's modules with their settings, and the functions and classes that they use."""

from __future__ import annotations

import ast
import builtins
import dataclasses
import dis
import enum
import functools
import inspect
import logging
import sys
import textwrap
from typing import Any

import torch

from ..literals import Unwritable, write, write_arguments, write_tensor
from .layers import CONTAINERS, construction, torch_base
from .source import WithoutGlobals, attributes_in, definition_of, is_foreign, unwrapped

_HOMES = ("torch", "torch.nn", "torch.nn.functional", "torch.fft", "torch.linalg", "torch.jit", "typing", "math")
_MOST_IDLE_FUNCTIONS = 20
"""Of those that never ran. Through them, all of a library would come along."""
_MOST_ROUNDS = 4


class Writer:
    def __init__(self, ran: dict[str, set[int]], is_whole: bool) -> None:
        """Unless `is_whole`, a statement that never ran is left out."""
        self._ran, self._is_whole = ran, is_whole
        self._asked: set[str] = set()  # The attributes that are read from anything but `self`.

    def program_for(self, values: list[Any], most_characters: int) -> tuple[str, list[str]]:
        """The definitions, and an expression for each value. Only the code tells which attributes an object needs."""
        for _ in range(_MOST_ROUNDS):
            asked = set(self._asked)
            self._imports, self._taken = {"torch"}, {"torch", "self", *dir(builtins)}
            self._definitions: list[str] = []
            self._names: dict[Any, str] = {}
            self._open: set[int] = set()
            self._idle, self._room = 0, most_characters
            expressions = [self.value(value) for value in values]
            if asked == self._asked:
                break
        return "\n".join([*(f"import {name}" for name in sorted(self._imports)), *self._definitions]), expressions

    def value(self, value: Any) -> str:
        return self._other(value) if isinstance(value, enum.Enum) else write(value, self._other)

    def _other(self, value: Any) -> str:
        if id(value) in self._open:
            return "None"
        self._open.add(id(value))
        try:
            return self._object(value)
        finally:
            self._open.discard(id(value))

    def _object(self, value: Any) -> str:
        if isinstance(value, torch.Tensor):
            is_weight = isinstance(value, torch.nn.Parameter)
            made = write_tensor(value.detach(), exact=False)
            return f"torch.nn.Parameter({made}{', False' * (not value.requires_grad)})" if is_weight else made
        if isinstance(value, torch.nn.Module):
            return self._module(value)
        if isinstance(value, enum.Enum):
            return f"{self._global(type(value), type(value).__name__)}.{value.name}"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.value(key)}: {self.value(item)}" for key, item in value.items()) + "}"
        if isinstance(value, (list, tuple, set, frozenset)):
            return self.value(list(value) if isinstance(value, list) else tuple(value))
        if isinstance(value, functools.partial):
            arguments = write_arguments((value.func, *value.args), value.keywords, self._other)
            return f"{self._imported('functools')}.partial({arguments})"
        if isinstance(value, logging.Logger):
            return f"{self._imported('logging')}.getLogger()"
        if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value) or self._public(value):
            return self._global(value, getattr(value, "__name__", "value"))
        settings = (f"{name}={self._attribute(value, name)}" for name in sorted(self._asked) if _has_data(value, name))
        return f"{self._imported('types')}.SimpleNamespace({', '.join(settings)})"

    def _attribute(self, owner: Any, name: str) -> str:
        try:
            return self.value(getattr(owner, name))
        except Unwritable:
            if self._room < 0:
                raise
            return "None"

    def _imported(self, module: str) -> str:
        self._imports.add("torch" if module.startswith("torch.") and module in _HOMES else module)
        return module

    def _public(self, value: Any) -> str | None:
        """Its name in torch or in the standard library."""
        name = getattr(value, "_name", None) or getattr(value, "__name__", None)
        for home in ("builtins", *_HOMES, getattr(value, "__module__", None)) if isinstance(name, str) else ():
            if home and not is_foreign(home) and vars(sys.modules.get(home, sys)).get(str(name)) is value:
                return name if home == "builtins" else f"{self._imported(home)}.{name}"
        return None

    def _global(self, value: Any, wish: str) -> str:
        """What cannot be written is None, which does no harm where it is not used."""
        if inspect.ismodule(value):
            return "None" if is_foreign(value.__name__) else self._imported(value.__name__)
        public = self._public(value)
        if public:
            return public
        if id(value) not in self._names:
            self._names[id(value)] = name = self._new_name(wish)
            try:
                self._define(self._definition(value, name))
            except Unwritable:
                self._define(f"{name} = None")
        return self._names[id(value)]

    def _new_name(self, wish: str) -> str:
        wish = wish if wish.isidentifier() else "value"
        name = next(name for name in (wish, *(f"{wish}{n}" for n in range(2, 9999))) if name not in self._taken)
        self._taken.add(name)
        return name

    def _define(self, text: str) -> None:
        self._definitions.append(text)
        self._room -= len(text)
        if self._room < 0:
            raise Unwritable

    def _definition(self, value: Any, name: str) -> str:
        if inspect.isclass(value):
            return self._class(value, name)
        if inspect.isroutine(value) or hasattr(value, "__wrapped__"):
            return self._function(value, name, set())
        return f"{name} = {self.value(value)}"

    def _function(self, value: Any, name: str, own: set[str]) -> str:
        """`own` gets the attributes that it reads from `self`."""
        function = unwrapped(value)
        if not inspect.isfunction(function):
            raise Unwritable
        ran = self._ran.get(function.__code__.co_filename, set())
        self._idle += not _has_run(function, ran)
        if self._idle > _MOST_IDLE_FUNCTIONS and self._is_whole and not _has_run(function, ran):
            raise Unwritable
        tree = definition_of(function, None if self._is_whole else ran)
        for is_own, attribute in attributes_in(tree):
            (own if is_own else self._asked).add(attribute)
        tree.name = name
        return ast.unparse(WithoutGlobals(function, tree, self._global).visit(tree))

    def _class(self, kind: Any, name: str) -> str:
        """As the code names it: to make a record, to ask `isinstance`, or for its static methods."""
        if issubclass(kind, enum.Enum):
            members = self.value({member.name: member.value for member in kind})
            return f"{name} = {self._imported('enum')}.Enum({name!r}, {members}{', type=str' * issubclass(kind, str)})"
        if dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
            fields = list(getattr(kind, "_fields", None) or (field.name for field in dataclasses.fields(kind)))
            arguments = f"{name!r}, {fields}, defaults={[None] * len(fields)}"
            return f"{name} = {self._imported('collections')}.namedtuple({arguments})"
        if not issubclass(kind, torch.autograd.Function):
            return f"class {name}:\n    pass"
        methods = [self._function(m, key, set()) for key, m in vars(kind).items() if isinstance(m, staticmethod)]
        return f"class {name}(torch.autograd.Function):\n{_indented(methods)}"

    def _module(self, module: Any) -> str:
        base, weight = torch_base(module), next(module.parameters(recurse=False), None)
        if type(module) in CONTAINERS:
            children = {name: self.value(child) for name, child in module._modules.items()}
            pairs = ", ".join(f"{name!r}: {child}" for name, child in children.items())
            listed = ", ".join(children.values())
            inside = {torch.nn.ModuleDict: "{" + pairs + "}", torch.nn.ModuleList: f"[{listed}]"}.get(base, listed)
            return f"torch.nn.{base.__name__}({inside})"
        arguments, plain = construction(module)
        cast = f".to({weight.dtype})" if weight is not None and weight.dtype != torch.float32 else ""
        cast += f".to({weight.device.type!r})" if weight is not None and weight.device.type != "cpu" else ""
        if type(module) is base:
            return f"torch.nn.{base.__name__}({arguments}){cast}"
        body = self._body(module, arguments, plain)
        if body not in self._names:
            self._names[body] = self._new_name(type(module).__name__)
            self._define(f"class {self._names[body]}(torch.nn.{base.__name__}):\n{body}")
        return f"{self._names[body]}(){cast}"

    def _body(self, module: Any, arguments: str, plain: Any) -> str:
        """One class for this one instance: its methods from all its bases, and its attributes as they are now."""
        wanted = {"forward", *self._asked, *(module._modules if isinstance(module, CONTAINERS) else ())}
        done: set[str] = set()
        methods, lines = [], {}
        while wanted - done:
            name = min(wanted - done)
            done.add(name)
            member = inspect.getattr_static(type(module), name, None)
            if inspect.isroutine(member) and name not in vars(module):
                if is_foreign(unwrapped(member)) and (name == "forward" or not hasattr(plain, name)):
                    methods.append(self._function(member, name, wanted))
            elif not hasattr(plain, name) and not name.startswith("__") and _has(module, name):
                lines[name] = self._attribute(module, name)
        order = [*module._modules, *sorted(lines.keys() - module._modules.keys())]
        steps = [_assignment(module, name, lines[name]) for name in order if name in lines]
        start = "def __init__(self):\n" + _indented([f"super().__init__({arguments})", *steps])
        constants = sorted(lines.keys() & _constants(type(module))) if self._is_whole else []
        return _indented(
            [*[f"__constants__ = {constants}"] * bool(constants), *[start] * bool(steps or arguments), *methods]
        )


def _assignment(module: Any, name: str, code: str) -> str:
    if name in module._buffers:
        return f"self.register_buffer({name!r}, {code})"
    return f"self.{name} = {code}" if name.isidentifier() else f"self.add_module({name!r}, {code})"


def _constants(kind: Any) -> set[str]:
    """What TorchScript takes as fixed, so that it never compiles the other branch."""
    hints = (item for base in kind.__mro__ for item in vars(base).get("__annotations__", {}).items())
    return {*getattr(kind, "__constants__", ()), *(name for name, hint in hints if "Final" in str(hint))}


def _has_run(function: Any, ran: set[int]) -> bool:
    return not ran.isdisjoint(line for _, line in dis.findlinestarts(function.__code__))


def _has(owner: Any, name: str) -> bool:
    try:
        return hasattr(owner, name)
    except Exception:  # A property may raise anything.
        return False


def _has_data(owner: Any, name: str) -> bool:
    return not name.startswith("__") and _has(owner, name) and not inspect.ismethod(getattr(owner, name))


def _indented(blocks: list[str]) -> str:
    return textwrap.indent("\n".join(blocks or ["pass"]), "    ")
