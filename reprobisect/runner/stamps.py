"""Noticing that files have changed, so that a resumed triage does not answer from runs of other code."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from reprobisect.model import Environment, Memo
from reprobisect.runner.project import Project


def stamp(environment: Environment, project: Project | None, shared: tuple[Path, ...]) -> str:
    """From the names, sizes and times of all that the user may change. The cache's environments never change."""
    paths = {*(project.files.values() if project else ()), *shared}
    if environment.home is None:
        libraries = {folder for folder in environment.folders if not _is_pythons_own(folder)}
        paths |= {folder for folder in libraries if libraries.isdisjoint(folder.parents)}
    return Memo.key(sorted(fact for path in paths for fact in _facts(str(path))))


def _is_pythons_own(folder: Path) -> bool:
    """A prefix, which may be all of /usr, or the standard library."""
    return any(folder.glob("bin/python*")) or (folder / "os.py").exists()


def _facts(path: str) -> Iterator[tuple[str, int, int]]:
    pending = [path]
    while pending:
        with contextlib.suppress(OSError):
            if not os.path.isdir(current := pending.pop()):
                status = os.stat(current)
                yield current, status.st_size, status.st_mtime_ns
            elif current == path or not (os.path.islink(current) or os.path.exists(f"{current}/result.json")):
                pending += [f"{current}/{name}" for name in os.listdir(current) if not name.startswith((".", "__pyc"))]


class StampedMemo(Memo):
    """Only gives back what was put under the same stamp."""

    def __init__(self) -> None:
        self._memo, self._stamp = Memo(), ""

    def keep_in(self, memo: Memo) -> None:
        """Until the triage has its place in the store, nothing is kept."""
        self._memo = memo

    def restamp(self, stamp: str) -> bool:
        """Whether the memo has been filled under another."""
        before, self._stamp = self._memo.get("stamp"), stamp
        self._memo.put("stamp", stamp)
        return before not in (None, stamp)

    def get(self, key: str) -> str | None:
        return self._memo.get(self._stamp + key)

    def put(self, key: str, value: str) -> None:
        self._memo.put(self._stamp + key, value)
