"""What somebody with the reporter's device should run."""

from enum import StrEnum, auto

from msgspec import Struct

SOME_GPU = "gpu"
"""The device of a program that fails for want of a GPU, and names none."""


class Check(StrEnum):
    """What makes the program fail there."""

    QUOTED_ERROR = auto()
    OWN = auto()
    COMPARISON = auto()
    EAGER = auto()
    SHOWN_OUTPUT = auto()
    NONE = auto()


class Hardware(Struct, frozen=True):
    device: str
    check: Check
    command: str = "python attempt.py"
