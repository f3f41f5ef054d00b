"""GitHub's REST API: pages, redirects, rate limits and server errors."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from reprobisect.model import UserError
from reprobisect.model.text import one_line

if TYPE_CHECKING:
    import httpx

_ATTEMPTS = 4
_LONGEST_WAIT_S = 70
_MOST_PAGES = 100
_NOT_REACHED = 599


class Refused(UserError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Unanswered(Refused):
    """GitHub was not reached, had an error or set a limit. That says nothing about what was asked for."""


class Page(Struct, frozen=True):
    items: list[dict[str, Any]]
    next: str | None
    total: int = 0
    """How many a search has found, which may be more than it lists."""
    is_incomplete: bool = False
    """The search ran out of time."""


class Client:
    def __init__(self, offline: bool = False) -> None:
        import httpx

        self._offline = offline
        self._root = httpx.URL((os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/") + "/")
        self.has_token = bool(token := os.environ.get("GITHUB_TOKEN", "").strip())
        self._headers = {"Accept": "application/vnd.github+json", "User-Agent": "reprobisect"}
        self._headers |= {"Authorization": f"Bearer {token}"} if token else {}

    def get(self, path: str, what: str) -> Any:
        return _json(self.request("GET", path, what), what)

    def diff(self, path: str, what: str) -> bytes:
        return self.request("GET", path, what, accept="application/vnd.github.diff").content

    def pages(self, path: str, what: str, query: Mapping[str, str] | None = None) -> Iterator[Page]:
        url: str | None = str(self._root.join(path).copy_merge_params({"per_page": "100", **(query or {})}))
        for _ in range(_MOST_PAGES):
            if url is None:
                return
            page = _page(self.request("GET", url, what), what)
            yield page
            url = page.next

    def request(
        self, method: str, path: str, what: str, body: object = None, accept: str | None = None
    ) -> httpx.Response:
        """A POST that may have arrived is not sent again; the caller must look first."""
        import httpx

        if self._offline:
            raise Unanswered(f"--offline does not ask GitHub for {what}; leave it out, or give a file", _NOT_REACHED)
        url, headers = self._root.join(path), self._headers | ({"Accept": accept} if accept else {})
        for attempt in range(1, _ATTEMPTS + 1):
            # Redirects and links are the server's words, and the token goes with every request.
            if (url.scheme, url.host, url.port) != (self._root.scheme, self._root.host, self._root.port):
                raise UserError(f"GitHub pointed to another host, {url.host}, for {what}; it was not followed")
            try:
                response = httpx.request(method, url, headers=headers, json=body, timeout=20)
            except httpx.HTTPError as error:
                problem, status, wait = (
                    f"cannot be reached ({type(error).__name__}); check the network and GITHUB_API_URL",
                    _NOT_REACHED,
                    0.5 * attempt,
                )
            else:
                status = response.status_code
                if response.is_success:
                    return response
                if response.has_redirect_location:
                    url, problem, wait = (
                        url.join(response.headers["location"]),
                        "keeps redirecting; give the issue's new address",
                        0,
                    )
                elif (limited := _rate_limit_wait(response)) is not None:
                    remedy = "try again then" if self.has_token else "set GITHUB_TOKEN, or try again then"
                    problem, wait = f"limits requests for another {limited / 60:.0f} min; {remedy}", limited
                elif status >= 500:
                    problem, wait = f"answers with the error {status}; try again later", 0.5 * attempt
                else:
                    raise Refused(_refusal(response, what), status)
            if wait > _LONGEST_WAIT_S or attempt == _ATTEMPTS or (method == "POST" and status >= 500):
                break
            time.sleep(wait)
        raise Unanswered(f"for {what}, GitHub {problem}", status)


def _page(response: httpx.Response, what: str) -> Page:
    """A search wraps its list in an object."""
    found = _json(response, what)
    fields = found if isinstance(found, dict) else {"items": found}
    total = fields.get("total_count")
    return Page(
        [item for item in fields.get("items", []) if isinstance(item, dict)],
        response.links.get("next", {}).get("url"),
        total if isinstance(total, int) else 0,
        bool(fields.get("incomplete_results")),
    )


def _json(response: httpx.Response, what: str) -> Any:
    try:
        if isinstance(found := response.json(), dict | list):
            return found
    except ValueError:
        pass
    raise UserError(f"the answer for {what} is not GitHub's JSON; check GITHUB_API_URL")


def _rate_limit_wait(response: httpx.Response) -> float | None:
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdigit():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
        return max(1.0, float(headers["x-ratelimit-reset"]) - time.time())
    return 60.0 if response.status_code == 429 or "rate limit" in response.text.lower() else None


def _refusal(response: httpx.Response, what: str) -> str:
    return {
        401: "GitHub rejects the token; renew GITHUB_TOKEN, or unset it",
        403: f"GitHub forbids access to {what}; give GITHUB_TOKEN the permission (issues: write, to comment)",
        404: f"GitHub has no {what}; check the name, or set GITHUB_TOKEN if it is private",
        406: f"{what} is too large for GitHub to give as a diff; save it with `git diff`, and give the file",
        410: f"{what} was deleted; give a saved copy of it as a file",
    }.get(
        response.status_code,
        f"GitHub refuses {what} ({response.status_code}: {one_line(response.text, 150)}); check the request",
    )
