"""What is said about where a program first goes wrong."""

from collections.abc import Iterator

from reprobisect.model.location import Gap, Location, ModuleRow, Wrong

HEADING = "Where it starts"
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_MOST_OPERATORS = 6
_THE_WHOLE = "The function or model as a whole"
_HAPPENS = {
    Wrong.OUTPUT: "first differs from {reference}",
    Wrong.STATE: "first leaves another state than {reference}",
    Wrong.GRADIENT: "first gives another gradient than {reference}",
    Wrong.NAN: "makes the NaN, from inputs that have none",
    Wrong.BACKWARD_NAN: "makes the NaN, in its backward pass",
    Wrong.ERROR: "is what fails",
    Wrong.BACKWARD_ERROR: "is what fails, in its backward pass",
}


def sentence(location: Location) -> str:
    gap = location.gap
    happens = _HAPPENS[gap.what].format(reference=location.reference)
    if _subject(location) == _THE_WHOLE:
        happens = happens.removeprefix("first ")
    opening = f"{_subject(location)}{_lines(location)} {happens}{_call(location)}{_how_much(gap)}."
    return " ".join(filter(None, [opening, _operators(location), _against_float64(location)]))


def _subject(location: Location) -> str:
    if location.module:
        return f"`{location.module}`"
    if len(location.operators) == 1:
        return f"`{location.operator}`"
    return "The code" if location.operators or location.code else _THE_WHOLE


def _lines(location: Location) -> str:
    places = []
    if location.line and str(location.file).endswith(".py"):
        places.append(f"at {location.file}:{location.line}")
    elif location.line:
        places.append(f"at line {location.line} of the report")
    elif location.code:
        places.append(f"at `{location.code}`")
    if location.library_file:
        places.append(f"in {location.library_file}:{location.library_line}")
    return f", {', '.join(places)}," if places else ""


def _call(location: Location) -> str:
    if location.call is None or location.call == 1:
        return ""
    if location.call <= len(_ORDINALS):
        return f" in the {_ORDINALS[location.call - 1]} call"
    return f" in call {location.call}"


def _how_much(gap: Gap) -> str:
    if gap.kinds:
        return f": {gap.kinds[0]}, not {gap.kinds[1]}"
    if gap.what is Wrong.NAN:
        return ", though one is infinite" if gap.is_not_finite else ""
    if gap.is_not_finite:
        return ", by a NaN or an infinity"
    return f", by {gap.size:.2g}" if gap.size else ""


def _operators(location: Location) -> str:
    operators = location.operators
    if not operators:
        return "No single operator could be blamed."
    if len(operators) == 1:
        return f"The operator is `{location.operator}`." if location.module else ""
    if len(operators) > _MOST_OPERATORS:
        return f"It takes {len(operators)} operators together, from `{operators[0].name}` to `{operators[-1].name}`."
    is_spread = len({(one.file, one.line) for one in operators}) > 1
    *others, last = (
        f"`{one.name}` (line {one.line})" if is_spread and one.line else f"`{one.name}`" for one in operators
    )
    return f"It takes {', '.join(others)} and {last} together."


def _against_float64(location: Location) -> str:
    ours, theirs = location.gap.errors or (None, None)
    if ours is None or theirs is None:
        return ""
    return f"Against float64 it is off by {ours:.2g}, and {location.reference} by {theirs:.2g}."


def table_rows(location: Location) -> Iterator[tuple[str, str]]:
    """Each module that was run alone, in that order. One row would tell nothing new."""
    for row in location.modules if len(location.modules) > 1 else ():
        yield row.module, _difference(row)


def _difference(row: ModuleRow) -> str:
    gap = row.gap
    if gap is None:
        return "cannot be judged alone"
    if gap.what is Wrong.ERROR:
        return "fails" if row.is_wrong else "runs"
    if not row.is_wrong:
        return f"{gap.size:.1g}, which is rounding" if gap.size else "none"
    return _how_much(gap).lstrip(",: ").removeprefix("by ") + f" in its {gap.what}"
