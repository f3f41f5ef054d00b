"""A probe that makes each call on a device again on the CPU, from the same inputs."""

from __future__ import annotations

from typing import Any, Callable

from .. import program
from ..literals import Unwritable
from ..places import Place
from ..program import Note
from ..recording import Recorder
from ..snapshots import Snapshot
from ..torch_calls import TorchCall, contexts_now
from . import gaps
from .in_eager import found, watch
from .judging import Judge
from .pieces import Scope, as_it_is
from .stretches import piece_of, results_of


def probe(execute: Callable[[], None], note: Note, device: str, has_gradients: bool) -> None:
    judge = Judge(as_it_is, Scope(has_gradients), move_reference=lambda tensor: tensor.cpu())

    def look(call: TorchCall, here: Callable[[], Place]) -> Any:
        if call.is_of_autograd:
            note(has_gradients=True)
        elif any(tensor.device.type == device for tensor in call.reads):
            before = Snapshot.of(call.reads)
            try:
                return compared(call, here())
            except Unwritable:
                before.restore()
        return call.run()

    def compared(call: TorchCall, place: Place) -> Any:
        recorder = Recorder()
        result = recorder.look(call)
        after = Snapshot.of(call.reads)
        steps = [step for step in recorder.steps if not (step.random or step.branches)]
        verdict = steps and judge.alone(piece_of(steps, results_of(steps), contexts_now()))
        if verdict and verdict.gap and verdict.is_wrong:
            note(found=found(call.operator, place, gaps.described(verdict.gap)))
            program.leave(0)
        after.restore()
        return result

    watch(execute, look)
