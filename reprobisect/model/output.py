"""Printed text as labels and values, so that a report's output can be held against a run's."""

import math
import re
from collections.abc import Iterator

from msgspec import Struct

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf)"
_CONSTANT = r"True|False|None|torch\.(?:b?float|u?int|complex|bool|q)\w*"
_ATOM = re.compile(rf"{_CONSTANT}|(?<![A-Za-z_])(?:{_NUMBER})(?=j?\b|j?\W|$)")
_SCALAR = rf"(?<![\w.])(?:{_CONSTANT}|(?:{_NUMBER})j?)(?![\w]|\.\w)"
_START = re.compile(rf"(?P<group>\b(?:(?:torch|np)\.)?(?:tensor|Size|array)\(|(?<![\w\]])[\[(])|{_SCALAR}")
_INCIDENTAL = re.compile(r",\s*(?:device='[^']*'|grad_fn=<[^>]*>|requires_grad=True)")
_WORD = re.compile(r"[^\W\d]\w*|[✅❌✓✗]")
_REPR = re.compile(r"\b[\w.]{2,80}(?=\()|(?<=[(,])\s*\w+=(?:[a-z]\w*(?=[,)]))?")
_MOST_LINES_OF_A_VALUE = 200
_LONGEST_LINE = 2000


class Datum(Struct, frozen=True):
    text: str
    start: int = 0

    @property
    def atoms(self) -> list[str]:
        return _ATOM.findall(_INCIDENTAL.sub("", self.text))

    @property
    def is_inexact(self) -> bool:
        return any(re.search(r"\d*\.\d*[1-9]|e-", atom) for atom in self.atoms)

    def is_shown_by(self, shown: "Datum") -> bool:
        """To the digits that the report gives. People leave out a tensor's wrapping, and its dtype with it."""
        sides = [self.atoms, shown.atoms]
        if not all(datum.text.startswith("tensor(") for datum in (self, shown)):
            sides = [[atom for atom in side if not atom.startswith("torch.")] or side for side in sides]
        elif self.text.count("[") != shown.text.count("["):
            return False
        return len(sides[0]) == len(sides[1]) and all(map(_same_atom, *sides))


def _same_atom(ours: str, shown: str) -> bool:
    try:
        first, second = float(ours), float(shown)
    except ValueError:
        return ours == shown
    if not (math.isfinite(first) and math.isfinite(second)) or ours.lstrip("-").isdigit():
        return str(first) == str(second) if "n" in ours + shown else first == second
    digits, _, exponent = shown.partition("e")
    decimals = len(digits.partition(".")[2])
    slack = 0.51 * 10.0 ** min(300, int(exponent or 0) - decimals) if decimals > 1 else 0
    return abs(first - second) <= slack and math.copysign(1, first) == math.copysign(1, second)


class OutputLine(Struct, frozen=True):
    """A line, or all the lines of a value that takes several."""

    text: str
    label: tuple[str, ...]
    data: tuple[Datum, ...]

    def is_shown_by(self, shown: "OutputLine") -> bool:
        if self.label == shown.label and len(self.data) == len(shown.data):
            return all(map(Datum.is_shown_by, self.data, shown.data))
        ours, theirs = self._values, shown._values
        is_rewrapped = self.label != shown.label and self.own_words == shown.own_words
        return is_rewrapped and bool(ours) and len(ours) == len(theirs) and all(map(_same_atom, ours, theirs))

    @property
    def own_words(self) -> tuple[str, ...]:
        """Its label without the words of a `repr`, such as those of `np.float32(1.5)`, which versions change."""
        of_a_repr = set(_WORD.findall(" ".join(_REPR.findall(self.text))))
        return tuple(word for word in self.label if word not in of_a_repr)

    @property
    def _values(self) -> list[str]:
        return [atom for datum in self.data for atom in datum.atoms if not atom.startswith("torch.")]


def data_in(text: str) -> list[Datum]:
    """The numbers, constants and bracketed values. Brackets round words are no value."""
    found, position = [], 0
    while start := _START.search(text, position):
        end = _closing(text, start.start()) if start["group"] else start.end()
        inside = _INCIDENTAL.sub("", text[start.end() : end])
        is_plain = start["group"] not in ("[", "(") or not set(_WORD.findall(_ATOM.sub("", inside))) - _IN_VALUES
        if end and is_plain:
            found.append(Datum(text[start.start() : end], start.start()))
        position = end if end and is_plain else start.end()
    return found


_IN_VALUES = {"tensor", "array", "torch", "Size", "dtype", "size", "j"}


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for bracket in re.finditer(r"[()\[\]]", text[start : start + 20_000]):
        depth += 1 if bracket[0] in "([" else -1
        if depth == 0:
            return start + bracket.end()
    return None


def read_output(text: str) -> list[OutputLine]:
    lines = []
    for joined in _joined([line[:_LONGEST_LINE] for line in text.split("\n")]):
        data, words = data_in(joined), joined
        for datum in reversed(data):
            words = words[: datum.start] + " " + words[datum.start + len(datum.text) :]
        if (label := tuple(_WORD.findall(words))) or data:
            lines.append(OutputLine(joined.strip(), label, tuple(data)))
    return lines


def _joined(lines: list[str]) -> Iterator[str]:
    depths = [sum(map(line.count, "([")) - sum(map(line.count, ")]")) for line in lines]
    start = 0
    while start < len(lines):
        end, depth = start + 1, depths[start]
        while depth > 0 and end < min(len(lines), start + _MOST_LINES_OF_A_VALUE) and not lines[end][:1].isalpha():
            end, depth = end + 1, depth + depths[end]
        end = start + 1 if depth > 0 else end
        yield "\n".join(lines[start:end])
        start = end
