"""Where a program does something whose result is left open, such as writing twice to one index."""

import contextlib

from msgspec import Struct

from reprobisect.model import Outcome, codec

PROBE = "mechanisms"


class Sight(Struct, frozen=True):
    mechanism: str
    """The name of the explanation that it would be."""
    is_allowed: bool
    """The operator gave one of the results that it may give."""
    lines: tuple[int, ...]
    """The program's, outermost first."""
    end: tuple[int, int] | None = None
    """The line and the column, in bytes, at which the innermost expression ends."""
    outside: int = 0
    """How many of the lines lie outside the code that is compiled."""
    dtype: str = ""
    may_come_of_a_fault: bool = False


def sights_in(outcome: Outcome) -> list[Sight]:
    sights = []
    for note in outcome.notes:
        with contextlib.suppress(ValueError):
            sights.append(codec.decode(Sight, note))
    return [sight for sight in sights if sight.lines]
