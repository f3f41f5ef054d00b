"""Containment that needs no privilege and no namespace, in two steps that no process can undo."""

from __future__ import annotations

import ctypes
import os
from typing import Any

from . import landlock, seccomp
from .kernel import checked, libc, prctl

_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 36, 38
_CAPABILITY_VERSION = 0x20080522


def become(policy: dict[str, Any], command: list[str]) -> None:
    """The first step, for a worker and all that it starts."""
    abi = policy["abi"]
    prctl(_SET_NO_NEW_PRIVS, 1)
    prctl(_SET_CHILD_SUBREAPER, 1)  # So that orphans stay where the limits count them.
    checked(libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()))
    grants = [
        *((path, landlock.READ) for path in [*policy["readable"], "/proc"]),
        *((path, landlock.USE_DEVICE) for path in policy["devices"]),
        *((path, landlock.OWN_FOLDER) for path in policy["writable"]),
    ]
    landlock.restrict(abi, landlock.EVERYTHING, grants)
    seccomp.install(seccomp.for_a_worker(abi, policy["network"]))
    if policy["is_program"]:
        keep_to_itself(abi, policy["top_folders"])
    os.execv(command[0], command)


def keep_to_itself(abi: int, top_folders: list[str]) -> None:
    """The second step, for one program: it sees no other process, and cannot leave the group by which it is ended."""
    outside = ["/" + name for name in top_folders if name != "proc"]
    of_the_machine = ["/proc/" + name for name in os.listdir("/proc") if not name.isdigit()]
    landlock.restrict(abi, landlock.READ_FILE, [(path, landlock.READ_FILE) for path in outside + of_the_machine])
    seccomp.install(seccomp.for_a_program(abi, os.getpid()))
