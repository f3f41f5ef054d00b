"""A triage that adds to its case in the store, and is kept there as it goes."""

from reprobisect.case import Case
from reprobisect.model import Budget, Progress, Result, Stopped
from reprobisect.model.copying import replace
from reprobisect.pipeline import suite
from reprobisect.pipeline.folder_memo import FolderMemo
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.start import Start
from reprobisect.pipeline.triage import Triage
from reprobisect.pipeline.work import Work
from reprobisect.pipeline.workbench import Workbench
from reprobisect.render.out_folder import OutFolder
from reprobisect.render.view import result_of
from reprobisect.repro_store import Record, Store, fingerprints
from reprobisect.runner import Secrets

_CUT_SHORT = "it was cut short"


def triage(request: Request, budget: Budget, progress: Progress) -> Case:
    """With no store, as on a worker of a cluster."""
    request = suite.fetched(request, budget, progress)
    request.refuse_if_unsafe()
    report = request.report
    with Workbench(request.settings, budget, progress, request.project) as bench:
        case = Case("", report.name, report.title, report.claim.summary)
        return Triage(case).run(Work(request, bench, Start(report, bench)))


def kept_triage(
    request: Request, store: Store, budget: Budget, progress: Progress, out: OutFolder | None = None
) -> Result:
    request = suite.fetched(request, budget, progress)
    request.refuse_if_unsafe()
    with Workbench(request.settings, budget, progress, request.project) as bench:
        start = Start(request.report, bench)
        key = _key_of_its_start(request, start)
        report = replace(request.report, text=bench.secrets.masked(request.report.text))
        with store.begin(request.key, key, report, request.issue, is_anew=request.settings.again) as record:
            return _added_to(record, Work(request, bench, start, store.folder(record.id)), store, out)


def _key_of_its_start(request: Request, start: Start) -> str | None:
    """None if the work is stopped before that is known. The triage will then meet the same end, and keep it."""
    if not request.report.programs:
        return request.key
    start.bench.progress.stage("reproduce")
    try:
        with start.bench.budget.cuttable():
            start.good()  # A wrong version is refused before anything is installed.
            return request.key_on(start.home(), start.bench.runner.sandbox.gpu)
    except Stopped:
        return None


def _added_to(record: Record, work: Work, store: Store, out: OutFolder | None) -> Result:
    request, bench, home = work.request, work.bench, store.folder(record.id)
    if record.resumed:
        bench.progress.say(f"going on from the unfinished triage {record.id}")
    # What a project's runs print and compute is the project's, and so stays out of the store.
    project_memo = FolderMemo(request.settings.cache / "unfinished" / record.id) if request.project else None
    bench.memo.keep_in(project_memo or record)
    folders = [OutFolder(home, is_ours=True), *filter(None, [out])]

    def write(case: Case) -> Result:
        result = result_of(case)
        for folder in folders:
            folder.write(result, home)
        return result

    def keep(case: Case) -> None:
        unfinished = replace(_without(bench.secrets, case), stopped=case.stopped or _CUT_SHORT)
        record.save(unfinished, request.documents)
        write(unfinished)

    case = Triage(replace(record.case, report=request.report.name), keep).run(work)
    if (
        not case.stopped and case.start and case.start.executable != work.home().executable
    ):  # It has moved to the report's own Python.
        record.starts_at(request.key_on(case.start, bench.runner.sandbox.gpu))
    if project_memo and not case.stopped:
        project_memo.forget()
    return write(conclude(_without(bench.secrets, case), request, record, store))


def _without(secrets: Secrets, case: Case) -> Case:
    """The program itself may hold one. Masked, it need not show the bug, so a later command reproduces that again."""
    masked = secrets.masked_in(case)
    if masked.reproduction and masked.bug and case.bug and masked.bug.repro != case.bug.repro:
        return replace(masked, reproduction=replace(masked.reproduction, bug=None), explaining=None)
    return masked


def conclude(case: Case, request: Request, record: Record, store: Store) -> Case:
    prints = fingerprints(result_of(case), request.report, request.issue)
    case = replace(case, id=record.id, duplicates=store.duplicates(prints, but=record.id))
    record.save(case, request.documents, None if case.stopped else prints)
    return case
