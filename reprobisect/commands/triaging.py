"""`run`, `matrix`, `minimize`, `bisect`, `verify` and `extract`."""

import sys
from pathlib import Path

from reprobisect.commands import session
from reprobisect.commands.options import Form
from reprobisect.commands.session import write_out
from reprobisect.environments import find_interpreter
from reprobisect.model import Budget, Result, Status, UserError, Verdict
from reprobisect.model.copying import replace
from reprobisect.model.text import safe
from reprobisect.pipeline.keeping import kept_triage
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.sources import load
from reprobisect.render import as_json, patches
from reprobisect.render.files import planned_for
from reprobisect.render.out_folder import OutFolder
from reprobisect.render.progress import TerminalProgress
from reprobisect.repro_store import Store
from reprobisect.rewrite import Repro


def run(source: str, settings: Settings, out: Path | None, form: Form) -> int:
    with session.reading(settings) as budget:
        request = load(source, settings, TerminalProgress())
    result = _triaged(request, source, out, budget)
    _show(result, settings, out, form)
    return 0 if result.status is Status.REPRODUCED else 1


def verify(
    source: str, file: str | None, pull_request: str | None, settings: Settings, out: Path | None, form: Form
) -> int:
    from reprobisect.pipeline.patches import from_file, from_option

    if (file is None) == (pull_request is None):
        raise UserError("verify needs one patch; give either --patch FILE or --pr N")
    if source == file == "-":
        raise UserError("the report and the patch cannot both come from standard input; save one to a file")
    with session.reading(settings) as budget:
        request = load(source, settings, TerminalProgress())
        patch = (
            from_file(file, settings) if file is not None else from_option(pull_request or "", request.issue, settings)
        )
    result = _triaged(replace(request, patch=patch), source, out, budget)
    if result.patch and result.patch.applied_to is None:
        raise UserError(patches.refusal(result.patch))
    _show(result, settings, out, form)
    return 0 if result.patch and result.patch.verdict is Verdict.PASS else 1


def _triaged(request: Request, source: str, out: Path | None, begun: Budget) -> Result:
    settings = request.settings
    if settings.python:
        find_interpreter(settings.python)  # Bad usage must leave nothing in the store.
    planned = planned_for(settings.stages, request.patch is not None, request.project is not None)
    is_read_from_it = request.report.name == source
    if out and is_read_from_it and any(Path(source).resolve() == (out / name).resolve() for name in planned):
        raise UserError(f"--out {out} would overwrite the report {Path(source).name}; choose another folder")
    folder = OutFolder(out, planned) if out else None
    with Store(settings.home) as store, session.watched(settings, begun) as (budget, progress):
        return kept_triage(request, store, budget, progress, folder)


def _show(result: Result, settings: Settings, out: Path | None, form: Form) -> None:
    from reprobisect.render import short_json, terminal

    with Store(settings.home) as store:
        folder = out or store.folder(result.id)
    if form is Form.JSON:
        write_out(as_json.dumps(result))
    elif form is Form.SHORT_JSON:
        write_out(short_json.dumps(result, folder))
    else:
        terminal.console(stderr=True).print()
        resume = [("To go on", "run the same command again")] if result.stopped else []
        terminal.show(result, folder, terminal.console(), resume)


def extract(source: str, block: int | None = None, wants_json: bool = False) -> int:
    from reprobisect.render import reading

    report = load(source, Settings(block=block), TerminalProgress()).report
    programs = report.programs
    if wants_json:
        write_out(reading.dumps(report))
        return 0 if programs else 1
    if not programs:
        print("No Python program was found in the report.", file=sys.stderr)
        return 1
    for repair in programs[0].repairs:
        print(safe(f"repair: {repair}"), file=sys.stderr)
    if programs[0].gap:
        print(safe(f"note: it {programs[0].gap.words}"), file=sys.stderr)
    write_out(Repro(programs[0].source, launch=programs[0].launch).render())
    return 0
