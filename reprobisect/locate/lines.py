"""From a line of the program that ran to that of the file which the user has."""

import difflib
from functools import cached_property
from pathlib import PurePath

from msgspec import Struct

from reprobisect.locate.findings import Line
from reprobisect.model import Report
from reprobisect.runner import Project

_PROMPTS = (">>> ", "... ")
_LEAST_LIKENESS = 0.7
"""Of a line that was edited, as by a move to the CPU, with what it was."""


class UsersLine(Struct, frozen=True):
    file: str | None = None
    line: int | None = None
    code: str | None = None


class Lines(Struct, frozen=True, dict=True):
    source: str
    report: Report
    project: Project | None

    def of(self, line: Line | None) -> UsersLine:
        """A line that the report does not have is known by its text alone."""
        if line is None:
            return UsersLine()
        if line.file is not None:
            text = self.project.text(line.file) if self.project else None
            return UsersLine(line.file, line.number, _line_of(text, line.number)) if text else UsersLine()
        if self.project and self.project.test:
            return UsersLine()  # The program only starts pytest.
        number = self._numbers.get(line.number)
        file = PurePath(self.report.name).name if number else None
        return UsersLine(file, number, _line_of(self.source, line.number))

    @cached_property
    def _numbers(self) -> dict[int, int]:
        ours, theirs = ([_bare(line) for line in text.split("\n")] for text in (self.source, self.report.text))
        numbers = {}
        for tag, start, end, their_start, their_end in difflib.SequenceMatcher(None, ours, theirs).get_opcodes():
            for index in range(start, end):
                if tag == "equal":
                    numbers[index + 1] = their_start + index - start + 1
                elif close := difflib.get_close_matches(ours[index], theirs[their_start:their_end], 1, _LEAST_LIKENESS):
                    numbers[index + 1] = theirs.index(close[0], their_start) + 1
        return numbers


def _bare(line: str) -> str:
    line = line.strip()
    return line[len(_PROMPTS[0]) :].strip() if line.startswith(_PROMPTS) else line


def _line_of(text: str, number: int) -> str | None:
    lines = text.split("\n")
    return lines[number - 1].strip() if 0 < number <= len(lines) else None
