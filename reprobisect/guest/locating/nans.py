"""A probe that finds where the NaN that a program ends on was born. One that is masked on the way is passed over."""

from __future__ import annotations

import contextlib
import functools
import weakref
from typing import Any, Callable, Dict, Iterable

import torch

from ..calls import has
from ..places import Place
from ..program import Note
from ..recording import Recorder
from ..torch_calls import TorchCall, tensors_in
from .in_eager import found, run_with_nodes, watch

Birth = Dict[str, Any]
_MOST_WRITTEN = 20


def probe(execute: Callable[[], None], note: Note) -> None:
    tracker = _Tracker()
    with contextlib.suppress(Exception, SystemExit):
        watch(execute, tracker.look)
    if tracker.seen_last:
        note(found=tracker.seen_last)


def _has_nan(values: Iterable[Any]) -> bool:
    return any(has(torch.isnan, tensor) for tensor in tensors_in(list(values)))


class _Tracker:
    def __init__(self) -> None:
        self.seen_last: Birth | None = None
        """What the program's latest line with any torch call has read."""
        self._line: Any = None
        self._births: dict[int, tuple[Any, Birth]] = {}
        self._born_in_backward: Birth | None = None
        self._written = 0

    def look(self, call: TorchCall, here: Callable[[], Place]) -> Any:
        place, came_with_nan = here(), _has_nan(call.reads)
        inherited = next(filter(None, map(self._birth_of, call.reads)), None)
        result, nodes = run_with_nodes(call)
        made = tensors_in(result) if result is not None else call.reads[:1]
        birth = inherited
        if _has_nan(made) and call.is_of_autograd:
            birth = self._born_in_backward
        elif _has_nan(made) and not came_with_nan:
            birth = self._born_of(call, place)
        for tensor in made:
            # A truth value or a count may be what the check makes of a NaN.
            self._pass_on(tensor, birth if _has_nan([tensor]) or not tensor.is_floating_point() else None)
        for node in nodes:
            own = birth or found(call.operator, place, {"what": "backward nan"})
            node.register_hook(functools.partial(self._after_node, own))
        if place.own != self._line:
            self._line, self.seen_last = place.own, None
        self.seen_last = self.seen_last or birth
        return result

    def _born_of(self, call: TorchCall, place: Place) -> Birth | None:
        if not call.reads or "empty" in call.operator or "full" in call.operator or _is_given_nan(call):
            return None  # The program asked for it.
        more = {}
        self._written += 1
        with contextlib.suppress(Exception):
            if self._written <= _MOST_WRITTEN and not _has_nan(call.reads):
                recorder = Recorder()
                recorder.look(call)
                more["recording"] = recorder.described(recorder.steps, "")
        has_infinity = any(has(torch.isinf, tensor) for tensor in call.reads)
        return found(call.operator, place, {"what": "nan", "is_not_finite": has_infinity}, **more)

    def _after_node(self, birth: Birth, gives: Any, gets: Any) -> None:
        if self._born_in_backward is None and _has_nan(gives) and not _has_nan(gets):
            self._born_in_backward = birth

    def _birth_of(self, tensor: Any) -> Birth | None:
        known, birth = self._births.get(id(tensor), (lambda: None, None))
        return birth if known() is tensor else None

    def _pass_on(self, tensor: Any, birth: Birth | None) -> None:
        if birth:
            self._births[id(tensor)] = weakref.ref(tensor), birth
        else:
            self._births.pop(id(tensor), None)


def _is_given_nan(call: TorchCall) -> bool:
    return any(isinstance(value, float) and value != value for value in (*call.args, *call.kwargs.values()))
