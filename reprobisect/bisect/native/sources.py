"""One version of the C++ sources: some files that are given, over those of the wheel's commit."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct, field

from reprobisect.bisect.native import paths
from reprobisect.model.copying import replace

ROOTS = ("aten/src", ".", "aten/src/ATen/native/quantized/cpu/qnnpack/include", "third_party/miniz-3.0.2")
"""The folders of the repository in which includes are looked for."""
_INCLUDE = re.compile(rb'(?m)^[ \t]*#[ \t]*include[ \t]*([<"])([\w./+-]+)[>"]')

Read = Callable[[str], bytes | None]


class Sources(Struct, frozen=True):
    in_repository: Read
    in_wheel: Path
    """Its `include` folder, which also has the generated headers."""
    given: Mapping[str, bytes | None] = field(default_factory=dict)
    _shipped: dict[str, bytes | None] = field(default_factory=dict)
    _found: dict[tuple[str, bytes], str | None] = field(default_factory=dict)
    _includes: dict[str, frozenset[str]] = field(default_factory=dict)

    def with_files(self, files: Mapping[str, bytes | None]) -> "Sources":
        return replace(self, given={**self.given, **files}, _found={}, _includes={})

    def read(self, path: str) -> bytes | None:
        """A header that the wheel has is taken from there, since that is what its code was compiled with."""
        if path in self.given:
            return self.given[path]
        return self._from_wheel(path) or self.in_repository(path)

    def included_by(self, unit: str) -> set[str]:
        """At any depth, and whatever `#if` stands around the line."""
        found: set[str] = set()
        pending = [unit]
        while pending:
            new = self._includes_of(pending.pop()) - found
            found |= new
            pending += new
        return found

    def beside_the_wheel(self, unit: str) -> dict[str, bytes]:
        """The files that a compiler needs for the unit, and does not find in the wheel as they are here."""
        needed = {path: self.read(path) for path in sorted({unit, *self.included_by(unit)})}
        own = {path: text for path, text in needed.items() if text is not None and text != self._from_wheel(path)}
        # A name in quotes is looked for beside the file that has it.
        siblings = (path for file in own for path in self._named_by(file, b'"'))
        return own | {path: text for path in siblings if (text := needed[path]) is not None}

    def _includes_of(self, path: str) -> frozenset[str]:
        if path not in self._includes:
            self._includes[path] = frozenset(self._named_by(path, b'<"'))
        return self._includes[path]

    def _named_by(self, path: str, brackets: bytes) -> Iterator[str]:
        for bracket, name in _INCLUDE.findall(self.read(path) or b""):
            first_folder = posixpath.dirname(path) if bracket == b'"' else ROOTS[0]
            if bracket in brackets and (found := self._find(first_folder, name)):
                yield found

    def _find(self, first_folder: str, name: bytes) -> str | None:
        if (first_folder, name) not in self._found:
            places = (posixpath.normpath(posixpath.join(folder, name.decode())) for folder in (first_folder, *ROOTS))
            inside = (place for place in places if not place.startswith(("..", "/")))
            self._found[first_folder, name] = next((place for place in inside if self.read(place) is not None), None)
        return self._found[first_folder, name]

    def _from_wheel(self, path: str) -> bytes | None:
        if path not in self._shipped:
            name = paths.as_included(path)
            file, is_its_place = self.in_wheel / name, name.startswith("ATen/") == (name != path)
            self._shipped[path] = file.read_bytes() if is_its_place and file.is_file() else None
        return self._shipped[path]
