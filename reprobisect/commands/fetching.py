"""`fetch`. It runs no report, so it may hold a token where `sweep` must not."""

import re
from collections.abc import Sequence
from pathlib import Path

from reprobisect import github
from reprobisect.commands.session import watched, write_out
from reprobisect.github.client import Refused
from reprobisect.github.issues import REPOSITORY
from reprobisect.github.saved import as_event
from reprobisect.model import UserError
from reprobisect.model.text import count
from reprobisect.pipeline.settings import Settings
from reprobisect.render.out_folder import OutFolder

_GONE = (404, 410)


def fetch(repository: str, labels: Sequence[str], search: str | None, out: Path) -> None:
    if not re.fullmatch(REPOSITORY, repository, re.ASCII):
        raise UserError(f"{repository!r} is not a repository; write owner/repo")
    client, folder, saved = github.Client(), OutFolder(out, ["[0-9]*.json"]), 0
    with watched(Settings()) as (budget, progress):
        for issue in github.search_issues(client, repository, labels, search):
            budget.check()
            progress.doing(f"fetching {issue}")
            try:
                folder.add({f"{issue.number}.json": as_event(github.issue_thread(client, issue))})
                saved += 1
            except Refused as error:
                if error.status not in _GONE:
                    raise
                progress.say(f"passed over: {error}")
    write_out(f"Saved {count(saved, 'issue')} in {out}.\n")
