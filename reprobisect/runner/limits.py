"""What one run may use, and the watch that the host keeps on it."""

import contextlib
import os
import time
from pathlib import Path

import psutil
from msgspec import Struct, field

GB = 10**9
MB = 10**6
TIMEOUT_S = 60.0
COMPILE_TIMEOUT_S = 300.0
_DISK_CHECK_S = 1.0
_MOST_FILES = 200_000


class Limits(Struct, frozen=True):
    timeout: float | None = None
    """None for the default, which is longer where the program compiles."""
    memory: float = field(default_factory=lambda: min(16 * GB, psutil.virtual_memory().total / 2))
    processes: int = 128
    threads: int = 8192
    file_bytes: int = 2 * GB
    disk_bytes: int = 4 * GB
    output_bytes: int = 32 * MB

    def message(self, limit: str) -> str:
        return {
            "memory": f"it used more than the limit of {_size(self.memory)} of memory",
            "processes": f"it started more than the limit of {self.processes} processes",
            "file": f"it wrote a file larger than the limit of {_size(self.file_bytes)}",
            "disk": f"it wrote more than the limit of {_size(self.disk_bytes)} to its folder",
            "output": f"it printed more than the limit of {_size(self.output_bytes)}",
        }[limit]


def _size(size: float) -> str:
    return f"{size / GB:.3g} GB" if size >= GB else f"{size / MB:.3g} MB"


class Watch:
    """Kept outside the sandbox, where the program cannot stop it."""

    def __init__(self, pid: int, scratch: Path, limits: Limits) -> None:
        self._root = psutil.Process(pid)
        self._scratch = scratch
        self._limits = limits
        self._next_disk_check = time.monotonic() + _DISK_CHECK_S

    def family(self) -> list[psutil.Process]:
        try:
            return self._root.children(recursive=True)
        except psutil.Error:
            return []

    def broken_limit(self) -> str | None:
        family = self.family()
        if len(family) > self._limits.processes:
            return "processes"
        # Forks share most pages. Counting them fairly is slow, so it is done only when the quick sum is too high.
        room = self._limits.memory - _held_in_files(family)
        if all(_memory(family, fair) > room for fair in (False, True)):
            return "memory"
        if time.monotonic() >= self._next_disk_check:
            self._next_disk_check = time.monotonic() + _DISK_CHECK_S
            if _holds_more(self._scratch, self._limits.disk_bytes):
                return "disk"
        return None


def _memory(family: list[psutil.Process], fair: bool) -> int:
    total = 0
    for process in family:
        with contextlib.suppress(psutil.Error):
            used = process.memory_info().rss
            with contextlib.suppress(psutil.AccessDenied):
                used = getattr(process.memory_full_info(), "pss", used) if fair else used
            total += used
    return total


def _held_in_files(family: list[psutil.Process]) -> int:
    """What is written to a file from `memfd_create` is in no process's memory, and in no folder."""
    sizes = {}
    for process in family:
        with contextlib.suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as descriptors:
            for descriptor in descriptors:
                with contextlib.suppress(OSError):
                    if os.readlink(descriptor).startswith("/memfd:"):
                        file = descriptor.stat()
                        sizes[file.st_ino] = 512 * file.st_blocks
    return sum(sizes.values())


def _holds_more(folder: Path, most: int) -> bool:
    total = files = 0
    for parent, folders, names in os.walk(folder):
        for name in (*folders, *names):
            with contextlib.suppress(OSError):
                total += 512 * os.lstat(os.path.join(parent, name)).st_blocks
            files += 1
            if total > most or files > _MOST_FILES:
                return True
    return False
