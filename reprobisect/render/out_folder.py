"""A folder that may also hold the user's files. Only what the tool wrote, and nobody has changed, is ever replaced."""

import contextlib
import errno
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from reprobisect.model import Result, UserError, codec
from reprobisect.model.project import LEDGER
from reprobisect.model.text import one_line
from reprobisect.render import as_json
from reprobisect.render.files import files_of

_MOST_NAMED = 5
Content = str | Path
"""A text, or a file to copy."""


class OutFolder:
    def __init__(self, path: Path, planned: Iterable[str] = (), is_ours: bool = False) -> None:
        """Fails now, rather than after minutes of work. `planned` are patterns for the names that may be written.

        `is_ours` is for a folder of the store, in which every such file is the tool's.
        """
        self.path = path
        self._is_ours = is_ours
        self._kept: set[str] = set()
        self._copied: dict[str, tuple[int, int]] = {}
        try:
            path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=path, buffering=0) as trial:
                trial.write(b"room")
            self._written = self._read_ledger()
            clashes = sorted(name for name in set(self._in_the_way(planned)) if not self._may_replace(name))
        except OSError as error:
            raise self._refusal(error) from error
        if clashes:
            named = ", ".join(clashes[:_MOST_NAMED]) + (" and more" if clashes[_MOST_NAMED:] else "")
            raise UserError(
                f"--out {path} would overwrite {named}, which you made or changed; move that, or choose another folder"
            )

    def write(self, result: Result, kept_in: Path | None = None) -> None:
        """In place of the result before. `kept_in` holds the folders that its programs need."""
        files: dict[str, Content] = dict(files_of(result))
        for folder in result.folders if kept_in and kept_in.resolve() != self.path.resolve() else ():
            assert kept_in is not None
            (self.path / folder.name).mkdir(exist_ok=True)
            copies = (f"{folder.name}/{place}" for place in folder.files)
            files |= {name: kept_in / name for name in copies if (kept_in / name).exists()}
        self.add(files)
        for stale in [name for name in self._written if name not in files and _is_of_a_triage(name)]:
            if self._may_replace(stale):
                (self.path / stale).unlink(missing_ok=True)
                self._remove_if_empty(Path(stale).parents[:-1], kept={folder.name for folder in result.folders})
            del self._written[stale]
        self._save_ledger()

    def add(self, files: Mapping[str, Content]) -> None:
        try:
            changed = {name: content for name, content in files.items() if self._is_due(name, content)}
            digests = {name: _digest(content) for name, content in changed.items()}
            # The ledger comes first and keeps the old digest, so that a kill leaves no file that looks like the user's.
            self._written |= {name: [digests[name], *self._present(name)] for name in changed}
            self._save_ledger()
            for name, content in changed.items():
                _replace(self.path / name, content)
        except OSError as error:
            raise self._refusal(error) from error

    def _in_the_way(self, planned: Iterable[str]) -> Iterator[str]:
        if (self.path / LEDGER).exists() and self._ledger() is None:
            yield LEDGER
        for pattern in planned:
            top = self.path / pattern.partition("/")[0]
            if top.is_symlink() or ("/" in pattern and top.is_file()):
                yield top.name
            found = (path for path in self.path.glob(pattern) if not _is_a_folder(path, pattern))
            yield from (path.relative_to(self.path).as_posix() for path in found)

    def _is_due(self, name: str, content: Content) -> bool:
        if isinstance(content, Path):
            version = content.stat().st_mtime_ns, content.stat().st_size
            if self._copied.get(name) == version and name in self._written:
                return False
            self._copied[name] = version
        if self._may_replace(name):
            return True
        if name not in self._kept:
            self._kept.add(name)
            print(f"{one_line(str(self.path / name))} is kept as it is, since you made or changed it", file=sys.stderr)
        return False

    def _may_replace(self, name: str) -> bool:
        return self._is_ours or set(self._present(name)) <= set(self._written.get(name, ()))

    def _present(self, name: str) -> list[str]:
        """The digest of what is there, if anything is."""
        path = self.path / name
        return [_digest(path)] if os.path.lexists(path) else []

    def _read_ledger(self) -> dict[str, list[str]]:
        """A copy of the folder may have lost it. Its `result.json` then still accounts for the files that it holds."""
        if (ledger := self._ledger()) is not None:
            return {name: digests for name, digests in ledger.items() if self._is_inside(name)}
        with contextlib.suppress(OSError, ValueError, RecursionError):
            text = (self.path / "result.json").read_text(encoding="utf-8")
            earlier = files_of(as_json.from_json(json.loads(text))) | {"result.json": text}
            return {name: [_digest(content)] for name, content in earlier.items()}
        return {}

    def _ledger(self) -> dict[str, list[str]] | None:
        try:
            return codec.decode(dict[str, list[str]], json.loads((self.path / LEDGER).read_bytes()))
        except (OSError, ValueError, RecursionError):
            return None

    def _is_inside(self, name: str) -> bool:
        return (self.path / name).parent.resolve().is_relative_to(self.path.resolve())

    def _save_ledger(self) -> None:
        _replace(self.path / LEDGER, json.dumps(self._written))

    def _remove_if_empty(self, folders: Iterable[Path], kept: set[str]) -> None:
        with contextlib.suppress(OSError):
            for folder in folders:
                if folder.name not in kept:
                    (self.path / folder).rmdir()

    def _refusal(self, error: OSError) -> UserError:
        room = "free some space or " if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        return UserError(f"cannot write to {self.path} ({error.strerror}); {room}give --out another folder")


def _is_of_a_triage(name: str) -> bool:
    """`sweep`, `recheck` and `fetch` may have written to the same folder."""
    is_in_its_folders = name.startswith(("repro_files/", "project_files/", "debug/"))
    return is_in_its_folders or name.endswith(".py") or name in ("fix.diff", "fixing.md")


def _is_a_folder(path: Path, pattern: str) -> bool:
    return "*" in pattern and path.is_dir() and not path.is_symlink()


def _digest(content: Content) -> str:
    if isinstance(content, str):
        return hashlib.sha256(content.encode(errors="replace")).hexdigest()
    if content.is_symlink() or not content.is_file():
        return f"link to {content.readlink()}" if content.is_symlink() else "no file"
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _replace(path: Path, content: Content) -> None:
    """A reader, or a kill, never meets half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        if isinstance(content, Path):
            shutil.copy(content, draft, follow_symlinks=False)
        else:
            draft.write_text(content, encoding="utf-8", errors="replace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
