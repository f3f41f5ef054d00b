"""Calls into torch as a run made them, from which a program can be written. Tensor 3 is called `_t3_` there."""

from dataclasses import dataclass

from reprobisect.model.location import Wrong


@dataclass(frozen=True)
class Step:
    code: str
    reads: tuple[int, ...]
    makes: tuple[int, ...]
    changes: tuple[int, ...]
    random: bool
    branches: bool
    """It gives Python a truth value, on which the subject most likely branches."""


@dataclass(frozen=True)
class Value:
    number: int
    name: str
    fresh: str
    """The source of a tensor of its kind."""
    recorded: str
    """That of one with its very values or, if it is large, with values in their range."""


@dataclass(frozen=True)
class Recording:
    function: str
    steps: tuple[Step, ...]
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Example:
    """Small inputs for the steps, in their order, and what a build without the bug makes of them. All are source."""

    inputs: tuple[str, ...]
    expected: str


@dataclass(frozen=True)
class Piece:
    """The steps that go wrong by themselves."""

    recording: Recording
    wrong: Wrong
    is_in_a_mode: bool
    """Otherwise they go wrong in eager."""
    examples: tuple[Example, ...] = ()
