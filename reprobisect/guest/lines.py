"""A probe that notes which lines of which files have run, and what was used other than by an import."""

from __future__ import annotations

import sys
import threading
from typing import Any, Callable

from . import ranks
from .program import Note
from .uncached import forget_compiled_graphs

# Following every line of every call would take minutes. Code that shows nothing new for this long is left alone.
PATIENCE = 200


def probe(execute: Callable[[], None], note: Note) -> None:
    followed: dict[Any, tuple[set[int], list[int], Any]] = {}
    used: dict[Any, Any] = {}
    imports_under_way = [0]

    def follow(place: Any) -> tuple[set[int], list[int], Any]:
        lines: set[int] = set()
        idle_calls = [0]

        def on_line(frame: Any, event: str, argument: Any) -> Any:
            if frame.f_lineno not in lines:
                lines.add(frame.f_lineno)
                idle_calls[0] = 0
            return on_line

        on_line.__code__ = hidden(on_line.__code__)
        followed[place] = entry = lines, idle_calls, on_line
        return entry

    def in_import(frame: Any, event: str, argument: Any) -> Any:
        imports_under_way[0] -= event == "return"
        return in_import

    def on_call(frame: Any, event: str, argument: Any) -> Any:
        code = frame.f_code
        if code.co_name == "_find_and_load":
            imports_under_way[0] += 1
            return in_import
        place = code.co_filename, code.co_firstlineno, code.co_name
        if not imports_under_way[0]:
            used[place] = code
        _, idle_calls, on_line = followed.get(place) or follow(place)
        idle_calls[0] += 1
        return on_line if idle_calls[0] < PATIENCE else None

    def sum_up() -> None:
        sys.settrace(None)
        files: dict[str, set[int]] = {}
        for (file, _, _), (lines, _, _) in list(followed.items()):
            files.setdefault(file, set()).update(filter(None, lines))
        codes = list(used.values())
        used_files = {code.co_filename for code in codes}
        for file, lines in files.items():
            note(file=file, lines=sorted(lines), is_used=file in used_files)
        note(names=sorted({name for code in codes for name in code.co_names}))

    for function in (follow, in_import, on_call, hidden):
        function.__code__ = hidden(function.__code__)
    forget_compiled_graphs()
    threading.settrace(on_call)
    sys.settrace(on_call)
    try:
        with ranks.each_ending_with(sum_up):
            execute()
    finally:
        sum_up()


def hidden(code: Any) -> Any:
    """Dynamo compiles every frame that it meets, but for those of the import system."""
    if not hasattr(code, "replace"):
        return code
    if code not in HIDDEN:
        HIDDEN[code] = code.replace(co_filename="<frozen importlib._bootstrap>")
    return HIDDEN[code]


HIDDEN: dict[Any, Any] = {}
