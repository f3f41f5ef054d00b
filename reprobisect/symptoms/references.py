"""The other builds against which a cost can be measured."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from msgspec import Struct

from reprobisect.model import Environment


class Reference(Struct, frozen=True):
    label: str
    environment: Callable[[], AbstractContextManager[Environment]]
    """Raises UserError if there can be none."""


class References(Struct, frozen=True):
    """Asked for only when a measurement needs them, since each may be a large download."""

    named: Callable[[], Reference | None] = lambda: None
    """The build that the user or the report calls good."""
    older: Callable[[], Iterable[Reference]] = tuple
    """A few older releases, the nearest first."""
