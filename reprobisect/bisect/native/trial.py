"""What a native change does to the bug, beside a control that has the same functions replaced by their old selves."""

from collections.abc import Sequence

from msgspec import Struct

from reprobisect.bisect.native.grafter import AS_IN_THE_WHEEL, QUICK_TO_COMPILE, Grafts, NativeGrafter
from reprobisect.bisect.native.linking import GRAFT
from reprobisect.bisect.native.sources import Sources
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.targets.overlay import Files, Overlay
from reprobisect.model import Cause, Kind, Verdict
from reprobisect.model.grafting import Hindrance, NoGraft


class Tried(Struct, frozen=True):
    grafts: Grafts
    targets: Sequence[Overlay]
    """One for each version. The first is the control."""
    ran: tuple[Cause, ...]
    """The changed functions that were seen to run."""


class Trial(Struct, frozen=True):
    grafter: NativeGrafter
    prober: Prober
    of_the_wheel: Verdict = Verdict.FAIL

    @property
    def optimizations(self) -> tuple[str, ...]:
        """Unoptimized code compiles several times as fast. But it has no speed to measure, and may hide a bug."""
        return (AS_IN_THE_WHEEL,) if self.prober.oracle.measures else (QUICK_TO_COMPILE, AS_IN_THE_WHEEL)

    def run(self, versions: Sequence[Sources], labels: Sequence[str], files: Files | None = None) -> Tried:
        """The last version also gets the `files`. Raises NoGraft, also if the control changes the verdict."""
        for optimization in self.optimizations:
            grafts = self.grafter.grafts(versions, optimization)
            targets = [self.grafter.target(*pair) for pair in zip(labels[:-1], grafts.versions, strict=False)]
            targets.append(self.grafter.target(labels[-1], grafts.versions[-1], files))
            control = self.prober.probe(targets[0])
            if control.verdict is not self.of_the_wheel:
                continue
            tried = Tried(grafts, targets, self._seen_to_run(grafts, targets[-1]))
            # Without optimization, it may only have been too slow.
            may_be_slow = bool(tried.ran) and self.prober.probe(targets[-1]).kind is Kind.HANG
            if not may_be_slow or optimization == AS_IN_THE_WHEEL:
                return tried
        raise NoGraft(Hindrance.CONTROL_DIFFERS, control.detail)

    def _seen_to_run(self, grafts: Grafts, target: Overlay) -> tuple[Cause, ...]:
        self.prober.progress.doing("seeing whether the changed code runs")
        with target.environment() as environment:
            for _ in range(self.prober.oracle.repeats if grafts.changes else 0):
                reached = self.grafter.reached(environment, {GRAFT: list(grafts.changes)})
                if not reached.is_known:
                    raise NoGraft(Hindrance.DOES_NOT_LOAD, str(reached.outcome))
                if reached.functions:
                    return tuple(dict.fromkeys(grafts.changes[function.offset] for function in reached.functions))
        return ()
