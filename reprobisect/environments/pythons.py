"""Finding or fetching an interpreter of a given minor version."""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from reprobisect.environments.errors import Unavailable
from reprobisect.environments.uv import Uv
from reprobisect.model import Progress

_OWN = Path(sys.executable).resolve()
# Version managers keep interpreters off PATH, or behind shims that only work for the selected version.
_MANAGER_FOLDERS = (
    ("PYENV_ROOT", "~/.pyenv", "versions"),
    ("ASDF_DATA_DIR", "~/.asdf", "installs/python"),
    ("MISE_DATA_DIR", "~/.local/share/mise", "installs/python"),
    ("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", "."),
    ("RUNNER_TOOL_CACHE", "/opt/hostedtoolcache", "Python"),
)


class Pythons:
    def __init__(self, uv: Uv, progress: Progress) -> None:
        self._uv = uv
        self._progress = progress
        self._can_fetch = True

    @cached_property
    def installed(self) -> dict[str, Path]:
        """Interpreters by minor version. Those with headers win, since Inductor compiles against them."""
        found: dict[str, Path] = {}
        for path in sorted((*self._known_to_uv(), *_kept_by_managers()), key=lambda path: not has_headers(path)):
            if re.fullmatch(r"python3\.\d+", path.name):
                found.setdefault(path.name.removeprefix("python"), path)
        return found

    def _known_to_uv(self) -> Iterator[Path]:
        yield _OWN
        done = self._uv("python", "list", "--only-installed", "--output-format", "json")
        for entry in json.loads(done.stdout) if done.returncode == 0 else []:
            if entry["implementation"] == "cpython" and entry["variant"] == "default":
                path = Path("/", entry["path"]).resolve()
                if path.parent.name != "shims":
                    yield path

    def choose(self, minors: Sequence[str], purpose: str) -> tuple[str, Path]:
        """The first choice if it is here or can be fetched, else the first of the others that is here."""
        if _OWN.name == f"python{minors[0]}" and has_headers(_OWN):
            return minors[0], _OWN  # Listing the others starts each of them, which takes seconds.
        if minors[0] not in self.installed:
            self._fetch(minors[0])
        for minor in minors:
            if minor in self.installed:
                return minor, self.installed[minor]
        names = " or ".join(sorted(minors, key=lambda minor: int(minor.partition(".")[2])))
        raise Unavailable(
            f"{purpose} needs Python {names}, which is not on this machine and which uv could not fetch; "
            f"install it (`pyenv install {minors[0]}`) or put it on PATH"
        )

    def _fetch(self, minor: str) -> None:
        if self._can_fetch:
            self._progress.doing(f"fetching Python {minor}")
            done = self._uv("python", "install", "--no-bin", minor)
            self._can_fetch = done.returncode == 0 or "No download found" in done.stderr
            del self.installed


def _kept_by_managers() -> Iterator[Path]:
    for variable, default, inside in _MANAGER_FOLDERS:
        root = Path(os.environ.get(variable) or default).expanduser() / inside
        for pattern in ("3.*/bin/python3.*", "3.*/*/bin/python3.*", "cpython-3.*/bin/python3.*"):
            yield from sorted(root.glob(pattern), reverse=True)


def has_headers(interpreter: Path) -> bool:
    return any(interpreter.parent.parent.glob(f"include/{interpreter.name}*/Python.h"))
