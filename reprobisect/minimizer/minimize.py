"""A whole reduction: choose the cheapest way to fail, find the controls, reduce, and verify."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from reprobisect.minimizer import flatten, passes
from reprobisect.minimizer.check import skeleton, with_only_check
from reprobisect.minimizer.engine import Engine
from reprobisect.minimizer.isolate import Calls
from reprobisect.minimizer.passes import tensors
from reprobisect.minimizer.size import tokens
from reprobisect.minimizer.tidy import tidy, uses
from reprobisect.minimizer.trial import Trial
from reprobisect.model import Environment, Failure, Kind, Minimized, Mode, Progress, Verdict
from reprobisect.oracle import Oracle, messages
from reprobisect.rewrite import Parsed, finish, harness, modes
from reprobisect.runner import compiles

_CHEAP_BACKENDS = ("eager", "aot_eager", "aot_eager_decomp_partition")
_WORTH_RESTRUCTURING = 160
"""In tokens. A shorter program is better served by edits, which keep the reporter's own lines."""
_WORTH_A_LATE_LEAP = 100
_LIBRARY = re.compile(r"torch(?:audio|vision)|nn\.(?!Module)")
_OTHER_SEEDS = range(101, 107)
_SLOW_S = 0.5
_ABOUT_INPUT = re.compile(r"(?i)size|shape|dim|bound|range|length|type|empty|index|must be|expected")
_SEED = re.compile(r"(?m)^ *[\w.]*seed\w*\(\d+\)\n")


@dataclass(frozen=True)
class Smaller:
    source: str
    figures: Minimized
    failure: Failure
    """In this program's own words, once it has been verified."""


def minimize(
    source: str, oracle: Oracle, passing_build: Environment | None, progress: Progress, keep: Callable[[Smaller], None]
) -> None:
    """`keep` gets each smaller program as it is found, and at last the verified result."""
    try:
        _Reduction(source, oracle, passing_build, progress, keep).run()
    finally:
        oracle.runner.cool_down()


@dataclass
class _Reduction:
    original: str
    oracle: Oracle
    passing_build: Environment | None
    progress: Progress
    keep: Callable[[Smaller], None]
    history: list[str] = field(default_factory=list)
    _is_slow: bool = False
    """Its time goes into its own tensors, so shrinking those first makes every later run cheap."""

    @property
    def _is_mismatch(self) -> bool:
        return self.oracle.signature.failure.kind is Kind.MISMATCH

    def run(self) -> None:
        oracle = replace(self.oracle, signature=replace(self.oracle.signature, only_check=True))
        self._trial = Trial(oracle, self.original, harness.mode_of(self.original))
        start = self._prepared()
        if start is None:
            self.progress.say(
                "the program no longer fails once its other checks and its comments are gone, so it stays whole"
            )
            self._report(self.original, complete=False, final=True)
            return
        self._trial.find_controls(start, self.passing_build)
        self._reduce(start)
        if not self._trial.checks_build and not self._trial.passes_on_build(self.history[-1], cold=True):
            self.progress.say("that program also fails on the build without the bug; going back to one that does not")
            self._trial.checks_build = True
            self._reduce(self._go_back(self._trial.passes_on_build))
        self.progress.doing("verifying in a new interpreter")
        reduced = self.history[-1]
        verified = self._go_back(lambda source: self._holds_cold(source, is_checked_on_build=source == reduced))
        self._report(self._trial.whole(verified), complete=verified == reduced, final=True)

    def _prepared(self) -> str | None:
        trial, failure = self._trial, self.oracle.signature.failure
        self.progress.doing("warming up")
        program = Parsed(harness.without_harness(self.original))
        check_line = failure.lines[-1] if self._is_mismatch and failure.lines and not trial.harness_mode else None
        source = tidy(with_only_check(program, check_line, self._is_mismatch)) or program.source
        self.oracle.runner.warm(self.oracle.home, self.original)
        source = self._on_cheapest_backend(source)
        if failure.kind is Kind.HANG:
            trial.set_timeout(0, compiles(source))
            if trial.fails(source):
                return source
            trial.timeout = None
        for warm_for in (trial.warm_for, None):
            trial.warm_for = warm_for
            outcome = trial.run(trial.whole(source))
            if trial.oracle.read(outcome, same_build=True).verdict is Verdict.FAIL or (
                self.oracle.repeats > 1 and trial.fails(source)
            ):
                if failure.kind is not Kind.HANG:
                    trial.set_timeout(outcome.seconds, compiles(trial.whole(source)))
                    self._is_slow = outcome.seconds > _SLOW_S and not compiles(trial.whole(source))
                return source
        return None

    def _on_cheapest_backend(self, source: str) -> str:
        program = Parsed(source)
        reported = modes.backend_of(program)
        is_raised_by_inductor = any("_inductor" in frame.file for frame in self.oracle.signature.failure.frames[-1:])
        if reported not in (*_CHEAP_BACKENDS, "inductor") or is_raised_by_inductor:
            return source
        for backend in _CHEAP_BACKENDS[: (*_CHEAP_BACKENDS, "inductor").index(reported)]:
            cheaper = tidy(modes.with_backend(program, backend))
            # It must be the same bug there: the build that lacks it must lack it with this backend too.
            if (
                cheaper
                and self._trial.fails(cheaper)
                and (self.passing_build is None or self.oracle.runner.run(cheaper, self.passing_build).clean)
            ):
                return cheaper
        return source

    def _reduce(self, start: str) -> None:
        def allowed(before: str, after: str) -> bool:
            return not self._is_mismatch or skeleton(before) == skeleton(after)

        self._gained(start)
        engine = Engine(start, self._trial, self._trial.observe, allowed, self.oracle.runner.jobs, self._gained)
        if self._trial.invariant == "checked values":
            engine.reduce(passes.KEEPS_MEANING)
        else:
            self._reduce_freely(engine)
        self._drop_seeds(engine)

    def _reduce_freely(self, engine: Engine) -> None:
        trial, failure = self._trial, self.oracle.signature.failure
        hides_calls = trial.eager_passes and (trial.harness_mode or _LIBRARY.search(engine.best))
        has_leapt = bool(tokens(engine.best) > _WORTH_RESTRUCTURING or hides_calls) and engine.offer(self._leap(engine))
        if tokens(engine.best) > _WORTH_RESTRUCTURING:
            for step in passes.OPENING:
                engine.apply(step)
        # An error about sizes or types is just what an invalid program would raise too.
        is_about_input = failure.kind is Kind.EXCEPTION and _ABOUT_INPUT.search(messages.gist(failure.message or ""))
        bolder = passes.NEEDS_A_CONTROL if trial.has_control or not is_about_input else []
        if bolder and self._is_slow:
            engine.apply(tensors.shrink_sizes)
        engine.reduce([*passes.SCHEDULE, *bolder])
        # By now the tensors may be small enough to be written out with the very values that the bug needs.
        if not has_leapt and tokens(engine.best) > _WORTH_A_LATE_LEAP:
            landing = self._leap(engine)
            if landing and tokens(landing) < tokens(engine.best) and engine.offer(landing):
                engine.reduce([*passes.SCHEDULE, *bolder])

    def _leap(self, engine: Engine) -> str | None:
        """Straight to the calls that matter, where edits would take hundreds of steps."""
        trial, landing = self._trial, None
        if trial.eager_passes:
            self.progress.doing("recording the subject's torch calls")
            plain = Parsed(harness.as_plain(engine.best, trial.harness_mode))
            sites = modes.find_sites(plain)
            if not sites or sites[-1].mode == Mode.TENSORRT:
                return None
            if recording := flatten.read_recording(trial.run(modes.redirect(plain, sites), flatten.PROBE).notes):
                landing = flatten.flattened(plain, recording, self._is_mismatch, lambda flat: engine.holds(tidy(flat)))
        elif not self._is_mismatch:
            landing = Calls.record(engine.program, trial.run).last_one()
        elif re.search(r"is(?:nan|finite)", engine.best):
            landing = Calls.record(engine.program, trial.run).around_nan()
        return landing and tidy(landing)

    def _drop_seeds(self, engine: Engine) -> None:
        """A seed goes if the failure, and the controls, hold for several others."""
        for line in dict.fromkeys(found[0] for found in _SEED.finditer(engine.best)):
            others = [engine.best.replace(line, re.sub(r"\d+\)$", f"{seed})", line)) for seed in _OTHER_SEEDS]
            if self.oracle.repeats == 1 and all(self.oracle.runner.each(self._trial, others)):
                # An import that only the seed used goes with it.
                engine.offer(tidy(engine.best.replace(line, ""), uses(ast.parse(engine.best))))

    def _holds_cold(self, source: str, is_checked_on_build: bool) -> bool:
        return self._trial.fails(source, cold=True) and (is_checked_on_build or self._trial.passes_on_build(source))

    def _go_back(self, holds: Callable[[str], bool]) -> str:
        """The last program in the history that holds, by halving. The original does."""
        low, high = -1, len(self.history)
        middle = high - 1
        while high - low > 1:
            low, high = (middle, high) if holds(self.history[middle]) else (low, middle)
            middle = (low + high) // 2
        del self.history[max(high, 1) :]
        return self.history[low] if low >= 0 else harness.without_harness(self.original)

    def _gained(self, source: str) -> None:
        self.history.append(source)
        self.progress.doing(f"{tokens(source):,} tokens, from {tokens(self.original):,}")
        self._report(self._trial.whole(source), complete=False)

    def _report(self, source: str, complete: bool, final: bool = False) -> None:
        trial = self._trial
        controls: Sequence[str] = [
            *["in eager"] * trial.eager_passes,
            *([f"on {trial.passing_build.label}"] if trial.passing_build and (final or trial.checks_build) else []),
        ]
        if tokens(source) > tokens(self.original):
            source = self.original
        figures = Minimized(trial.runs, complete, tokens(self.original), tokens(source), tuple(controls))
        self.keep(Smaller(finish.formatted(source), figures, trial.verified.get(source, self.oracle.signature.failure)))
