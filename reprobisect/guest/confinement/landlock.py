"""Which files a process may open. See landlock(7)."""

from __future__ import annotations

import os
import stat
import struct

from .kernel import syscall

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES = 1 << 6 | 1 << 11
_REFER, _TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_OF_A_FILE = _EXECUTE | _WRITE_FILE | READ_FILE | _TRUNCATE | _IOCTL_DEV
EVERYTHING = (1 << 17) - 1
READ = _EXECUTE | READ_FILE | _READ_DIR
USE_DEVICE = READ | _WRITE_FILE | _TRUNCATE | _IOCTL_DEV
OWN_FOLDER = EVERYTHING & ~_MAKE_DEVICES

# The versions of Landlock from which it guards these.
GUARDS_TRUNCATING, GUARDS_SIGNALS, GUARDS_LOCAL_SOCKETS = 3, 6, 9
_KNOWN_FROM = {_REFER: 2, _TRUNCATE: GUARDS_TRUNCATING, _IOCTL_DEV: 5, _RESOLVE_UNIX: GUARDS_LOCAL_SOCKETS}
_SIGNALS_AND_ABSTRACT_SOCKETS = 3


def restrict(abi: int, handled: int, grants: list[tuple[str, int]]) -> None:
    """From now on, each of the `handled` rights holds only at or below the paths that grant it."""
    # Without the right to refer, which every ruleset handles, no file could move between two folders.
    handled = (handled | _REFER) & ~sum(right for right, since in _KNOWN_FROM.items() if abi < since)
    attributes = struct.pack("QQQ", handled, 0, _SIGNALS_AND_ABSTRACT_SOCKETS if abi >= GUARDS_SIGNALS else 0)
    ruleset = syscall(_CREATE_RULESET, attributes, len(attributes), 0)
    for path, rights in grants:
        try:
            place = os.open(path, os.O_PATH)
        except OSError:
            continue
        fitting = rights | _REFER if stat.S_ISDIR(os.fstat(place).st_mode) else rights & _OF_A_FILE
        syscall(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", fitting & handled, place), 0)
        # The kernel may make a file of /proc anew once nothing holds it, and the rule would then be lost.
        if not path.startswith("/proc/"):
            os.close(place)
    syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
