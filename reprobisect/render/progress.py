"""Progress on stderr: one live line in a terminal, plain lines elsewhere."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable
from typing import Self

from reprobisect.model import Progress
from reprobisect.model.text import count, one_line, safe

_MOST_SILENCE_S = 9.0
_WORTH_TELLING_S = 5.0


class TerminalProgress(Progress):
    def __init__(self) -> None:
        self._is_live = sys.stderr.isatty()
        self._show_finding: Callable[[str, str], None] = _log
        self._start = time.monotonic()
        self._stage = self._activity = ""
        self._runs = 0
        self._waited = 0.0
        self._last_said = self._start
        self._ended = threading.Event()
        self._display = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if self._is_live:
            self._show_live_line()
        else:
            threading.Thread(target=self._break_silences, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._display.close()
        if self._waited >= _WORTH_TELLING_S:
            self._stage = ""
            self.say(f"{self._waited:.0f} s of this time went on waiting for the installs of other commands")

    def _show_live_line(self) -> None:
        from reprobisect.render.live_line import LiveLine  # Rich is slow to import, and a log has no use for it.

        line = LiveLine(lambda: self._prefix() + safe(one_line(self._activity)))
        self._show_finding = line.show_above
        self._display.callback(line.stop)

    def _break_silences(self) -> None:
        """A log has no spinner to show that work goes on."""
        while not self._ended.wait(self._last_said + _MOST_SILENCE_S - time.monotonic()):
            if time.monotonic() - self._last_said >= _MOST_SILENCE_S:
                self.say(f"still at work{f' ({self._activity})' if self._activity else ''}")

    def stage(self, name: str) -> None:
        self._stage, self._activity = name, ""

    def doing(self, activity: str) -> None:
        is_new, self._activity = activity != self._activity, activity
        if is_new and not self._is_live:
            self.say(activity)

    def say(self, finding: str) -> None:
        self._last_said = time.monotonic()
        self._show_finding(self._prefix(), safe(one_line(finding, 400)))

    def ran(self) -> None:
        self._runs += 1

    def waited(self, seconds: float) -> None:
        self._waited += seconds

    def _prefix(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        runs = f", {count(self._runs, 'run')}" if self._runs else ""
        return f"[{minutes}:{seconds:02}{runs}] {safe(self._stage) + ': ' if self._stage else ''}"


def _log(prefix: str, finding: str) -> None:
    sys.stderr.write(f"{prefix}{finding}\n")  # In one piece, since threads report side by side.
