"""What a result keeps of the user's project."""

from dataclasses import dataclass

REPRO_FILES, ORIGINAL_FILES = "repro_files", "original_files"
"""The folders beside `repro.py` and `original.py`, where those cannot run alone."""


@dataclass(frozen=True)
class Folder:
    """The files that a program of a result still needs beside it."""

    name: str
    files: tuple[str, ...]
    why: str
