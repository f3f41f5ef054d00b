"""Helper programs that stop when the budget does."""

import contextlib
import os
import signal
import subprocess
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
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | dict(variables or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,
        pass_fds=keep_open,
    ) as process:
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
    return done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
