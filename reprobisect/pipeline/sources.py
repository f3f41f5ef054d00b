"""From what the user names to a report: a file, standard input, an event or an issue."""

import os
from dataclasses import replace

from reprobisect import github
from reprobisect.github.saved import choices_in
from reprobisect.intake import read_bytes, read_report
from reprobisect.model import Progress, UserError
from reprobisect.model.text import one_line
from reprobisect.pipeline.keeping import Request
from reprobisect.pipeline.patches import asked_in_comment
from reprobisect.pipeline.settings import Settings, read_told


def load(source: str, settings: Settings, progress: Progress) -> Request:
    available = [path.name for path in settings.shared]
    to_verify = None
    if issue := None if os.path.lexists(source) else github.Issue.named(source):
        thread = github.issue_thread(github.Client(), issue)
    elif event := github.issue_in_event(data := read_bytes(source)):
        thread = github.event_thread(github.Client(), event, progress)
        block, bug = choices_in(event)
        to_verify = github.pull_request_to_verify(event)
        thread = replace(thread, block=thread.block or block, bug=thread.bug or bug)
    else:
        name = "standard input" if source == "-" else one_line(source.encode(errors="replace").decode())
        return Request(read_report(data, name, available, settings.block), settings)
    settings = _as_maintainer_says(settings, thread, progress)
    report = read_report(thread.text, str(thread.issue), available, settings.block)
    patch = asked_in_comment(github.Issue(thread.issue.repository, to_verify)) if to_verify else None
    return Request(report, settings, str(thread.issue), patch)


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
