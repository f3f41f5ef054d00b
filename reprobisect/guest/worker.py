"""Fork one child for each request, watch it, and reply with what happened.

The child is a fork even for a single run: only its parent can tell a signal from an exit status that looks like one.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import resource
import select
import shutil
import signal
import stat
import sys
import tempfile
import threading
import time
from typing import Any

from . import native, program, ranks

KEPT_OUTPUT_BYTES = 256 * 1024
KEPT_FILE_BYTES = 8 * 1024 * 1024
# A hang is the same call in all of these samples, taken at fractions of the time limit.
SAMPLES = (0.5, 0.75, 1.0)


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for line in requests:
        request = json.loads(line)
        if "settings" in request:
            settings = request["settings"]
            reply = prepare(settings)
        else:
            folder, files = tempfile.mkdtemp(prefix="run-"), temporary_files()
            pipes = [os.pipe(), os.pipe()]
            child = os.fork()
            if child == 0:
                requests.close()
                replies.close()
                become_program(request, folder, pipes, settings)
                return
            reply = watch(child, folder, pipes, request["timeout"], settings, requests.fileno())
            if request["has_ranks"]:  # A file through which the ranks met would mislead those of the next run.
                for path in temporary_files() - files:
                    os.unlink(path)
        replies.write(json.dumps(reply).encode() + b"\n")
        replies.flush()


def temporary_files() -> set[str]:
    return {entry.path for entry in os.scandir(tempfile.gettempdir()) if entry.is_file(follow_symlinks=False)}


def prepare(settings: dict[str, Any]) -> dict[str, Any]:
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: settings["file_bytes"]}
    if settings["alone"]:
        limits[resource.RLIMIT_NPROC] = settings["threads"]
    elif settings["landlock"]:
        with open("/proc/loadavg") as load:  # Without a namespace, the user's other threads count too.
            limits[resource.RLIMIT_NPROC] = settings["threads"] + int(load.read().split()[3].partition("/")[2])
    for name, value in limits.items():
        with contextlib.suppress(ValueError):  # The limit is already lower.
            resource.setrlimit(name, (value, value))
    if settings["native_helper"]:
        native.load(settings["native_helper"])
    # A warm-up that fails only costs speed: the program will meet the same error by itself.
    gc.disable()
    with contextlib.suppress(Exception):
        exec(compile(settings["warm_up"], "<warm-up>", "exec", dont_inherit=True), {"__name__": "warm_up"})
    gc.freeze()  # A collection in a fork would copy every page of what was loaded.
    gc.enable()
    sys.stdout.flush()
    return {"ready": True}


def become_program(
    request: dict[str, Any], folder: str, pipes: list[tuple[int, int]], settings: dict[str, Any]
) -> None:
    os.setsid()
    for target, (reading, writing) in enumerate(pipes, start=1):
        os.dup2(writing, target)
        os.close(reading)
        os.close(writing)
    if settings["landlock"]:
        importlib.import_module(".confinement", __package__).keep_to_itself(**settings["landlock"])
    if settings["warm_up"]:
        program.reseed()
    status = program.run(request, folder, settings["shared"], bool(settings["warm_up"]))
    if not settings["warm_up"]:
        raise SystemExit(status)  # A new interpreter also shuts down, and may crash there.
    with contextlib.suppress(Exception):
        if status == 0:
            wait_for_workers()
            ranks.linger()
        sys.stdout.flush()
    program.leave(status)


def wait_for_workers() -> None:
    """As an interpreter does before it ends. One of them may yet fail."""
    threading._shutdown()  # type: ignore[attr-defined]
    if "multiprocessing" in sys.modules:
        for child in sys.modules["multiprocessing"].active_children():
            if not child.daemon:
                child.join()


class Captured:
    """The start and the end of a stream."""

    def __init__(self) -> None:
        self.head = b""
        self.tail = b""
        self.total = 0

    def add(self, data: bytes) -> None:
        self.total += len(data)
        room = KEPT_OUTPUT_BYTES - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:])[-KEPT_OUTPUT_BYTES:]

    def text(self) -> str:
        gap = b"\n[...]\n" if self.total > len(self.head) + len(self.tail) else b""
        return (self.head + gap + self.tail).decode(errors="replace")


def watch(
    child: int, folder: str, pipes: list[tuple[int, int]], timeout: float, settings: dict[str, Any], host: int
) -> dict[str, Any]:
    streams = {reading: Captured() for reading, _ in pipes}
    for _, writing in pipes:
        os.close(writing)
    start, open_streams = time.monotonic(), list(streams)
    samples: list[dict[str, str]] = []
    status = limit = None
    cost = [0.0, 0]
    while limit is None:
        patience = 0.02 if open_streams else 0.001
        ready = select.select([host, *open_streams], [], [], patience if status is None else 0)[0]
        if host in ready:  # The host never speaks during a run, so it has gone.
            kill_all(child, settings["alone"])
            sys.exit(1)
        for stream in ready:
            data = os.read(stream, 1 << 16)
            streams[stream].add(data)
            if not data:
                open_streams.remove(stream)
        if sum(captured.total for captured in streams.values()) > settings["output_bytes"]:
            limit = "output"
        elif status is None:
            status, cost = exit_status(child)
            if status is not None:
                kill_all(child, settings["alone"])
            elif time.monotonic() - start >= timeout * SAMPLES[len(samples)]:
                samples.append(sample_stacks({folder: child, **ranks.folders(folder)}, child))
                limit = "time" if len(samples) == len(SAMPLES) else None
        elif not ready:
            break
    if status is None:
        kill_all(child, settings["alone"])
    with contextlib.suppress(ChildProcessError):  # The child, and any orphans that were handed to us.
        while True:
            os.waitpid(-child, 0)
    for stream in streams:
        os.close(stream)
    stdout, stderr = (captured.text() for captured in streams.values())
    told = {**read_journal(folder, samples), "ranks": [read_rank(own, samples) for own in ranks.folders(folder)]}
    shutil.rmtree(folder, ignore_errors=True)
    return {"status": status, "limit": limit, "cost": cost, "stdout": stdout, "stderr": stderr, **told}


def read_journal(folder: str, samples: list[dict[str, str]]) -> dict[str, Any]:
    files = {name: read_back(folder, name) for name in program.REPLIED}
    return {**files, "samples": [sample.get(folder, "") for sample in samples]}


def read_rank(folder: str, samples: list[dict[str, str]]) -> dict[str, Any]:
    told, printed = read_journal(folder, samples), Captured()
    printed.add(read_back(folder, ranks.OUTPUT).encode())
    failed_at = [os.path.getmtime(os.path.join(folder, name)) for name in (program.ERROR, program.FAULT) if told[name]]
    return {**told, "numbers": read_back(folder, ranks.NUMBER), "stdout": printed.text(), "failed_at": failed_at}


def exit_status(child: int) -> tuple[int | None, list[float]]:
    """With the CPU seconds and the most bytes of memory that it took."""
    ended, status, used = os.wait4(child, os.WNOHANG)
    if not ended:
        return None, [0.0, 0]
    cost = [used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)]
    return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status), cost


def kill_all(child: int, alone: bool) -> None:
    # In a process namespace of our own, -1 also reaches what left the child's group, and nothing else.
    in_own_namespace = alone and os.getppid() == 1 and os.getpid() < 10
    with contextlib.suppress(OSError):
        os.kill(-1 if in_own_namespace else -child, signal.SIGKILL)


def sample_stacks(processes: dict[str, int], session: int) -> dict[str, str]:
    """Of each that is still running, by its folder. The program names its ranks, so no stranger gets the signal."""
    before = {}
    for folder, process in processes.items():
        with contextlib.suppress(OSError, OverflowError):
            if os.getsid(process) == session:
                before[folder] = len(read_back(folder, program.STACKS))
                os.kill(process, program.SAMPLE_SIGNAL)
    for _ in range(20):
        time.sleep(0.02)
        if all(len(read_back(folder, program.STACKS)) > length for folder, length in before.items()):
            break
    time.sleep(0.02)
    return {folder: read_back(folder, program.STACKS)[length:] for folder, length in before.items()}


def read_back(folder: str, name: str) -> str:
    """The program could have put a link or a pipe in the file's place."""
    try:
        with open(os.open(os.path.join(folder, name), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            is_plain = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            return file.read(KEPT_FILE_BYTES).decode(errors="replace") if is_plain else ""
    except OSError:
        return ""
