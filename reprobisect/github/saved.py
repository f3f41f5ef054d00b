"""An issue as a file, for a job that has no token."""

import json

from reprobisect.github.client import Client
from reprobisect.github.issues import Issue, read_issue


def as_event(client: Client, issue: Issue) -> str:
    """An event whose issue has the whole thread as its body, so that reading it takes no request."""
    issue, thread = read_issue(client, issue)
    heading, _, body = thread.partition("\n\n")
    fields = {"number": issue.number, "title": heading.removeprefix("# "), "body": body, "comments": 0}
    return json.dumps({"repository": {"full_name": issue.repository}, "issue": fields}, indent=2) + "\n"
