"""The size of the cache, from a record in which only what has changed is measured again."""

import contextlib
import csv
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from reprobisect.model import Budget

UV_FILES_BY_CONTENT = "uv/files-v*"
"""From uv 0.14 on: one more hard link to each unpacked file, by which it finds equal ones."""
_RECORD = "sizes.json"
_PARTS = ("envs/*", "pythons/*", "repos/*", "compilers/*", "uv/archive-v*/*", "uv/*")
_DEPTH_OF_A_STAMP = 3
"""That reaches an environment's `site-packages`, and a clone's packs."""
_BLOCK = 512


class _Part(Struct, frozen=True):
    stamp: tuple[int, int]
    own: int
    distributions: dict[str, int]
    """The size of each, by its `identity`."""


def size_of_cache(root: Path, budget: Budget) -> int:
    """Bytes on disk, counting a wheel once however many environments link it."""
    known, parts = _read(root / _RECORD), {}
    for folder in _folders(root):
        budget.check()
        name = str(folder.relative_to(root))
        with contextlib.suppress(FileNotFoundError):  # Another command is removing it.
            stamp = folder.stat().st_ino, _last_change(folder, _DEPTH_OF_A_STAMP)
            parts[name] = known[name] if name in known and known[name].stamp == stamp else _measured(folder, stamp)
    if parts != known:
        _write(root / _RECORD, parts)
    shared = {wheel: size for part in parts.values() for wheel, size in part.distributions.items()}
    return sum(part.own for part in parts.values()) + sum(shared.values())


def identity(information: Path) -> str:
    """The same for every `.dist-info` that is a hard link to one wheel.

    uv also links equal files of different wheels, so the metadata alone would not tell two builds of a release apart.
    """
    return "-".join(str(file.stat().st_ino) for name in ("METADATA", "WHEEL") for file in information.glob(name))


def _folders(root: Path) -> Iterator[Path]:
    found = (path for pattern in _PARTS for path in root.glob(pattern))
    folders = (path for path in found if path.is_dir() and not path.is_symlink())
    return (path for path in folders if not any(map(path.match, ("uv/archive-v*", UV_FILES_BY_CONTENT))))


def _last_change(folder: str | Path, depth: int) -> int:
    """A folder's time changes when a file is added to it or removed."""
    times = [os.stat(folder).st_mtime_ns]
    if depth:
        with contextlib.suppress(PermissionError), os.scandir(folder) as entries:
            times += [_last_change(entry.path, depth - 1) for entry in entries if entry.is_dir(follow_symlinks=False)]
    return max(times)


def _measured(folder: Path, stamp: tuple[int, int]) -> _Part:
    sizes: dict[str, int] = {}
    installed, linked = [], set()
    for parent, folders, files in os.walk(folder):
        installed += [Path(parent, name) for name in folders if name.endswith(".dist-info")]
        for path in (os.path.join(parent, name) for name in (*folders, *files)):
            with contextlib.suppress(OSError):
                found = os.lstat(path)
                if found.st_ino not in linked:
                    sizes[path] = found.st_blocks * _BLOCK
                    linked.add(found.st_ino)
    distributions = {}
    for information in installed:
        with contextlib.suppress(OSError, csv.Error):
            distributions[identity(information)] = sum(sizes.pop(path, 0) for path in _files_of(information))
    return _Part(stamp, sum(sizes.values()), distributions)


def _files_of(information: Path) -> list[str]:
    rows = csv.reader((information / "RECORD").read_text(errors="replace").splitlines())
    return [os.path.normpath(os.path.join(information.parent, row[0])) for row in rows if row]


def _read(record: Path) -> dict[str, _Part]:
    try:
        return msgspec.json.decode(record.read_bytes(), type=dict[str, _Part])
    except (OSError, msgspec.DecodeError):
        return {}


def _write(record: Path, parts: dict[str, _Part]) -> None:
    """If it is lost or half written, the cache is only measured again."""
    with contextlib.suppress(OSError):
        record.write_bytes(msgspec.json.encode(parts))
