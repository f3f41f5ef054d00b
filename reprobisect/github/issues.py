"""An issue and its comments as one text."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from reprobisect.github.client import Client
from reprobisect.model import Progress, UserError

MARKER = "<!-- reprobisect -->"
REPOSITORY = r"[A-Za-z0-9][\w-]{0,38}/(?!\.\.?(?![\w.-]))[\w.-]{1,100}"
_COMMAND = re.compile(r"\s*/reprobisect\b([^\r\n]{0,1000})")
_OPTION = re.compile(r"""--(block|bug)[ =]+((?:'[^']*'|"[^"]*"|[^\s'"])+)""")
_VERIFY = re.compile(r"\s+verify\s+#?(\d{1,9})\b", re.ASCII)
_MAINTAINERS = ("OWNER", "MEMBER", "COLLABORATOR")
_SHORT = re.compile(rf"({REPOSITORY})#(\d{{1,9}})", re.ASCII)
_PATH = re.compile(rf"/({REPOSITORY})/(?:issues|pull)/(\d{{1,9}})/?", re.ASCII)


@dataclass(frozen=True)
class Issue:
    repository: str
    number: int

    @classmethod
    def named(cls, text: str) -> "Issue | None":
        """From `owner/repo#N` or an address; None for what is neither."""
        if text.startswith(("https://", "http://")):
            url, server = urlsplit(text), urlsplit(os.environ.get("GITHUB_SERVER_URL") or "https://github.com")
            found = _PATH.fullmatch(url.path) if url.netloc.removeprefix("www.") == server.netloc else None
            if found is None:
                raise UserError(f"{text} is not the address of an issue on {server.netloc}; save the report to a file")
        else:
            found = _SHORT.fullmatch(text)
        return cls(found[1], int(found[2])) if found else None

    @property
    def path(self) -> str:
        return f"repos/{self.repository}/issues/{self.number}"

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


@dataclass(frozen=True)
class Thread:
    issue: Issue
    text: str
    block: str | None = None
    bug: str | None = None
    """Both are from the last `/reprobisect` of a maintainer."""


def read_issue(client: Client, issue: Issue) -> tuple[Issue, str]:
    thread = issue_thread(client, issue)
    return thread.issue, thread.text


def issue_thread(client: Client, issue: Issue) -> Thread:
    """With the issue's present name, if it has moved."""
    fields = client.get(issue.path, f"issue {issue}")
    if not isinstance(fields, dict):
        raise UserError(f"the answer for {issue} is not an issue; check GITHUB_API_URL")
    moved = _PATH.fullmatch(urlsplit(str(fields.get("html_url", ""))).path)
    issue = Issue(moved[1], int(moved[2])) if moved else issue
    return _thread(issue, fields, _comments(client, issue, fields))


def issue_in_event(data: bytes) -> dict[str, Any] | None:
    """The payload, if these bytes are an event of GitHub's."""
    try:
        event = json.loads(data) if data.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"{") else None
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) and isinstance(event.get("repository"), dict) else None


def event_thread(client: Client, event: Mapping[str, Any], progress: Progress) -> Thread:
    fields = event.get("issue")
    issue = (
        Issue.named(f"{event['repository'].get('full_name')}#{fields.get('number')}")
        if isinstance(fields, dict)
        else None
    )
    if issue is None or not isinstance(fields, dict):
        raise UserError("this event is not about an issue; run on `issues` and `issue_comment` events")
    try:
        comments = _comments(client, issue, fields)
    except UserError as error:
        # The job that runs a report has no token, and may well be over the anonymous limit.
        progress.say(f"going on without the comments: {error}")
        comments = [event["comment"]] if isinstance(event.get("comment"), dict) else []
    return _thread(issue, fields, comments)


def pull_request_to_verify(event: Mapping[str, Any]) -> int | None:
    """The N of `/reprobisect verify N`, if a maintainer's comment says that and is what started this run."""
    comment = event.get("comment")
    if not isinstance(comment, dict) or comment.get("author_association") not in _MAINTAINERS:
        return None
    command = _COMMAND.match(str(comment.get("body") or ""))
    found = command and _VERIFY.match(command[1])
    return int(found[1]) if found else None


def search_issues(client: Client, repository: str, labels: Sequence[str], words: str | None) -> Iterator[Issue]:
    """The open issues, newest first."""
    if words:
        terms = " ".join([f"repo:{repository} is:issue is:open", *(f'label:"{label}"' for label in labels), words])
        found = client.pages("search/issues", f"the issues of {repository}", {"q": terms})
    else:
        query = {"state": "open"} | ({"labels": ",".join(labels)} if labels else {})
        found = client.pages(f"repos/{repository}/issues", f"repository {repository}", query)
    return (Issue(repository, int(fields["number"])) for fields in found if "pull_request" not in fields)


def _comments(client: Client, issue: Issue, fields: Mapping[str, Any]) -> list[dict[str, Any]]:
    return list(client.pages(f"{issue.path}/comments", f"the comments on {issue}")) if fields.get("comments") else []


def _thread(issue: Issue, fields: Mapping[str, Any], comments: Iterable[Mapping[str, Any]]) -> Thread:
    if "pull_request" in fields:
        raise UserError(f"{issue} is a pull request; give the issue that it addresses")
    posts = [f"# {fields.get('title') or issue}\n\n{fields.get('body') or '(no description)'}"]
    options: dict[str, str] = {}
    for comment in comments:
        body = str(comment.get("body") or "")
        if command := _COMMAND.match(body):
            body = _VERIFY.sub("", _OPTION.sub("", command[1])) + body[command.end() :]
            if comment.get("author_association") in _MAINTAINERS:
                options = {name: _unquoted(value) for name, value in _OPTION.findall(command[1])}
        # Our own comment holds a program too, and must not be taken for the reporter's.
        if MARKER not in body and body.strip():
            posts.append(f"**someone** commented\n\n{body}")
    text = "\n\n".join(map(_with_fence_closed, posts))
    return Thread(issue, text, options.get("block"), options.get("bug"))


def _with_fence_closed(post: str) -> str:
    """A fence that is left open would swallow the next post."""
    fences = re.findall(r"(?m)^ {0,3}```", post)
    return f"{post}\n```" if len(fences) % 2 else post


def _unquoted(word: str) -> str:
    """A backslash stays, since it belongs to a regular expression."""
    lexer = shlex.shlex(word, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    return "".join(lexer)
