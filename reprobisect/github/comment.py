"""The one comment on an issue, and its labels."""

from collections.abc import Sequence

from reprobisect.github.client import Client, Refused
from reprobisect.github.issues import MARKER, Issue, comments_on
from reprobisect.model import UserError

MOST_CHARACTERS = 65_536 - len(MARKER) - 100
_WORKFLOW_AUTHOR = "github-actions[bot]"


def post_comment(client: Client, issue: Issue, body: str, labels: Sequence[str] = ()) -> str:
    """Edits the comment if it is there. Returns what was done."""
    if not client.has_token:
        raise UserError("commenting needs a token; set GITHUB_TOKEN, or pass --dry-run")
    author = _author(client)
    try:
        done = _put(client, issue, body, author)
    except Refused as error:
        if error.status < 500:
            raise
        done = _put(client, issue, body, author)  # It may have arrived all the same, which this finds out.
    if labels:
        client.request("POST", f"{issue.path}/labels", f"the labels of {issue}", {"labels": list(labels)})
    return done


def _author(client: Client) -> str | None:
    """A workflow's or an app's token may not ask who it is."""
    try:
        return str(client.get("user", "the token's owner")["login"])
    except Refused as error:
        if error.status not in (403, 404):
            raise
        return None


def _put(client: Client, issue: Issue, body: str, author: str | None) -> str:
    content = {"body": f"{MARKER}\n{body}"}
    for comment in comments_on(client, issue):
        # Anybody can paste the marker, so the author counts too.
        user = comment.get("user") or {}
        is_ours = user.get("login") == (author or _WORKFLOW_AUTHOR) or (author is None and user.get("type") == "Bot")
        if is_ours and str(comment.get("body")).startswith(MARKER):
            client.request(
                "PATCH",
                f"repos/{issue.repository}/issues/comments/{int(comment['id'])}",
                f"the comment on {issue}",
                content,
            )
            return f"Edited the comment on {issue}."
    client.request("POST", f"{issue.path}/comments", f"the comments on {issue}", content)
    return f"Commented on {issue}."
