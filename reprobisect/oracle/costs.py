"""The verdict on a slowdown or a leak: whether a build shows an effect of the signature's size."""

import contextlib
import hashlib
import math
import platform
from collections.abc import Callable
from functools import cache
from pathlib import Path

from msgspec import Struct

from reprobisect.model import Effect, Environment, Judgement, Outcome, Verdict, cost
from reprobisect.oracle.sampling import Comparison, Position, Sampler, Side, Unmeasured
from reprobisect.runner import Runner

_MIDDLE = 0.1
"""Between two builds, a level this near to half of the effect belongs to neither, on a scale of logarithms."""
_VERDICTS = {Position.ABOVE: Verdict.FAIL, Position.BELOW: Verdict.PASS, Position.UNCLEAR: Verdict.OTHER}


@cache
def this_machine() -> str:
    processor = platform.machine()
    with contextlib.suppress(OSError, StopIteration):
        processor += next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    return hashlib.sha256(processor.encode()).hexdigest()[:12]


class CostJudge(Struct, frozen=True):
    runner: Runner
    effect: Effect
    anchor: Side | None
    """The program where it was seen. Run by turns with another build, it cancels what the machine does meanwhile."""
    unmeasured: Callable[[Outcome], Judgement]

    def judge(self, source: str, environment: Environment) -> Judgement:
        effect, side = self.effect, Side(source, environment, self.effect.gauge)
        sides, per, margin = [side], 1.0, 1.0
        if effect.against:
            sides.append(Side(source, environment, effect.against))
        elif effect.needs_two_builds:
            margin = effect.size.value**_MIDDLE
            if self.anchor and self.anchor != side:
                sides, per = [side, self.anchor], 1 / effect.size.value
            elif effect.machine == this_machine():
                per = effect.amounts[1]
            else:
                return Judgement(Verdict.SKIP, f"{effect.reference} was measured on another kind of machine")
        try:
            comparison = self._sampler.compare(sides, effect.bound, margin, per)
            is_still_slow = comparison.position is Position.BELOW and self._is_still_slow(side, comparison)
        except Unmeasured as error:
            if error.side.environment != environment or error.outcome.clean:
                return Judgement(Verdict.SKIP, f"{error.side.environment.label} gave no measurement: {error.outcome}")
            return self.unmeasured(error.outcome)
        detail = f"{cost.with_interval(effect.measure, comparison.size)} {effect.unit}"
        if is_still_slow:
            detail += ", but only because the other call is slower there"
            return Judgement(Verdict.OTHER, detail, size=comparison.size)
        if comparison.position is Position.UNCLEAR:
            bound = cost.size(effect.measure, effect.bound)
            detail += f", which {comparison.runs} runs could not place above or below {bound}"
        return Judgement(_VERDICTS[comparison.position], detail, size=comparison.size)

    @property
    def _sampler(self) -> Sampler:
        return Sampler(self.runner, self.effect.measure, self.effect.forks)

    def _is_still_slow(self, side: Side, comparison: Comparison) -> bool:
        """A ratio also falls when the fast call gets slower, which is no fix. The stored times only raise the doubt."""
        effect, anchor = self.effect, self.anchor
        if not effect.against or anchor is None or anchor == side:
            return False
        if math.prod(comparison.amounts) < math.prod(effect.amounts):
            return False
        halfway = math.sqrt(comparison.size.value / effect.size.value)
        return self._sampler.compare([side, anchor], halfway).position is Position.ABOVE
