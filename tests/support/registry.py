"""A stand-in for PyPI, on loopback, and for the host from which NVIDIA's source packages fetch their wheels."""

import contextlib
import io
import os
import tarfile
from urllib.parse import quote, unquote

from tests.support.index import TAG, page_of, wheel
from tests.support.server import serving

_PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
_BACKEND = """\
import os, urllib.request
def build_wheel(folder, *_, **__):
    if {runs_pip} and not os.environ.get("NVIDIA_TENSORRT_DISABLE_INTERNAL_PIP"):
        raise SystemExit("No module named pip")
    urllib.request.urlretrieve("{host}/{file}", os.path.join(folder, "{file}"))
    return "{file}"
"""


class Registry(contextlib.ExitStack):
    """The only one that the command knows, while the test lasts."""

    def __init__(self, monkeypatch):
        super().__init__()
        self.files, self.pages, self.behind_stubs, self.built = {}, {}, {}, []
        self.url = self.enter_context(serving(self._answer))
        self._stubs_host = self.enter_context(serving(self._answer_a_stub))
        for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"{self.url}/simple")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        for name in ("numpy", "setuptools", "pytest"):
            self.add(name, "99.0")

    def add(self, name, version, files=None, requires=()):
        self._publish(name, f"{_stem(name, version)}-{TAG}.whl", wheel(name, version, files or {}, requires))

    def add_stub(self, name, version, files=None, requires=(), runs_pip=False):
        """A source package whose build downloads the real wheel. Some run pip, unless a variable forbids it."""
        stem = _stem(name, version)
        file = f"{stem}-{TAG}.whl"
        self.behind_stubs[file] = wheel(name, version, files or {}, requires)
        needs = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
        contents = {
            "PKG-INFO": f"Metadata-Version: 2.4\nName: {name}\nVersion: {version}\n{needs}",
            "pyproject.toml": _PROJECT,
            "backend.py": _BACKEND.format(host=self._stubs_host, file=file, runs_pip=runs_pip),
        }
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for path, text in contents.items():
                member = tarfile.TarInfo(f"{stem}/{path}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        self._publish(name, f"{stem}.tar.gz", buffer.getvalue())

    def _publish(self, name, file, content):
        self.files[f"/files/{file}"] = content
        self.pages.setdefault(f"/simple/{name}/", {})[file] = f"/files/{quote(file)}"

    def _answer(self, method, path, headers, body):
        if path in self.pages:
            return page_of(self.pages[path])
        return (200, {}, self.files[unquote(path)]) if unquote(path) in self.files else (404, {}, b"")

    def _answer_a_stub(self, method, path, headers, body):
        self.built.append(path[1:].partition("-")[0])
        return (200, {}, self.behind_stubs[path[1:]]) if path[1:] in self.behind_stubs else (404, {}, b"")


def _stem(name, version):
    return f"{name.replace('-', '_')}-{version}"
