"""An issue and its comments as one text."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct

from reprobisect.github.client import Client
from reprobisect.github.maintainers import Maintainers
from reprobisect.model import UserError

MARKER = "<!-- reprobisect -->"
REPOSITORY = r"[A-Za-z0-9][\w-]{0,38}/(?!\.\.?(?![\w.-]))[\w.-]{1,100}"
_COMMAND = re.compile(r"\s*/reprobisect\b([^\r\n]{0,1000})")
_OPTION = re.compile(r"""--(block|bug)[ =]+((?:'[^']*'|"[^"]*"|[^\s'"])+)""")
_VERIFY = re.compile(r"\s+verify\s+#?(\d{1,9})\b", re.ASCII)
_SHORT = re.compile(rf"({REPOSITORY})#(\d{{1,9}})", re.ASCII)
_PATH = re.compile(rf"/({REPOSITORY})/(?:issues|pull)/(\d{{1,9}})/?", re.ASCII)


class Issue(Struct, frozen=True):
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


class Thread(Struct, frozen=True):
    issue: Issue
    text: str
    block: str | None = None
    bug: str | None = None
    """Both are from the last `/reprobisect` of a maintainer."""


def issue_thread(client: Client, issue: Issue) -> Thread:
    """With the issue's present name, if it has moved."""
    fields = client.get(issue.path, f"issue {issue}")
    if not isinstance(fields, dict):
        raise UserError(f"the answer for {issue} is not an issue; check GITHUB_API_URL")
    moved = _PATH.fullmatch(urlsplit(str(fields.get("html_url", ""))).path)
    issue = Issue(moved[1], int(moved[2])) if moved else issue
    comments = comments_on(client, issue) if fields.get("comments") else []
    return thread_of(issue, fields, comments, Maintainers(client, issue.repository))


def comments_on(client: Client, issue: Issue) -> list[dict[str, Any]]:
    pages = client.pages(f"{issue.path}/comments", f"the comments on {issue}")
    return [comment for page in pages for comment in page.items]


def pull_request_named_in(comment: Mapping[str, Any]) -> int | None:
    """The N of `/reprobisect verify N`."""
    command = _COMMAND.match(_body(comment))
    found = command and _VERIFY.match(command[1])
    return int(found[1]) if found else None


def thread_of(
    issue: Issue, fields: Mapping[str, Any], comments: Sequence[Mapping[str, Any]], maintainers: Maintainers
) -> Thread:
    if "pull_request" in fields:
        raise UserError(f"{issue} is a pull request; give the issue that it addresses")
    posts = [f"# {fields.get('title') or issue}\n\n{fields.get('body') or '(no description)'}"]
    for body in map(_body, comments):
        if command := _COMMAND.match(body):
            body = _VERIFY.sub("", _OPTION.sub("", command[1])) + body[command.end() :]
        # Our own comment holds a program too, and must not be taken for the reporter's.
        if MARKER not in body and body.strip():
            posts.append(f"**someone** commented\n\n{body}")
    options = _last_options(comments, maintainers)
    return Thread(issue, "\n\n".join(map(_with_fence_closed, posts)), options.get("block"), options.get("bug"))


def _last_options(comments: Sequence[Mapping[str, Any]], maintainers: Maintainers) -> dict[str, str]:
    for comment in reversed(comments):
        command = _COMMAND.match(_body(comment))
        if command and maintainers.wrote(comment):
            return {name: _unquoted(value) for name, value in _OPTION.findall(command[1])}
    return {}


def _body(comment: Mapping[str, Any]) -> str:
    return str(comment.get("body") or "")


def _with_fence_closed(post: str) -> str:
    """A fence that is left open would swallow the next post."""
    fences = re.findall(r"(?m)^ {0,3}```", post)
    return f"{post}\n```" if len(fences) % 2 else post


def _unquoted(word: str) -> str:
    """A backslash stays, since it belongs to a regular expression."""
    lexer = shlex.shlex(word, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    return "".join(lexer)
