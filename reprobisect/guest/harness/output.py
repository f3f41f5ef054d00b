"""Checks on what a program prints, for a bug that does not make it fail."""

from .basics import _Any


class _Output:
    """Listens at the level of descriptors, so that native code and child processes count too."""

    def __init__(self, *checks: _Any) -> None:
        self.checks = checks

    def __enter__(self) -> None:
        import os
        import tempfile

        self.process = os.getpid()
        if __name__ == "__main__":
            self.file, self.originals = tempfile.TemporaryFile(), [os.dup(1), os.dup(2)]
            os.dup2(self.file.fileno(), 1)
            os.dup2(self.file.fileno(), 2)

    def __exit__(self, kind: _Any, error: _Any, trace: _Any) -> None:
        import multiprocessing
        import os
        import sys
        import threading

        if __name__ != "__main__" or os.getpid() != self.process:
            return
        has_ended = kind in (None, SystemExit)
        workers: _Any = [*threading.enumerate(), *multiprocessing.active_children()] if has_ended else []
        for worker in workers:
            if not worker.daemon and worker is not threading.current_thread():
                worker.join()
        sys.stdout.flush()
        sys.stderr.flush()
        os.dup2(self.originals[0], 1)
        os.dup2(self.originals[1], 2)
        self.file.seek(0)
        output = self.file.read().decode(errors="replace")
        print(output, end="", flush=True)
        for check in self.checks if has_ended else ():
            check(output)


def _never_prints(*patterns: str) -> _Any:
    def check(output: str) -> None:
        import re

        assert not all(re.search(pattern, output, re.MULTILINE) for pattern in patterns), "the output shows the bug"

    return check


def _command_succeeds(command: str) -> _Any:
    def check(output: str) -> None:
        import subprocess

        status = subprocess.run(command, shell=True, input=output.encode()).returncode
        if status in (126, 127):
            raise FileNotFoundError("No such file or directory: the check command")
        assert status == 0, "the check command found the bug"

    return check


def _no_worker_dies(output: str) -> None:
    """Python prints the error of a thread or a child process, and goes on."""
    import re

    death = re.search(r"(?m)^(?:Exception in thread .*|Process .*):\n(Traceback .*\n(?: .*\n)+.*)", output)
    if death:
        raise RuntimeError("a thread or a child process died:\n" + death.group(1))
