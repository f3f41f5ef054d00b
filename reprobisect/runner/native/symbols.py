"""The symbol table of a shared library: which function lies at an address, and from which source file it came."""

import bisect
import re
import threading
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

_ENTRY_BYTES = 24
_OBJECT, _FUNCTION, _FILE, _PER_THREAD = 1, 2, 4, 6
_EXPORTED, _WEAK = 1, 2
_MOST_KEPT = 6
_MOST_NEIGHBOURS = 400
# A CPU kernel's file is compiled once for each instruction set, under a name such as `SumKernel.cpp.AVX2.cpp`.
_VARIANT = re.compile(r"(.+\.cpp)\.([A-Z0-9_]+)\.cpp")


class Origin(NamedTuple):
    """The source file from which some code was compiled. The table knows its name, but not its folder."""

    file: str
    capability: str | None = None


class Symbol(NamedTuple):
    name: str
    offset: int
    size: int
    is_per_thread: bool
    origin: Origin | None
    """Only a symbol that is private to a file says which."""
    near: tuple[Origin, ...] = ()
    """All from which a function may be."""


class Symbols:
    def __init__(self, table: bytes, names: bytes) -> None:
        """pyelftools would take half a minute over torch's half a million entries, so the columns are cut out here."""
        view = memoryview(table)
        self._names = names
        self._name_starts = view.cast("I")[::6]
        self._kinds = table[4::_ENTRY_BYTES]
        self._visibilities = table[5::_ENTRY_BYTES]
        self._sections = view.cast("H")[3::12]
        self._offsets, self._sizes = view.cast("Q")[1::3], view.cast("Q")[2::3]
        self._files = [found.start() for found in re.finditer(bytes([_FILE]), self._kinds)]

    def function_at(self, offset: int) -> Symbol | None:
        """With its origin, also where only its surroundings tell that."""
        place = bisect.bisect_right(self._functions, offset, key=self._offsets.__getitem__) - 1
        if place < 0:
            return None
        symbol = self._symbol(self._functions[place])
        if offset >= symbol.offset + max(symbol.size, 1):
            return None
        origins = self._possible_origins(place)
        return symbol._replace(origin=origins[0] if len(origins) == 1 else None, near=tuple(filter(None, origins)))

    def room_at(self, offset: int) -> int:
        """The bytes from the start of a function to that of the next."""
        place = bisect.bisect_right(self._functions, offset, key=self._offsets.__getitem__)
        if place == len(self._functions):
            return int(self._sizes[self._functions[-1]])
        return int(self._offsets[self._functions[place]]) - offset

    @cached_property
    def starts(self) -> list[int]:
        """Of the C++ functions. What the compiler has split off as unlikely to run is entered by jumps, not calls."""
        names, starts, unlikely = self._names, self._name_starts, set(self._unlikely)
        whole = (index for index in self._functions if index not in unlikely and names.startswith(b"_Z", starts[index]))
        return list(dict.fromkeys(map(self._offsets.__getitem__, whole)))

    def named(self, names: Iterable[str]) -> dict[str, list[Symbol]]:
        """Those of the names that it defines. Several files may each have a private symbol of one name."""
        wanted, found = set(names), defaultdict(list)
        for index in self._defined(_OBJECT, _FUNCTION, _PER_THREAD):
            if (name := self._name(index)) in wanted:
                found[name].append(self._symbol(index))
        return dict(found)

    @cached_property
    def origins(self) -> set[Origin]:
        return set(filter(None, map(self._origin, self._files)))

    def _defined(self, *kinds: int) -> Iterator[int]:
        return (index for index, kind in enumerate(self._kinds) if kind & 0xF in kinds and self._sections[index])

    @cached_property
    def _functions(self) -> "array[int]":
        """In the order of their addresses."""
        return array("I", sorted(self._defined(_FUNCTION), key=self._offsets.__getitem__))

    def _name(self, index: int) -> str:
        start = self._name_starts[index]
        return self._names[start : self._names.find(b"\0", start)].decode(errors="replace")

    def _symbol(self, index: int) -> Symbol:
        is_per_thread = self._kinds[index] & 0xF == _PER_THREAD
        return Symbol(self._name(index), self._offsets[index], self._sizes[index], is_per_thread, self._origin(index))

    def _origin(self, index: int) -> Origin | None:
        """A file's entry stands before its private symbols. Those that the linker has hidden stand after the last."""
        place = bisect.bisect_right(self._files, index) - 1
        is_private = self._kinds[index] >> 4 == 0 and not self._visibilities[index]
        name = self._name(self._files[place]).rpartition("/")[2] if is_private and place >= 0 else ""
        if variant := _VARIANT.fullmatch(name):
            return Origin(variant[1], variant[2])
        return Origin(name) if name else None

    def _known_origin(self, index: int) -> Origin | None:
        """Its own, or that of its unlikely part, which is private.

        A weak function comes from a header, and lies with whichever file used it first.
        """
        if self._kinds[index] >> 4 == _WEAK:
            return None
        return self._origin(self._unlikely_parts.get(self._name(index), index))

    def _possible_origins(self, place: int) -> list[Origin | None]:
        """An exported function that tells none is from the file of the function before it or of that after it."""
        index = self._functions[place]
        known = self._origin(index) or self._known_origin(index)
        if known or self._kinds[index] >> 4 != _EXPORTED:
            return [known]
        before = reversed(self._functions[max(place - _MOST_NEIGHBOURS, 0) : place])
        after = self._functions[place + 1 : place + _MOST_NEIGHBOURS]
        return list(dict.fromkeys(next(filter(None, map(self._known_origin, side)), None) for side in (before, after)))

    @cached_property
    def _unlikely_parts(self) -> dict[str, int]:
        return {self._name(index).removesuffix(".cold"): index for index in self._unlikely}

    @cached_property
    def _unlikely(self) -> list[int]:
        find, starts = self._names.find, self._name_starts
        return [index for index in self._functions if find(b".cold", starts[index], find(b"\0", starts[index])) >= 0]


_kept: dict[tuple[int, ...], Symbols | None] = {}
_reading = threading.Lock()


def symbols_of(library: Path) -> Symbols | None:
    """None for what is no 64-bit library. An overlay's link to a file that was read before costs nothing."""
    try:
        status = library.stat()
    except OSError:
        return None
    identity = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
    with _reading:
        _kept[identity] = _kept.pop(identity) if identity in _kept else _read(library)
        if len(_kept) > _MOST_KEPT:
            del _kept[next(iter(_kept))]
        return _kept[identity]


def _read(library: Path) -> Symbols | None:
    from elftools.elf.elffile import ELFFile

    try:
        with library.open("rb") as file:
            elf = ELFFile(file)
            table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
            if table is None or elf.elfclass != 64 or not elf.little_endian:
                return None
            names = elf.get_section(table["sh_link"])
            is_plain = all(not part.compressed and part["sh_size"] < elf.stream_len for part in (table, names))
            return Symbols(table.data(), names.data()) if is_plain else None
    except Exception:  # The program may have written the file, and pyelftools raises all sorts of errors.
        return None
