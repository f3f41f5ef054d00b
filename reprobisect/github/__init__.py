"""Reading issues from GitHub, and keeping one comment on each."""

from reprobisect.github.client import Client
from reprobisect.github.comment import post_comment
from reprobisect.github.issues import (
    Issue,
    Thread,
    event_thread,
    issue_in_event,
    issue_thread,
    pull_request_to_verify,
    read_issue,
    search_issues,
)

__all__ = [
    "Client",
    "Issue",
    "Thread",
    "event_thread",
    "issue_in_event",
    "issue_thread",
    "post_comment",
    "pull_request_to_verify",
    "read_issue",
    "search_issues",
]
