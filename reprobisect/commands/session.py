"""What every long command starts with."""

import contextlib
import signal
import sys
from collections.abc import Iterator

from reprobisect.model import Budget, Progress
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.workbench import Workbench
from reprobisect.render.progress import TerminalProgress
from reprobisect.runner import Project


@contextlib.contextmanager
def watched(settings: Settings) -> Iterator[tuple[Budget, Progress]]:
    """The first Ctrl-C ends the budget, so that what is known is kept and shown. The second ends the process."""
    budget = Budget(settings.budget)

    def interrupt(number: int, _: object) -> None:
        budget.interrupt()
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with TerminalProgress() as progress:
            yield budget, progress
    finally:
        budget.interrupt()
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def workbench(settings: Settings, project: Project | None = None) -> Iterator[Workbench]:
    with watched(settings) as (budget, progress), Workbench(settings, budget, progress, project=project) as bench:
        yield bench


def write_out(text: str) -> None:
    """As UTF-8 whatever the locale, since programs and JSON are read by other tools."""
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.flush()
