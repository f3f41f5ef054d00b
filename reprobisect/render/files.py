"""The folder that a triage leaves behind."""

import errno
import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from reprobisect.model import Result, Status, UserError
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
        self._ours = _written_before(path)

    def write(self, result: Result) -> None:
        files = files_of(result)
        self.add(files)
        for stale in self._ours - files.keys():
            (self.path / stale).unlink(missing_ok=True)
        self._ours = set(files)

    def add(self, files: Mapping[str, str]) -> None:
        try:
            for name, content in files.items():
                _replace(self.path / name, content)
        except OSError as error:
            raise self._refusal(error) from error

    def _refusal(self, error: OSError) -> UserError:
        room = "free some space or " if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        return UserError(f"cannot write to {self.path} ({error.strerror}); {room}give --out another folder")


def _written_before(folder: Path) -> set[str]:
    """The files that an earlier result there accounts for. Any other is the user's, whatever its name."""
    try:
        earlier = as_json.from_json(json.loads((folder / "result.json").read_bytes()))
    except (OSError, ValueError, RecursionError):
        return set()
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
