"""`list`, `show`, `recheck` and `sweep`."""

import contextlib
import json
import re
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from reprobisect import backlog, github
from reprobisect.backlog.recheck import GROUPS
from reprobisect.commands.commenting import body_of
from reprobisect.commands.options import Form
from reprobisect.commands.session import watched, write_out
from reprobisect.environments import find_interpreter
from reprobisect.github.issues import REPOSITORY
from reprobisect.model import UserError, codec
from reprobisect.pipeline.settings import Settings
from reprobisect.render import as_json, short_json, tables, terminal, words
from reprobisect.render.files import files_of
from reprobisect.render.out_folder import OutFolder
from reprobisect.render.progress import TerminalProgress
from reprobisect.repro_store import Entry, Store

_PAGE = 50


def list_triages(
    settings: Settings,
    status: str | None,
    mode: str | None,
    text: str | None,
    rechecked: str | None,
    limit: int | None,
    wants_json: bool,
) -> None:
    most = limit or (-1 if wants_json or limit == 0 else _PAGE)
    with Store(settings.home) as store:
        entries = store.entries(status, mode, text, most, rechecked=rechecked)
        if wants_json:
            write_out(json.dumps(codec.encode(entries), indent=2) + "\n")
            return
        rows = [_listed(entry, store) for entry in entries]
    if rows:
        tables.show_titled(["id", "date", "status", "mode", "version", "last recheck", "report", "title"], rows)
        write_out(f"The newest {most}; --limit 0 shows all.\n" if len(rows) == most else "")
    elif status or mode or text or rechecked:
        write_out("No triage matches.\n")
    else:
        write_out("The store is empty; `reprobisect run` fills it.\n")


def _listed(entry: Entry, store: Store) -> list[str]:
    last = entry.last_recheck
    return [
        entry.id,
        entry.started[:10],
        entry.status if entry.finished else "unfinished",
        entry.mode or "",
        entry.version or "",
        f"{last.verdict} on {last.version}" if last else "",
        entry.name,
        entry.title or words.title(store.result(entry.id)),
    ]


def show(settings: Settings, triage: str, out: Path | None, form: Form) -> None:
    with Store(settings.home) as store:
        result, rechecks = store.result(triage), store.rechecks(triage)
        twins = store.later_duplicates(result)
    if out:
        OutFolder(out, [*files_of(result), *(f"{folder.name}/**/*" for folder in result.folders)]).write(
            result, store.folder(result.id)
        )
    folder = out or store.folder(result.id)
    if form is Form.SHORT_JSON:
        write_out(short_json.dumps(result, folder))
        return
    if form is Form.JSON:
        known = {"rechecks": rechecks, "later_duplicates": twins}
        since = {key: codec.encode(entries) for key, entries in known.items() if entries}
        write_out(json.dumps(as_json.to_json(result) | since, indent=2) + "\n")
        return
    remarks = [("Seen again in", words.twin(twin)) for twin in twins]
    remarks += [("Rechecked", f"{later.verdict} on {later.version} ({later.at[:10]})") for later in rechecks[-5:]]
    terminal.show(result, folder if (folder / "result.json").exists() else None, terminal.console(), remarks)


def recheck(
    settings: Settings, ids: Sequence[str], bisect: bool, comment: bool, out: Path | None, wants_json: bool
) -> int:
    if settings.offline and comment:
        raise UserError("--comment writes to GitHub, which --offline does not; leave one of them out")
    if settings.python and (bisect or comment):
        raise UserError("--bisect and --comment speak of published builds; give --torch in place of --python")
    folder = OutFolder(out, ["recheck.json", "recheck.md", "changed/*.json"]) if out else None
    version = settings.package_version or settings.torch or "latest"
    changes = []
    with Store(settings.home) as store, watched(settings) as (budget, progress):
        for change in backlog.recheck(ids, version, settings, store, budget, progress, bisect):
            changes.append(change)
            issue = github.Issue.named(change.entry.issue or "") if change.is_new else None
            if issue and folder:
                folder.add({f"changed/{issue.number}.json": as_json.dumps(change.result)})
            if issue and comment:
                try:
                    progress.say(github.post_comment(github.Client(), issue, body_of(change.result, issue)))
                except UserError as error:
                    progress.say(f"no comment on {issue}: {error}")
    changes.sort(key=lambda change: GROUPS.index(change.group))
    data = [
        {
            "id": change.entry.id,
            "report": change.entry.name,
            "issue": change.entry.issue,
            "group": change.group,
            "version": change.probe and change.probe.version,
            "verdict": change.probe and change.probe.verdict,
            "changed": change.is_new,
            "detail": change.detail,
        }
        for change in changes
    ]
    rows = [
        [c.group, c.entry.id, c.probe.label if c.probe else "", _named(c.entry.name, c.entry.title), c.detail]
        for c in changes
    ]
    _present("recheck", ["group", "id", "on", "report", "detail"], rows, data, folder, wants_json)
    return int(any(change.probe is None for change in changes))


def sweep(
    settings: Settings,
    source: str,
    labels: Sequence[str],
    search: str | None,
    limit: int | None,
    ray_address: str | None,
    out: Path | None,
    wants_json: bool,
) -> int:
    if settings.python and not ray_address:
        find_interpreter(settings.python)  # One error, not one for each report.
    folder = OutFolder(out, ["sweep.json", "sweep.md"]) if out else None
    reports = _reports(source, labels, search, limit, settings, ignored=out)
    # Ray tells of lost nodes on stdout, which is for the table.
    with Store(settings.home) as store, watched(settings) as (budget, progress), contextlib.redirect_stdout(sys.stderr):
        found = backlog.sweep(reports, settings, store, budget, progress, ray_address)
    rows = [[row.group, row.id or "", _named(row.report, row.title), row.detail] for row in found]
    _present("sweep", ["group", "id", "report", "detail"], rows, codec.encode(found), folder, wants_json)
    return int(any(row.group == "not triaged" for row in found))


def _named(report: str, title: str) -> str:
    """An issue's number says nothing by itself."""
    return f"{report} {title}".strip() if re.fullmatch(rf"{REPOSITORY}#\d+", report) else report


def _reports(
    source: str, labels: Sequence[str], search: str | None, limit: int | None, settings: Settings, ignored: Path | None
) -> list[str]:
    if Path(source).is_dir():
        if labels or search:
            raise UserError(
                "--label and --search choose among a repository's issues; give owner/repo, or leave them out"
            )
        files = (
            path
            for path in sorted(Path(source).rglob("*"))
            if path.is_file() and not (ignored and path.resolve().is_relative_to(ignored.resolve()))
        )
        reports = [
            str(path)
            for path in files
            if not any(part.startswith((".", "__")) for part in path.relative_to(source).parts)
        ][:limit]
    elif re.fullmatch(REPOSITORY, source, re.ASCII) and not Path(source).exists():
        issues = github.search_issues(github.Client(settings.offline), source, labels, search, TerminalProgress())
        reports = [str(issue) for issue in islice(issues, limit)]
    else:
        raise UserError(f"{source} is neither a folder nor owner/repo; give one of those, or use `run` for one report")
    if not reports:
        raise UserError(
            f"{source} has no reports{' that match' if labels or search else ''}; check the name and the filters"
        )
    return reports


def _present(
    name: str, headings: Sequence[str], rows: tables.Rows, data: object, folder: OutFolder | None, wants_json: bool
) -> None:
    as_text = json.dumps(data, indent=2) + "\n"
    if folder:
        folder.add(
            {f"{name}.json": as_text, f"{name}.md": f"{tables.totals(rows)}\n\n{tables.as_markdown(headings, rows)}"}
        )
    if wants_json:
        write_out(as_text)
    elif rows:
        tables.show(headings, rows)
        write_out(f"\n{tables.totals(rows)}\n")
    else:
        write_out("The store has no reproduced triage; `reprobisect run` adds them.\n")
