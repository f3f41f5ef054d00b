"""What keeps a native change from being tried."""

from enum import StrEnum, auto

from msgspec import Struct


class Hindrance(StrEnum):
    """Each has its words in `render/patches.py`, and is stored by its name."""

    # The kind of file.
    GENERATES_CODE = auto()
    SUBMODULE = auto()
    FOR_A_DEVICE = auto()
    OTHER_FILE = auto()
    # What is at hand.
    MACHINE = auto()
    NO_SOURCES = auto()
    NO_COMPILER = auto()
    NO_SYMBOLS = auto()
    # The graft.
    DOES_NOT_COMPILE = auto()
    TOO_MANY = auto()
    SAME_CODE = auto()
    COMPILED_OUT = auto()
    RUNS_ON_LOADING = auto()
    NOT_REPLACED = auto()
    OTHER_USERS = auto()
    # Its runs.
    DOES_NOT_LOAD = auto()
    NOT_REACHED = auto()
    CONTROL_DIFFERS = auto()


class Untried(Struct, frozen=True):
    why: Hindrance
    files: tuple[str, ...]
    detail: str = ""
    """A name, or what a tool or a run said."""


class NoGraft(Exception):
    def __init__(self, why: Hindrance, detail: str = "") -> None:
        super().__init__(f"{why}: {detail}")
        self.why, self.detail = why, detail
