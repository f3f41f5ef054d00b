"""A probe for a program whose subject goes wrong when it is compiled, scripted or exported.

The program itself runs in eager. Each call of its subject is also made in the mode, from the same state.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from typing import Any, Callable, Iterator
from unittest import mock

import torch

from .. import program
from ..harness import modes, tensorrt
from ..harness.cell import _Cell
from ..places import Place, Whereabouts, place_among
from ..program import Note
from ..snapshots import reachable
from .descent import Descent
from .judging import Judge
from .pieces import Call, Piece, Scope

_KEPT_CALLS = 3
"""The first and the latest. A compiler goes by what it has seen before."""
_MOST_BLIND_DESCENTS = 3
_OF_THE_WHOLE_ONLY = ("dynamic_shapes",)


def _to_trace(subject: Any, args: Any, kwargs: Any, own: Any) -> Any:
    return modes._over_tensors(subject, args, kwargs, functools.partial(torch.jit.trace, check_trace=False))


_CONVERTERS = {
    "compile": modes._to_compile,
    "script": modes._to_script,
    "trace": _to_trace,
    "export": modes._to_export,
    "tensorrt": tensorrt._to_tensorrt,
}
_SITES = (
    ("torch", "compile", "compile", "wraps"),
    ("torch._dynamo", "optimize", "compile", "configures"),
    ("torch.jit", "script", "script", "wraps"),
    ("torch.jit", "trace", "trace", "traces"),
    ("torch.export", "export", "export", "exports"),
    ("torch_tensorrt", "compile", "tensorrt", "wraps"),
)


def probe(execute: Callable[[], None], note: Note, imports: list[str], **sought: Any) -> None:
    """Without `sought`, it only notes whether a subject is called, and whether a gradient flows back through one."""
    examine = _Examiner(note, **sought).examine if sought else None
    for name in imports:
        importlib.import_module(name)
    with contextlib.ExitStack() as stack:
        for owner, name, mode, form in _SITES:
            if hasattr(sys.modules.get(owner), name):
                _redirect(stack, sys.modules[owner], name, getattr(_Site(mode, note, examine), form))
        if hasattr(torch.nn.Module, "compile"):
            in_place = _Site("compile", note, examine).in_place
            stack.enter_context(mock.patch.object(torch.nn.Module, "compile", lambda *a, **k: in_place(*a, **k)))
        execute()


def _redirect(stack: contextlib.ExitStack, owner: Any, name: str, stand_in: Callable[..., Any]) -> None:
    """Only for the user's own code. Torch compiles for itself, too."""
    real = getattr(owner, name)

    def site(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1)
        is_own = place_among([(caller.f_code.co_filename, 0)], Place()).own is not None
        return (stand_in if is_own and not _Site.is_busy else real)(*args, **kwargs)

    stack.enter_context(mock.patch.object(owner, name, site))


class _Site(_Cell):
    is_busy = False

    def __init__(self, mode: str, note: Note, examine: Callable[..., None] | None) -> None:
        super().__init__(mode, None, as_reported=True)
        self._note, self._examine = note, examine
        self._told: set[str] = set()

    def call(self, subject: Any, args: Any, kwargs: Any, own: Any) -> Any:
        while type(subject).__name__ == "InMode":  # One site's result, handed to the next.
            subject = subject._modules["subject"]
        if _Site.is_busy:
            return subject(*args, **kwargs)
        with _busy():
            if self._examine:
                self._examine(self.mode, subject, args, kwargs, own)
            result = subject(*args, **kwargs)
        self._tell("is_called")
        for part in reachable(result):
            if isinstance(part, torch.Tensor) and part.grad_fn is not None:
                part.register_hook(lambda gradient: self._tell("has_gradients"))
        return result

    def _tell(self, fact: str) -> None:
        if fact not in self._told:
            self._told.add(fact)
            self._note(**{fact: True})


@contextlib.contextmanager
def _busy() -> Iterator[None]:
    _Site.is_busy = True
    try:
        yield
    finally:
        _Site.is_busy = False


class _Examiner:
    def __init__(
        self,
        note: Note,
        mode: str | None,
        backend: str | None,
        has_gradients: bool,
        has_strides: bool,
        error_type: str | None,
    ) -> None:
        """`mode` and `backend` take the place of the program's own."""
        self._note, self._mode, self._backend = note, mode, backend
        self._has_gradients, self._has_strides, self._error_type = has_gradients, has_strides, error_type
        self._histories: dict[int, tuple[Any, list[Call], int]] = {}
        self._blind_descents = 0

    def examine(self, site_mode: str, subject: Any, args: Any, kwargs: Any, own: Any) -> None:
        """It ends the program once it has found a place."""
        mode = self._mode or site_mode
        options = self._options(mode, own if mode == site_mode else {})
        _, calls, count = self._histories.get(id(subject), (subject, [], 0))
        calls = [*calls[:1], *calls[1:][2 - _KEPT_CALLS :], Call.of(subject, args, kwargs)]
        self._histories[id(subject)] = subject, calls, count + 1
        judge = self._judge(mode, options)
        verdict = judge.of_call(subject, calls[-1])._replace(call=len(calls) - 1)
        if verdict.is_right or (not verdict.is_wrong and self._blind_descents == _MOST_BLIND_DESCENTS):
            return
        self._blind_descents += not verdict.is_wrong
        self._note(descent=count + 1)
        judge = self._judge(mode, {name: value for name, value in options.items() if name not in _OF_THE_WHOLE_ONLY})
        if verdict.gap and verdict.gap.what in ("output", "state"):
            judge = judge._replace(scope=judge.scope._replace(has_gradients=False))
        whereabouts = Whereabouts()
        if isinstance(getattr(subject, "__self__", None), torch.nn.Module):
            whereabouts.path_of(subject.__self__)
        whole = Piece(subject, calls, whereabouts.here())
        if Descent(judge._replace(whole=verdict), whereabouts, self._note).into(whole, verdict):
            program.leave(0)
        calls[-1].before.restore()

    def _options(self, mode: str, own: dict[str, Any]) -> dict[str, Any]:
        if mode != "compile" or self._backend is None:
            return own
        return {
            **{name: value for name, value in own.items() if name not in ("mode", "options")},
            "backend": self._backend,
        }

    def _judge(self, mode: str, options: dict[str, Any]) -> Judge:
        def convert(callee: Any, args: Any, kwargs: Any) -> Any:
            return _CONVERTERS[mode](callee, args, kwargs, options)

        scope = Scope(self._has_gradients, has_weights=mode == "compile")
        return Judge(convert, scope, self._has_strides, self._error_type)
