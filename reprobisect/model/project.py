"""What a result keeps of the user's project."""

from enum import StrEnum
from pathlib import Path

from msgspec import Struct

REPRO_FILES, PROJECT_FILES = "repro_files", "project_files"
"""The folders beside a minimized program and beside a whole one, where those cannot run alone."""
LEDGER = ".reprobisect"
"""In a folder that the tool writes to: for each of its files there, the digests of what that may hold."""


class Folder(Struct, frozen=True):
    """The files that a program of a result still needs beside it."""

    name: str
    files: tuple[str, ...]
    why: str


class Withheld(StrEnum):
    """Why a file is not handed out."""

    UNPROVEN = "unproven"
    """Minimizing has not shown that the failure needs it."""
    SECRET = "secret"
    LARGE = "large"


class Borrowed(Struct, frozen=True):
    """A file of the project that a program of a result reads where it lies."""

    place: str
    path: Path
    why: Withheld
