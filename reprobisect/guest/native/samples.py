"""A probe that notes the native stack at short intervals of the program's own CPU time."""

from __future__ import annotations

import os
import signal
import tempfile
from typing import Callable

import torch  # noqa: F401  (Its import is no part of what is slow.)

from .. import native
from ..program import Note

PERIOD_S = 0.002
MOST_BYTES = 4 * 1024 * 1024


def probe(execute: Callable[[], None], note: Note) -> None:
    with tempfile.TemporaryFile() as file:
        if native.helper:
            native.helper.write_stack_at(int(signal.SIGVTALRM), file.fileno(), 0)
            signal.setitimer(signal.ITIMER_VIRTUAL, PERIOD_S, PERIOD_S)
        try:
            execute()
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            file.seek(max(file.tell() - MOST_BYTES, 0))
            note(samples=os.fsdecode(file.read()))
