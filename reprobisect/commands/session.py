"""What every long command starts with."""

import contextlib
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from reprobisect.model import Budget, Progress, Stopped
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.workbench import Workbench
from reprobisect.render.progress import TerminalProgress
from reprobisect.runner import Project

_GRACE_S = 2
_TO_NOTICE_S = 0.5
"""Every wait polls the budget more often than this. What has not stopped by then is cut off."""
_LONGEST_ALARM_S = 10**6


@contextlib.contextmanager
def reading(settings: Settings) -> Iterator[Budget]:
    """Starts the budget. Nothing is stored yet, so a wait for GitHub or a long parse can be cut off anywhere."""

    def stop(*_: object) -> None:
        raise Stopped("the budget ran out while the report was read; give a larger --budget")

    before = signal.signal(signal.SIGALRM, stop)
    signal.alarm(0 if settings.budget is None else int(min(settings.budget, _LONGEST_ALARM_S)) + _GRACE_S)
    try:
        yield Budget(settings.budget)
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


@contextlib.contextmanager
def watched(settings: Settings, begun: Budget | None = None) -> Iterator[tuple[Budget, Progress]]:
    """The first Ctrl-C ends the budget, so that what is known is kept and shown. The second ends the process."""
    budget = begun or Budget(settings.budget)

    def interrupt(number: int, _: object) -> None:
        budget.interrupt()
        signal.signal(number, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, _TO_NOTICE_S, _TO_NOTICE_S)

    before = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    before[signal.SIGALRM] = signal.signal(signal.SIGALRM, lambda *_: budget.cut())
    signal.setitimer(signal.ITIMER_REAL, min(budget.seconds_left, _LONGEST_ALARM_S) + _TO_NOTICE_S, _TO_NOTICE_S)
    try:
        with TerminalProgress() as progress:
            yield budget, progress
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        budget.interrupt()
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def workbench(settings: Settings, project: Project | None = None, lent: tuple[Path, ...] = ()) -> Iterator[Workbench]:
    with (
        watched(settings) as (budget, progress),
        Workbench(settings, budget, progress, project=project, lent=lent) as bench,
    ):
        yield bench


def write_out(text: str) -> None:
    """As UTF-8 whatever the locale, since programs and JSON are read by other tools."""
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.flush()
