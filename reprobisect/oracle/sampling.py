"""Running a measured program again and again, until a rank test can tell on which side of a bound it lies."""

import contextlib
import math
import statistics
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from msgspec import Struct

from reprobisect.environments.bytecode import compile_overlay
from reprobisect.model import Environment, Estimate, Measure, Outcome
from reprobisect.model.text import one_line
from reprobisect.oracle import ranks
from reprobisect.runner import Runner

# Each look is one more chance of a false answer, so there are few. A run gives four samples of growth.
_LOOKS = {
    Measure.TIME: (5, 8, 12, 18, 26),
    Measure.PEAK: (5, 8, 12),
    Measure.GROWTH: (2, 3, 5, 8),
    Measure.RECOMPILATIONS: (3,),
}
_MOST_SECONDS = 240
_MOST_GAUGES = 200


class Reading(Struct, frozen=True):
    values: tuple[float, ...]
    lines: tuple[int, ...] = ()
    """For a timing: the script's lines on the stack, innermost first."""
    cases: tuple[str, ...] = ()
    first: float = 0
    last: float = 0
    """For a timing: what the first round gave, and the last."""
    floor: float = 0
    """For growth: the least that this run could tell from none."""
    risen: float = 0
    """For growth: by how much memory rose in all."""
    turns: float = 0
    """For growth: for how many iterations it was watched."""

    @property
    def value(self) -> float:
        return statistics.median(self.values)


def readings(outcome: Outcome) -> dict[str, Reading]:
    """Nothing from a run that ended in anything but the meter's own assertion."""
    found: dict[str, Reading] = {}
    if not (outcome.clean or any(note.get("judged") for note in outcome.notes)):
        return found
    for note in outcome.notes:
        with contextlib.suppress(LookupError, TypeError, ValueError, OverflowError):
            numbers = {name: float(note.get(name, 0)) for name in ("first", "last", "floor", "risen", "turns")}
            reading = Reading(
                tuple(map(float, note["values"])),
                tuple(map(int, note.get("lines", ()))),
                tuple(one_line(str(case), 60) for case in note.get("cases", ())),
                **numbers,
            )
            gauge = one_line(note["gauge"], 100)
            # A timing only gets better. A loop that ran twice, as a control and in earnest, counts by its worse run.
            is_news = gauge not in found or not reading.floor or reading.value > found[gauge].value
            is_sane = reading.values and all(map(math.isfinite, (*reading.values, *numbers.values())))
            if is_sane and is_news and len(found) < _MOST_GAUGES:
                found[gauge] = reading
    return found


def ratio_of(first: float, second: float) -> float:
    """A clock may read zero for a very short call."""
    return first / max(second, 1e-9)


def only_prints(outcome: Outcome) -> bool:
    """It measured and asserted nothing, so its clean end is no pass."""
    return bool(readings(outcome)) and not any(note.get("judged") for note in outcome.notes)


class Side(Struct, frozen=True):
    source: str
    environment: Environment
    gauge: str


class Unmeasured(Exception):
    def __init__(self, side: Side, outcome: Outcome) -> None:
        self.side, self.outcome = side, outcome


class Position(Enum):
    """Of an estimate, to a bound."""

    ABOVE = auto()
    BELOW = auto()
    UNCLEAR = auto()


def _position_of(size: Estimate, bound: float, margin: float) -> Position:
    if size.low > bound and size.value >= bound * margin:
        return Position.ABOVE
    return Position.BELOW if size.high < bound and size.value <= bound / margin else Position.UNCLEAR


class Comparison(Struct, frozen=True):
    position: Position
    size: Estimate
    amounts: tuple[float, ...]
    """The median of each side."""
    runs: int


class Sampler(Struct, frozen=True):
    runner: Runner
    measure: Measure
    forks: bool = False

    def read(self, source: str, environment: Environment) -> dict[str, Reading]:
        return readings(self._run(source, environment))

    def _run(self, source: str, environment: Environment) -> Outcome:
        # Every build gets the same head start in compiling, or the one that had it would look faster.
        self.runner.settle_in(environment)
        if not self.forks:
            compile_overlay(environment, self.runner.budget)
        return self.runner.run(source, environment, warm_for=source if self.forks else None, afresh=True)

    def compare(self, sides: Sequence[Side], bound: float, margin: float = 1, per: float = 1) -> Comparison:
        """The first side over the second, or one side over `per`. Raises Unmeasured.

        An estimate within a factor of `margin` of the bound is on neither side of it.
        """
        for runs, samples in self._looks(sides):
            size = self._estimate(samples).times(1 / per)
            position = _position_of(size, bound, margin)
            comparison = Comparison(position, size, tuple(map(statistics.median, samples)), runs)
            if position is not Position.UNCLEAR or bound / margin < size.low <= size.high < bound * margin:
                break
        return comparison

    def _estimate(self, samples: Sequence[Sequence[float]]) -> Estimate:
        ranked = ranks.ratio(*samples) if len(samples) == 2 else ranks.median(samples[0])
        return ranked or Estimate(statistics.median(samples[0]), min(samples[0]), max(samples[0]))

    def _looks(self, sides: Sequence[Side]) -> Iterator[tuple[int, list[list[float]]]]:
        """The sides take turns to go first, so that a machine that slowly gets busier favours neither."""
        samples: list[list[float]] = [[] for _ in sides]
        programs = list(dict.fromkeys((side.source, side.environment) for side in sides))
        looks, seconds = _LOOKS[self.measure], 0.0
        for runs in range(1, looks[-1] + 1):
            outcomes = {program: self._run(*program) for program in programs}
            programs.reverse()
            seconds += sum(outcome.seconds for outcome in outcomes.values())
            for side, values in zip(sides, samples, strict=True):
                outcome = outcomes[side.source, side.environment]
                if (reading := readings(outcome).get(side.gauge)) is None:
                    raise Unmeasured(side, outcome)
                values += reading.values
            if runs in looks:
                yield runs, samples
                if seconds > _MOST_SECONDS:
                    return
