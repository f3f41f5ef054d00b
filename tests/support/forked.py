"""Runs the command in a fork of a process that has imported its slow libraries, which are most of a short run's time.

The command's own modules are imported anew in each fork, as they are when a user starts it.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
# GitPython is left out, because it looks for git when it is imported, and tests change PATH.
_FORKS.set_forkserver_preload(
    ["bs4", "click", "httpx", "libcst.matchers", "libcst.metadata", "markdown_it", "psutil", "rich.table"]
)


def run_command(arguments, timeout):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        fork = _FORKS.Process(target=_become_the_command, args=(arguments, dict(os.environ), outputs))
        fork.start()
        try:
            fork.join(timeout)
            if fork.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            fork.kill()
        return subprocess.CompletedProcess(arguments, fork.exitcode, *(path.read_text() for path in outputs))


def _become_the_command(arguments, variables, outputs):
    os.environ.clear()
    os.environ.update(variables)
    for stream, path in zip((sys.stdout, sys.stderr), outputs, strict=True):
        with path.open("w") as file:
            os.dup2(file.fileno(), stream.fileno())
    sys.argv[1:] = arguments
    runpy.run_module("reprobisect", run_name="__main__", alter_sys=True)
