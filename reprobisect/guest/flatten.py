"""A probe that writes down the torch calls of the subject's first call, through every module and library above them."""

from __future__ import annotations

from typing import Any, Callable

from .program import Note
from .recording import Recorder
from .sites import stand_in
from .torch_calls import watching


def probe(execute: Callable[[], None], note: Note) -> None:
    def record(subject: Any, args: Any, kwargs: Any, dynamic_shapes: Any = None) -> None:
        recorder = Recorder()
        with watching(recorder.look):
            subject(*args, **kwargs)
        note(**recorder.described(recorder.steps, getattr(subject, "__name__", "")))
        raise SystemExit(0)

    stand_in(record)
    execute()
