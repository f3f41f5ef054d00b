"""What a result keeps of the user's project."""

from dataclasses import dataclass

REPRO_FILES, PROJECT_FILES = "repro_files", "project_files"
"""The folders beside a minimized program and beside a whole one, where those cannot run alone."""


@dataclass(frozen=True)
class Folder:
    """The files that a program of a result still needs beside it."""

    name: str
    files: tuple[str, ...]
    why: str
