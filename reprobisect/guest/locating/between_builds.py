"""A probe that packs one call with its inputs and effects on one build, and makes it again on another.

The parcel is opaque to the host, and is only ever opened in the sandbox.
"""

from __future__ import annotations

import base64
import contextlib
import io
import itertools
import zlib
from typing import Any, Callable

import torch

from .. import program
from ..places import Place
from ..program import Note
from ..recording import Recorder, inputs_of
from ..snapshots import Saved
from ..torch_calls import TorchCall, contexts_now
from . import gaps
from .examples import examples
from .in_eager import watch
from .judging import is_steady
from .pieces import Call, Effects, Scope, effects_of
from .stretches import function_of, results_of

_PART_CHARACTERS = 6_000_000
"""What fits into the notes of one run."""


def probe(execute: Callable[[], None], note: Note, parcel: str = "", **wanted: Any) -> None:
    if parcel:
        _replay(torch.load(io.BytesIO(zlib.decompress(base64.b64decode(parcel)))), note)
    else:
        _record(execute, note, **wanted)


def _record(execute: Callable[[], None], note: Note, number: int, has_gradients: bool, part: int) -> None:
    counter = itertools.count()

    def look(call: TorchCall, here: Callable[[], Place]) -> Any:
        if next(counter) != number:
            return call.run()
        with contextlib.suppress(Exception):
            recorder = Recorder()
            recorder.look(call)
            text = _packed(recorder, has_gradients)
            parts = [text[start : start + _PART_CHARACTERS] for start in range(0, len(text), _PART_CHARACTERS)]
            note(part=parts[part], parts=len(parts), operator={"name": call.operator, "place": here().described()})
            note(recording=recorder.described(recorder.steps, ""))
        return program.leave(0)

    watch(execute, look)


def _packed(recorder: Recorder, has_gradients: bool) -> str:
    (step,) = recorder.steps
    inputs = inputs_of([step])
    parcel = {
        "source": [[step.code], list(inputs), results_of([step])],
        "inputs": [saved.value() for saved in inputs.values()],
        "contexts": contexts_now(),
        "has_gradients": has_gradients,
    }
    callee, call, scope = _opened(parcel)
    got = effects_of(callee, call, scope)
    if not is_steady(callee, call, scope, got):
        raise ValueError("it gives another result each time")
    call.before.restore()
    parcel["effects"] = [got.outputs, got.constants, [saved.value() for saved in got.state], got.gradients]
    file = io.BytesIO()
    torch.save(parcel, file)
    return base64.b64encode(zlib.compress(file.getvalue(), 1)).decode()


def _opened(parcel: dict[str, Any]) -> tuple[Any, Call, Scope]:
    callee = function_of(*parcel["source"])
    with torch.enable_grad():
        # A leaf may not be changed in place.
        arguments = tuple(value.clone() if value.requires_grad else value for value in parcel["inputs"])
    call = Call.of(callee, arguments, {})._replace(contexts=parcel["contexts"])
    return callee, call, Scope(parcel["has_gradients"])


def _replay(parcel: dict[str, Any], note: Note) -> None:
    callee, call, scope = _opened(parcel)
    outputs, constants, state, gradients = parcel["effects"]
    got = Effects(outputs, constants, [Saved(value) for value in state], gradients)
    want = effects_of(callee, call, scope)
    for gap in gaps.gaps_between(got, want, lambda: effects_of(callee, call, scope, move=gaps.in_float64)):
        if gap.is_wrong:
            note(gap=gaps.described(gap))
            is_gradient = gap.what == "gradient"
            sides = [(effects.gradients if is_gradient else effects.outputs)[gap.position] for effects in (got, want)]
            call.before.restore()
            for example in examples(callee, parcel["inputs"], sides[0], sides[1], is_gradient):
                note(example=example)
            return
