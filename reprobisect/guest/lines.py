"""A probe that notes which lines of which files have run."""

from __future__ import annotations

import sys
import threading
from typing import Any, Callable

from .program import Note

# Following every line of every call would take minutes. Code that shows nothing new for this long is left alone.
PATIENCE = 200


def probe(execute: Callable[[], None], note: Note) -> None:
    followed: dict[Any, tuple[set[int], list[int], Any]] = {}

    def follow(code: Any) -> tuple[set[int], list[int], Any]:
        lines: set[int] = set()
        idle_calls = [0]

        def on_line(frame: Any, event: str, argument: Any) -> Any:
            if frame.f_lineno not in lines:
                lines.add(frame.f_lineno)
                idle_calls[0] = 0
            return on_line

        on_line.__code__ = hidden(on_line.__code__)
        followed[code.co_filename, code.co_firstlineno] = entry = lines, idle_calls, on_line
        return entry

    def on_call(frame: Any, event: str, argument: Any) -> Any:
        code = frame.f_code
        _, idle_calls, on_line = followed.get((code.co_filename, code.co_firstlineno)) or follow(code)
        idle_calls[0] += 1
        return on_line if idle_calls[0] < PATIENCE else None

    for function in (follow, on_call, hidden):
        function.__code__ = hidden(function.__code__)
    threading.settrace(on_call)
    sys.settrace(on_call)
    try:
        execute()
    finally:
        sys.settrace(None)
        files: dict[str, set[int]] = {}
        for (file, _), (lines, _, _) in list(followed.items()):
            files.setdefault(file, set()).update(filter(None, lines))
        for file, lines in files.items():
            note(file=file, lines=sorted(lines))


def hidden(code: Any) -> Any:
    """Dynamo compiles every frame that it meets, but for those of the import system."""
    if not hasattr(code, "replace"):
        return code
    if code not in HIDDEN:
        HIDDEN[code] = code.replace(co_filename="<frozen importlib._bootstrap>")
    return HIDDEN[code]


HIDDEN: dict[Any, Any] = {}
