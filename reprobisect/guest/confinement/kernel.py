"""Calls for which Python has no function."""

from __future__ import annotations

import ctypes
import os
from typing import Any

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(*arguments: Any) -> int:
    return checked(libc.syscall(*_wide(arguments)))


def prctl(*arguments: Any) -> int:
    return checked(libc.prctl(*_wide([*arguments, 0, 0, 0])[:5]))


def _wide(arguments: Any) -> list[Any]:
    return [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
