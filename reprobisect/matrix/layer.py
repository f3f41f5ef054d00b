"""Whose bug it is."""

from collections.abc import Callable, Sequence

from reprobisect.matrix import costs
from reprobisect.matrix.cells import written_for
from reprobisect.model import Cell, Mode, Progress, Verdict
from reprobisect.model.blame import Blame, ExportWay, InBackend, InEager, InExport, InOtherMode, Switch
from reprobisect.model.copying import replace
from reprobisect.rewrite import Parsed, modes
from reprobisect.rewrite.parsed import argument, with_keywords
from reprobisect.runner import Runner
from reprobisect.symptoms import ENDINGS, Bug
from reprobisect.symptoms.ladder import Ladder, lowest_failing

_BACKENDS = {
    "eager": ("dynamo", "module: dynamo"),
    "aot_eager": ("aot_autograd", "module: aotdispatch"),
    "aot_eager_decomp_partition": ("decompositions", "module: decompositions"),
    "inductor": ("inductor", "module: inductor"),
}
_WITH_SWITCHES = ("aot_eager_decomp_partition", "inductor")
_OTHER_MODES = {
    "script": "oncall: jit",
    "tensorrt": "bug",
    "onnx": "module: onnx",
    "aotinductor": "module: aotinductor",
}
_BISECTOR_LIMIT_S = 600


def find_blame(
    bug: Bug, cells: Sequence[Cell], climb: Callable[[], Ladder], runner: Runner, progress: Progress
) -> Blame | None:
    mode, device = written_for(bug.repro, bug.lines)
    verdicts = {(cell.mode, cell.device): cell.verdict for cell in cells}
    eager = verdicts.get((Mode.EAGER, device))
    if eager is Verdict.FAIL or mode == Mode.EAGER:
        passes_on_cpu = verdicts.get((Mode.EAGER, "cpu")) is Verdict.PASS
        return _in_eager(bug, is_on_cuda_only=device == "cuda" and passes_on_cpu)
    if bug.failure.effect and not costs.is_comparable(bug):
        return None
    if mode == Mode.COMPILE:
        return _in_a_backend(bug, climb(), runner, progress)
    if mode == Mode.EXPORT:
        return _in_export(bug, runner, progress)
    return Blame(mode, (_OTHER_MODES[mode],), InOtherMode(eager_passes=eager is Verdict.PASS))


def _in_eager(bug: Bug, is_on_cuda_only: bool) -> Blame:
    failure = bug.failure
    places = [frame for frame in failure.library_frames if not frame.file.startswith(("torch/testing", "unittest"))]
    place = places[-1] if places else None
    # A check on what it prints may as well be about a warning as about a value.
    labels = [None if bug.repro.output and not failure.wrong_output else ENDINGS[failure.kind].label]
    if place and place.file.startswith("torch/autograd/"):
        labels.append("module: autograd")
    if is_on_cuda_only:
        labels.append("module: cuda")
    return Blame("eager", tuple(filter(None, labels)), InEager(place, is_on_cuda_only))


def _in_a_backend(bug: Bug, ladder: Ladder, runner: Runner, progress: Progress) -> Blame:
    backend = lowest_failing(ladder)
    layer, label = _BACKENDS[backend]
    switch = _switch_that_hides(bug, runner, progress) if backend in _WITH_SWITCHES else None
    return Blame(layer, ("oncall: pt2", label), InBackend(ladder, switch))


def _switch_that_hides(bug: Bug, runner: Runner, progress: Progress) -> Switch | None:
    """torch's bisector runs the program many times in one process, and believes each single run."""
    if not ENDINGS[bug.failure.kind].leaves_python_running or bug.repeats > 1 or bug.failure.effect:
        return None
    progress.doing("asking torch's CompilerBisector")
    notes = runner.run(bug.repro.render(), bug.home, probe="compiler", timeout=_BISECTOR_LIMIT_S).notes
    found = notes[-1] if notes else {}
    if found.get("switch"):
        return Switch(None, str(found["switch"]))
    if found.get("subsystem"):
        return Switch(str(found["subsystem"]), str(found.get("culprit") or ""))
    return None


def _in_export(bug: Bug, runner: Runner, progress: Progress) -> Blame:
    program = Parsed(bug.repro.source)
    progress.doing("trying strict and non-strict, static and dynamic")
    calls = [site.call for site in modes.find_sites(program) if site.mode == Mode.EXPORT and site.call]
    ways = [ExportWay(is_strict, is_dynamic) for is_strict in (True, False) for is_dynamic in (True, False)]
    if not any(argument(call, None, "dynamic_shapes") for call in calls):
        ways = [way for way in ways if not way.is_dynamic]

    def verdict_of(way: ExportWay) -> Verdict:
        changes: dict[str, str | None] = {"strict": str(way.is_strict)}
        if not way.is_dynamic:
            changes["dynamic_shapes"] = None
        rewritten = bug.repro.with_source(program.edited(with_keywords(program, call, changes) for call in calls))
        return bug.oracle(runner, rewritten).judge(rewritten.render(), loosely=True).sought

    verdicts = dict(zip(ways, runner.each(verdict_of, ways), strict=True))
    failing = [way for way in ways if verdicts[way] is Verdict.FAIL]

    def goes_with(**change: bool) -> bool:
        return bool(failing) and all(verdicts[replace(way, **change)] is Verdict.PASS for way in failing)

    evidence = InExport(verdicts, goes_with(is_dynamic=False), goes_with(is_strict=False))
    labels = ["oncall: export"]
    if evidence.needs_dynamic_shapes:
        labels.append("module: dynamic shapes")
    if evidence.needs_strict:
        labels.append("module: dynamo")
    return Blame("export", tuple(labels), evidence)
