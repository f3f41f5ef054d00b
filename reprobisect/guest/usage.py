"""A probe that notes what a run takes from the project: its modules and its data files.

Each is noted as it happens, since the run may crash.
"""

from __future__ import annotations

import os
import sys
from typing import Any, Callable

from .lines import hidden
from .program import Note

INSIDE = "/repro_files/"


def probe(execute: Callable[[], None], note: Note) -> None:
    noted = set()

    def note_modules() -> None:
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and INSIDE in file and file not in noted and name != "__main__":
                noted.add(file)
                note(module=name, file=os.path.abspath(file))

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and INSIDE in getattr(arguments[0], "co_filename", ""):
            note_modules()
        elif event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            file = os.path.abspath(arguments[0])
            if INSIDE in file and not file.endswith((".py", ".pyc")) and file not in noted:
                noted.add(file)
                note(opened=file)

    hear.__code__ = hidden(hear.__code__)
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(hear)
    try:
        execute()
    finally:
        note_modules()
