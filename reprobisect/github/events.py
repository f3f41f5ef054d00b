"""The event that starts a workflow, and an issue that is saved as one for a job that has no token."""

import json
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from reprobisect.github.client import Client, Refused, Unanswered
from reprobisect.github.issues import Issue, Thread, comments_on, pull_request_named_in, thread_of
from reprobisect.github.maintainers import Maintainers
from reprobisect.model import Progress, UserError, codec
from reprobisect.model.copying import replace

_SAVED = "reprobisect"
_MOST_DIFF_BYTES = 10**6
"""Escaped as JSON it may take six times as much, and the whole file must stay within the limit of a report."""
_EVERY_BYTE = "latin-1"


class PullRequest(Struct, frozen=True):
    """One that a maintainer wants verified."""

    number: int
    diff: str | None = None
    """A character for each byte."""
    problem: str | None = None
    """Why there is no diff."""

    @property
    def content(self) -> bytes:
        return (self.diff or "").encode(_EVERY_BYTE, errors="replace")


class Event(Struct, frozen=True):
    thread: Thread
    to_verify: PullRequest | None = None
    wanted: bool = True
    """False for a comment by somebody who is no maintainer."""


class _Saved(Struct, frozen=True):
    """What a saved issue has beside its text."""

    block: str | None = None
    bug: str | None = None
    to_verify: PullRequest | None = None
    wanted: bool = True


def issue_in_event(data: bytes) -> dict[str, Any] | None:
    """The payload, if these bytes are an event of GitHub's."""
    try:
        event = json.loads(data) if data.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"{") else None
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) and isinstance(event.get("repository"), dict) else None


def fetch_event(client: Client, payload: Mapping[str, Any]) -> Event:
    """All of it, or an error: a triage without a maintainer's corrections must not replace one that had them."""
    return _with_diff(client, _event(client, payload, _comments(client, payload)))


def read_event(client: Client, payload: Mapping[str, Any], progress: Progress) -> Event:
    """As much of it as can be had."""
    try:
        event = _event(client, payload, _comments(client, payload))
    except Refused as error:
        progress.say(f"going on without the comments: {error}")
        event = _event(None, payload, [])
    try:
        return _with_diff(client, event)
    except Unanswered as error:
        return _with_problem(event, str(error))


def as_file(event: Event) -> str:
    """An event whose issue has the whole thread as its body, so that reading it takes no request."""
    thread = event.thread
    heading, _, body = thread.text.partition("\n\n")
    payload = {
        "repository": {"full_name": thread.issue.repository},
        "issue": {"number": thread.issue.number, "title": heading.removeprefix("# "), "body": body, "comments": 0},
        _SAVED: codec.encode(_Saved(thread.block, thread.bug, event.to_verify, event.wanted)),
    }
    return json.dumps(payload, indent=2) + "\n"


def _comments(client: Client, payload: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Beside the first comment, an event may count none."""
    issue, fields = _issue_of(payload)
    return comments_on(client, issue) if fields.get("comments") or _comment_of(payload) else []


def _event(client: Client | None, payload: Mapping[str, Any], comments: list[dict[str, Any]]) -> Event:
    issue, fields = _issue_of(payload)
    own, maintainers = _comment_of(payload), Maintainers(client, issue.repository)
    if own and all(comment.get("id") != own.get("id") for comment in comments):
        comments = [*comments, own]
    thread = thread_of(issue, fields, comments, maintainers)
    if _SAVED in payload:
        return _as_saved(thread, payload[_SAVED])
    if own is None:
        return Event(thread)
    if not maintainers.wrote(own):
        return Event(thread, wanted=False)
    number = pull_request_named_in(own)
    return Event(thread, PullRequest(number) if number else None)


def _as_saved(thread: Thread, fields: object) -> Event:
    try:
        saved = codec.decode(_Saved, fields)
    except ValueError as error:
        raise UserError(f"this saved issue is damaged ({error}); fetch it again") from None
    return Event(replace(thread, block=saved.block, bug=saved.bug), saved.to_verify, saved.wanted)


def _with_diff(client: Client, event: Event) -> Event:
    """Raises Unanswered. Any other refusal is an answer, which the comment passes on."""
    wanted = event.to_verify
    if wanted is None or wanted.diff is not None or wanted.problem:
        return event
    named = Issue(event.thread.issue.repository, wanted.number)
    try:
        diff = client.diff(f"repos/{named.repository}/pulls/{named.number}", f"pull request {named}")
    except Unanswered:
        raise
    except Refused as error:
        return _with_problem(event, str(error))
    if len(diff) > _MOST_DIFF_BYTES:
        return _with_problem(event, f"its diff is over {_MOST_DIFF_BYTES // 10**6} MB; use `reprobisect verify --pr`")
    return replace(event, to_verify=replace(wanted, diff=diff.decode(_EVERY_BYTE)))


def _with_problem(event: Event, problem: str) -> Event:
    return replace(event, to_verify=event.to_verify and replace(event.to_verify, problem=problem))


def _issue_of(payload: Mapping[str, Any]) -> tuple[Issue, dict[str, Any]]:
    fields = payload.get("issue")
    if isinstance(fields, dict) and (
        issue := Issue.named(f"{payload['repository'].get('full_name')}#{fields.get('number')}")
    ):
        return issue, fields
    raise UserError("this event is not about an issue; run on `issues` and `issue_comment` events")


def _comment_of(payload: Mapping[str, Any]) -> dict[str, Any] | None:
    comment = payload.get("comment")
    return comment if isinstance(comment, dict) else None
