"""A probe for a program in eager. It notes whether a function or module that was to be compiled is also called."""

from __future__ import annotations

import inspect
import sys
from typing import Any, Callable

from .program import Note


def probe(execute: Callable[[], None], note: Note) -> None:
    awaited: set[Any] = set()

    def on_call(frame: Any, event: str, argument: Any) -> None:
        has_run = frame.f_code in awaited
        if frame.f_code.co_name == "__init__" and type(frame.f_locals.get("self")).__name__ == "_site_exports":
            has_run = True  # It calls its module.
        elif frame.f_code.co_name.startswith("_site_") and frame.f_locals.get("subject") is not None:
            codes = codes_of(frame.f_locals["subject"])
            awaited.update(codes)
            has_run = not codes
        if has_run:
            note(subject_ran=True)
            sys.settrace(None)

    sys.settrace(on_call)
    try:
        execute()
    finally:
        sys.settrace(None)


def codes_of(subject: Any) -> list[Any]:
    """None for what is native, which cannot be watched."""
    if inspect.isroutine(subject):
        members: list[Any] = [subject]
    else:
        kind = subject if isinstance(subject, type) else type(subject)
        members = [getattr(subject, "forward", None), *(m for name, m in vars(kind).items() if name != "__init__")]
    return [member.__code__ for member in members if hasattr(member, "__code__")]
