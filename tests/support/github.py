"""A stand-in for GitHub's REST API, on loopback."""

import contextlib
import json
import re
import time
from urllib.parse import parse_qs, urlsplit

from tests.support.server import serving

BOT = {"login": "github-actions[bot]", "type": "Bot"}
PAGE = 2


class GitHub(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.issues, self.comments, self.labels, self.tokens = {}, {}, [], []
        self.diffs = {}
        """Of the pull requests, by number."""
        self.to_come = []
        """Answers to give before any other."""
        self.anonymous_requests_left = 60
        self.roles = {}
        """By login. Comments show none of them, as with members whose membership is private."""
        self.most_found, self.search_times_out = 1000, False
        self.url = self.enter_context(serving(self._answer))

    def add_issue(self, number, body, comments=(), **fields):
        self.comments[number] = []
        self.issues[number] = {
            "number": number,
            "title": f"Issue {number}",
            "body": body,
            "html_url": f"https://github.com/acme/lib/issues/{number}",
            **fields,
        }
        for text in comments:
            self._add_comment(number, text, {"login": "reporter", "type": "User"})

    def event(self, number):
        return {
            "action": "opened",
            "issue": self._issue(number),
            "repository": {"full_name": "acme/lib"},
            "sender": {"login": "reporter"},
        }

    def comment_event(self, number, body, login, association="NONE"):
        """The count of comments lags behind, as it may in a real event."""
        event = self.event(number) | {"action": "created"}
        self._add_comment(number, body, {"login": login, "type": "User"})
        self.comments[number][-1]["author_association"] = association
        return event | {"comment": self.comments[number][-1]}

    def _issue(self, number):
        return self.issues[number] | {"comments": len(self.comments[number])}

    def _add_comment(self, number, body, user):
        self.comments[number].append({"id": 1000 * number + len(self.comments[number]), "body": body, "user": user})

    def _answer(self, method, path, headers, body):
        self.tokens.append(headers.get("Authorization"))
        status, extra, content = (
            self.to_come.pop(0) if self.to_come else self._route(method, path, headers, json.loads(body or "{}"))
        )
        if isinstance(content, bytes):
            return status, extra, content
        return status, {"Content-Type": "application/json", **extra}, json.dumps(content).encode()

    def _route(self, method, path, headers, sent):
        url = urlsplit(path)
        if not headers.get("Authorization"):
            self.anonymous_requests_left -= 1
            if self.anonymous_requests_left < 0:
                limit = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 3600}
                return 403, limit, {"message": "API rate limit exceeded"}
        if url.path == "/user" or (method != "GET" and not headers.get("Authorization")):
            return 403, {}, {"message": "Resource not accessible by integration"}
        if len(sent.get("body", "")) > 65_536:
            return 422, {}, {"message": "Body is too long"}
        if found := re.fullmatch(r"/repos/acme/lib/collaborators/([\w-]+)/permission", url.path):
            return self._permission(found[1], headers)
        if url.path == "/search/issues":
            return self._search(url)
        if url.path == "/repos/acme/lib/issues":
            wanted = parse_qs(url.query).get("labels", [None])[0]
            return self._page(
                url,
                [
                    self._issue(n)
                    for n, issue in self.issues.items()
                    if not wanted or {"name": wanted} in issue.get("labels", [])
                ],
            )
        if (found := re.fullmatch(r"/repos/acme/lib/pulls/(\d+)", url.path)) and int(found[1]) in self.diffs:
            wants_diff = headers.get("Accept") == "application/vnd.github.diff"
            return 200, {}, self.diffs[int(found[1])].encode() if wants_diff else {"number": int(found[1])}
        if found := re.fullmatch(r"/repos/acme/lib/issues/comments/(\d+)", url.path):
            comment = next(c for c in self.comments[int(found[1]) // 1000] if c["id"] == int(found[1]))
            comment["body"] = sent["body"]
            return 200, {}, comment
        found = re.fullmatch(r"/repos/acme/lib/issues/(\d+)(/\w+)?", url.path)
        if not found or (number := int(found[1])) not in self.issues:
            return 404, {}, {"message": "Not Found"}
        if found[2] == "/labels":
            self.labels += sent["labels"]
            return 200, {}, []
        if method == "POST":
            self._add_comment(number, sent["body"], BOT)
            return 201, {}, {}
        return self._page(url, self.comments[number]) if found[2] else (200, {}, self._issue(number))

    def _permission(self, login, headers):
        if not headers.get("Authorization"):
            return 401, {}, {"message": "Requires authentication"}
        role = self.roles.get(login, "read")
        return 200, {}, {"permission": {"maintain": "write", "triage": "read"}.get(role, role), "role_name": role}

    def _search(self, url):
        """The best match comes first, unless `sort` is sent."""
        query = parse_qs(url.query)
        word = query["q"][0].split()[-1]
        counts = {number: issue["body"].count(word) for number, issue in self.issues.items() if word in issue["body"]}
        numbers = sorted(counts, key=None if query.get("sort") == ["created"] else counts.get, reverse=True)
        status, links, items = self._page(url, [self._issue(number) for number in numbers[: self.most_found]])
        return status, links, {"total_count": len(counts), "incomplete_results": self.search_times_out, "items": items}

    def _page(self, url, items):
        page = int(parse_qs(url.query).get("page", ["1"])[-1])
        more = (
            {"Link": f'<{self.url}{url.path}?{url.query}&page={page + 1}>; rel="next"'}
            if page * PAGE < len(items)
            else {}
        )
        return 200, more, items[(page - 1) * PAGE : page * PAGE]
