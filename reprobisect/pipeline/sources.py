"""From what the user names to a report: a file, standard input, an event, an issue or a stored case."""

import contextlib
import json
import os
from pathlib import Path

from reprobisect import github
from reprobisect.intake import read_bytes, read_proposal, read_report
from reprobisect.intake.repairs.launch import with_processes
from reprobisect.model import Claim, Program, Progress, Report, UserError, codec
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line
from reprobisect.pipeline import suite
from reprobisect.pipeline.recalling import as_it_was_asked, case_named
from reprobisect.pipeline.request import Origin, Request
from reprobisect.pipeline.settings import Settings, read_told
from reprobisect.projects import finding, pytest_node
from reprobisect.repro_store import Store


def load(source: str, settings: Settings, progress: Progress) -> Request:
    if triage := case_named(source, settings):
        request = _of_case(triage, settings, progress)
    else:
        request = suite.with_its_test(_read(source, settings, progress))
        if request.project or (request.named_test and request.named_test.checkout):
            request = replace(request, origin=Origin(source, Path.cwd()))
    if settings.program:
        request = _with_proposal(request, settings.program)
    return replace(request, report=with_processes(request.report, request.settings.nproc))


def _with_proposal(request: Request, file: Path) -> Request:
    settings, report = request.settings, request.report
    if settings.block or request.project:
        raise UserError("--program takes the place of a report's own program; leave out --block, and name no project")
    proposal = read_proposal(read_bytes(str(file)), str(file))
    available = [path.name for path in settings.shared]
    return replace(request, report=read_report(report.text, report.name, available, None, settings.package, proposal))


def _of_case(triage: str, now: Settings, progress: Progress) -> Request:
    with Store(now.home) as store:
        entry, settings = store.entry(triage), as_it_was_asked(triage, now, store)
        text, origin = store.document(triage, "report") or "", json.loads(store.document(triage, "origin") or "null")
        proposal = store.document(triage, "proposal")
        is_of_a_project = store.result(triage).project is not None
    if origin is not None:
        place = codec.decode(Origin, origin)
        with contextlib.chdir(place.folder):
            return replace(_read(place.source, settings, progress), origin=place)
    available = [path.name for path in settings.shared]
    report = read_report(text, entry.name, available, settings.block, settings.package, proposal or None)
    request = Request(report, settings, entry.issue)
    if not proposal:
        request = suite.with_its_test(request)
    if is_of_a_project and not request.named_test:
        raise UserError(f"the triage {entry.id} does not say where its test or script lies; name that instead")
    return request


def _read(source: str, settings: Settings, progress: Progress) -> Request:
    available = [path.name for path in settings.shared]
    if node := pytest_node.Node.named(source, settings.project is not None):
        return _of_test(node, source, settings)
    to_verify = None
    if issue := None if os.path.lexists(source) else github.Issue.named(source):
        thread = github.issue_thread(github.Client(settings.offline), issue)
    elif payload := github.issue_in_event(data := read_bytes(source)):
        event = github.read_event(github.Client(settings.offline), payload, progress)
        thread, to_verify = event.thread, event.to_verify
    else:
        return _of_file(data, source, settings)
    if settings.project:
        raise UserError("a report from GitHub is a stranger's, and may not read --project; leave that option out")
    settings = _as_maintainer_says(settings, thread, progress)
    report = read_report(thread.text, str(thread.issue), available, settings.block, settings.package)
    if not to_verify:
        return Request(report, settings, str(thread.issue))
    from reprobisect.pipeline.patches import asked_in_comment

    patch = asked_in_comment(thread.issue.repository, to_verify)
    return Request(report, settings, str(thread.issue), patch)


def _shown(source: str) -> str:
    return "standard input" if source == "-" else one_line(source.encode(errors="replace").decode())


def _under_test(settings: Settings) -> list[str]:
    """The top-level modules that must come from the build, even if the project has its own."""
    return ["torch", settings.package.replace("-", "_")]


def _of_test(node: pytest_node.Node, source: str, settings: Settings) -> Request:
    root = settings.project or finding.root_of_test(node.file)
    if of_pytorch := suite.of_a_checkout(node, root, _shown(source), settings):
        return of_pytorch
    project = node.project(root, _under_test(settings))
    program = Program(pytest_node.program_for(project))
    text = f"# {project.root}\n{program.source}"
    report = Report(_shown(source), one_line(str(project.test), 200), text, (program,), Claim(), is_script=True)
    return Request(report, settings, project=project)


def _of_file(data: bytes, source: str, settings: Settings) -> Request:
    entry = Path(source).resolve() if source.endswith(".py") else None
    project = finding.under(settings.project, entry, _under_test(settings)) if settings.project else None
    available = {path.name for path in settings.shared}
    available |= {part for place in (project.files if project else ()) for part in place.split("/")}
    report = read_report(data, _shown(source), available, settings.block, settings.package)
    sources = [program.source for program in report.programs]
    if entry and not project and report.is_script:
        project = finding.beside(entry, "\n".join(sources), _under_test(settings))
    project = finding.with_shared(project, settings.shared, sources)
    return Request(report, settings, project=project and finding.with_code(project, sources))


def _as_maintainer_says(settings: Settings, thread: github.Thread, progress: Progress) -> Settings:
    """The command line outranks a comment."""
    if thread.block is not None and settings.block is None:
        if not (thread.block.isascii() and thread.block.isdigit() and len(thread.block) < 6):
            raise UserError(f"a comment says --block {one_line(thread.block, 40)!r}; give the number of a program")
        settings = replace(settings, block=int(thread.block))
        progress.say(f"a maintainer's comment chooses program {settings.block}")
    if thread.bug is not None and settings.told is None:
        settings = replace(settings, bug=thread.bug)
        progress.say(f"a maintainer's comment says that the bug is: {read_told(thread.bug).sign}")
    return settings
