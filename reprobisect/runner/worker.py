"""One contained interpreter that forks a child for each run."""

import contextlib
import json
import os
import selectors
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from reprobisect.model import Budget, Containment, Environment
from reprobisect.model.text import one_line
from reprobisect.runner import landlock
from reprobisect.runner.compiler_cache import known_to_inductor
from reprobisect.runner.limits import MB, Limits, Watch
from reprobisect.runner.native import helper
from reprobisect.runner.sandbox import Sandbox

_MOST_REPLY_BYTES = 64 * MB
_POLL_S = 0.05
_CHECK_S = 0.2
"""A check reads all of /proc, which at every poll would take a tenth of a core."""
_GRACE_S = 10

# The kernel ends a sandbox when the *thread* that started it ends, so one long-lived thread starts them all.
_starter = ThreadPoolExecutor(1, thread_name_prefix="sandbox-starter")


class WorkerLost(Exception):
    """The worker broke a limit, died or spoke nonsense. The message says which."""


class Request(NamedTuple):
    source: str
    timeout: float
    probe: str | None
    given: dict[str, Any]
    """The probe's own arguments."""
    landmarks: list[int]
    """The lines of which the run must reach one."""
    has_ranks: bool = False
    """Whether each process that the program starts is watched as a rank."""
    processes: int | None = None
    """How many ranks to start, for a program that is not to do that itself."""


class Worker:
    def __init__(
        self, environment: Environment, scratch: Path, sandbox: Sandbox, limits: Limits, budget: Budget, warm_up: str
    ) -> None:
        self.scratch = scratch
        self._limits = limits
        self._budget = budget
        self._is_ready = False
        self._settings: dict[str, Any] | None = {
            "warm_up": warm_up,
            "alone": sandbox.containment is Containment.BUBBLEWRAP,
            "landlock": landlock.settings() if sandbox.containment is Containment.LANDLOCK else None,
            "shared": [str(path) for path in sandbox.shared],
            "native_helper": helper.NAME if (scratch / "tmp" / helper.NAME).exists() else None,
            "file_bytes": limits.file_bytes,
            "output_bytes": limits.output_bytes,
            "threads": limits.threads,
        }
        (scratch / "tmp" / "home").mkdir(parents=True, exist_ok=True)
        (scratch / "shm").mkdir()
        # A fork keeps only the thread that forked, so a warm worker must never start a pool.
        one_thread = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} if warm_up else {}
        with (scratch / "log").open("wb") as log:
            self._process = _starter.submit(
                lambda: subprocess.Popen(
                    sandbox.command(environment, scratch),
                    env=sandbox.variables(environment, scratch) | one_thread | known_to_inductor(scratch),
                    cwd=scratch / "tmp",
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    start_new_session=True,
                    bufsize=0,
                )
            ).result()
        self._watch = Watch(self._process.pid, scratch, limits)

    def begin(self) -> None:
        """Let it warm up while the caller does something else. So short a request fits the pipe."""
        if self._settings is not None:
            assert self._process.stdin is not None
            with contextlib.suppress(BrokenPipeError):  # `prepare` will say why.
                self._process.stdin.write(json.dumps({"settings": self._settings}).encode() + b"\n")
            self._settings = None

    def prepare(self, timeout: float) -> None:
        if not self._is_ready:
            self._exchange(self._settings and {"settings": self._settings}, timeout)
            self._settings, self._is_ready = None, True

    def run(self, request: Request, project: dict[str, Any] | None) -> dict[str, Any]:
        return self._exchange({**request._asdict(), "project": project}, request.timeout + _GRACE_S)

    def _exchange(self, request: dict[str, Any] | None, timeout: float) -> dict[str, Any]:
        """With no request, it only awaits the reply to one that was sent."""
        assert self._process.stdin is not None and self._process.stdout is not None
        unsent, received = memoryview(json.dumps(request).encode() + b"\n" if request else b""), bytearray()
        sending, receiving = self._process.stdin.fileno(), self._process.stdout.fileno()
        os.set_blocking(sending, False)
        deadline, next_check = time.monotonic() + timeout, time.monotonic() + _CHECK_S
        with selectors.DefaultSelector() as selector:
            selector.register(sending, selectors.EVENT_WRITE)
            selector.register(receiving, selectors.EVENT_READ)
            while not received.endswith(b"\n"):
                for key, _ in selector.select(_POLL_S):
                    if key.fd == sending:
                        try:
                            unsent = unsent[os.write(sending, unsent) :]
                        except BrokenPipeError:
                            unsent = unsent[:0]
                        if not unsent:
                            selector.unregister(sending)
                    elif (data := os.read(receiving, 1 << 20)) and len(received) < _MOST_REPLY_BYTES:
                        received += data
                    else:
                        raise WorkerLost(f"its interpreter was lost{self._last_words()}")
                if time.monotonic() >= next_check:
                    self._check(deadline)
                    next_check = time.monotonic() + _CHECK_S
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(reply := json.loads(received), dict):
                return reply
        raise WorkerLost("its interpreter sent back nonsense")

    def _check(self, deadline: float) -> None:
        self._budget.check()
        if limit := self._watch.broken_limit():
            raise WorkerLost(self._limits.message(limit))
        if time.monotonic() > deadline:
            raise WorkerLost("its interpreter stopped answering")

    def _last_words(self) -> str:
        with (self.scratch / "log").open("rb") as log:
            last = log.read(1 << 16).decode(errors="replace").strip().rpartition("\n")[2]
        return f" ({one_line(last, 200)})" if last else ""

    def stop(self) -> None:
        """End every process, and leave the scratch folder."""
        family = self._watch.family()
        self._process.kill()
        for process in family:
            with contextlib.suppress(OSError):  # A group also has those that were started just now.
                os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            if pipe is not None:
                pipe.close()

    def close(self) -> None:
        self.stop()
        remove_tree(self.scratch)


def remove_tree(folder: Path) -> None:
    """A program may have made its folders unwritable, or nested them too deep for `rmtree`."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, str(folder)], capture_output=True, check=False)
