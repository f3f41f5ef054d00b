"""Helper programs that stop when the budget does."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from reprobisect.model import Budget


def call(
    command: Sequence[str | Path],
    budget: Budget,
    variables: Mapping[str, str] | None = None,
    keep_open: Sequence[int] = (),
    folder: Path = Path("/"),
) -> subprocess.CompletedProcess[str]:
    """By default from the root folder, so that no project file in the user's working folder has a say."""
    done = call_with_bytes(command, budget, variables, keep_open, folder)
    stdout, stderr = (output.decode(errors="replace") for output in (done.stdout, done.stderr))
    return subprocess.CompletedProcess(command, done.returncode, stdout, stderr)


def call_with_bytes(
    command: Sequence[str | Path],
    budget: Budget,
    variables: Mapping[str, str] | None = None,
    keep_open: Sequence[int] = (),
    folder: Path = Path("/"),
    given: bytes = b"",
) -> subprocess.CompletedProcess[bytes]:
    """`given` is its standard input. That is a file, since `communicate` stops feeding a pipe after a timeout."""
    with tempfile.TemporaryFile() if given else open(os.devnull, "rb") as stdin:
        if given:
            os.pwrite(stdin.fileno(), given, 0)
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | dict(variables or {}),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            pass_fds=keep_open,
        )
    with process:
        try:
            while True:
                budget.check()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    stdout, stderr = process.communicate(timeout=0.2)
                    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # With whatever it has left running.
                os.killpg(process.pid, signal.SIGKILL)


def last_line(done: subprocess.CompletedProcess[str]) -> str:
    return (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
