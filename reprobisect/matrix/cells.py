"""Writing and running the cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reprobisect.matrix import subject
from reprobisect.model import Cell, Environment, Failure, Kind, Mode, Outcome, Progress, UserError, Verdict
from reprobisect.model.text import one_line
from reprobisect.oracle import MEMORY_FAULTS, Signature, messages, missing_api, obstacle
from reprobisect.rewrite import Parsed, checks, devices, harness, modes, observe
from reprobisect.runner import Runner

DEVICES = ("cpu", "cuda")
_PLACES = [(mode, device) for device in DEVICES for mode in Mode if (mode, device) != (Mode.TENSORRT, "cpu")]


def written_for(program: Parsed, failing_lines: Sequence[int]) -> tuple[str, str]:
    """The mode and the device."""
    mode = harness.mode_of(program.source) or modes.reported_mode(program, failing_lines)
    return str(mode), "cuda" if devices.accelerator(
        Parsed(harness.without_harness(program.source))
    ) == "cuda" else "cpu"


@dataclass
class Matrix:
    """`failure` is the bug. With none, the cells look for one: a crash, or a disagreement with eager."""

    source: str
    failure: Failure | None
    runner: Runner
    environment: Environment
    progress: Progress
    tensorrt_environment: Callable[[], Environment]
    """Raises UserError where there can be none."""
    repeats: int = 1
    needs_gpu: bool = False
    """The program was written for a GPU that is not here, and was moved to the CPU."""
    cells: list[Cell] = field(default_factory=list)
    """Grows as cells end, so that an interruption keeps them."""
    failures: dict[tuple[str, str], Failure] = field(default_factory=dict)

    @cached_property
    def _lines(self) -> tuple[int, ...]:
        return self.failure.lines if self.failure else ()

    @cached_property
    def _program(self) -> Parsed:
        parsed = Parsed(self.source)
        is_check = self.failure is not None and self.failure.kind is Kind.MISMATCH and self._lines
        return checks.with_check_marked(parsed, self._lines[-1]) if is_check else parsed

    @cached_property
    def reported(self) -> tuple[str, str]:
        return written_for(self._program, self._lines)

    def run(self) -> None:
        if self.failure:
            self.cells.append(Cell(*self.reported, Verdict.FAIL, f"as reported: {self.failure}", self.source))
        places = [place for place in _PLACES if not self.failure or place != self.reported]
        if self._redirected is None:
            self.cells += [
                Cell(
                    *place,
                    Verdict.SKIP,
                    self._lacks(*place) or "no computation on tensors was found to put in this mode",
                )
                for place in places
            ]
            return
        # Eager comes first: where it has the bug itself, it is no reference for the others.
        for stage in ([p for p in places if p[0] == Mode.EAGER], [p for p in reversed(places) if p[0] != Mode.EAGER]):
            self.runner.each(self._run_cell, stage)

    @property
    def ordered(self) -> tuple[Cell, ...]:
        order: dict[tuple[str, str], int] = {place: index for index, place in enumerate(_PLACES)}
        return tuple(sorted(self.cells, key=lambda cell: order.get((cell.mode, cell.device), len(order))))

    @cached_property
    def _redirected(self) -> str | None:
        if harness.mode_of(self.source):
            return harness.without_harness(self.source)
        if sites := modes.subject_sites(self._program, self._lines):
            return modes.redirect(self._program, sites)
        self.progress.doing("looking for the subject")
        nodes = observe.readable_expressions(self._program)
        is_hang = self.failure is not None and self.failure.kind is Kind.HANG
        timeout = self.runner.timeout_for(self.source) / 4 if is_hang else None
        outcome = self.runner.run(
            observe.marked(self._program, nodes), self.environment, probe=observe.PROBE, timeout=timeout
        )
        return subject.with_subject(self._program, observe.read_seen(nodes, outcome.notes), self._lines)

    def _lacks(self, mode: str, device: str) -> str | None:
        if device == "cuda" and not self.runner.sandbox.gpu:
            return f"{Cell.NO_GPU} and Torch-TensorRT" if mode == Mode.TENSORRT else Cell.NO_GPU
        return None

    def _run_cell(self, place: tuple[str, str]) -> None:
        mode, device = place
        if lacks := self._lacks(mode, device):
            self.cells.append(Cell(mode, device, Verdict.SKIP, lacks))
            return
        self.progress.doing(f"{mode} on {device}")
        try:
            environment = self.tensorrt_environment() if mode == Mode.TENSORRT else self.environment
        except UserError as error:
            self.cells.append(Cell(mode, device, Verdict.SKIP, f"needs Torch-TensorRT: {error}"))
            return
        source = self._source(mode, device)
        # A hang gets no longer than it took to believe it in the first place.
        timeout = self.runner.timeout_for(self.source) if self.failure and self.failure.kind is Kind.HANG else None
        for _ in range(self.repeats):
            outcome = self.runner.run(source, environment, timeout=timeout)
            verdict, detail = self._judge(outcome)
            if verdict is not Verdict.PASS:
                break
        if outcome.failure:
            self.failures[place] = outcome.failure
        self.cells.append(Cell(mode, device, verdict, detail, source))

    def _source(self, mode: str, device: str) -> str:
        assert self._redirected is not None
        source = self._redirected
        if device != self.reported[1]:
            parsed = Parsed(source)
            source = devices.to_cpu(parsed) if device == "cpu" else devices.to_device(parsed, device)
        against_cpu = (mode, device) == (Mode.EAGER, "cuda")
        reference = (Mode.EAGER, "cpu" if against_cpu else device)
        is_sound = any((cell.mode, cell.device) == reference and cell.verdict is Verdict.PASS for cell in self.cells)
        compare = (is_sound and mode != Mode.EAGER) or (against_cpu and self.reported != reference)
        return harness.with_harness(
            source, mode, compare=compare, as_reported=mode == self.reported[0], against_cpu=against_cpu
        )

    def _judge(self, outcome: Outcome) -> tuple[Verdict, str]:
        failure, said = outcome.failure, outcome.stdout + outcome.stderr
        if outcome.clean:
            if harness.RAN not in said:
                return Verdict.SKIP, "the program ended before this mode had run"
            note = said.partition(harness.NOT_COMPARED)[2].partition("\n")[0]
            return Verdict.PASS, f"not compared with eager: {one_line(note, 80)}" if note else ""
        if failure is None:
            return Verdict.OTHER, str(outcome.limit)
        if why := obstacle(failure) or missing_api(failure):
            return Verdict.SKIP, one_line(why)
        if not self._is_the_bug(failure):
            return (
                Verdict.OTHER,
                outcome.limit or f"{failure.type}: {one_line(messages.gist(failure.message), 200)}"
                if failure.message
                else str(outcome),
            )
        if harness.ENTERED not in said:
            return Verdict.SKIP, "the failure comes before the subject is called"
        return Verdict.FAIL, str(failure)

    def _is_the_bug(self, seen: Failure) -> bool:
        bug = self.failure
        disagrees = seen.kind is Kind.MISMATCH and harness.DIFFERS in str(seen.message)
        if bug is None:
            return not self.needs_gpu and (disagrees or seen.kind is Kind.CRASH or _is_internal(seen))
        if bug.kind in (Kind.CRASH, Kind.HANG):
            if bug.kind is Kind.HANG and _is_compiling(seen) != _is_compiling(bug):
                return False
            # The harness stands between the program and the call, so the statement is not the same.
            return seen.kind is bug.kind and (seen.signal == bug.signal or {seen.signal, bug.signal} <= MEMORY_FAULTS)
        return (
            (disagrees and bug.kind is Kind.MISMATCH)
            or Signature(bug).matches(seen, same_build=False)
            or _is_quoted(bug, seen)
        )


def _is_compiling(failure: Failure) -> bool:
    return any(frame.file == "torch/_dynamo/convert_frame.py" for frame in failure.frames)


def _is_internal(failure: Failure) -> bool:
    """A compiler that falls over, as against one that rejects the program."""
    types = {failure.type, *(name for name, _ in failure.wrappers)}
    internal = {"BackendCompilerFailed", "InductorError", "InternalTorchDynamoError"}
    return not types.isdisjoint(internal) or "INTERNAL ASSERT" in str(failure.message)


def _is_quoted(bug: Failure, seen: Failure) -> bool:
    """TorchScript and Dynamo hand an operator's error on inside one of their own."""
    words = messages.words(messages.gist(bug.message or ""))
    lines = (" ".join(messages.words(line)) for line in (seen.message or "").split("\n"))
    return (
        bug.kind is seen.kind is Kind.EXCEPTION and len(words) >= 5 and any(" ".join(words) in line for line in lines)
    )
