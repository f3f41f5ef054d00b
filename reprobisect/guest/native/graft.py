"""Puts a native graft in the place of the wheel's code, by the host's plan.

The host copies this file into the copy of torch that holds the graft, and torch's import ends by calling `apply`.
So it imports nothing of the guest, and also serves the interpreters that a program starts.
"""

from __future__ import annotations

import ctypes
import json
import mmap
import os
import struct
from typing import Any

LIBRARIES = os.path.join(os.path.dirname(__file__), "lib")
PLAN = "reprobisect_graft.json"
LOAD_R11, JUMP_TO_R11 = b"\x49\xbb", b"\x41\xff\xe3"

libc = ctypes.CDLL(None, use_errno=True)
libc.dlopen.restype, libc.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
bases: dict[str, int] = {}


def apply() -> None:
    with open(os.path.join(LIBRARIES, PLAN)) as file:
        plan = json.load(file)
    bind(plan["bindings"])
    before = [(address(slot), ctypes.string_at(address(slot), 8)) for slot, _ in plan["while_initializing"]]
    bind(plan["while_initializing"])
    for initializer in plan["initializers"]:
        ctypes.PYFUNCTYPE(None)(address(initializer))()
    for slot, content in before:
        write(slot, content)
    bind(plan["variables"])
    for theirs, ours, size in plan["copies"]:
        write(address(theirs), ctypes.string_at(address(ours), size))
    for theirs, ours in plan["jumps"]:
        write(address(theirs), LOAD_R11 + struct.pack("Q", address(ours)) + JUMP_TO_R11)


def bind(pairs: list[Any]) -> None:
    for slot, target in pairs:
        ctypes.c_size_t.from_address(address(slot)).value = address(target)


def address(place: Any) -> int:
    library, offset = place
    if library not in bases:
        # Lazily, which ctypes does not offer: a function that is never called may need what the wheel has not.
        handle = libc.dlopen(os.fsencode(os.path.join(LIBRARIES, library)), os.RTLD_LAZY)
        if not handle:
            raise OSError("the graft cannot be loaded: " + os.fsdecode(libc.dlerror()))
        bases[library] = ctypes.c_size_t.from_address(handle).value
    return int(bases[library] + offset)


def write(start: int, content: bytes) -> None:
    page = start - start % mmap.PAGESIZE
    everything = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    if libc.mprotect(ctypes.c_size_t(page), ctypes.c_size_t(start + len(content) - page), everything):
        raise OSError("the graft cannot be written: " + os.strerror(ctypes.get_errno()))
    ctypes.memmove(start, content, len(content))
