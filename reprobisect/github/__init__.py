"""Reading issues from GitHub, and keeping one comment on each."""

from reprobisect.github.client import Client
from reprobisect.github.comment import post_comment
from reprobisect.github.events import Event, PullRequest, as_file, fetch_event, issue_in_event, read_event
from reprobisect.github.issues import Issue, Thread, issue_thread
from reprobisect.github.search import search_issues

__all__ = [
    "Client",
    "Event",
    "Issue",
    "PullRequest",
    "Thread",
    "as_file",
    "fetch_event",
    "issue_in_event",
    "issue_thread",
    "post_comment",
    "read_event",
    "search_issues",
]
