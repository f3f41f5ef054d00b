"""`run`, `matrix`, `minimize`, `bisect` and `extract`."""

from pathlib import Path

from reprobisect.commands.session import watched, write_out
from reprobisect.intake import read_bytes, read_report
from reprobisect.keeping import Request, kept_triage
from reprobisect.model import Status
from reprobisect.model.text import one_line
from reprobisect.render import as_json, terminal
from reprobisect.render.files import OutFolder
from reprobisect.repro_store import Store
from reprobisect.settings import Settings


def load(source: str, settings: Settings) -> Request:
    data = read_bytes(source)
    name = "standard input" if source == "-" else one_line(source)
    return Request(read_report(data, name, [path.name for path in settings.shared]), settings)


def run(source: str, settings: Settings, out: Path | None, wants_json: bool) -> int:
    request = load(source, settings)
    folder = OutFolder(out, Path(source)) if out else None
    with Store(settings.home) as store, watched(settings) as (budget, progress):
        result = kept_triage(request, store, budget, progress, folder)
    if wants_json:
        write_out(as_json.dumps(result))
    else:
        terminal.console(stderr=True).print()
        terminal.show(result, out or store.folder(result.id), terminal.console())
    return 0 if result.status is Status.REPRODUCED else 1


def extract(source: str) -> int:
    programs, screen = load(source, Settings()).report.programs, terminal.console(stderr=True)
    if not programs:
        screen.print("No Python program was found in the report.")
        return 1
    for repair in programs[0].repairs:
        screen.print(terminal.safe(f"repair: {repair}"), soft_wrap=True)
    write_out(programs[0].source)
    return 0
