"""Reading issues from GitHub, and keeping one comment on each."""

from reprobisect.github.client import Client
from reprobisect.github.comment import post_comment
from reprobisect.github.issues import Issue, issue_in_event, read_event, read_issue, search_issues

__all__ = ["Client", "Issue", "issue_in_event", "post_comment", "read_event", "read_issue", "search_issues"]
