"""Reading the wheels off a simple-index page, a flat list of links, or a folder."""

import contextlib
import time
from dataclasses import dataclass
from functools import cache, cached_property
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import httpx
from packaging.tags import platform_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from reprobisect.model import Budget

# The guest needs 3.7.
PYTHON_MINORS = range(7, 20)
_ABSENT = (403, 404)  # S3 answers 403 for what it lacks.
_BACK_OFF_S = (0.3, 1.0)
_TIMEOUT = httpx.Timeout(8, connect=3)
# The index refuses some default user agents.
_HEADERS = {"User-Agent": "reprobisect", "Accept": "text/html, application/vnd.pypi.simple.v1+html, */*;q=0.1"}


class Unreachable(Exception):
    pass


@dataclass(frozen=True)
class Wheel:
    name: str
    version: Version
    url: str
    pythons: frozenset[str]
    """The Pythons with which it installs on this machine."""


class Pages:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._links: dict[str, list[str]] = {}

    @cached_property
    def _client(self) -> httpx.Client:
        """One for all requests, since a search for unlisted nightlies makes hundreds."""
        return httpx.Client(headers=_HEADERS, follow_redirects=True, timeout=_TIMEOUT)

    def links(self, url: str) -> list[str]:
        """Absolute links of a page; none if it is absent. Raises Unreachable."""
        if url not in self._links:
            self._links[url] = self._fetch(url) if url.startswith(("http://", "https://")) else _local_links(url)
        return self._links[url]

    def wheels(self, url: str, package: str) -> list[Wheel]:
        found = (read_wheel(link) for link in self.links(url))
        return [wheel for wheel in found if wheel and wheel.name == package and wheel.pythons]

    def _fetch(self, url: str) -> list[str]:
        response = self.request("GET", url)
        return [] if response.status_code in _ABSENT else _anchors(response.text, str(response.url))

    def request(self, method: str, url: str) -> httpx.Response:
        """A success, or an answer that means "absent". Anything else is tried again, then raises Unreachable."""
        for pause in (*_BACK_OFF_S, None):
            self._budget.check()
            try:
                response = self._client.request(method, url)
            except httpx.InvalidURL as error:
                raise Unreachable(str(error)) from error
            except httpx.TimeoutException:
                problem = "no answer"
            except httpx.HTTPError as error:
                problem = str(error) or type(error).__name__
            else:
                if response.is_success or response.status_code in _ABSENT:
                    return response
                problem = f"HTTP {response.status_code}"
            if pause:
                time.sleep(pause)
        raise Unreachable(problem)


def on_host_of(other: str, url: str) -> str:
    """The path of `url` on the host of `other`, if that has one."""
    host = urlsplit(other)
    return urlsplit(url)._replace(scheme=host.scheme, netloc=host.netloc).geturl() if host.netloc else url


def _local_links(location: str) -> list[str]:
    path = Path(unquote(urlsplit(location).path) if location.startswith("file:") else location).absolute()
    page = path / "index.html" if path.is_dir() else path
    with contextlib.suppress(OSError):
        if page.is_file():
            return _anchors(page.read_text(errors="replace"), page.as_uri())
        return [file.as_uri() for file in path.iterdir()]
    return []


def _anchors(html: str, base: str) -> list[str]:
    links: list[str] = []

    class Anchors(HTMLParser):
        def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
            attributes = dict(attrs)
            href = attributes.get("href")
            if tag == "a" and href and "data-yanked" not in attributes:
                links.append(urljoin(base, href))

    Anchors().feed(html)
    return links


@cache
def _platforms() -> frozenset[str]:
    return frozenset([*platform_tags(), "any"])


def read_wheel(url: str) -> Wheel | None:
    try:
        name, version, _, tags = parse_wheel_filename(unquote(urlsplit(url).path.rpartition("/")[2]))
    except InvalidWheelFilename:
        return None
    pythons = frozenset(
        f"3.{minor}"
        for tag in tags
        if tag.platform in _platforms()
        for minor in PYTHON_MINORS
        if _runs_on(tag.interpreter, tag.abi, minor)
    )
    return Wheel(name, version, url, pythons)


def _runs_on(interpreter: str, abi: str, minor: int) -> bool:
    if abi == "abi3" and interpreter[3:].isdigit():
        return minor >= int(interpreter[3:])
    return interpreter in ("py3", f"py3{minor}", f"cp3{minor}") and abi in ("none", f"cp3{minor}", f"cp3{minor}m")
