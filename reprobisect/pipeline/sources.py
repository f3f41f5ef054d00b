"""From what the user names to a report: a file, standard input, an event or an issue."""

import os

from reprobisect import github
from reprobisect.intake import read_bytes, read_report
from reprobisect.model import Progress
from reprobisect.model.text import one_line
from reprobisect.pipeline.keeping import Request
from reprobisect.pipeline.settings import Settings


def load(source: str, settings: Settings, progress: Progress) -> Request:
    issue = None if os.path.lexists(source) else github.Issue.named(source)
    if issue:
        issue, text = github.read_issue(github.Client(), issue)
        data = text.encode(errors="replace")
    elif event := github.issue_in_event(data := read_bytes(source)):
        issue, text = github.read_event(github.Client(), event, progress)
        data = text.encode(errors="replace")
    name = str(issue or ("standard input" if source == "-" else one_line(source.encode(errors="replace").decode())))
    return Request(
        read_report(data, name, [path.name for path in settings.shared]), settings, str(issue) if issue else None
    )
