"""A probe that runs the program as its fixer would, and notes what it prints and what torch traces.

It gets an interpreter of its own, so that the notes outlive a crash.
"""

from __future__ import annotations

import glob
import os
import subprocess
import sys
import tempfile
from typing import Callable

from .program import NAME, Note

MOST_BYTES = 2 * 10**6
VARIABLES = {
    "TORCHDYNAMO_VERBOSE": "1",
    # A graph from a cache would leave no trace of how it was made.
    "TORCHINDUCTOR_FX_GRAPH_CACHE": "0",
    "TORCHINDUCTOR_AUTOGRAD_CACHE": "0",
}


def probe(execute: Callable[[], None], note: Note) -> None:
    traces = tempfile.mkdtemp()
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", NAME],
        env={**os.environ, **VARIABLES, "TORCH_TRACE": traces},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    stderr = done.stderr[-MOST_BYTES:].decode(errors="replace").replace(os.getcwd() + os.sep, "")
    note(has_failed=done.returncode != 0, stderr=stderr)
    for path in sorted(glob.glob(os.path.join(traces, "*.log")))[:1]:
        with open(path, "rb") as log:
            note(trace=b"".join(log.readlines(MOST_BYTES)).decode(errors="replace"))
