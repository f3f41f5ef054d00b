"""Watching a program's operators as they run in eager, with their real inputs."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import sys
from typing import Any, Callable, Iterator, NamedTuple
from unittest import mock

import torch

from . import program

_MOST_OPERATORS = 40_000
"""Watching these takes about as long as importing torch."""


class Sight(NamedTuple):
    """An operator whose inputs leave its result open."""

    is_allowed: bool
    """It gave one of the results that it may give. If not, it has a real fault."""
    dtype: str = ""
    may_come_of_a_fault: bool = False
    """Its input is such that an earlier operator may have made it wrongly."""


class Call:
    def __init__(self, operator: Any, args: Any, kwargs: Any, subjects: set[Any]) -> None:
        self.operator, self.args, self.kwargs, self._subjects = operator, args, kwargs, subjects
        self.name = operator.__name__.partition(".")[0].strip("_")
        parameters = operator._schema.arguments
        self.given = {parameter.name: parameter.default_value for parameter in parameters}
        self.given.update(zip([parameter.name for parameter in parameters], args), **kwargs)
        self.is_in_place = operator._schema.is_mutable
        is_updated = self.is_in_place and self.name.startswith(("index_", "scatter", "put"))
        self.before: Any = args[0].clone() if is_updated else next(iter(args), None)
        self.result = operator(*args, **kwargs)

    def place(self) -> dict[str, Any]:
        """The program's lines on the stack, outermost first, and where the innermost expression ends."""
        own = [frame for frame in _stack() if _is_own(frame)]
        positions = list(getattr(own[0].f_code, "co_positions", list)()) if own else []
        end = positions[own[0].f_lasti // 2][1::2] if positions else None
        outside = itertools.takewhile(lambda frame: _identity(frame.f_code) not in self._subjects, reversed(own))
        return {"lines": [frame.f_lineno for frame in reversed(own)], "end": end, "outside": len(list(outside))}

    def is_in_a_subject(self) -> bool:
        """Inside a function or a module that the program compiles."""
        return any(_identity(frame.f_code) in self._subjects for frame in _stack())

    def is_called_by_the_program(self) -> bool:
        """With no library's Python code in between, but for what hands an operator to us."""
        callers = (frame for frame in _stack() if not frame.f_globals.get("__name__", "").startswith(_PLUMBING))
        return _is_own(next(callers))


_PLUMBING = (str(__package__), "torch._dynamo.eval_frame", "torch._compile", "torch._ops")


def _stack() -> Iterator[Any]:
    frame: Any = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _identity(code: Any) -> tuple[str, int]:
    """The same each time that the program runs."""
    return code.co_filename, code.co_firstlineno


def _is_own(frame: Any) -> bool:
    return bool(os.path.basename(frame.f_code.co_filename) == program.NAME)


@contextlib.contextmanager
def uncompiled(stand_in: Callable[..., Any] = lambda subject, **options: subject) -> Iterator[None]:
    """`stand_in` takes the place of `torch.compile`."""

    def compile_later(subject: Any = None, **options: Any) -> Any:
        return stand_in(subject, **options) if subject is not None else lambda later: stand_in(later, **options)

    def compile_in_place(module: Any, **options: Any) -> None:
        module.forward = stand_in(module.forward, **options)

    def unchanged(subject: Any = None, *arguments: Any, **options: Any) -> Any:
        return unchanged if subject is None else subject

    with contextlib.ExitStack() as stack:
        for owner, name, other in (
            (torch, "compile", compile_later),
            (torch.nn.Module, "compile", compile_in_place),
            (torch.jit, "script", unchanged),
            (torch.jit, "trace", unchanged),
        ):
            stack.enter_context(mock.patch.object(owner, name, other, create=True))
        yield


@functools.lru_cache(maxsize=1)
def subjects_of(execute: Callable[[], None]) -> Any:
    """It takes a run of its own, since the eager call of a function often comes before that is compiled."""
    subjects = set()

    def noted(subject: Any, **options: Any) -> Any:
        with contextlib.suppress(AttributeError):
            subjects.add(_identity(getattr(subject, "forward", subject).__code__))
        return subject

    with open(program.NAME, encoding="utf-8") as file:
        compiles = "compile" in file.read()
    if compiles:
        with contextlib.suppress(Exception, SystemExit), uncompiled(noted):
            execute()
    return subjects


def watching(execute: Callable[[], None], look: Callable[[Call], Any]) -> bool:
    """`look` sees each operator once it has run, and may change its result in place.

    How the program ends is let be. False if it has too many operators to watch.
    """
    from torch.utils._python_dispatch import TorchDispatchMode

    subjects, counter = subjects_of(execute), itertools.count()

    class Watcher(TorchDispatchMode):  # type: ignore[misc]
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            """Torch would import Dynamo only to keep it out of here, which takes ten times as long as a short run."""
            return "torch._dynamo" in sys.modules

        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if next(counter) > _MOST_OPERATORS:
                raise SystemExit
            call = Call(operator, args, kwargs or {}, subjects)
            look(call)
            return call.result

    with contextlib.suppress(Exception, SystemExit), uncompiled(), Watcher():
        execute()
    return next(counter) <= _MOST_OPERATORS
