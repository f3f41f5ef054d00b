"""An issue as a file, for a job that has no token."""

import json
from collections.abc import Mapping
from typing import Any

from reprobisect.github.issues import Thread

_CHOICES = "reprobisect"


def as_event(thread: Thread) -> str:
    """An event whose issue has the whole thread as its body, so that reading it takes no request."""
    heading, _, body = thread.text.partition("\n\n")
    event = {
        "repository": {"full_name": thread.issue.repository},
        "issue": {"number": thread.issue.number, "title": heading.removeprefix("# "), "body": body, "comments": 0},
        _CHOICES: {"block": thread.block, "bug": thread.bug},
    }
    return json.dumps(event, indent=2) + "\n"


def choices_in(event: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """The `--block` and `--bug` that a maintainer's comment gave, if this event is a saved issue."""
    choices = event.get(_CHOICES)
    block, bug = (choices.get("block"), choices.get("bug")) if isinstance(choices, dict) else (None, None)
    return None if block is None else str(block), None if bug is None else str(bug)
