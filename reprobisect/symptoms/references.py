"""The other builds against which a cost can be measured."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from reprobisect.model import Environment


@dataclass(frozen=True)
class Reference:
    label: str
    environment: Callable[[], AbstractContextManager[Environment]]
    """Raises UserError if there can be none."""


@dataclass(frozen=True)
class References:
    """Asked for only when a measurement needs them, since each may be a large download."""

    named: Callable[[], Reference | None] = lambda: None
    """The build that the user or the report calls good."""
    older: Callable[[], Iterable[Reference]] = tuple
    """A few older releases, the nearest first."""
