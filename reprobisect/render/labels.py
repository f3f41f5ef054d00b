"""PyTorch's labels for a bug, as its maintainers route issues."""

from collections.abc import Callable, Iterator

from msgspec import Struct

from reprobisect.model import Kind, Mode, Result, Verdict, codec
from reprobisect.model.conditions import STATIC_SHAPES, Condition
from reprobisect.model.location import Wrong

NEEDS_REPRODUCTION = "needs reproduction"
EDGE_CASES = "module: edge cases"
_REVIEW = "triage review"
_COMPILER = ("dynamo", "aot_autograd", "decompositions", "inductor", "aotinductor")


class Seen(Struct, frozen=True):
    """What the runs have shown of a bug."""

    result: Result
    is_a_regression: bool
    is_about_a_value: bool
    """As against a warning, which a failed check may also be about."""
    has_ranks: bool

    def is_in(self, *layers: str) -> bool:
        return self.result.layer is not None and self.result.layer.name in layers

    def ends_in(self, kind: Kind) -> bool:
        return self.result.failure is not None and self.result.failure.kind is kind

    def lies_under(self, folder: str) -> bool:
        """By a proven cause, or else by where it surfaces in eager."""
        found, failure = self.result.bisect, self.result.failure
        files = [unit.file for unit in (*found.introduced.cause, *found.fixed.cause)] if found else []
        if not files and failure and self.is_in("eager"):
            files = list(failure.place[:1])
        return any(file.startswith(folder) for file in files)

    @property
    def is_distributed(self) -> bool:
        return self.has_ranks or self.lies_under("torch/distributed/")

    @property
    def is_on_the_cpu_only(self) -> bool:
        verdicts = {cell.device: cell.verdict for cell in self.result.matrix or () if cell.mode == Mode.COMPILE}
        return verdicts == {"cpu": Verdict.FAIL, "cuda": Verdict.PASS}

    @property
    def needs_dynamic_shapes(self) -> bool:
        conditions = codec.decode(list[Condition], self.result.answers.get("conditions") or [])
        return any(one.change == STATIC_SHAPES and one.verdict is Verdict.PASS for one in conditions)

    @property
    def fails_an_internal_assertion(self) -> bool:
        failure = self.result.failure
        if failure is None or failure.kind is not Kind.EXCEPTION:
            return False
        return "INTERNAL ASSERT" in str(failure.message) or (failure.type == "AssertionError" and failure.is_internal)

    @property
    def comes_of_an_infinity(self) -> bool:
        found = self.result.location
        return found is not None and found.gap.what is Wrong.NAN and found.gap.is_not_finite


Row = tuple[Callable[[Seen], bool], tuple[str, ...]]

# These teams label their own queues, so the first row that holds is the whole answer.
_QUEUES: tuple[Row, ...] = (
    (lambda seen: seen.is_in("export"), ("oncall: export",)),
    (lambda seen: seen.is_in("script"), ("oncall: jit",)),
    (lambda seen: seen.is_distributed and not seen.is_in(*_COMPILER), ("oncall: distributed",)),
)
# Every row that holds counts. The first label of all names the owner.
_AREAS: tuple[Row, ...] = (
    (lambda seen: seen.is_in("inductor") and seen.is_on_the_cpu_only, ("oncall: cpu inductor",)),
    (lambda seen: seen.is_in(*_COMPILER), ("oncall: pt2",)),
    (lambda seen: seen.is_distributed, ("oncall: distributed",)),
    (lambda seen: seen.is_in("dynamo"), ("module: dynamo",)),
    (lambda seen: seen.is_in("aot_autograd", "decompositions"), ("module: pt2-dispatcher",)),
    (lambda seen: seen.is_in("inductor"), ("module: inductor",)),
    (lambda seen: seen.is_in("aotinductor"), ("module: aotinductor",)),
    (lambda seen: seen.is_in("onnx"), ("module: onnx",)),
    (lambda seen: seen.needs_dynamic_shapes, ("module: dynamic shapes",)),
    (lambda seen: seen.lies_under("torch/autograd/"), ("module: autograd",)),
    (lambda seen: seen.lies_under("torch/nn/"), ("module: nn",)),
    (lambda seen: seen.lies_under("torch/optim/"), ("module: optimizer",)),
    (lambda seen: seen.lies_under("torch/utils/data/"), ("module: dataloader",)),
    (lambda seen: seen.result.layer is not None and "module: cuda" in seen.result.layer.labels, ("module: cuda",)),
)
_KINDS: tuple[Row, ...] = (
    (lambda seen: seen.ends_in(Kind.CRASH), ("module: crash", _REVIEW)),
    (lambda seen: seen.ends_in(Kind.MISMATCH) and seen.is_about_a_value, ("module: correctness (silent)", _REVIEW)),
    (lambda seen: seen.is_a_regression, ("module: regression", _REVIEW)),
    (lambda seen: seen.fails_an_internal_assertion, ("module: assert failure", _REVIEW)),
    (lambda seen: seen.ends_in(Kind.HANG), ("module: deadlock",)),
    (lambda seen: seen.ends_in(Kind.SLOW), ("module: performance",)),
    (lambda seen: seen.ends_in(Kind.LEAK), ("module: memory usage",)),
    (lambda seen: seen.comes_of_an_infinity, (EDGE_CASES,)),
)
LABELS = frozenset({NEEDS_REPRODUCTION, *(label for _, labels in (*_QUEUES, *_AREAS, *_KINDS) for label in labels)})
"""All that are ever suggested."""


def routed(seen: Seen) -> tuple[str | None, tuple[str, ...]]:
    """The owner, and all the labels."""
    if queue := next(_that_hold(_QUEUES, seen), None):
        return queue, (queue,)
    areas = list(_that_hold(_AREAS, seen))
    return next(iter(areas), None), tuple(dict.fromkeys([*areas, *_that_hold(_KINDS, seen)]))


def _that_hold(rows: tuple[Row, ...], seen: Seen) -> Iterator[str]:
    return (label for holds, labels in rows if holds(seen) for label in labels)
