"""The system calls that would reach past what Landlock guards. See seccomp(2)."""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import struct
from typing import NamedTuple

from . import landlock
from .kernel import prctl

# For each machine: how the kernel names it, and its column in the table below.
MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
_NUMBERS = {
    "add_key": (248, 217), "bpf": (321, 280), "chmod": (90, None), "chown": (92, None), "fchmod": (91, 52),
    "fchmodat": (268, 53), "fchmodat2": (452, 452), "fchown": (93, 55), "fchownat": (260, 54), "fcntl": (72, 25),
    "fremovexattr": (199, 16), "fsetxattr": (190, 7), "futimesat": (261, None), "inotify_add_watch": (254, 27),
    "io_uring_setup": (425, 425), "ioctl": (16, 29), "keyctl": (250, 219), "kill": (62, 129), "lchown": (94, None),
    "lremovexattr": (198, 15), "lsetxattr": (189, 6), "mq_open": (240, 180), "mq_unlink": (241, 181),
    "msgctl": (71, 187), "msgget": (68, 186), "msgrcv": (70, 188), "msgsnd": (69, 189), "open": (2, None),
    "openat": (257, 56), "openat2": (437, 437), "perf_event_open": (298, 241), "pidfd_send_signal": (424, 424),
    "prlimit64": (302, 261), "removexattr": (197, 14), "request_key": (249, 218), "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240), "semctl": (66, 191), "semget": (64, 190), "semop": (65, 193),
    "semtimedop": (220, 192), "setpgid": (109, 154), "setsid": (112, 157), "setxattr": (188, 5), "shmat": (30, 196),
    "shmctl": (31, 195), "shmget": (29, 194), "socket": (41, 198), "socketpair": (53, 199), "tgkill": (234, 131),
    "tkill": (200, 130), "truncate": (76, 45), "utime": (132, None), "utimensat": (280, 88), "utimes": (235, None),
}  # fmt: skip
_NEWEST_KNOWN = 462

NO_SOCKET = errno.EAFNOSUPPORT
"""Rare otherwise, so the host can tell from it that a program wanted a socket."""
ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
PRETEND, REFUSE, ABSENT = _FAIL_WITH, _FAIL_WITH | errno.EACCES, _FAIL_WITH | errno.ENOSYS

_CHANGES_A_FILES_RECORD = """
    chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat
    setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"""
_SHARED_WITH_THE_MACHINE = """
    add_key request_key keyctl mq_open mq_unlink msgctl msgget msgrcv msgsnd semctl semget semop semtimedop
    shmat shmctl shmget bpf perf_event_open inotify_add_watch io_uring_setup"""
_SET_FILE_FLAGS = (0x40086602, 0x401C5820)
_SET_OWNER_OF_SIGNALS = (8, 15)


class Rule(NamedTuple):
    """The first that fits a call decides, and a call that none fits is allowed."""

    calls: str
    action: int
    argument: int | None = None
    """With it, the rule only fits where that argument has `value` in the bits of `mask`."""
    value: int = 0
    mask: int = 0xFFFFFFFF


def for_a_worker(abi: int, has_network: bool) -> list[Rule]:
    families = [socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK] if has_network else []
    if abi >= landlock.GUARDS_LOCAL_SOCKETS:
        families.append(socket.AF_UNIX)
    rules = [
        # A filter cannot see which file is meant, and an error would end every `shutil.copy`.
        Rule(_CHANGES_A_FILES_RECORD, PRETEND),
        Rule(_SHARED_WITH_THE_MACHINE, ABSENT),
        *(Rule("ioctl", REFUSE, 1, request) for request in _SET_FILE_FLAGS),
        Rule("prlimit64", ALLOW, 0, 0),
        Rule("prlimit64", REFUSE),
        *(Rule("socket", ALLOW, 0, family) for family in families),
        # Half of a pair for datagrams could still send to any address.
        *(Rule("socketpair", ALLOW, 1, kind, 0xF) for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)),
        Rule("socket socketpair", _FAIL_WITH | NO_SOCKET),
    ]
    if abi < landlock.GUARDS_TRUNCATING:
        rules += [Rule("truncate", REFUSE), Rule("openat2", ABSENT)]
        for call, flags in (("open", 1), ("openat", 2)):
            for mode in (os.O_RDONLY, os.O_ACCMODE):
                rules.append(Rule(call, REFUSE, flags, os.O_TRUNC | mode, os.O_TRUNC | os.O_ACCMODE))
    return rules


def for_a_program(abi: int, process: int) -> list[Rule]:
    rules = [Rule("setsid setpgid", PRETEND)]
    if abi < landlock.GUARDS_SIGNALS:
        rules += [
            Rule("kill tgkill", ALLOW, 0, process),
            Rule("kill", ALLOW, 1, 0),
            Rule("kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal", REFUSE),
            *(Rule("fcntl", REFUSE, 1, command) for command in _SET_OWNER_OF_SIGNALS),
        ]
    return rules


_LOAD, _AND, _IF_EQUAL, _IF_GREATER, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_AT_NUMBER, _AT_MACHINE, _AT_ARGUMENTS = 0, 4, 16
_SET_SECCOMP, _FILTER = 22, 2


def install(rules: list[Rule]) -> None:
    machine, column = MACHINES[os.uname().machine]
    code = [(_LOAD, 0, 0, _AT_MACHINE), (_IF_EQUAL, 1, 0, machine), (_RETURN, 0, 0, ABSENT)]
    code += [(_LOAD, 0, 0, _AT_NUMBER), (_IF_GREATER, 0, 1, _NEWEST_KNOWN), (_RETURN, 0, 0, ABSENT)]
    for rule in rules:
        body = [(_RETURN, 0, 0, rule.action)]
        if rule.argument is not None:
            place = _AT_ARGUMENTS + 8 * rule.argument
            body[:0] = [(_LOAD, 0, 0, place), (_AND, 0, 0, rule.mask), (_IF_EQUAL, 0, 1, rule.value)]
        for call in rule.calls.split():
            number = _NUMBERS[call][column]
            if number is not None:
                code += [(_LOAD, 0, 0, _AT_NUMBER), (_IF_EQUAL, 0, len(body), number), *body]
    code.append((_RETURN, 0, 0, ALLOW))
    program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in code))
    prctl(_SET_SECCOMP, _FILTER, struct.pack("HP", len(code), ctypes.addressof(program)))
