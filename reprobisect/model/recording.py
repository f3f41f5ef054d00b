"""Calls into torch as a run made them, from which a program can be written. Tensor 3 is called `_t3_` there."""

from msgspec import Struct

from reprobisect.model.location import Wrong


class Step(Struct, frozen=True):
    code: str
    reads: tuple[int, ...]
    makes: tuple[int, ...]
    changes: tuple[int, ...]
    random: bool
    branches: bool
    """It gives Python a truth value, on which the subject most likely branches."""


class Value(Struct, frozen=True):
    number: int
    name: str
    fresh: str
    """The source of a tensor of its kind."""
    recorded: str
    """That of one with its very values or, if it is large, with values in their range."""


class Recording(Struct, frozen=True):
    function: str
    steps: tuple[Step, ...]
    values: tuple[Value, ...]


class Example(Struct, frozen=True):
    """Small inputs for the steps, in their order, and what a build without the bug makes of them. All are source."""

    inputs: tuple[str, ...]
    expected: str


class Piece(Struct, frozen=True):
    """The steps that go wrong by themselves."""

    recording: Recording
    wrong: Wrong
    is_in_a_mode: bool
    """Otherwise they go wrong in eager."""
    examples: tuple[Example, ...] = ()
