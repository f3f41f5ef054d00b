"""From a worker's reply, which is untrusted, to an Outcome."""

import ast
import builtins
import contextlib
import json
import re
import signal
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from msgspec import Struct, field

from reprobisect.model import Failure, Frame, Kind, Outcome, UserError
from reprobisect.model.copying import replace
from reprobisect.model.project import REPRO_FILES
from reprobisect.model.text import one_line, printable
from reprobisect.runner.landmarks import landmark
from reprobisect.runner.limits import Limits
from reprobisect.runner.native.frames import Frames, Libraries, stacks_in
from reprobisect.runner.project import Project
from reprobisect.runner.ranks import Rank, has_lost_a_peer, root_cause

PROGRAM = "/work/repro.py"
# These hold the real error as their context. The others that wrap set `__cause__` or `inner_exception`.
_WRAPPERS = {"BackendCompilerFailed", "InductorError", "LoweringException"}
_STACK_LINE = re.compile(r'^  File "(.*)", line (\d{1,9}) in (.*)$', re.MULTILINE)
# The error of a worker or a child process arrives as text inside another's message.
_TRACEBACK = re.compile(
    r"Traceback \(most recent call last\):\n((?: .*\n)+)(?:\w+\.)*(\w+)(?:: ?|$)((?s:.*))", re.MULTILINE
)
_PRINTED_FRAME = re.compile(r'^  File "(.*)", line (\d{1,9}), in (.*)$', re.MULTILINE)
_LIBRARY_ROOT = re.compile(r".*/(?:site-packages|dist-packages|lib/python3\.\d+)/|.*/(?=torch\w*/)")
_CHECKERS = ("torch/testing/", "numpy/testing/", "unittest/", "_pytest/")
# These only pass on an exit: that of the program itself, or that of a framework whose main function has returned.
_ENDS_FOR_THE_PROGRAM = re.compile(
    r"(?:<frozen )?(?:_sitebuiltins|os)(?:\.py|>)|unittest/main\.py|torch/testing/.*"
    r"|(?:absl|click|typer|fire|hydra|multiprocessing)/.*"
)
_TEXTS = ("stdout", "stderr", "error", "fault", "notes", "ending", "native_fault", "native_samples")
_OF_A_RANK = re.compile(r"(?m)^\[rank\d+\]: ?")
# Only its parent learns a rank's status, so its signal is read from what `faulthandler` calls it.
_FATAL = {
    "Segmentation fault": signal.SIGSEGV,
    "Aborted": signal.SIGABRT,
    "Floating": signal.SIGFPE,
    "Bus error": signal.SIGBUS,
    "Illegal instruction": signal.SIGILL,
}


class Sources(Struct, frozen=True):
    """The user's own code, as against that of a library."""

    program: str
    project: Project | None = None
    landmarks: Sequence[int] = ()
    libraries: Libraries = field(default_factory=Libraries)

    def of(self, file: str) -> str | None:
        if file.endswith(PROGRAM):
            return self.program
        _, inside, place = file.partition(f"/{REPRO_FILES}/")
        return self.project.text(place) or "" if inside and self.project else None


class _Raised(Struct, frozen=True):
    link: str
    types: tuple[str, ...]
    message: str
    stack: tuple[Frame, ...]
    thrown_at: str = ""
    passed_through: str = ""


def read_reply(reply: Mapping[str, Any], source: Sources, timeout: float, seconds: float, limits: Limits) -> Outcome:
    text = _texts(reply)
    try:
        of_ranks = sorted(reply["ranks"], key=_number_of)
        if any(_has_reached(str(told["ending"])) for told in of_ranks):
            source = replace(source, landmarks=())
        failure, limit = _ending(reply, text, source, timeout, limits)
        ranks = [_rank({**told, "stderr": text["stderr"]}, reply["limit"], source, limits) for told in of_ranks]
        if ranks and (failure or reply["limit"] == "time"):
            failure = root_cause(ranks, failure)
            limit = limit if failure is None or failure.kind is Kind.HANG else None
        elif not failure:
            limit = limit or next((rank.left_early for rank in ranks if rank.left_early), None)
        cost = float(reply["cost"][0]), float(reply["cost"][1])
    except (ValueError, TypeError, LookupError, RecursionError, OverflowError):
        failure, limit, cost, of_ranks = None, "its interpreter sent back nonsense", (0.0, 0.0), []
    printed = tuple(printable(_texts(told)["stdout"]) for told in of_ranks)
    stdout, stderr = printable(text["stdout"]) + "".join(printed), printable(text["stderr"])
    notes = tuple(note for told in (reply, *of_ranks) for note in _notes(_texts(told)["notes"]))
    return Outcome(failure, limit, stdout, stderr, seconds, notes, *cost, printed)


def _texts(told: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(told.get(name, "")) for name in _TEXTS}


def _number_of(rank: Mapping[str, Any]) -> int:
    """A rank that has joined a group knows better than the order in which it was started."""
    return int(str(rank["numbers"]).split()[-1]) if rank["numbers"] else 0


def _has_reached(ending: str) -> bool:
    return any(record.get("reached") for record in _notes(ending))


def _rank(told: Mapping[str, Any], limit: str | None, source: Sources, limits: Limits) -> Rank:
    number, text = _number_of(told), _texts(told)
    fatal = (-int(known) for words, known in _FATAL.items() if f"Fatal Python error: {words}" in text["fault"])
    if text["fault"] or text["error"]:
        ending = {"limit": None, "status": 1 if text["error"] else next(fatal, 1)}
        return Rank(number, _ending(ending, text, source, 0, limits)[0], float(min(told["failed_at"])))
    if limit == "time" and told["samples"][-1]:
        return Rank(number, _ending({**told, "limit": limit}, text, source, 0, limits)[0], is_running=True)
    if not any("exit" in record for record in _notes(text["ending"])):
        return Rank(number, is_running=True)
    return Rank(number, left_early=_left_early(text["ending"], replace(source, landmarks=())))


def _ending(
    reply: Mapping[str, Any], text: Mapping[str, str], source: Sources, timeout: float, limits: Limits
) -> tuple[Failure | None, str | None]:
    if reply["limit"] == "time":
        stacks = [_sampled_stack(str(sample)) for sample in reply["samples"]]
        places = [_placed(stack, source) for stack in stacks]
        stuck = all(stacks) and len({(place["lines"], place["statement"]) for place in places}) == 1
        native = source.libraries.shared_frames(stacks_in(text["native_samples"])[-len(stacks) :]) if stuck else ()
        hang = Failure(Kind.HANG, native_frames=native, **places[-1]) if stuck else None
        return hang, f"it ran past the limit of {timeout:g} s"
    if reply["limit"]:
        return None, limits.message("output")
    status = int(reply["status"])
    if status == -signal.SIGXFSZ:
        return None, limits.message("file")
    if status == -signal.SIGKILL:
        return None, "it was killed, most likely because the machine ran out of memory"
    if status < 0:
        place = _placed(_sampled_stack(text["fault"]), source)
        place["native_frames"] = source.libraries.shared_frames(stacks_in(text["native_fault"])[:1])
        last_words = _last_words(printable(text["stderr"])) if status == -signal.SIGABRT else ""
        return Failure(Kind.CRASH, message=last_words or None, signal=signal.Signals(-status).name, **place), None
    if status == 0:
        return None, _left_early(text["ending"], source)
    if text["fault"].startswith("Timeout ("):
        return Failure(Kind.HANG, **_placed(_sampled_stack(text["fault"]), source)), None
    if not text["error"]:
        # So ends a program that starts its ranks as commands, when one of them has failed.
        other = _of_another_process(text["stderr"], source) if text["ending"] else None
        return other or Failure(Kind.EXCEPTION, "SystemExit", f"exit status {status}"), None
    failure = _root_cause(json.loads(text["error"]), source, text["stderr"])
    if failure.type == "OSError" and "[Errno 27]" in str(failure.message):
        return None, limits.message("file")
    if has_lost_a_peer(failure) and reply.get("ranks") == []:
        return _of_another_process(text["stderr"], source) or failure, None
    return failure, None


def _last_words(stderr: str) -> str:
    """Those of C++ about an exception that nothing caught, or else the last line. Other ranks may go on printing."""
    uncaught = re.findall(r"(?m)^ *what\(\): .*|^terminate called .*", stderr)
    return (uncaught[-1] if uncaught else stderr.strip().rpartition("\n")[2])[:300]


def _left_early(ending: str, source: Sources) -> str | None:
    """How a run with the status 0 has missed its check, if it has."""
    records = [json.loads(line) for line in ending.splitlines()]
    facts = next((record for record in reversed(records) if "exit" in record), None)
    if facts is None:
        return "it was ended early by native code, with the status 0"
    for frames in (facts["exit"], *(record["hidden"] for record in records if "hidden" in record)):
        stack = [Frame(printable(str(file)), int(line), printable(str(name))) for file, line, name in frames]
        in_library = [frame for frame in _below(stack, source) if not _ENDS_FOR_THE_PROGRAM.fullmatch(frame.file)]
        if in_library:
            return f"it was ended early by an exit in {in_library[-1].file}, with the status 0"
        if any("/_pytest/" in frame.file for frame in stack):
            return "it was ended early by an exit in the test, with the status 0"
    if source.landmarks and not facts["reached"]:
        return f"it ended without reaching `{one_line(_statement(source.program, source.landmarks[0]), 80)}`"
    return None


def _of_another_process(stderr: str, source: Sources) -> Failure | None:
    """The first error that a rank has printed."""
    if (first := _OF_A_RANK.search(stderr)) is not None:
        mark = first[0].strip()
        stderr = "".join(line[len(mark) + 1 :] for line in stderr.splitlines(True) if line.startswith(mark))
    printed = {"link": "raised", "types": ["ChildFailed"], "message": stderr, "frames": []}
    failure = _root_cause([printed], source, "")
    return replace(failure, wrappers=(), landmark="") if failure.wrappers else None


def check_disk(outcome: Outcome, free_bytes: int) -> None:
    """A full disk makes programs fail in all sorts of ways, and none of them is a verdict."""
    if not outcome.clean and free_bytes < 20 * 10**6:
        raise UserError("the disk filled up during a run; free some space, or point REPROBISECT_CACHE elsewhere")


def _raised(entry: Mapping[str, Any]) -> _Raised:
    stack = tuple(Frame(printable(str(file)), int(line), printable(str(name))) for file, line, name in entry["frames"])
    types = tuple(printable(str(name))[:100] for name in entry["types"])
    # Dynamo adds the program's stack and some advice to any error that passes through it.
    message = printable(str(entry["message"])).partition("\nfrom user code:\n")[0].strip()
    native = (str(entry.get(name, "")) for name in ("thrown_at", "passed_through"))
    return _Raised(str(entry["link"]), types, message, stack, *native)


def _embedded(outer: _Raised, chain: Sequence[_Raised], stderr: str) -> _Raised | None:
    text = outer.message + (f"\n{printable(stderr)}" if outer.types[0] == "CalledProcessError" else "")
    text = text.rpartition("\nDuring handling of the above")[2].partition("\nThe above exception was the direct")[0]
    if (found := _TRACEBACK.search(text)) is None:
        return None
    stack = tuple(Frame(file, int(line), name) for file, line, name in _PRINTED_FRAME.findall(found[1]))
    known = getattr(getattr(builtins, found[2], None), "__mro__", ())[:-1]
    types = next((other.types for other in chain if other.types[0] == found[2]), tuple(kind.__name__ for kind in known))
    message = found[3].partition("\nTraceback (most")[0].strip().removesuffix('"""').strip()
    return _Raised("cause", types or (found[2],), message, stack)


def read_exception(entries: Sequence[Mapping[str, Any]], source: str) -> Failure:
    """The root cause in a chain that the guest has described."""
    return _root_cause(entries, Sources(source), "")


def _root_cause(entries: Sequence[Mapping[str, Any]], source: Sources, stderr: str) -> Failure:
    chain = [_raised(entry) for entry in entries]
    depth = 0
    while depth + 1 < len(chain) and (chain[depth + 1].link == "cause" or chain[depth].types[0] in _WRAPPERS):
        # A program that writes `raise AssertionError(...) from error` is making a check of its own.
        if "AssertionError" in chain[depth].types and source.of(chain[depth].stack[-1].file) is not None:
            break
        depth += 1
    if inner := _embedded(chain[depth], chain, stderr):
        depth += 1
        chain.insert(depth, inner)
    root = chain[depth]
    place = _placed([frame for raised in chain[: depth + 1] for frame in raised.stack], source)
    frames = place["frames"]
    is_check = not frames or frames[-1].file.startswith(_CHECKERS)
    is_mismatch = is_check and not {"AssertionError", "SystemExit", "Failed"}.isdisjoint(root.types)
    return Failure(
        Kind.MISMATCH if is_mismatch else Kind.EXCEPTION,
        root.types[0],
        root.message,
        bases=root.types[1:],
        wrappers=tuple((other.types[0], other.message) for other in chain if other is not root),
        leaves_threads=bool(entries[0].get("lingers")),
        native_frames=_native_frames(chain[depth:], source.libraries),
        **place,
    )


def _native_frames(chain: Sequence[_Raised], libraries: Libraries) -> Frames:
    """Those of the first error, or of one that it quotes: Dynamo raises an operator's error again as its own."""
    root = chain[0]
    for raised in chain:
        first_line = raised.message.partition("\n")[0]
        if raised is root or (first_line and first_line in root.message):
            frames = libraries.frames(raised.thrown_at) or libraries.frames_of_a_guard(raised.passed_through)
            if frames:
                return frames
    return ()


def _sampled_stack(dump: str) -> list[Frame]:
    """The stack of the thread that runs the program, from `faulthandler`'s text, outermost first."""
    threads = [_STACK_LINE.findall(part) for part in re.split(r"(?m)^(?:Current thread|Thread) 0x", dump)[1:]]
    running = next((found for found in threads if any(file.endswith(PROGRAM) for file, _, _ in found)), None)
    frames = running or (threads[-1] if threads else [])
    return [Frame(printable(file), int(line), printable(name)) for file, line, name in reversed(frames)]


def _placed(stack: Sequence[Frame], source: Sources) -> dict[str, Any]:
    own = [frame for frame in stack if source.of(frame.file) is not None]
    calls = [frame for frame in own if frame.file.endswith(PROGRAM)]
    # A landmark inside compiled code would change what is compiled.
    uncompiled = takewhile(lambda frame: "torch/_dynamo/" not in frame.file, stack)
    return {
        "frames": _below(stack, source),
        "lines": tuple(frame.line for frame in calls),
        "statement": _statement(source.of(own[-1].file) or "", own[-1].line) if own else "",
        "landmark": landmark(source.program, [frame for frame in uncompiled if frame.file.endswith(PROGRAM)]),
    }


def _below(stack: Sequence[Frame], source: Sources) -> tuple[Frame, ...]:
    """The library's frames below the last of the user's own."""
    start = max((index + 1 for index, frame in enumerate(stack) if source.of(frame.file) is not None), default=0)
    return tuple(replace(frame, file=_LIBRARY_ROOT.sub("", frame.file[-400:], count=1)) for frame in stack[start:])


def _statement(source: str, line: int) -> str:
    """Whole lines, so that a comment at the end comes too. Of a compound statement, only the line itself."""
    first = last = line
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if (
                isinstance(node, ast.stmt)
                and not hasattr(node, "body")
                and node.lineno <= line <= (node.end_lineno or 0)
            ):
                first, last = node.lineno, node.end_lineno or line
    return " ".join(text.strip() for text in source.split("\n")[max(first - 1, 0) : last])


def _notes(text: str) -> Iterator[dict[str, Any]]:
    for line in text.splitlines():
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(note := json.loads(line), dict):
                yield note
