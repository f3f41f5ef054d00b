"""How long work is watched and stopped."""

import hashlib
import math
import time


class UserError(Exception):
    """Something the user can mend. The message is one line, with the cause and the remedy."""


class Stopped(Exception):
    """The budget ran out, or the user interrupted. Whoever catches this keeps what is known so far."""


class Budget:
    """The time left to a command. Every wait polls it, so that one flag stops all threads."""

    def __init__(self, seconds: float | None = None) -> None:
        self._deadline = time.monotonic() + (math.inf if seconds is None else seconds)
        self._interrupted = False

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
            raise Stopped(why)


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
