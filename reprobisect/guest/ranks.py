"""Give each rank a journal of its own, whether our launcher, `multiprocessing` or the program's own fork starts it."""

from __future__ import annotations

import contextlib
import os
import sys
import time
import traceback
from typing import Any, Callable, Iterator

from . import program
from .harness.launch import _launch
from .program import Journal, Script

NUMBER, OUTPUT = "number", "output"
PREFIX = "rank-"
MOST_RANKS = 64
LINGER_S = 0.5

own: Journal | None = None
"""Set in a rank."""
_last_steps: list[Callable[[], None]] = []


@contextlib.contextmanager
def each_ending_with(step: Callable[[], None]) -> Iterator[None]:
    """For a probe that sums up at its end. A rank that `multiprocessing` starts never returns to the probe."""
    _last_steps.append(step)
    try:
        yield
    finally:
        _last_steps.remove(step)


def folders(run_folder: str) -> dict[str, int]:
    """Each rank's folder, and its process."""
    with contextlib.suppress(OSError, ValueError):
        names = sorted(name for name in os.listdir(run_folder) if name.startswith(PREFIX))[:MOST_RANKS]
        return {os.path.join(run_folder, name): int(name[len(PREFIX) :]) for name in names}
    return {}


def watch(journal: Journal, script: Script, may_fork: bool, processes: int | None) -> None:
    """With `may_fork`, a fork stands in for each new interpreter that `multiprocessing` would start."""
    Parent(journal, script, may_fork).watch()
    if processes:
        _launch(processes)


class Parent:
    def __init__(self, journal: Journal, script: Script, may_fork: bool) -> None:
        self.journal, self.script, self.may_fork = journal, script, may_fork
        self.process, self.folder, self.stdout = os.getpid(), journal.folder, os.fstat(1).st_ino
        self.started = 0
        self.is_starting_a_rank = False

    def watch(self) -> None:
        import multiprocessing.process
        import multiprocessing.util

        process: Any = multiprocessing.process.BaseProcess
        util: Any = multiprocessing.util
        process.start = self.starting(process.start)
        util.spawnv_passfds = self.spawning(util.spawnv_passfds)
        os.fork = self.forking(os.fork)

    def starting(self, start: Callable[[Any], None]) -> Callable[[Any], None]:
        def watched(process: Any) -> None:
            # Daemons are the workers of a pool or of a data loader.
            self.is_starting_a_rank = not process.daemon and os.getpid() == self.process
            try:
                start(process)
            finally:
                self.is_starting_a_rank = False

        return watched

    def forking(self, fork: Callable[[], int]) -> Callable[[], int]:
        def watched() -> int:
            is_bare = not sys._getframe(1).f_globals["__name__"].startswith("multiprocessing.")
            if os.getpid() != self.process or not (is_bare or self.is_starting_a_rank):
                return fork()
            child = fork()
            if child == 0:
                self.journal.move_to(new_folder(self.folder))
                become_rank(self.journal, self.started, self.stdout)
                if is_bare and self.may_fork:
                    program.reseed()
            self.started += 1
            return child

        return watched

    def spawning(self, spawn: Callable[..., int]) -> Callable[..., int]:
        def watched(path: str, arguments: list[str], descriptors: list[int]) -> int:
            if not self.is_starting_a_rank or arguments[-1] != "--multiprocessing-fork":
                return spawn(path, arguments, descriptors)
            code = arguments[-2]
            if self.may_fork:
                return self.fork_for(code)
            main = os.path.join(os.path.dirname(__file__), "main.py")
            given = (self.folder, self.started, self.stdout, tuple(self.script), code)
            self.started += 1
            entry = f"import runpy; runpy.run_path({main!r})['load']('ranks').enter{given!r}"
            return spawn(path, [*arguments[:-2], entry, arguments[-1]], descriptors)

        return watched

    def fork_for(self, code: str) -> int:
        """The fork imports the program anew and unpickles its task, so what `spawn` refuses fails here too."""
        child = os.fork()
        if child == 0:
            status = 1
            try:
                sys.argv[1:] = ["--multiprocessing-fork"]
                status = run_spawned(self.journal, self.script, code)
                sys.stdout.flush()
            finally:
                program.leave(status)
        return child


def enter(run_folder: str, number: int, stdout: int, script: tuple[Any, ...], code: str) -> None:
    """The start of a rank in a new interpreter."""
    journal = Journal(new_folder(run_folder), bool(Script(*script).landmarks))
    become_rank(journal, number, stdout)
    raise SystemExit(run_spawned(journal, Script(*script), code))


def run_spawned(journal: Journal, script: Script, code: str) -> int:
    import multiprocessing.spawn

    multiprocessing.spawn._fixup_main_from_path = lambda path: script.execute("__mp_main__")  # type: ignore[attr-defined]
    try:
        exec(code, {})
    except SystemExit as ending:
        return program.show(ending) if ending.code else 0
    except BaseException as error:
        journal.fails(error)
        return program.show(error)
    return 0


def new_folder(run_folder: str) -> str:
    folder = os.path.join(run_folder, f"{PREFIX}{os.getpid()}")
    os.mkdir(folder)
    return folder


def become_rank(journal: Journal, number: int, stdout: int) -> None:
    """`stdout` is the inode of the run's own output."""
    import multiprocessing.process

    global own
    own = journal
    journal.write(NUMBER, number)
    if os.fstat(1).st_ino == stdout:
        journal.take_over(1, OUTPUT)
    else:  # A check listens to all ranks at once, and needs their lines whole.
        with contextlib.suppress(AttributeError):
            sys.stdout.reconfigure(write_through=False)  # type: ignore[union-attr]
    process: Any = multiprocessing.process.BaseProcess
    bootstrap = process._bootstrap

    def watched(task: Any, *arguments: Any, **options: Any) -> Any:
        if os.getpid() == journal.process:  # Not in the rank's own children.
            run = task.run
            task.run = lambda: run_task(journal, run)
        return bootstrap(task, *arguments, **options)

    process._bootstrap = watched


def run_task(journal: Journal, run: Callable[[], None]) -> None:
    learn_number(journal)
    try:
        run()
    except BaseException as error:
        if program.is_a_clean_exit(error):
            journal.ends(traceback.walk_tb(error.__traceback__))
        else:
            # `torch.multiprocessing.spawn` and torch's test classes catch the error, send its text on, and exit.
            journal.fails(error.__context__ if isinstance(error, SystemExit) and error.__context__ else error)
        raise
    finally:
        for step in _last_steps:
            step()
    journal.ends()
    linger()


def learn_number(journal: Journal) -> None:
    """Ranks need not be started in their order."""
    c10d: Any = sys.modules.get("torch.distributed.distributed_c10d")
    update = getattr(c10d, "_update_default_pg", None)

    def watched(group: Any) -> None:
        if group is not None:
            journal.write(NUMBER, group.rank())
        update(group)  # type: ignore[misc]

    if update:
        c10d._update_default_pg = watched


def linger() -> None:
    """A fork ends far sooner than an interpreter does, and would cut off ranks that are still connecting."""
    if own is None:
        return
    deadline = time.monotonic() + LINGER_S
    while time.monotonic() < deadline and not all(map(has_ended, folders(os.path.dirname(own.folder)))):
        time.sleep(0.005)


def has_ended(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in (program.ENDING, program.ERROR))
