"""Time and memory: what a report says of them, and what was measured."""

from enum import StrEnum

from msgspec import Struct


class Measure(StrEnum):
    TIME = "time"
    GROWTH = "growth"
    PEAK = "peak"
    RECOMPILATIONS = "recompilations"

    @property
    def is_ratio(self) -> bool:
        """Whether it only means something beside a reference."""
        return self in (Measure.TIME, Measure.PEAK)


class Contrast(Struct, frozen=True):
    """The two halves of a sentence such as "this is slower than that"."""

    dearer: str
    cheaper: str


class CostClaim(Struct, frozen=True):
    ratio: float | None = None
    contrasts: tuple[Contrast, ...] = ()
    title: str = ""


class Estimate(Struct, frozen=True):
    """A median, and the interval in which a rank test places it."""

    value: float
    low: float
    high: float

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.low * factor, self.high * factor)


class Effect(Struct, frozen=True):
    """The signature of a slowdown or a leak."""

    measure: Measure
    gauge: str
    """The name under which the program reports it."""
    size: Estimate
    """A ratio for time and for a peak, bytes per iteration for growth, and a count for recompilations."""
    bound: float
    """A size over this is the bug."""
    against: str | None = None
    """The gauge of the same program that the ratio is taken to."""
    reference: str | None = None
    """The build that the ratio is taken to."""
    amounts: tuple[float, ...] = ()
    """In seconds or bytes: the two sides of a ratio, the dearer first."""
    forks: bool = True
    """Whether a fork of a warm interpreter can show it."""
    machine: str = ""
    """A digest of the kind of processor. On another, the amounts mean nothing."""

    @property
    def needs_two_builds(self) -> bool:
        return self.reference is not None

    @property
    def unit(self) -> str:
        """To follow a size."""
        if self.measure.is_ratio:
            return f"the {self.measure} on {self.reference}" if self.reference else "the time of the other call"
        return "per iteration" if self.measure is Measure.GROWTH else "recompilations"


def amount(measure: Measure, value: float) -> str:
    """What a gauge reads, in a unit that suits it."""
    if measure is Measure.RECOMPILATIONS:
        return f"{value:g}"
    units = (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if measure is Measure.TIME else (("MB", 1e6), ("kB", 1e3), ("B", 1))
    unit, scale = next((entry for entry in units if abs(value) >= entry[1]), units[-1])
    return f"{_figure(value / scale)} {unit}"


def size(measure: Measure, value: float) -> str:
    return f"{_figure(value)}×" if measure.is_ratio else amount(measure, value)


def with_interval(measure: Measure, estimate: Estimate) -> str:
    middle, low, high = (size(measure, value) for value in (estimate.value, estimate.low, estimate.high))
    return middle if low == high else f"{middle} ({low} to {high})"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
