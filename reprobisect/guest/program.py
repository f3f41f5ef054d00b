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
from typing import Any, Callable, Iterable

from . import native, project

NAME = "repro.py"
ERROR, FAULT, STACKS, NOTES, ENDING = "error", "fault", "stacks", "notes", "ending"
NATIVE_FAULT, NATIVE_SAMPLES = "native_fault", "native_samples"
REPLIED = (ERROR, FAULT, NOTES, ENDING, NATIVE_FAULT, NATIVE_SAMPLES)
leave = os._exit
SAMPLE_SIGNAL = signal.SIGPROF
Note = Callable[..., None]


def run(request: dict[str, Any], folder: str, shared: list[str]) -> int:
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

    def opened(name: str) -> int:
        return os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    catch_faults(opened(FAULT), opened(STACKS))
    if native.helper:
        native.write_stacks(opened(NATIVE_FAULT), opened(NATIVE_SAMPLES), SAMPLE_SIGNAL)
    native.notes_file = os.path.join(folder, NOTES)

    def write(name: str, facts: Any) -> None:
        """Opened each time, since the program may close every descriptor."""
        descriptor = opened(name)
        os.write(descriptor, json.dumps(facts).encode() + b"\n")
        os.close(descriptor)

    def note(**facts: Any) -> None:
        write(NOTES, facts)

    builtins._note_ = note  # type: ignore[attr-defined]

    def execute() -> None:
        execute_file(os.path.join(work, NAME), own_file, request["landmarks"])

    process = os.getpid()
    reached: dict[int, bool] = {}
    builtins._reached_ = reached  # type: ignore[attr-defined]

    def ends(exit_stack: Iterable[tuple[types.FrameType, int]] = ()) -> None:
        if os.getpid() == process:
            write(ENDING, {"reached": bool(reached), "exit": describe_stack(exit_stack)})

    watch_sudden_exits(ends)
    if request["landmarks"]:
        watch_hidden_exits(lambda stack: write(ENDING, {"hidden": describe_stack(stack)}))
    try:
        if request["probe"]:
            importlib.import_module("." + request["probe"], __package__).probe(execute, note, **request["given"])
        else:
            execute()
    except BaseException as error:
        if isinstance(error, SystemExit) and error.code in (None, 0):
            ends(traceback.walk_tb(error.__traceback__))
            return 0
        lingers = any(
            not thread.daemon and thread is not threading.current_thread() for thread in threading.enumerate()
        )
        if os.getpid() == process:
            write(ERROR, [{**entry, "lingers": lingers} for entry in describe_chain(error)])
        status = show(error)
        if lingers:  # The interpreter would wait for them, and the error would look like a hang.
            sys.stdout.flush()
            leave(status)
        return status
    ends()
    return 0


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
        if not status:
            tell(reversed(list(traceback.walk_stack(sys._getframe(1)))))
        sys_exit(status)

    sys.exit = watched


def execute_file(path: str, own_file: str | None, landmarks: list[int]) -> None:
    module = types.ModuleType("__main__")
    module.__file__ = own_file or path
    sys.modules["__main__"] = module
    with open(path, encoding="utf-8") as file:
        source = file.read()
    program = with_landmarks(ast.parse(source, path), landmarks) if landmarks else source
    exec(compile(program, path, "exec", dont_inherit=True), module.__dict__)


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
    foreign = ((frame.f_code, line) for frame, line in stack if frame.f_globals is not globals())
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
