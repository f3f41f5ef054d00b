"""A triage that is kept in the store as it goes, and that goes on from an interrupted one."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from reprobisect.bisect.patches.patch import Patch, Unusable
from reprobisect.model import Budget, Memo, Progress, Report, Result, Status, codec
from reprobisect.pipeline.folder_memo import FolderMemo
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.triage import Triage
from reprobisect.pipeline.workbench import Workbench, refuse_without_sandbox
from reprobisect.render.out_folder import OutFolder
from reprobisect.repro_store import Record, Store, fingerprints
from reprobisect.runner import Project


@dataclass(frozen=True)
class Request:
    report: Report
    settings: Settings
    issue: str | None = None
    """`owner/repo#N`, for a report that came from GitHub."""
    patch: Patch | Unusable | None = None
    project: Project | None = None

    @property
    def key(self) -> str:
        """The same for two requests whose runs would be the same. More time or more jobs change no answer."""
        places = [(self.project.root, self.project.launch)] if self.project else []
        return Memo.key(self.report.text, self.issue, self.recipe, *places, *filter(None, [self.patch]))

    @property
    def recipe(self) -> str:
        ignored = ("budget", "jobs", "home", "cache", "cache_gb", "allow_unsandboxed", "project")
        return json.dumps({name: value for name, value in codec.encode(self.settings).items() if name not in ignored})

    def refuse_if_unsafe(self) -> None:
        is_users_own = self.project is not None and bool(self.project.test or self.settings.project)
        if self.report.programs and (self.patch or not is_users_own):
            refuse_without_sandbox(self.settings)


def triage(
    request: Request,
    budget: Budget,
    progress: Progress,
    triage_id: str = "",
    memo: Memo | None = None,
    on_change: Callable[[Result], None] = lambda result: None,
    folder: Path | None = None,
) -> Result:
    request.refuse_if_unsafe()
    report = request.report
    unknown = Result(
        triage_id, report.name, report.title, Status.CANNOT_RUN, "The triage ended before it had a verdict."
    )
    with Workbench(request.settings, budget, progress, memo, request.project) as bench:
        return Triage(report, bench, unknown, on_change, request.patch, folder).run()


def kept_triage(
    request: Request, store: Store, budget: Budget, progress: Progress, out: OutFolder | None = None
) -> Result:
    request.refuse_if_unsafe()
    with store.begin(request.key, request.report, request.issue) as record:
        if record.resumed:
            progress.say(f"going on from the unfinished triage {record.id}")
        home = store.folder(record.id)
        folders = [OutFolder(home, is_ours=True), *filter(None, [out])]

        # What a project's runs print and compute is the project's, and so stays out of the store.
        memo = FolderMemo(request.settings.cache / "unfinished" / record.id) if request.project else record

        def keep(result: Result) -> None:
            unfinished = replace(result, stopped=result.stopped or "it was cut short")
            record.save(unfinished)
            for folder in folders:
                folder.write(unfinished, home)

        result = conclude(triage(request, budget, progress, record.id, memo, keep, home), request, record, store)
        for folder in folders:
            folder.write(result, home)
        if isinstance(memo, FolderMemo) and not result.stopped:
            memo.forget()
        return result


def conclude(result: Result, request: Request, record: Record, store: Store) -> Result:
    prints = fingerprints(result, request.report, request.issue)
    result = replace(result, id=record.id, duplicates=store.duplicates(prints, but=record.id))
    record.save(result, {"settings": request.recipe}, None if result.stopped else prints)
    return result
