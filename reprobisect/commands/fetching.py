"""`fetch`. It runs no report, so it may hold a token where `sweep` must not."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from reprobisect import github
from reprobisect.commands.session import watched, write_out
from reprobisect.github.client import Refused
from reprobisect.github.issues import REPOSITORY
from reprobisect.intake import read_bytes
from reprobisect.model import UserError
from reprobisect.model.text import count
from reprobisect.pipeline.settings import Settings
from reprobisect.render.out_folder import OutFolder

_FILES = ["[0-9]*.json"]
_GONE = (404, 410)


def fetch(source: str, labels: Sequence[str], search: str | None, out: Path) -> None:
    if os.path.isfile(source):
        if labels or search:
            raise UserError(
                "--label and --search choose among a repository's issues; give owner/repo in place of a file"
            )
        _fetch_event(source, out)
    elif re.fullmatch(REPOSITORY, source, re.ASCII):
        _fetch_repository(source, labels, search, out)
    else:
        raise UserError(f"{source!r} is not a repository; write owner/repo, or give an event file")


def _fetch_event(file: str, out: Path) -> None:
    if (payload := github.issue_in_event(read_bytes(file))) is None:
        raise UserError(f"{file} is not an event of GitHub's; give the file that GITHUB_EVENT_PATH names")
    event = github.fetch_event(github.Client(), payload)
    OutFolder(out, _FILES).add({f"{event.thread.issue.number}.json": github.as_file(event)})
    write_out(f"Saved {event.thread.issue} in {out}.\n")


def _fetch_repository(repository: str, labels: Sequence[str], search: str | None, out: Path) -> None:
    client, folder, saved = github.Client(), OutFolder(out, _FILES), 0
    with watched(Settings()) as (budget, progress):
        for issue in github.search_issues(client, repository, labels, search, progress):
            budget.check()
            progress.doing(f"fetching {issue}")
            try:
                folder.add({f"{issue.number}.json": github.as_file(github.Event(github.issue_thread(client, issue)))})
                saved += 1
            except Refused as error:
                if error.status not in _GONE:
                    raise
                progress.say(f"passed over: {error}")
    write_out(f"Saved {count(saved, 'issue')} in {out}.\n")
