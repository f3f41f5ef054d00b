"""Containment by Landlock and seccomp, for a machine or a container that refuses namespaces."""

import ctypes
import errno
import json
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from reprobisect.model import Failure, Kind, Outcome
from reprobisect.model.copying import replace
from reprobisect.model.run import REFUSED
from reprobisect.model.text import one_line
from reprobisect.runner.view import GUEST, SYSTEM, View

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_ASK_FOR_VERSION = (444, 0, 0, 1)
_NO_SOCKET = "address family not supported"
"""What the filter answers. Libraries word it in their own ways."""
_DENIALS = (os.strerror(errno.EACCES), os.strerror(errno.EPERM))
_HAS_NO_EFFECT = re.compile(r"\b(?:chmod|chown|utime|setsid|setpgid|killpg)(?=\()")
_REMEDY = "which only bubblewrap can give safely; see `reprobisect doctor`"


@cache
def version() -> int:
    """Negative where the kernel has none."""
    return int(ctypes.CDLL(None).syscall(*map(ctypes.c_long, _ASK_FOR_VERSION)))


@cache
def problem() -> str | None:
    """Why it does not work here; None if it does."""
    if version() < 1:
        return "the kernel offers no Landlock, which came with Linux 5.13"
    trial = [*command(View(Path("/nonexistent"), SYSTEM), is_program=True), "/bin/sh", "-c", ":"]
    done = subprocess.run(trial, capture_output=True, errors="replace", check=False)
    last_words = done.stderr.strip().rpartition("\n")[2]
    return f"Landlock cannot start ({one_line(last_words, 120)})" if done.returncode else None


def command(view: View, is_program: bool) -> list[str]:
    """What goes before the command of a worker, or of one program."""
    policy = {
        **settings(),
        "readable": [*view.readable, *map(str, _shared_memory_library())],
        "devices": [*_DEVICES, *map(str, view.devices)],
        "writable": [str(view.scratch / "tmp"), str(view.scratch / "shm")],
        "network": view.network,
        "is_program": is_program,
    }
    return [sys.executable, "-IBS", str(GUEST / "main.py"), json.dumps(policy)]


def settings() -> dict[str, object]:
    """What a worker must know to confine each program further. It cannot list the root folder itself."""
    return {"abi": version(), "top_folders": os.listdir("/")}


def variables(scratch: Path) -> dict[str, str]:
    preloaded = " ".join(map(str, _shared_memory_library()))
    return {"LD_PRELOAD": preloaded, "REPROBISECT_SHARED_MEMORY": str(scratch / "shm")}


@cache
def _own_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="reprobisect-")


@cache
def _shared_memory_library() -> list[Path]:
    """None without a C compiler. A program that needs shared memory is then refused it."""
    library = Path(_own_folder().name, "shared_memory.so")
    if compiler := shutil.which("cc") or shutil.which("cc", path=os.defpath):
        source = Path(__file__).with_name("shared_memory.c")
        build = [compiler, "-shared", "-fPIC", "-O1", "-o", str(library), str(source), "-pthread"]
        subprocess.run(build, capture_output=True, check=False, env={"PATH": f"{Path(compiler).parent}:{os.defpath}"})
    return [library] if library.exists() else []


def with_refusal(outcome: Outcome, source: str) -> Outcome:
    """Marks an ending that the containment may have caused, and that then says nothing about the bug."""
    failure = outcome.failure
    errors = [failure.message or "", *(message for _, message in failure.wrappers), outcome.stderr] if failure else []
    lines = (line for text in errors for line in text.splitlines())
    if any(_NO_SOCKET in text.lower() for text in (*errors, outcome.stdout, outcome.stderr)):
        need = "needs sockets on loopback"
    elif denied := next((line for line in lines if any(words in line for words in _DENIALS)), None):
        need = f"needs something outside its own folder and processes ({one_line(denied, 100)})"
    elif failure and (idle := _HAS_NO_EFFECT.search(source)):
        need = f"needs `{idle[0]}` to take effect"
    else:
        return outcome
    failure = failure if failure and failure.kind is not Kind.HANG else Failure(Kind.EXCEPTION, REFUSED, need)
    return replace(outcome, failure=replace(failure, refusal=f"{need}, {_REMEDY}"), limit=None)
