"""What a program can be tried on."""

from contextlib import AbstractContextManager
from typing import Protocol

from reprobisect.model import Environment


class Target(Protocol):
    """A release or a nightly, a commit that is built, or files over a wheel: a commit's, a graft's or a patch's."""

    @property
    def key(self) -> str:
        """The same for two targets that would run the same code."""

    @property
    def label(self) -> str: ...

    def environment(self) -> AbstractContextManager[Environment]:
        """Raises Unavailable if there can be none."""
