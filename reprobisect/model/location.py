"""Where a program first goes wrong."""

from enum import StrEnum

from msgspec import Struct


class Wrong(StrEnum):
    OUTPUT = "output"
    STATE = "state"
    """What a call leaves in its arguments or its module."""
    GRADIENT = "gradient"
    NAN = "nan"
    BACKWARD_NAN = "backward nan"
    ERROR = "error"
    BACKWARD_ERROR = "backward error"

    @property
    def direction(self) -> str:
        return "backward" if self in (Wrong.GRADIENT, Wrong.BACKWARD_NAN, Wrong.BACKWARD_ERROR) else "forward"


class Gap(Struct, frozen=True):
    what: Wrong
    size: float | None = None
    """The largest difference of an element."""
    is_not_finite: bool = False
    """Only one side has a NaN or an infinity there. For the birth of a NaN: an input is infinite."""
    errors: tuple[float | None, float | None] | None = None
    """The largest of the failing side and of its reference, against float64."""
    kinds: tuple[str, str] | None = None
    """Of each side, where they differ in dtype, shape, strides or a Python value."""


class Operator(Struct, frozen=True):
    name: str
    file: str | None = None
    line: int | None = None


class ModuleRow(Struct, frozen=True):
    """A module that was run alone."""

    module: str
    depth: int
    is_wrong: bool
    gap: Gap | None
    """None where it could not be judged alone."""


class Location(Struct, frozen=True):
    gap: Gap
    direction: str
    reference: str | None
    """What it was compared with: eager, the CPU or a build."""
    operator: str | None = None
    """The names of `operators`. None where no fewer than a whole module or subject showed it."""
    module: str | None = None
    file: str | None = None
    line: int | None = None
    code: str | None = None
    """That line's text."""
    library_file: str | None = None
    """Where the user's line leads into a library, the innermost place there."""
    library_line: int | None = None
    call: int | None = None
    """Of the subject, from 1."""
    operators: tuple[Operator, ...] = ()
    modules: tuple[ModuleRow, ...] = ()
