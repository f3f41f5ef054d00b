"""The part of a repro that measures it."""

from typing import ClassVar

from msgspec import Struct

from reprobisect.model import Measure


class Meter(Struct, frozen=True):
    measure: Measure
    bound: float | None = None
    """Without one, the program only reports what it measured."""
    gauge: str | None = None
    against: str | None = None
    is_cold: bool = False
    """The first round is what counts, so there is no other."""
    clock: ClassVar[str] = "_clock"
    """What a timed program reads in place of its own wall clocks."""
    helpers: ClassVar[frozenset[str]] = frozenset({clock, "_timing", "_cases"})
    """All that it may call, besides what the opening line binds."""

    @property
    def opening(self) -> str:
        """The line under which the program is indented."""
        options = [f"bound={self.bound:.3g}"] if self.bound else []
        if self.measure is Measure.TIME:
            gauges = {"slow": self.gauge, "against": self.against}
            options[:0] = [f"{name}={gauge!r}" for name, gauge in gauges.items() if gauge]
            if self.is_cold:
                options.append("rounds=1")
        return _OPENINGS[self.measure].format(", ".join(options)) + "\n"


_OPENINGS = {
    Measure.TIME: "for _round in _timed({}):",
    Measure.GROWTH: "with _Growth({}) as _watched:",
    Measure.PEAK: "with _Peak({}) as _imports_end:",
    Measure.RECOMPILATIONS: "with _Recompilations({}):",
}
