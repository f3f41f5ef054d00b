"""The folder that a triage leaves behind."""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from reprobisect.model import Result, Status, UserError
from reprobisect.model.project import PROJECT_FILES, REPRO_FILES
from reprobisect.render import as_json, markdown

NAMES = ("repro.py", "original.py", "attempt.py", "test_repro.py", "test_upstream.py", "report.md", "result.json")

_TEST = '''\
"""Fails while the bug is there. The program gets its own interpreter, since it may crash or hang."""

import subprocess
import sys
from pathlib import Path


def test_repro(tmp_path):
    program = Path(__file__).resolve().with_name("repro.py")
    done = subprocess.run([sys.executable, str(program)], cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, f"exit status {done.returncode}\\n{done.stderr[-4000:]}"
'''


def files_of(result: Result) -> dict[str, str]:
    files = {"report.md": markdown.to_markdown(result), "result.json": as_json.dumps(result)}
    if result.program and result.status is Status.REPRODUCED:
        files["repro.py"] = result.program
        # A script that only prints its measure would make a test that always passes.
        if not (result.failure and result.failure.effect and result.failure.effect.needs_two_builds):
            files["test_repro.py"] = _TEST
        files |= {"original.py": result.original} if result.original else {}
        files |= {"test_upstream.py": result.upstream_test.source} if result.upstream_test else {}
    elif result.program:
        files["attempt.py"] = result.program
    return files | {
        as_json.cell_file(cell.mode, cell.device): cell.source for cell in result.matrix or () if cell.source
    }


class OutFolder:
    def __init__(self, path: Path, report: Path | None = None) -> None:
        """Fails now, rather than after minutes of work."""
        self.path = path
        if report and any(report.resolve() == (path / name).resolve() for name in NAMES):
            raise UserError(f"--out {path} would overwrite the report {report.name}; choose another folder")
        try:
            path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=path, buffering=0) as trial:
                trial.write(b"room")
        except OSError as error:
            raise self._refusal(error) from error
        earlier = _result_in(path)
        self._ours = _files_of_earlier(earlier, path) if earlier else set()
        self._copied = {folder.name: 0 for folder in earlier.folders} if earlier else {}

    def write(self, result: Result, kept_in: Path | None = None) -> None:
        """`kept_in` holds the folders that its programs need."""
        files = files_of(result)
        self.add(files)
        if kept_in:
            self._copy_folders(result, kept_in)
        for stale in self._ours - files.keys():
            (self.path / stale).unlink(missing_ok=True)
        self._ours = set(files)

    def _copy_folders(self, result: Result, kept_in: Path) -> None:
        wanted = {folder.name for folder in result.folders if (kept_in / folder.name).is_dir()}
        for name in (REPRO_FILES, PROJECT_FILES):
            source, target = kept_in / name, self.path / name
            if name in wanted and (source.resolve() == target.resolve() or self._copied.get(name) == _age(source)):
                continue
            if name in self._copied:
                shutil.rmtree(target, ignore_errors=True)
                del self._copied[name]
            if name in wanted:
                try:
                    shutil.copytree(source, target, symlinks=True)
                except OSError as error:
                    raise self._refusal(error) from error
                self._copied[name] = _age(source)

    def add(self, files: Mapping[str, str]) -> None:
        try:
            for name, content in files.items():
                _replace(self.path / name, content)
        except OSError as error:
            raise self._refusal(error) from error

    def _refusal(self, error: OSError) -> UserError:
        room = "free some space or " if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        return UserError(f"cannot write to {self.path} ({error.strerror}); {room}give --out another folder")


def _age(folder: Path) -> int:
    return folder.stat().st_mtime_ns


def _result_in(folder: Path) -> Result | None:
    try:
        return as_json.from_json(json.loads((folder / "result.json").read_bytes()))
    except (OSError, ValueError, RecursionError):
        return None


def _files_of_earlier(earlier: Result, folder: Path) -> set[str]:
    """The files that an earlier result there accounts for. Any other is the user's, whatever its name."""
    cells = {as_json.cell_file(cell.mode, cell.device) for cell in earlier.matrix or ()}
    return {*files_of(earlier), *(cells & {f"cells/{path.name}" for path in folder.glob("cells/*.py")})}


def _replace(path: Path, content: str) -> None:
    """A reader, or a kill, never meets half a file."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(content, encoding="utf-8", errors="replace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
