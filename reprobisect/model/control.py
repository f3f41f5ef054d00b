"""How long work is watched and stopped."""

import contextlib
import hashlib
import math
import threading
import time
from collections.abc import Iterator


class UserError(Exception):
    """Something the user can mend. The message is one line, with the cause and the remedy."""


class Stopped(Exception):
    """The budget ran out, or the user interrupted. Whoever catches this keeps what is known so far."""


class Budget:
    """The time left to a command. Every wait polls it, so that one flag stops all threads."""

    def __init__(self, seconds: float | None = None) -> None:
        self._deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        self._interrupted = False
        self._may_cut = False

    def interrupt(self) -> None:
        self._interrupted = True

    @property
    def spent(self) -> str | None:
        """Why work must stop, if it must."""
        if self._interrupted:
            return "interrupted"
        return "the budget ran out" if time.monotonic() >= self._deadline else None

    def check(self) -> None:
        if why := self.spent:
            if threading.current_thread() is threading.main_thread():
                self._may_cut = False  # What follows is cleaning up.
            raise Stopped(why)

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    @contextlib.contextmanager
    def cuttable(self) -> Iterator[None]:
        """Work that can bear `Stopped` at any point, as it bears being killed."""
        self._may_cut = True
        try:
            yield
        finally:
            self._may_cut = False

    def cut(self) -> None:
        """For a signal's handler, where the main thread computes for too long to have polled."""
        if self._may_cut:
            self.check()


class Progress:
    """Where work tells what it is doing. This one tells nobody."""

    def stage(self, name: str) -> None:
        """A stage begins."""

    def doing(self, activity: str) -> None:
        """What is under way; the next call replaces it."""

    def say(self, finding: str) -> None:
        """Something worth keeping on the screen."""

    def ran(self) -> None:
        """One more run has ended."""

    def waited(self, seconds: float) -> None:
        """That long went on waiting for another command."""


class Memo:
    """What an interrupted triage had already learnt. This one forgets at once."""

    @staticmethod
    def key(*parts: object) -> str:
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    def get(self, key: str) -> str | None:
        return None

    def put(self, key: str, value: str) -> None:
        """Keep it until the triage ends."""
