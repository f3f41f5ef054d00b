"""A wheel index on loopback, with the real one's oddities."""

import contextlib
import io
import sys
import time
import zipfile
from urllib.parse import quote, unquote

from tests.support.server import serving

TAG = f"cp3{sys.version_info.minor}-none-any"


def wheel(name, version, files, requires=()):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n" + "".join(
        f"Requires-Dist: {r}\n" for r in requires
    )
    contents = {
        **files,
        f"{info}/METADATA": metadata,
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {TAG}\n",
    }
    contents[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*contents, f"{info}/RECORD"])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in contents.items():
            archive.writestr(path, content)
    return buffer.getvalue()


class Index(contextlib.ExitStack):
    """Pages link to a second host, mix platforms, and sort as strings. What is absent gets 403."""

    def __init__(self):
        super().__init__()
        self.files, self.pages, self.downloads = {}, {}, []
        self.second_host_is_down = False
        self.not_on_second_host = set()
        self.failures_to_come = 0
        self.stalls_to_come = []
        """Seconds for which the next pages keep silent."""
        self.url = self.enter_context(serving(self._answer)) + "/whl"
        self._second_host = self.enter_context(serving(self._answer_as_second_host))

    def add(self, name, version, files, requires=(), listed=True, variant="cpu", tag=TAG):
        """Returns the wheel's path."""
        channel = f"/whl/nightly/{variant}" if ".dev" in version else f"/whl/{variant}"
        stem = f"{name.replace('-', '_')}-{version}"
        file = f"{stem}+{variant}-{tag}.whl"
        self.files[f"{channel}/{file}"] = wheel(name, f"{version}+{variant}", files, requires)
        others = [f"{stem}+{variant}-cp36-cp36m-win_amd64.whl", f"{stem}-cp37-none-macosx_10_7_x86_64.whl"]
        if listed:
            self.pages.setdefault(f"{channel}/{name}/", []).extend(f"{channel}/{other}" for other in [file, *others])
        return f"{channel}/{file}"

    def _answer_as_second_host(self, method, path, *request):
        if self.second_host_is_down:
            return 503, {}, b""
        return (404, {}, b"") if unquote(path) in self.not_on_second_host else self._answer(method, path, *request)

    def _answer(self, method, path, headers, body):
        if "+" in path or headers.get("User-Agent", "").startswith("Python-urllib"):
            return 403, {}, b""
        if path in ("/whl/", "/whl/nightly/"):
            variants = {page.removeprefix(path).partition("/")[0] for page in self.pages if page.startswith(path)}
            return page_of({name: f"{name}/" for name in variants})
        if path in self.pages:
            if self.stalls_to_come:
                time.sleep(self.stalls_to_come.pop())
            if self.failures_to_come:
                self.failures_to_come -= 1
                return 503, {}, b""
            return page_of({file.rpartition("/")[2]: self._second_host + quote(file) for file in self.pages[path]})
        if unquote(path) not in self.files:
            return 403, {}, b"<Error>AccessDenied</Error>"
        if method == "GET":
            self.downloads.append(unquote(path))
        return 200, {}, self.files[unquote(path)]


def page_of(links):
    anchors = (f'<a href="{address}">{text}</a><br/>' for text, address in sorted(links.items()))
    return 200, {"Content-Type": "text/html"}, "\n".join(["<h1>Links</h1>", *anchors, "<!--TIMESTAMP 1-->"]).encode()
