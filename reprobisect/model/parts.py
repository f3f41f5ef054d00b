"""The answers for the several programs and errors of one report."""

from dataclasses import dataclass

from reprobisect.model.result import Basis, Status


@dataclass(frozen=True)
class ProgramAnswer:
    number: int
    """As `--block` takes it."""
    line: int | None
    status: Status
    basis: Basis | None
    reason: str
    is_headline: bool = False


@dataclass(frozen=True)
class ErrorAnswer:
    error: str
    seen_in: int | None
    """The number of the first program that raised it."""


@dataclass(frozen=True)
class Parts:
    programs: tuple[ProgramAnswer, ...]
    errors: tuple[ErrorAnswer, ...]


@dataclass(frozen=True)
class NewestOutput:
    """What a program that nothing could judge does on the newest release."""

    version: str
    failure: str | None
    changes: tuple[tuple[str, str], ...]
    """What was printed at the start and what is printed there, for each stretch of lines that differs."""
