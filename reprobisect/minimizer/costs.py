"""Reducing a slowdown or a leak. Less work is cheaper too, so a smaller program must cost about what the first did."""

import contextlib
import time
from collections.abc import Iterator

from msgspec import Struct, field

from reprobisect.minimizer.engine import Engine, Pass
from reprobisect.minimizer.passes import inlining, statements
from reprobisect.minimizer.size import tokens
from reprobisect.minimizer.tidy import tidy
from reprobisect.model import Effect, Environment, Failure, Minimized, Progress, Verdict
from reprobisect.oracle.sampling import Sampler, ratio_of, readings
from reprobisect.rewrite import Parsed, Repro, finish, timings
from reprobisect.runner import Runner
from reprobisect.symptoms import Bug

# None changes a call or a size: a cheaper reference would raise the ratio, and a smaller tensor would hide a leak.
_SCHEDULE: list[Pass] = [
    statements.delete_output,
    statements.delete_statements,
    statements.unwrap_blocks,
    statements.drop_unused_targets,
    inlining.inline_functions,
    inlining.inline_variables,
]
_MOST_OF_IT = 0.75
_DRIFT = 2
_MOST_SECONDS = 300


class _Spent(Exception):
    """The time that one reduction may take."""


class CostReduction(Struct):
    bug: Bug
    effect: Effect
    runner: Runner
    passing_build: Environment | None
    progress: Progress
    _history: list[str] = field(default_factory=list)
    _runs: int = 0
    _deadline: float = field(default_factory=lambda: time.monotonic() + _MOST_SECONDS)

    def run(self) -> Iterator[tuple[Repro, Minimized, Failure]]:
        start, complete = tidy(self.bug.repro.source) or self.bug.repro.source, False
        with contextlib.suppress(_Spent):
            Engine(start, self._holds, allowed=self._times_the_same, on_gain=self._gained).reduce(_SCHEDULE)
            complete = True
        self.progress.doing("measuring the smaller program")
        # One run let each candidate through, so the rank test has the last word, on ever earlier ones.
        for source in dict.fromkeys(self._history[-back] for back in (1, 2, 4, 8) if back <= len(self._history)):
            if self._is_verified(source):
                yield self._report(finish.formatted(source), complete and source == self._history[-1])
                return
        yield self._report(self.bug.repro.source, complete and not self._history)

    def _holds(self, source: str) -> bool:
        if time.monotonic() > self._deadline:
            raise _Spent
        amounts = self._amounts(source, self.bug.home)
        if not amounts or not self._keeps_most(amounts):
            return False
        if self.passing_build is None:
            return True
        amounts = self._amounts(source, self.passing_build)
        return bool(amounts) and self._size(amounts) < self.effect.bound

    def _amounts(self, source: str, environment: Environment) -> list[float]:
        effect, self._runs = self.effect, self._runs + 1
        found = Sampler(self.runner, effect.measure, effect.forks).read(self._whole(source), environment)
        gauges = list(filter(None, (effect.gauge, effect.against)))
        return [found[gauge].value for gauge in gauges] if found.keys() >= set(gauges) else []

    def _size(self, amounts: list[float]) -> float:
        if not (self.effect.against or self.effect.reference):
            return amounts[0]
        other = amounts[1] if self.effect.against else self.effect.amounts[1]
        return ratio_of(amounts[0], other)

    def _keeps_most(self, amounts: list[float]) -> bool:
        """And adds little: without a `del` or a `clear()`, any program leaks."""
        seen, size = self.effect.size.value, self._size(amounts)
        is_ratio = self.effect.measure.is_ratio
        before = self.effect.amounts if is_ratio else (seen,)
        is_alike = all(old / _DRIFT < new < old * _DRIFT for old, new in zip(before, amounts, strict=False))
        return is_alike and size >= (seen**_MOST_OF_IT if is_ratio else seen * _MOST_OF_IT)

    def _times_the_same(self, before: str, after: str) -> bool:
        """A very short call could go unnoticed, and leave a ratio to nothing."""
        meter = self.bug.repro.meter
        assert meter is not None

        def empty(source: str) -> int:
            return sum(timing.is_empty for timing in timings.elapsed(Parsed(source), meter.clock))

        return empty(after) <= empty(before)

    def _is_verified(self, source: str) -> bool:
        oracle, whole = self.bug.oracle(self.runner), self._whole(source)
        if oracle.judge(whole).verdict is not Verdict.FAIL:
            return False
        if self.passing_build and oracle.judge(whole, self.passing_build).verdict is not Verdict.PASS:
            return False
        outcome = self.runner.run(whole, self.bug.home)
        return bool(readings(outcome)) and outcome.clean is self.effect.needs_two_builds

    def _whole(self, source: str) -> str:
        return self.bug.repro.with_source(source).render()

    def _gained(self, source: str) -> None:
        self._history.append(source)
        self.progress.doing(f"{tokens(source):,} tokens, from {tokens(self.bug.repro.source):,}")

    def _report(self, source: str, complete: bool) -> tuple[Repro, Minimized, Failure]:
        controls = (f"on {self.passing_build.label}",) if self.passing_build else ()
        before, after = (tokens(self._whole(text)) for text in (self.bug.repro.source, source))
        figures = Minimized(self._runs, complete, before, after, controls)
        return self.bug.repro.with_source(source), figures, self.bug.failure
