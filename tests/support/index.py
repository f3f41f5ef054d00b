"""A wheel index on loopback, with the real one's oddities."""

import contextlib
import io
import sys
import zipfile
from urllib.parse import quote, unquote

from tests.support.server import serving

TAG = f"cp3{sys.version_info.minor}-none-any"


def wheel(name, version, files, requires=()):
    info = f"{name}-{version}.dist-info"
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
        self.failures_to_come = 0
        self.url = self.enter_context(serving(self._answer)) + "/whl"
        self._second_host = self.enter_context(serving(self._answer_as_second_host))

    def add(self, name, version, files, requires=(), listed=True):
        channel = "/whl/nightly/cpu" if ".dev" in version else "/whl/cpu"
        file = f"{name}-{version}+cpu-{TAG}.whl"
        self.files[f"{channel}/{file}"] = wheel(name, f"{version}+cpu", files, requires)
        others = [
            f"{name}-{version}+cpu-cp36-cp36m-win_amd64.whl",
            f"{name}-{version}-cp37-none-macosx_10_7_x86_64.whl",
        ]
        if listed:
            self.pages.setdefault(f"{channel}/{name}/", []).extend(f"{channel}/{other}" for other in [file, *others])

    def _answer_as_second_host(self, *request):
        return (503, {}, b"") if self.second_host_is_down else self._answer(*request)

    def _answer(self, method, path, headers, body):
        if "+" in path or headers.get("User-Agent", "").startswith("Python-urllib"):
            return 403, {}, b""
        if path in self.pages:
            if self.failures_to_come:
                self.failures_to_come -= 1
                return 503, {}, b""
            anchors = (
                f'<a href="{self._second_host}{quote(file)}">{file.rpartition("/")[2]}</a><br/>'
                for file in sorted(self.pages[path])
            )
            return (
                200,
                {"Content-Type": "text/html"},
                "\n".join(["<h1>Links</h1>", *anchors, "<!--TIMESTAMP 1-->"]).encode(),
            )
        if unquote(path) not in self.files:
            return 403, {}, b"<Error>AccessDenied</Error>"
        if method == "GET":
            self.downloads.append(unquote(path))
        return 200, {}, self.files[unquote(path)]
