"""What is said about behaviour that is expected, or that looks as if it were."""

from reprobisect.model import Environment, Expected, Rounding
from reprobisect.model.text import one_line


def reason(expected: Expected, home: Environment | None) -> str:
    seen = f"What the report describes happens on {home.label}" if home else "What the report describes happens"
    if expected.rounding:
        return f"{seen}. {expected.mechanism} {_figures(expected.rounding)}"
    return f"{seen}, {_place(expected)}. {expected.mechanism} {expected.experiment}"


def _place(expected: Expected) -> str:
    line = f" in line {expected.line}" if expected.line else ""
    return f"at `{one_line(expected.statement, 100)}`{line}"


def _figures(rounding: Rounding) -> str:
    got, want = (f"`{one_line(side, 50)}`" for side in (rounding.got, rounding.want))
    difference = f"{got} and {want} differ by up to {rounding.difference:.2g}."
    if rounding.errors is None:
        return difference
    ours, theirs = rounding.errors
    closer = "neither is closer" if ours == theirs else f"{got if ours < theirs else want} is closer"
    return f"{difference} Against float64, their root mean square errors are {ours:.2g} and {theirs:.2g}, so {closer}."


def change_heading(expected: Expected) -> str:
    outcome = "it passes" if expected.prints is None else "the result is defined"
    return f"With this change to the program that was tried, {outcome}"


def overruled_rounding(rounding: Rounding) -> str:
    return f"without `--bug` this would count as rounding. {_figures(rounding)}"


def may_be_expected(expected: Expected) -> str:
    if expected.rounding:
        return f"this may only be rounding. {_figures(expected.rounding)}"
    return f"this may be expected behaviour, {_place(expected)}. {expected.mechanism}"


def resembles(expected: Expected) -> str:
    return f"but for that, this would count as expected behaviour. {expected.mechanism}"


def unproven(mechanism: str, statement: str) -> str:
    return f"this may be expected behaviour, at `{one_line(statement, 100)}`, but no run proved that. {mechanism}"


def beside_a_bug(expected: Expected) -> str:
    return f"another difference in the report is expected behaviour. {expected.mechanism}"


def repair(expected: Expected) -> str:
    return f"took away a difference that is expected ({expected.name.replace('_', ' ')})"


def done_better_by(build: str) -> str:
    return f"{build} gives what the report wants."
