"""Runs the command in a fork of a process that has imported it, since imports are most of a short run's time."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_OURS = "cli commands.triaging bisect explain locate matrix.conditions minimizer reproduce.native".split()
_FORKS.set_forkserver_preload(["bs4", "httpx", *(f"reprobisect.{name}" for name in _OURS)])


def with_few_retries():
    """For programs that never fail by chance, whose 45 clean runs would be half of a test's time."""
    sys.modules["reprobisect.reproduce.reproducer"]._MOST_TRIES = 3


def run_command(arguments, timeout, prepare=None):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        fork = _FORKS.Process(target=_become_the_command, args=(arguments, dict(os.environ), outputs, prepare))
        fork.start()
        try:
            fork.join(timeout)
            if fork.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            fork.kill()
        return subprocess.CompletedProcess(arguments, fork.exitcode, *(path.read_text() for path in outputs))


def _become_the_command(arguments, variables, outputs, prepare):
    if prepare:
        prepare()
    os.environ.clear()
    os.environ.update(variables)
    for stream, path in zip((sys.stdout, sys.stderr), outputs, strict=True):
        with path.open("w") as file:
            os.dup2(file.fileno(), stream.fileno())
    sys.argv[1:] = arguments
    runpy.run_module("reprobisect", run_name="__main__", alter_sys=True)
