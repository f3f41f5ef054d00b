"""The guest's side of the host's small C library, which sees what Python cannot: native stacks and calls."""

from __future__ import annotations

import contextlib
import os
import signal
import tempfile
from typing import Any

FATAL_SIGNALS = ("SIGSEGV", "SIGFPE", "SIGABRT", "SIGBUS", "SIGILL")

helper: Any = None
"""None where the host has none."""
notes_file = ""


def load(name: str) -> None:
    """Before any library whose exceptions it is to see."""
    global helper
    path = os.path.join(tempfile.gettempdir(), name)
    with contextlib.suppress(ImportError, OSError):
        import ctypes

        helper = ctypes.PyDLL(path, os.RTLD_GLOBAL)
        helper.stack_outside.restype = ctypes.c_char_p
        os.unlink(path)


def write_stacks(crashes: int, samples: int, sample_signal: int) -> None:
    """After `faulthandler` has its handlers, since these go on to them."""
    for name in FATAL_SIGNALS:
        helper.write_stack_at(int(getattr(signal, name)), crashes, 1)
    helper.write_stack_at(int(sample_signal), samples, 0)


def stacks_of(error: BaseException) -> dict[str, str]:
    """Where C++ has thrown it, and the innermost C++ code through which it passed after Python had raised it."""
    told = vars(error)
    return {"thrown_at": str(told.get("_thrown_at_", "")), "passed_through": str(told.get("_passed_through_", ""))}
