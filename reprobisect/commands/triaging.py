"""`run`, `matrix`, `minimize`, `bisect` and `extract`."""

from pathlib import Path

from reprobisect.commands.session import watched, write_out
from reprobisect.environments import find_interpreter
from reprobisect.model import Status
from reprobisect.pipeline.keeping import kept_triage
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.sources import load
from reprobisect.render import as_json, reading, terminal
from reprobisect.render.files import OutFolder
from reprobisect.render.progress import TerminalProgress
from reprobisect.repro_store import Store


def run(source: str, settings: Settings, out: Path | None, wants_json: bool) -> int:
    request = load(source, settings, TerminalProgress())
    if settings.python:
        find_interpreter(settings.python)  # Bad usage must leave nothing in the store.
    folder = OutFolder(out, Path(source)) if out else None
    with Store(settings.home) as store, watched(settings) as (budget, progress):
        result = kept_triage(request, store, budget, progress, folder)
    if wants_json:
        write_out(as_json.dumps(result))
    else:
        terminal.console(stderr=True).print()
        resume = [("To go on", "run the same command again")] if result.stopped else []
        terminal.show(result, out or store.folder(result.id), terminal.console(), resume)
    return 0 if result.status is Status.REPRODUCED else 1


def extract(source: str, block: int | None = None, wants_json: bool = False) -> int:
    report = load(source, Settings(block=block), TerminalProgress()).report
    programs, screen = report.programs, terminal.console(stderr=True)
    if wants_json:
        write_out(reading.dumps(report))
        return 0 if programs else 1
    if not programs:
        screen.print("No Python program was found in the report.")
        return 1
    for repair in programs[0].repairs:
        screen.print(terminal.safe(f"repair: {repair}"), soft_wrap=True)
    if programs[0].gap:
        screen.print(terminal.safe(f"note: it {programs[0].gap.words}"), soft_wrap=True)
    write_out(programs[0].source)
    return 0
