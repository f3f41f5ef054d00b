"""Placing a bug in native code where its own run leaves no stack. Each way takes one more run."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from reprobisect.model import Failure, Kind, Measure, Mode, NativeFrame
from reprobisect.model.copying import replace
from reprobisect.runner import Runner
from reprobisect.runner.native.frames import Frames, stacks_in
from reprobisect.runner.native.names import function_of
from reprobisect.runner.native.reach import reach
from reprobisect.runner.native.symbols import Symbol
from reprobisect.symptoms import Bug

# What these files do, every program does: it makes, fills, copies, views and reads out tensors.
_HOUSEKEEPING = re.compile(
    r"(?:Fill|Copy|Distribution|RangeFactories|TensorFactories|Tensor(?:Shape|Conversions|Properties)|TypeProperties"
    r"|Resize|Scalar|DispatchStub|CPUBlas|BlasKernel|AutogradComposite|ComparisonUtils)\w*\.cpp"
)
_COMPUTES = re.compile(r"at::native::(?!(?:\w+::)*(?:resolve_|is_|use_|can_|check_|select_|get_|_?conj$|real$))")
_LEAST_SAMPLES = 5
_LEAST_SHARE = 1 / 3
_SPECIALIZED = "ConstraintViolationError"


def placed_in_native_code(bug: Bug, mode: str, runner: Runner) -> Failure:
    failure = bug.failure
    if not bug.home.torch or failure.device or failure.native_frames:
        return failure
    if _SPECIALIZED in (failure.type, *(name for name, _ in failure.wrappers)):
        return replace(failure, native_frames=_guard(bug, runner))
    if mode == Mode.EAGER and failure.effect and failure.effect.measure is Measure.TIME:
        return _with_hottest_stack(bug, runner)
    if mode == Mode.EAGER and failure.kind is Kind.MISMATCH and not failure.ranks:
        kernels = _kernels_that_ran(bug, runner)
        return replace(failure, kernels=kernels, native_frames=kernels if len(kernels) == 1 else ())
    return failure


def _guard(bug: Bug, runner: Runner) -> Frames:
    """Where C++ made a constant of a size that the error names."""
    source, message = bug.repro.render(), bug.failure.message or ""
    for note in runner.run(source, bug.home, probe="native.guards", warm_for=source).notes:
        match note:
            case {"specialized": list(sizes), "stacks": list(stacks)} if any(str(size) in message for size in sizes):
                callers = (runner.libraries(bug.home).frames_of_a_guard(str(stack)) for stack in stacks)
                return next(filter(None, callers), ())
    return ()


def _with_hottest_stack(bug: Bug, runner: Runner) -> Failure:
    """The program also makes its inputs, and may time a quick call beside the slow one."""
    outcome, libraries = runner.run(bug.repro.render(), bug.home, probe="native.samples"), runner.libraries(bug.home)
    stacks = Counter(stack for note in outcome.notes for stack in stacks_in(str(note.get("samples", ""))))
    placed = {stack: replace(bug.failure, native_frames=libraries.frames(stack)) for stack in stacks}
    places = Counter(placed[stack].native_place for stack in stacks.elements())
    for place, samples in places.most_common(1):
        if place and samples >= _LEAST_SAMPLES and samples >= _LEAST_SHARE * stacks.total():
            typical = next(placed[stack] for stack, _ in stacks.most_common() if placed[stack].native_place == place)
            return replace(typical, kernels=(place,))
    return bug.failure


def _kernels_that_ran(bug: Bug, runner: Runner) -> Frames:
    source = bug.repro.render()
    if "torch" not in runner.all_of(source):
        return ()
    reached = reach(runner, source, bug.home, warm_for=source, without_checks=True)
    is_the_same_run = reached.outcome.failure is not None and reached.outcome.failure.kind is Kind.MISMATCH
    return tuple(dict.fromkeys(_kernels(reached.functions))) if is_the_same_run else ()


def _kernels(functions: Sequence[Symbol]) -> Iterator[NativeFrame]:
    """The first function of each stretch in one file. An operator's wrapper gives way to the CPU kernel behind it."""
    named = ((symbol.origin, function_of(symbol.name) or "") for symbol in functions)
    in_operators = [
        (origin, name)
        for origin, name in named
        if origin and _COMPUTES.match(name) and not _HOUSEKEEPING.fullmatch(origin.file)
    ]
    entries = [next(stretch) for _, stretch in itertools.groupby(in_operators, key=lambda entry: entry[0])]
    entered: set[str] = set()
    for (origin, name), following in itertools.zip_longest(entries, entries[1:]):
        is_wrapper = not origin.capability and following is not None and following[0].capability
        # Back in a file after a call out of it, the next function is most often a helper of the same kernel.
        is_helper = origin.file in entered and "kernel" not in name.lower()
        entered.add(origin.file)
        if not is_wrapper and not is_helper:
            yield NativeFrame(name, origin.file)
