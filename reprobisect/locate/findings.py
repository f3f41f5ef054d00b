"""What the guest's probes note. Like all that a run sends back, it is untrusted."""

import contextlib
from collections.abc import Iterator
from typing import TypeVar

from msgspec import Struct

from reprobisect.model import Outcome, codec
from reprobisect.model.location import Gap, ModuleRow
from reprobisect.model.recording import Example, Recording

Noted = TypeVar("Noted")


class Line(Struct, frozen=True):
    file: str | None
    """None for the program itself."""
    number: int


class Place(Struct, frozen=True):
    own: Line | None
    library: Line | None
    module: str | None


class NamedPlace(Struct, frozen=True):
    name: str
    place: Place


class Found(Struct, frozen=True):
    place: Place
    gap: Gap
    operators: tuple[NamedPlace, ...]
    recording: Recording | None = None


class Finding(Struct, frozen=True):
    found: Found
    reference: str | None = None
    is_in_a_mode: bool = False
    call: int | None = None
    modules: tuple[ModuleRow, ...] = ()
    examples: tuple[Example, ...] = ()


def noted(outcome: Outcome, key: str, kind: type[Noted]) -> Iterator[Noted]:
    for note in outcome.notes:
        if note.get(key) is not None:
            with contextlib.suppress(ValueError):
                yield codec.decode(kind, note[key])


def last_noted(outcome: Outcome, key: str, kind: type[Noted]) -> Noted | None:
    return next(reversed(list(noted(outcome, key, kind))), None)


def has_noted(outcome: Outcome, key: str) -> bool:
    return any(note.get(key) for note in outcome.notes)
