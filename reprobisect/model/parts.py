"""The answers for the several programs and errors of one report."""

from msgspec import Struct

from reprobisect.model.result import Basis, Status


class ProgramAnswer(Struct, frozen=True):
    number: int
    """As `--block` takes it."""
    line: int | None
    status: Status
    basis: Basis | None
    reason: str
    is_headline: bool = False


class ErrorAnswer(Struct, frozen=True):
    error: str
    seen_in: int | None
    """The number of the first program that raised it."""


class Parts(Struct, frozen=True):
    programs: tuple[ProgramAnswer, ...]
    errors: tuple[ErrorAnswer, ...]


class NewestOutput(Struct, frozen=True):
    """What a program that nothing could judge does on the newest release."""

    version: str
    failure: str | None
    changes: tuple[tuple[str, str], ...]
    """What was printed at the start and what is printed there, for each stretch of lines that differs."""
