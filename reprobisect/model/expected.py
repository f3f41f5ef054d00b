"""Why what the reporter saw is no bug, although it was seen here too."""

from msgspec import Struct


class Rounding(Struct, frozen=True):
    got: str
    want: str
    """The two sides, as the program writes them."""
    difference: float
    errors: tuple[float, float] | None = None
    """The root mean square error of each against float64, where that could be computed."""


class Expected(Struct, frozen=True):
    name: str
    mechanism: str
    experiment: str
    link: str
    statement: str = ""
    """The reporter's, at which the mechanism occurs."""
    line: int | None = None
    """Of that statement, in the program as `extract` prints it."""
    rounding: Rounding | None = None
    change: str | None = None
    """Lines that are taken out and put in, as in a diff. With them the check was seen to pass."""
    prints: str | None = None
    """What the changed program prints, where the report does not say what it should."""
