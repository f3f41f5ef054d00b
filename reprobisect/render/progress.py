"""Progress on stderr: one live line in a terminal, plain lines elsewhere."""

import contextlib
import threading
import time
from typing import Self

from rich.text import Text

from reprobisect.model import Progress
from reprobisect.model.text import count, one_line
from reprobisect.render.terminal import console, safe

_MOST_SILENCE_S = 9.0
_WORTH_TELLING_S = 5.0


class TerminalProgress(Progress):
    def __init__(self) -> None:
        self._screen = console(stderr=True)
        self._start = time.monotonic()
        self._stage = self._activity = ""
        self._runs = 0
        self._waited = 0.0
        self._last_said = self._start
        self._ended = threading.Event()
        self._display = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if self._screen.is_terminal:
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
        from rich.live import Live
        from rich.spinner import Spinner

        spinner = Spinner("dots")

        def line() -> Spinner:
            spinner.text = Text(self._prefix() + safe(one_line(self._activity)), no_wrap=True, overflow="ellipsis")
            return spinner

        live = Live(
            console=self._screen, get_renderable=line, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        live.start(refresh=True)
        self._display.callback(live.stop)

    def _break_silences(self) -> None:
        """A log has no spinner to show that work goes on."""
        while not self._ended.wait(self._last_said + _MOST_SILENCE_S - time.monotonic()):
            if time.monotonic() - self._last_said >= _MOST_SILENCE_S:
                self.say(f"still at work{f' ({self._activity})' if self._activity else ''}")

    def stage(self, name: str) -> None:
        self._stage, self._activity = name, ""

    def doing(self, activity: str) -> None:
        is_new, self._activity = activity != self._activity, activity
        if is_new and not self._screen.is_terminal:
            self.say(activity)

    def say(self, finding: str) -> None:
        self._last_said = time.monotonic()
        self._screen.print(Text.assemble((self._prefix(), "dim"), safe(one_line(finding, 400))), soft_wrap=True)

    def ran(self) -> None:
        self._runs += 1

    def waited(self, seconds: float) -> None:
        self._waited += seconds

    def _prefix(self) -> str:
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        runs = f", {count(self._runs, 'run')}" if self._runs else ""
        return f"[{minutes}:{seconds:02}{runs}] {safe(self._stage) + ': ' if self._stage else ''}"
