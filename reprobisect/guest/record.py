"""A probe that sees what `values` sees, as it would be printed, and each error that arrives at a marked `except`."""

from __future__ import annotations

import builtins
import collections
import sys
from typing import Any, Callable

from . import values
from .program import Note, describe_chain

DESCRIBED_ERRORS = 8


def probe(execute: Callable[[], None], note: Note) -> None:
    arrivals: collections.Counter[int] = collections.Counter()

    def handling(attempt: int, kinds: Any) -> Any:
        error = sys.exc_info()[1]
        arrivals[attempt] += 1
        if isinstance(error, Exception) and arrivals[attempt] <= DESCRIBED_ERRORS:
            note(attempt=attempt, caught=describe_chain(error))
        return kinds

    builtins._handling_ = handling  # type: ignore[attr-defined]
    values.probe(execute, note, lambda value: {**values.describe(value), "shown": str(value)[:4000]})
