"""Run a program as `__main__`, and write down how it ended, in files that its output cannot imitate."""

from __future__ import annotations

import ast
import builtins
import faulthandler
import importlib
import json
import os
import signal
import sys
import threading
import traceback
import types
from typing import Any, Callable, Iterable, NamedTuple

from . import native, project

NAME = "repro.py"
ERROR, FAULT, STACKS, NOTES, ENDING = "error", "fault", "stacks", "notes", "ending"
NATIVE_FAULT, NATIVE_SAMPLES = "native_fault", "native_samples"
REPLIED = (ERROR, FAULT, NOTES, ENDING, NATIVE_FAULT, NATIVE_SAMPLES)
OUR_OWN = (__name__, f"{__package__}.ranks")
leave = os._exit
SAMPLE_SIGNAL = signal.SIGPROF
Note = Callable[..., None]


class Journal:
    """The files in which one process tells how it fares."""

    def __init__(self, folder: str, has_landmarks: bool) -> None:
        self.folder, self.process = folder, os.getpid()
        self._reached: dict[int, bool] = {}
        self._held = {name: self.opened(name) for name in (FAULT, STACKS, NATIVE_FAULT, NATIVE_SAMPLES)}
        catch_faults(self._held[FAULT], self._held[STACKS])
        if native.helper:
            native.write_stacks(self._held[NATIVE_FAULT], self._held[NATIVE_SAMPLES], SAMPLE_SIGNAL)
        native.notes_file = os.path.join(folder, NOTES)
        builtins._note_ = self.note  # type: ignore[attr-defined]
        builtins._reached_ = self._reached  # type: ignore[attr-defined]
        watch_sudden_exits(self.ends)
        if has_landmarks:
            watch_hidden_exits(lambda stack: self.write(ENDING, {"hidden": describe_stack(stack)}))

    def move_to(self, folder: str) -> None:
        """For a fork that goes on as a process in its own right."""
        self.folder, self.process = folder, os.getpid()
        native.notes_file = os.path.join(folder, NOTES)
        for name, descriptor in self._held.items():
            self.take_over(descriptor, name)

    def opened(self, name: str) -> int:
        return os.open(os.path.join(self.folder, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def take_over(self, descriptor: int, name: str) -> None:
        file = self.opened(name)
        os.dup2(file, descriptor, os.get_inheritable(descriptor))
        os.close(file)

    def write(self, name: str, facts: Any) -> None:
        """Opened each time, since the program may close every descriptor."""
        descriptor = self.opened(name)
        os.write(descriptor, json.dumps(facts).encode() + b"\n")
        os.close(descriptor)

    def note(self, **facts: Any) -> None:
        self.write(NOTES, facts)

    def ends(self, exit_stack: Iterable[tuple[types.FrameType, int]] = ()) -> None:
        if os.getpid() == self.process:
            self.write(ENDING, {"reached": bool(self._reached), "exit": describe_stack(exit_stack)})

    def fails(self, error: BaseException, lingers: bool = False) -> None:
        if os.getpid() == self.process:
            self.write(ERROR, [{**entry, "lingers": lingers} for entry in describe_chain(error)])


def run(request: dict[str, Any], folder: str, shared: list[str], is_warm: bool) -> int:
    """Returns the exit status."""
    work = os.path.join(folder, "work")
    os.mkdir(work)
    os.chdir(work)
    with open(NAME, "w", encoding="utf-8") as file:
        file.write(request["source"])
    sys.path.insert(0, work)
    sys.argv[:] = [NAME]
    own_file = project.enter(request["project"], work) if request["project"] else None
    for path in shared:
        if not os.path.lexists(os.path.basename(path)):
            os.symlink(path, os.path.basename(path))
    journal = Journal(folder, bool(request["landmarks"]))
    script = Script(os.path.join(work, NAME), own_file, request["landmarks"])
    try:
        if request["has_ranks"]:
            from . import ranks

            ranks.watch(journal, script, is_warm or bool(request["probe"]), request["processes"])
        if request["probe"]:
            probe = importlib.import_module("." + request["probe"], __package__).probe
            probe(script.execute, journal.note, **request["given"])
        else:
            script.execute()
    except BaseException as error:
        if is_a_clean_exit(error):
            journal.ends(traceback.walk_tb(error.__traceback__))
            return 0
        lingers = any(
            not thread.daemon and thread is not threading.current_thread() for thread in threading.enumerate()
        )
        journal.fails(error, lingers)
        status = show(error)
        if lingers:  # The interpreter would wait for them, and the error would look like a hang.
            sys.stdout.flush()
            leave(status)
        return status
    journal.ends()
    return 0


def is_a_clean_exit(error: BaseException) -> bool:
    return isinstance(error, SystemExit) and error.code in (None, 0)


def reseed() -> None:
    """Every fork would draw the same "random" numbers, and a flaky failure would look certain."""
    seed = int.from_bytes(os.urandom(4), "little")
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)


def watch_sudden_exits(ends: Callable[..., None]) -> None:
    def watched(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            ends(reversed(list(traceback.walk_stack(sys._getframe(1)))))
            return function(*arguments, **options)

        return call

    for name in ("_exit", "execv", "execve"):
        setattr(os, name, watched(getattr(os, name)))


def watch_hidden_exits(tell: Callable[..., None]) -> None:
    """A thread, a child process or an `except` keeps such an exit from ending the program."""
    sys_exit = sys.exit

    def watched(status: Any = None) -> Any:
        is_the_end_of_a_task = sys._getframe(1).f_globals.get("__name__") == "multiprocessing.spawn"
        if not status and not is_the_end_of_a_task:
            tell(reversed(list(traceback.walk_stack(sys._getframe(1)))))
        sys_exit(status)

    sys.exit = watched


class Script(NamedTuple):
    path: str
    own_file: str | None
    """Its `__file__` in a project."""
    landmarks: list[int]

    def execute(self, name: str = "__main__") -> None:
        module = types.ModuleType(name)
        module.__file__ = self.own_file or self.path
        sys.modules["__main__"] = sys.modules[name] = module
        with open(self.path, encoding="utf-8") as file:
            source = file.read()
        program = with_landmarks(ast.parse(source, self.path), self.landmarks) if self.landmarks else source
        exec(compile(program, self.path, "exec", dont_inherit=True), module.__dict__)


def with_landmarks(tree: ast.Module, lines: list[int]) -> ast.Module:
    """The statements on these lines tell that they were reached. The file, and so each line's number, stays."""
    for owner in list(ast.walk(tree)):
        for field in ("body", "orelse", "finalbody"):
            block = getattr(owner, field, None)
            if isinstance(block, list):
                for statement in [node for node in block if node.lineno in lines and not is_future(node)]:
                    mark = ast.parse("_reached_[0] = True").body[0]
                    block.insert(block.index(statement), ast.increment_lineno(mark, statement.lineno - 1))
    return tree


def is_future(node: ast.stmt) -> bool:
    return getattr(node, "module", None) == "__future__"


def catch_faults(fault: int, stacks: int) -> None:
    faulthandler.enable(fault)
    signal.signal(SAMPLE_SIGNAL, signal.SIG_IGN)  # This holds again at shutdown, where a sample would otherwise kill.
    faulthandler.register(SAMPLE_SIGNAL, stacks)
    arm = faulthandler.dump_traceback_later

    def watchdog(timeout: float, repeat: bool = False, file: Any = sys.stderr, exit: bool = False) -> None:
        arm(timeout, repeat, fault if exit else file, exit)

    # The program's own fault handler and watchdog must report here too, or its crash or hang would have no place.
    faulthandler.dump_traceback_later = watchdog
    faulthandler.enable = lambda *arguments, **options: None


def show(error: BaseException) -> int:
    """Print what the interpreter would have, and give its exit status."""
    if isinstance(error, SystemExit):
        if isinstance(error.code, int):
            return error.code % 256
        print(error.code, file=sys.stderr)
        return 1
    trace = error.__traceback__
    while trace is not None and trace.tb_frame.f_globals.get("__package__") == __package__:
        trace = trace.tb_next
    traceback.print_exception(type(error), error, trace)
    return 1


def describe_chain(outermost: BaseException) -> list[dict[str, Any]]:
    """Each exception, with how the one before it leads to it."""
    chain: list[dict[str, Any]] = []
    seen: list[BaseException] = []
    error: BaseException | None = outermost
    link = "raised"
    while error is not None and len(chain) < 12 and not any(error is other for other in seen):
        seen.append(error)
        frames = describe_stack(traceback.walk_tb(error.__traceback__))
        names = [kind.__name__ for kind in type(error).__mro__[:-1]]
        described = {"link": link, "types": names, "message": message_of(error), "frames": frames}
        chain.append({**described, **native.stacks_of(error)})
        inner = getattr(error, "inner_exception", None)
        if isinstance(inner, BaseException) or error.__cause__ is not None:
            link, error = "cause", inner if isinstance(inner, BaseException) else error.__cause__
        else:
            link, error = "context", error.__context__
    return chain


def describe_stack(stack: Iterable[tuple[types.FrameType, int]]) -> list[list[Any]]:
    foreign = ((frame.f_code, line) for frame, line in stack if frame.f_globals.get("__name__") not in OUR_OWN)
    frames = [[code.co_filename, line or 0, code.co_name] for code, line in foreign]
    return frames[:200] + frames[200:][-200:]


def message_of(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        return ""
    child_said = getattr(error, "stderr", None) if type(error).__name__ == "CalledProcessError" else None
    if child_said:
        message += "\n" + (child_said.decode(errors="replace") if isinstance(child_said, bytes) else str(child_said))
    return message if len(message) <= 8000 else message[:4000] + "\n[...]\n" + message[-4000:]
