"""The cells of a slowdown or a leak."""

from collections.abc import Sequence

from reprobisect.model import Cell, Measure, Mode, Verdict
from reprobisect.runner import Runner
from reprobisect.symptoms import Bug


def is_comparable(bug: Bug) -> bool:
    """Every mode takes its own time and memory, so only growth means the same in another."""
    return bug.failure.effect is not None and bug.failure.effect.measure is Measure.GROWTH


def cell(bug: Bug, place: Sequence[str], reported: Sequence[str], runner: Runner) -> Cell:
    mode, device = place
    if not is_comparable(bug) or (mode, device) != (Mode.EAGER, reported[1]):
        return Cell(mode, device, Verdict.SKIP, "the measurement is not carried over to this mode")
    source = bug.repro.in_eager().render()
    judgement = bug.oracle(runner).judge(source)
    return Cell(mode, device, judgement.verdict, judgement.detail, source)
