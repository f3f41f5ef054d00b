"""A probe that notes where the mechanism of each explanation occurs, and which operators the program runs at all."""

from __future__ import annotations

import contextlib
import importlib
import pkgutil
from typing import Any, Callable

from . import explanations
from .operators import Call, Sight, watching
from .program import Note

_MOST_NOTES = 500


def explanation(name: str) -> Any:
    return importlib.import_module(f"{explanations.__name__}.{name}")


def sight_of(module: Any, call: Call) -> Sight | None:
    with contextlib.suppress(Exception):  # Not every overload or kind of tensor can be looked at.
        return module.watch(call)  # type: ignore[no-any-return]
    return None


def probe(execute: Callable[[], None], note: Note) -> None:
    modules = {entry.name: explanation(entry.name) for entry in pkgutil.iter_modules(explanations.__path__)}
    watchers = {name: module for name, module in modules.items() if hasattr(module, "watch")}
    noted: set[str] = set()

    def note_once(**facts: Any) -> None:
        if repr(facts) not in noted:
            noted.add(repr(facts))
            note(**facts)

    def look(call: Call) -> None:
        note_once(operator=call.name)
        for name, module in watchers.items():
            sight = sight_of(module, call)
            if sight is not None and (len(noted) < _MOST_NOTES or not sight.is_allowed):
                note_once(mechanism=name, **sight._asdict(), **call.place())

    if watching(execute, look):
        note(watched_to_the_end=True)
