"""Writing and running the cells."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from msgspec import Struct, field

from reprobisect.matrix import costs, subject
from reprobisect.model import Cell, Environment, Failure, Kind, Mode, Outcome, Progress, UserError, Verdict
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line
from reprobisect.oracle import messages, missing_api, obstacle
from reprobisect.rewrite import Calls, InMode, Parsed, Repro, devices, modes, names, observe
from reprobisect.runner import Runner
from reprobisect.symptoms import ENDINGS, Bug
from reprobisect.symptoms.ending import Waiting

DEVICES = ("cpu", "cuda")
_PLACES = [(mode, device) for device in DEVICES for mode in Mode if (mode, device) != (Mode.TENSORRT, "cpu")]
_Subject = tuple[str, tuple[int, ...] | None]
"""A source with sites, and which of them to put in each mode."""


def written_for(repro: Repro, failing_lines: Sequence[int]) -> tuple[str, str]:
    """The mode and the device."""
    program = Parsed(repro.source)
    mode = repro.in_mode.mode if repro.in_mode else modes.reported_mode(program, failing_lines)
    return str(mode), "cuda" if devices.accelerator(program) == "cuda" else "cpu"


class Matrix(Struct, dict=True):
    """With no bug, the cells look for one: a crash, or a disagreement with eager."""

    repro: Repro
    bug: Bug | None
    runner: Runner
    environment: Environment
    progress: Progress
    tensorrt_environment: Callable[[], Environment]
    """Raises UserError where there can be none."""
    needs_gpu: bool = False
    """The program was written for a GPU that is not here, and was moved to the CPU."""
    cells: list[Cell] = field(default_factory=list)
    """Grows as cells end, so that an interruption keeps them."""
    _failures: dict[tuple[str, str], tuple[Repro, Failure]] = field(default_factory=dict)

    @cached_property
    def _lines(self) -> tuple[int, ...]:
        return self.bug.lines if self.bug else ()

    @cached_property
    def _waiting(self) -> Waiting | None:
        return ENDINGS[self.bug.failure.kind].waiting if self.bug else None

    @cached_property
    def reported(self) -> tuple[str, str]:
        return written_for(self.repro, self._lines)

    def run(self) -> None:
        if self.bug:
            detail = f"as reported: {self.bug.failure}"
            self.cells.append(Cell(*self.reported, Verdict.FAIL, detail, self.repro.render(), as_reported=True))
        places = [place for place in _PLACES if not self.bug or place != self.reported]
        if self.bug and self.bug.failure.effect:
            self.cells += [self._without_gpu(*p) or costs.cell(self.bug, p, self.reported, self.runner) for p in places]
            return
        if (found := self._find_subject()) is None:
            why = "no computation on tensors was found to put in this mode"
            self.cells += [self._without_gpu(*place) or Cell(*place, Verdict.SKIP, why) for place in places]
            return
        # Eager comes first: where it has the bug itself, it is no reference for the others.
        for stage in ([p for p in places if p[0] == Mode.EAGER], [p for p in reversed(places) if p[0] != Mode.EAGER]):
            self.runner.each(partial(self._run_cell, found), stage)

    @property
    def failing(self) -> Iterator[tuple[str, Repro, Failure]]:
        """Each with its mode."""
        return ((place[0], *self._failures[place]) for place in _PLACES if place in self._failures)

    @property
    def ordered(self) -> tuple[Cell, ...]:
        order: dict[tuple[str, str], int] = {place: index for index, place in enumerate(_PLACES)}
        return tuple(sorted(self.cells, key=lambda cell: order.get((cell.mode, cell.device), len(order))))

    def _find_subject(self) -> _Subject | None:
        program = Parsed(self.repro.source)
        if self.repro.in_mode:
            return program.source, self.repro.in_mode.sites
        if sites := modes.find_sites(program):
            chosen = modes.subject_sites(program, self._lines)
            return program.source, None if chosen == sites else tuple(map(sites.index, chosen))
        self.progress.doing("looking for the subject")
        nodes = observe.readable_expressions(program)
        limit = self.runner.timeout_for(program.source)
        timeout = self._waiting.to_repeat(program.source, limit) if self._waiting else None
        outcome = self.runner.run(
            observe.marked(program, nodes),
            self.environment,
            probe=observe.PROBE,
            timeout=timeout,
            launch=self.repro.launch,
        )
        source = subject.with_subject(program, observe.read_seen(nodes, outcome.notes), self._lines)
        return (names.with_import(source, "torch"), None) if source else None

    def _without_gpu(self, mode: str, device: str) -> Cell | None:
        if device != "cuda" or self.runner.sandbox.gpu:
            return None
        needs = "needs an NVIDIA GPU and Torch-TensorRT" if mode == Mode.TENSORRT else "needs an NVIDIA GPU"
        return Cell(mode, device, Verdict.SKIP, needs, lacks_gpu=True)

    def _run_cell(self, found: _Subject, place: tuple[str, str]) -> None:
        mode, device = place
        if skipped := self._without_gpu(mode, device):
            self.cells.append(skipped)
            return
        self.progress.doing(f"{mode} on {device}")
        try:
            environment = self.tensorrt_environment() if mode == Mode.TENSORRT else self.environment
        except UserError as error:
            self.cells.append(Cell(mode, device, Verdict.SKIP, f"needs Torch-TensorRT: {error}"))
            return
        repro = self._in(found, mode, device)
        # A hang gets no longer than it took to believe it in the first place.
        timeout = self.runner.timeout_for(self.repro.render()) if self._waiting else None
        for _ in range(self.bug.repeats if self.bug else 1):
            outcome = self.runner.run(repro.render(), environment, timeout=timeout)
            verdict, detail = self._judge(repro, outcome)
            if verdict is not Verdict.PASS:
                break
        if outcome.failure and verdict is Verdict.FAIL:
            self._failures[place] = repro, outcome.failure
        self.cells.append(Cell(mode, device, verdict, detail, repro.render()))

    def _in(self, found: _Subject, mode: str, device: str) -> Repro:
        source, sites = found
        if device != self.reported[1]:
            parsed = Parsed(source)
            source = devices.to_cpu(parsed) if device == "cpu" else devices.to_device(parsed, device)
        against_cpu = (mode, device) == (Mode.EAGER, "cuda")
        reference = (Mode.EAGER, "cpu" if against_cpu else device)
        is_sound = any((cell.mode, cell.device) == reference and cell.verdict is Verdict.PASS for cell in self.cells)
        compare = (is_sound and mode != Mode.EAGER) or (against_cpu and self.reported != reference)
        own = self.repro.in_mode or InMode(mode, compare=False)
        how = InMode(mode, compare or own.compare, against_cpu, own.strides, sites)
        return replace(self.repro, source=source, in_mode=how, needs_engine=False)

    def _judge(self, repro: Repro, outcome: Outcome) -> tuple[Verdict, str]:
        failure, calls = outcome.failure, Calls.read(outcome.notes)
        if outcome.clean:
            if not calls.ran:
                return Verdict.SKIP, "the program ended before this mode had run"
            if self.repro.in_mode and calls.not_compared and not calls.compared:  # That is the only check there is.
                return Verdict.SKIP, f"not compared with eager: {one_line(calls.not_compared, 80)}"
            return Verdict.PASS, calls.not_compared and f"not compared with eager: {one_line(calls.not_compared, 80)}"
        if failure is None:
            return Verdict.OTHER, str(outcome.limit)
        if not self._is_the_bug(repro, failure, calls):
            if why := obstacle(failure) or missing_api(failure):
                return Verdict.SKIP, one_line(why)
            if outcome.limit or not failure.message:
                return Verdict.OTHER, outcome.limit or str(failure)
            return Verdict.OTHER, f"{failure.type}: {one_line(messages.gist(failure.message), 200)}"
        if not calls.entered:
            return Verdict.SKIP, "the failure comes before the subject is called"
        return Verdict.FAIL, str(failure)

    def _is_the_bug(self, repro: Repro, seen: Failure, calls: Calls) -> bool:
        disagrees = seen.kind is Kind.MISMATCH and calls.differs
        if self.bug is None:
            return not self.needs_gpu and (disagrees or seen.kind is Kind.CRASH or seen.is_internal)
        bug = self.bug.failure
        if is_same := ENDINGS[bug.kind].is_same_in_another_mode:
            return seen.kind is bug.kind and is_same(bug, seen)
        return (
            (disagrees and bug.kind is Kind.MISMATCH)
            or self.bug.signature_in(repro).matches(seen, same_build=False)
            or _is_quoted(bug, seen)
        )


def _is_quoted(bug: Failure, seen: Failure) -> bool:
    """TorchScript and Dynamo hand an operator's error on inside one of their own."""
    words = messages.words(messages.gist(bug.message or ""))
    lines = (" ".join(messages.words(line)) for line in (seen.message or "").split("\n"))
    return (
        bug.kind is seen.kind is Kind.EXCEPTION and len(words) >= 5 and any(" ".join(words) in line for line in lines)
    )
