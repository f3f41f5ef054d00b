"""Which files of a folder belong to a project."""

import contextlib
import json
import os
from collections import deque
from collections.abc import Collection
from pathlib import Path

from reprobisect.model.project import LEDGER

_NEVER = frozenset({"__pycache__", "node_modules", "site-packages"})
# An environment, and a result of ours.
_SIGNS_OF_NO_PROJECT = (("pyvenv.cfg",), ("conda-meta",), ("result.json", "report.md"))
_MOST_FILES = 5000
_MOST_IN_A_FOLDER = 1000


def files_under(root: Path, first: Path | None = None, without: Collection[str] = ()) -> dict[str, Path]:
    """By place. Those on the way to `first` are always listed; once there are too many, a folder counts as one file.

    Hidden folders are left out, and so are links that lead out of the root, and the top-level names in `without`.
    """
    found: dict[str, Path] = {}
    pending = deque([root])
    while pending:
        folder = pending.popleft()
        try:
            names = sorted(os.listdir(folder))
        except OSError:
            continue
        is_needed = folder == root or (first is not None and first.is_relative_to(folder))
        if not is_needed and any(set(sign) <= set(names) for sign in _SIGNS_OF_NO_PROJECT):
            continue
        if not is_needed and (len(names) > _MOST_IN_A_FOLDER or len(found) > _MOST_FILES):
            found[folder.relative_to(root).as_posix()] = folder
            continue
        for name in sorted(set(names) - _written_by_the_tool(folder, names)):
            path = folder / name
            if name in _NEVER or (folder == root and name in without) or not _is_readable_inside(path, root):
                continue
            if path.is_file() or (path.is_dir() and path.is_symlink()):
                found[path.relative_to(root).as_posix()] = path
            elif path.is_dir() and (not name.startswith(".") or (first and first.is_relative_to(path))):
                pending.append(path)
    return found


def _written_by_the_tool(folder: Path, names: Collection[str]) -> set[str]:
    """Where `--out` is a folder of the project, such as its root."""
    if LEDGER in names:
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            return {LEDGER, *(name.partition("/")[0] for name in json.loads((folder / LEDGER).read_bytes()))}
    return set()


def _is_readable_inside(path: Path, root: Path) -> bool:
    return os.access(path, os.R_OK) and (not path.is_symlink() or path.resolve().is_relative_to(root))
