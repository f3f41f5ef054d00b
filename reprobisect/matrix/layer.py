"""Whose bug it is."""

import re
from collections.abc import Sequence

from reprobisect.matrix import costs
from reprobisect.matrix.cells import written_for
from reprobisect.model import Cell, Failure, Kind, Layer, Mode, Progress, Verdict
from reprobisect.model.text import one_line
from reprobisect.oracle import Oracle
from reprobisect.rewrite import Parsed, modes
from reprobisect.rewrite.parsed import argument, with_keywords
from reprobisect.runner import Runner
from reprobisect.symptoms import Bug

_BACKENDS = {
    "eager": ("dynamo", "Dynamo", "module: dynamo"),
    "aot_eager": ("aot_autograd", "AOTAutograd", "module: aotdispatch"),
    "aot_eager_decomp_partition": ("decompositions", "the decompositions or the partitioner", "module: decompositions"),
    "inductor": ("inductor", "Inductor", "module: inductor"),
}
_OTHER_MODES = {
    "script": ("TorchScript", "oncall: jit"),
    "tensorrt": ("Torch-TensorRT", "bug"),
    "onnx": ("the ONNX exporter", "module: onnx"),
    "aotinductor": ("AOTInductor", "module: aotinductor"),
}
_EAGER_LABELS = {
    Kind.CRASH: "module: crash",
    Kind.HANG: "module: deadlock",
    Kind.MISMATCH: "module: correctness (silent)",
    Kind.SLOW: "module: performance",
    Kind.LEAK: "module: memory usage",
}
LABELS = frozenset(
    {
        *(label for *_, label in (*_BACKENDS.values(), *_OTHER_MODES.values())),
        *_EAGER_LABELS.values(),
        *("module: autograd", "module: cuda", "module: dynamic shapes", "oncall: export", "oncall: pt2"),
    }
)
"""All that are ever suggested."""
_SUBSYSTEMS = {"lowerings": "lowering", "decomposition": "decomposition"}
_BISECTOR_LIMIT_S = 600


def name_layer(bug: Bug, cells: Sequence[Cell], runner: Runner, progress: Progress) -> Layer | None:
    failure = bug.failure
    mode, device = written_for(bug.repro, bug.lines)
    verdicts = {(cell.mode, cell.device): cell.verdict for cell in cells}
    eager = verdicts.get((Mode.EAGER, device))
    if eager is Verdict.FAIL or mode == Mode.EAGER:
        return _eager_layer(
            failure, on_cuda_only=device == "cuda" and verdicts.get((Mode.EAGER, "cpu")) is Verdict.PASS
        )
    if failure.effect and not costs.is_comparable(bug):
        return None
    if mode == Mode.COMPILE:
        return _compile_layer(bug, runner, progress)
    if mode == Mode.EXPORT:
        return _export_layer(bug, runner, progress)
    words, label = _OTHER_MODES[mode]
    evidence = "eager passes" if eager is Verdict.PASS else "eager could not be compared"
    return Layer(mode, evidence, (label,), f"The failure is in {words}: {evidence}.")


def _eager_layer(failure: Failure, on_cuda_only: bool) -> Layer:
    places = [frame for frame in failure.library_frames if not frame.file.startswith(("torch/testing", "unittest"))]
    detail = f"{places[-1].function} in {places[-1].file}" if places else ""
    labels = [_EAGER_LABELS[failure.kind]] if failure.kind in _EAGER_LABELS else []
    if "torch/autograd/" in detail:
        labels.append("module: autograd")
    if on_cuda_only:
        labels.append("module: cuda")
    where = " on CUDA only" if on_cuda_only else ""
    summary = f"It happens in eager{where}, so no compiler is at fault" + (
        f"; it surfaces at {detail}." if detail else "."
    )
    return Layer("eager", detail, tuple(labels), summary)


def _verdict_of(source: str, bug: Bug, runner: Runner) -> Verdict:
    rewritten = bug.repro.with_source(source)
    return bug.oracle(runner, rewritten).judge(rewritten.render(), loosely=True).sought


def _compile_layer(bug: Bug, runner: Runner, progress: Progress) -> Layer:
    program = Parsed(bug.repro.source)
    reported = modes.backend_of(program)
    ladder = list(_BACKENDS)
    ladder = ladder[: ladder.index(reported)] if reported in ladder else ladder[:-1]
    progress.doing(f"trying the backends {', '.join(ladder)}")
    sources = [modes.with_backend(program, backend) for backend in ladder]
    verdicts = dict(zip(ladder, runner.each(lambda source: _verdict_of(source, bug, runner), sources), strict=True))
    backend = next(
        (name for name in ladder if verdicts[name] is Verdict.FAIL), reported if reported in _BACKENDS else "inductor"
    )
    name, words, label = _BACKENDS[backend]
    below = ladder[: ladder.index(backend)] if backend in ladder else ladder
    evidence = ", ".join([*(f"`{lower}` {_says(verdicts[lower])}" for lower in below), f"`{backend}` fails"])
    if below and verdicts[below[-1]] is not Verdict.PASS:
        words = f"{words} or a layer before it"
    detail = (
        _culprit(bug.repro.render(), bug.oracle(runner), progress)
        if backend in ("aot_eager_decomp_partition", "inductor")
        else ""
    )
    labels = ("oncall: pt2", label)
    hides = f" Switching {detail} hides it, though the fault may lie elsewhere." if detail else ""
    return Layer(name, detail or evidence, labels, f"The fault is in {words}: backend {evidence}.{hides}")


def _says(verdict: Verdict) -> str:
    return {
        Verdict.PASS: "passes",
        Verdict.FAIL: "fails",
        Verdict.OTHER: "fails differently",
        Verdict.SKIP: "cannot run",
    }[verdict]


def _culprit(source: str, oracle: Oracle, progress: Progress) -> str:
    """torch's bisector runs the program many times in one process, which a crash or a hang would end."""
    if oracle.signature.failure.kind in (Kind.CRASH, Kind.HANG) or oracle.repeats > 1 or oracle.measures:
        return ""
    progress.doing("asking torch's CompilerBisector")
    notes = oracle.runner.run(source, oracle.home, probe="compiler", timeout=_BISECTOR_LIMIT_S).notes
    found = notes[-1] if notes else {}
    if found.get("switch"):
        return one_line(f"`{found['switch']}` in Inductor's config", 120)
    if not found.get("subsystem"):
        return ""
    subsystem, culprit = str(found["subsystem"]), str(found.get("culprit") or "")
    kind = _SUBSYSTEMS.get(subsystem) or re.sub(r"_passes$", " pass", subsystem).replace("_", "-")
    if not culprit or culprit == subsystem:
        return one_line(subsystem, 120)
    return one_line(f"the {kind} {'of ' if subsystem in _SUBSYSTEMS else ''}{culprit}", 120)


def _export_layer(bug: Bug, runner: Runner, progress: Progress) -> Layer:
    program = Parsed(bug.repro.source)
    progress.doing("trying strict and non-strict, static and dynamic")
    calls = [site.call for site in modes.find_sites(program) if site.mode == Mode.EXPORT and site.call]
    is_dynamic = any(argument(call, None, "dynamic_shapes") for call in calls)
    ways = [(strict, dynamic) for strict in (True, False) for dynamic in ((True, False) if is_dynamic else (False,))]

    def verdict(way: tuple[bool, bool]) -> Verdict:
        changes: dict[str, str | None] = {"strict": str(way[0])} | ({} if way[1] else {"dynamic_shapes": None})
        return _verdict_of(program.edited(with_keywords(program, call, changes) for call in calls), bug, runner)

    verdicts = dict(zip(ways, runner.each(verdict, ways), strict=True))
    detail = "; ".join(
        f"{'strict' if strict else 'non-strict'} {'dynamic' if dynamic else 'static'} {_says(found)}"
        for (strict, dynamic), found in verdicts.items()
    )
    labels, conditions = ["oncall: export"], []
    failing = [way for way in ways if verdicts[way] is Verdict.FAIL]
    if (
        failing
        and all(dynamic for _, dynamic in failing)
        and all(verdicts[strict, False] is Verdict.PASS for strict, _ in failing)
    ):
        labels.append("module: dynamic shapes")
        conditions.append("with dynamic shapes")
    if (
        failing
        and all(strict for strict, _ in failing)
        and all(verdicts[False, dynamic] is Verdict.PASS for _, dynamic in failing)
    ):
        labels.append("module: dynamo")
        conditions.append("in strict mode")
    only = f", only {' and '.join(conditions)}" if conditions else ""
    return Layer("export", detail, tuple(labels), f"The fault is in export{only}: {detail}.")
