"""Reading the wheels off a simple-index page, a flat list of links, or a folder."""

import contextlib
import time
import warnings
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urljoin, urlsplit

from bs4 import BeautifulSoup, ParserRejectedMarkup, UnusualUsageWarning
from bs4.filter import SoupStrainer
from msgspec import Struct
from packaging.tags import platform_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from reprobisect.model import Budget

if TYPE_CHECKING:
    import httpx

# The guest needs 3.7.
PYTHON_MINORS = range(7, 20)
_ABSENT = (403, 404)  # S3 answers 403 for what it lacks.
_BACK_OFF_S = (0.3, 1.0)
_TIMEOUT_S = 8.0
_CONNECT_TIMEOUT_S = 3.0
# The index refuses some default user agents.
_HEADERS = {"User-Agent": "reprobisect", "Accept": "text/html, application/vnd.pypi.simple.v1+html, */*;q=0.1"}

warnings.filterwarnings("ignore", category=UnusualUsageWarning)  # An index may answer in XML, or with a bare word.


class Unreachable(Exception):
    pass


class Wheel(Struct, frozen=True):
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
    def _client(self) -> "httpx.Client":
        """One for all requests, since a search for unlisted nightlies makes hundreds."""
        import httpx

        timeout = httpx.Timeout(_TIMEOUT_S, connect=_CONNECT_TIMEOUT_S)
        return httpx.Client(headers=_HEADERS, follow_redirects=True, timeout=timeout)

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

    def request(self, method: str, url: str) -> "httpx.Response":
        """A success, or an answer that means "absent". Anything else is tried again, then raises Unreachable."""
        import httpx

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


def without_secrets(url: str) -> str:
    """A password may stand before the host, and a signature in the query."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()


def _local_links(location: str) -> list[str]:
    path = Path(unquote(urlsplit(location).path) if location.startswith("file:") else location).absolute()
    page = path / "index.html" if path.is_dir() else path
    with contextlib.suppress(OSError):
        if page.is_file():
            return _anchors(page.read_text(errors="replace"), page.as_uri())
        return [file.as_uri() for file in path.iterdir()]
    return []


def _anchors(html: str, base: str) -> list[str]:
    try:
        # Without the strainer, the time grows with the square of the count of `<br>` tags.
        anchors = BeautifulSoup(html, "html.parser", parse_only=SoupStrainer("a")).find_all("a", href=True)
    except ParserRejectedMarkup:
        return []
    return [urljoin(base, str(a["href"])) for a in anchors if a["href"] and not a.has_attr("data-yanked")]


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
