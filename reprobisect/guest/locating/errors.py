"""A probe that finds the operator in which a program in eager raises or crashes.

It notes each operator as that begins and ends, since nothing can be said after a crash.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable

from ..places import Place
from ..program import Note
from ..recording import Recorder
from ..torch_calls import TorchCall
from .in_eager import found, run_with_nodes, watch


def probe(execute: Callable[[], None], note: Note) -> None:
    raised: list[tuple[BaseException, dict[str, Any]]] = []
    under_way: list[dict[str, Any]] = []

    def begin(facts: dict[str, Any]) -> None:
        under_way.append(facts)
        note(under_way=facts)

    def end() -> None:
        under_way.pop()
        note(under_way=under_way[-1] if under_way else None)

    def look(call: TorchCall, here: Callable[[], Place]) -> Any:
        operator, place, depth = call.operator, here(), len(under_way)
        begin(found(operator, place, {"what": "error"}))
        try:
            result, nodes = run_with_nodes(call)
        except Exception as error:
            is_in_a_node = len(under_way) > depth + 1
            raised[:] = [(error, under_way[-1] if is_in_a_node else {**under_way[-1], **_written(call)})]
            del under_way[depth + 1 :]
            raise
        finally:
            end()
        for node in nodes:
            node.register_prehook(lambda *_: begin(found(operator, place, {"what": "backward error"})))
            node.register_hook(lambda *_: end())
        return result

    try:
        watch(execute, look)
    except Exception as fatal:
        for error, facts in raised:
            if error is fatal or error is fatal.__cause__:
                note(found=facts)
        raise


def _written(call: TorchCall) -> dict[str, Any]:
    with contextlib.suppress(Exception):  # Not every call can be written.
        recorder = Recorder()
        recorder.add_without_running(call)
        return {"recording": recorder.described(recorder.steps, "")}
    return {}
