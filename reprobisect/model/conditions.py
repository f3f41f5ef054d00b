"""What a bug depends on."""

from enum import StrEnum

from msgspec import Struct

from reprobisect.model.run import Verdict

STATIC_SHAPES = "dynamic=False"


class Aspect(StrEnum):
    DTYPE = "dtype"
    LAYOUT = "layout"
    SIZE = "size"
    GRADIENTS = "gradients"
    SETTING = "setting"


class Condition(Struct, frozen=True):
    """One thing that was varied, and what came of it."""

    change: str
    verdict: Verdict
    aspect: Aspect
    original: str
    """How the program has it, to follow "only"."""
    is_a_workaround: bool = False
    """It is a setting, and the reporter's whole program has passed with it in a new interpreter."""
