"""From compiled files to a library, and the plan by which the guest ties it to the wheel's own.

The loader of the system could do little of that. It does not know the wheel's hidden and private symbols, and cannot
reach a call that does not go through it. The wheel's symbol table knows them all.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from reprobisect.bisect.native.compiler import Unit, first_error
from reprobisect.bisect.native.listing import Scope
from reprobisect.bisect.native.replacement import Replacement
from reprobisect.bisect.native.toolchain import Toolchain
from reprobisect.model.grafting import Hindrance, NoGraft
from reprobisect.runner.native.names import demangled, plain_name
from reprobisect.runner.native.reach import LIBRARIES
from reprobisect.runner.native.symbols import Origin, Symbol, Symbols, symbols_of
from reprobisect.runner.worker import remove_tree

GRAFT = "libreprobisect_graft.so"
_JUMP_BYTES = 13
_DOES_NOTHING = "reprobisect_does_nothing"
_STAND_IN = f"\t.text\n\t.type\t{_DOES_NOTHING}, @function\n{_DOES_NOTHING}:\n\txorl\t%eax, %eax\n\tret\n"
_ADDRESS_RELOCATIONS = (1, 6, 7)  # R_X86_64_64, GLOB_DAT and JUMP_SLOT.
# The wheel has registered all that the file does, and a second time would be an error. Nor is anything destroyed.
_REGISTERS = re.compile(
    r"torch::detail::TorchLibraryInit::|torch::Library::|__cxa_atexit|torch::jit::registerOperator\("
    r"|[\w:]*Register\w*(?:<.*>)?::Register\w*[<(]"
)
_OF_TORCH = re.compile(r"_ZN?K?(?:2at|3c10|5torch|6caffe2)")


class Place(NamedTuple):
    library: str
    offset: int


class Part(Struct, frozen=True):
    unit: Unit
    assembly: str
    replacement: Replacement


class Plan(Struct):
    """Each pair is a place to write and what to write there. The guest's `graft.py` goes through them in this order."""

    bindings: list[tuple[Place, Place]] = field(default_factory=list)
    while_initializing: list[tuple[Place, Place]] = field(default_factory=list)
    initializers: list[Place] = field(default_factory=list)
    variables: list[tuple[Place, Place]] = field(default_factory=list)
    copies: list[tuple[Place, Place, int]] = field(default_factory=list)
    jumps: list[tuple[Place, Place]] = field(default_factory=list)


class Linked(Struct, frozen=True):
    library: bytes
    plan: Plan
    offsets: Mapping[tuple[Unit, str], int]
    """Of the symbols that are replaced."""
    ways_in: Mapping[Unit, set[str]]
    """The entries and tables that the wheel was found to have."""


def linked(versions: Sequence[Sequence[Part]], toolchain: Toolchain) -> list[Linked]:
    """A library for each version. Raises NoGraft."""
    listings = (part.replacement.listing for parts in versions for part in parts)
    wheel = _Wheel(toolchain.libraries, {name for one in listings for name in (*one.symbols, *one.undefined)})
    return [_linked(parts, wheel, toolchain) for parts in versions]


def _linked(parts: Sequence[Part], wheel: "_Wheel", toolchain: Toolchain) -> Linked:
    listings = [part.replacement.listing for part in parts]
    defined = {name for listing in listings for name in listing.symbols}
    undefined = {name for listing in listings for name in listing.undefined} - defined
    used = {name for part in parts for name in part.replacement.used}
    if lacking := sorted(name for name in undefined & used if _OF_TORCH.match(name) and not wheel.has(name)):
        raise NoGraft(Hindrance.DOES_NOT_COMPILE, f"it needs {plain_name(lacking[0])}, which the wheel lacks")
    scratch = toolchain.new_scratch()
    try:
        library = _link(parts, sorted(name for name in undefined if wheel.find(name)), toolchain, scratch)
        return _Planner(parts, wheel, library).linked()
    finally:
        remove_tree(scratch)


def _link(parts: Sequence[Part], bound_later: Sequence[str], toolchain: Toolchain, scratch: Path) -> Path:
    weak = "".join(f"\t.weak\t{name}\n" for name in bound_later)
    texts = [part.assembly.replace("\t.section\t.init_array", "\t.section\t.data.never_run") + weak for part in parts]
    texts.append(f'{_STAND_IN}\t.section\t.note.GNU-stack,"",@progbits\n')
    names = [f"{number}.s" for number in range(len(texts))]
    for name, text in zip(names, texts, strict=True):
        (scratch / "tmp" / name).write_text(text, encoding="latin-1")
    libraries = [f"-l:{name}" for name in LIBRARIES if (toolchain.libraries / name).exists()]
    options = ["-shared", "-Wl,-z,lazy,-z,norelro,--no-as-needed", f"-L{toolchain.libraries}"]
    done = toolchain.run([*options, *names, *libraries, "-o", GRAFT], scratch)
    if done.returncode:
        raise NoGraft(Hindrance.DOES_NOT_COMPILE, first_error(done))
    return scratch / "tmp" / GRAFT


class _Wheel:
    def __init__(self, folder: Path, names: set[str]) -> None:
        self.tables: dict[str, Symbols] = {name: table for name in LIBRARIES if (table := symbols_of(folder / name))}
        if not any(table.origins for table in self.tables.values()):
            raise NoGraft(Hindrance.NO_SYMBOLS)
        self._named = {library: table.named(names) for library, table in self.tables.items()}

    def has(self, name: str) -> bool:
        return any(name in named for named in self._named.values())

    def find(self, name: str, origin: Origin | None = None) -> list[tuple[Place, Symbol]]:
        """In each library that has exactly one. A variable of which each thread has its own is left to the loader."""
        found = []
        for library, named in self._named.items():
            symbols = {s.offset: s for s in named.get(name, ()) if s.origin == origin and not s.is_per_thread}
            if len(symbols) == 1:
                found += [(Place(library, offset), symbol) for offset, symbol in symbols.items()]
        return found


class _Planner:
    def __init__(self, parts: Sequence[Part], wheel: _Wheel, library: Path) -> None:
        self._parts, self._wheel, self._library = parts, wheel, library
        listings = [part.replacement.listing for part in parts]
        self._defined = {name: symbol for listing in listings for name, symbol in listing.symbols.items()}
        self._replaced = {name for part in parts for name in part.replacement.symbols}
        self._changed = {name for part in parts for name in part.replacement.changed}
        table = symbols_of(library)
        assert table is not None
        self._own = table.named([*self._defined, _DOES_NOTHING])
        self._plan = Plan()

    def linked(self) -> Linked:
        for part in self._parts:
            if part.replacement.needs_initializers:
                found = (self._own_symbol(part, name) for name in part.replacement.listing.initializers)
                self._plan.initializers += [Place(GRAFT, symbol.offset) for symbol in found if symbol]
        for slot, name, addend in _references(self._library):
            self._bind(Place(GRAFT, slot), name, addend)
        ways_in = {part.unit: {*self._jumps(part), *self._copies(part)} for part in self._parts}
        own = ((part, name, self._own_symbol(part, name)) for part in self._parts for name in part.replacement.symbols)
        offsets = {(part.unit, name): symbol.offset for part, name, symbol in own if symbol}
        return Linked(self._library.read_bytes(), self._plan, offsets, ways_in)

    def _bind(self, slot: Place, name: str, addend: int) -> None:
        if self._plan.initializers and _REGISTERS.match(demangled(name)):
            self._plan.while_initializing.append((slot, Place(GRAFT, self._own[_DOES_NOTHING][0].offset)))
        ours = self._defined.get(name)
        for place, theirs in self._wheel.find(name)[:1]:
            binding = slot, place._replace(offset=place.offset + addend)
            if ours is None or (ours.is_function and ours.scope is Scope.GLOBAL and name not in self._replaced):
                self._plan.bindings.append(binding)
            elif not ours.is_function and self._is_shared_with_the_wheel(name, theirs):
                self._plan.variables.append(binding)

    def _is_shared_with_the_wheel(self, name: str, theirs: Symbol) -> bool:
        """A variable inside a function has a guard that says whether it is set, and the two must not be parted."""
        variable = f"_Z{name[4:]}" if name.startswith("_ZGV") else name
        pair = [other for other in (variable, f"_ZGV{variable[2:]}") if other in self._defined]
        is_alike = any(own.size == theirs.size for own in self._own.get(name, ()))
        return is_alike and all(self._wheel.find(other) and other not in self._changed for other in pair)

    def _jumps(self, part: Part) -> Iterator[str]:
        for name, own, place, _ in self._on_both_sides(part, part.replacement.entries):
            if self._wheel.tables[place.library].room_at(place.offset) >= _JUMP_BYTES:
                self._plan.jumps.append((place, Place(GRAFT, own.offset)))
                yield name

    def _copies(self, part: Part) -> Iterator[str]:
        for name, own, place, theirs in self._on_both_sides(part, part.replacement.tables):
            if own.size == theirs.size:
                self._plan.copies.append((place, Place(GRAFT, own.offset), own.size))
                yield name

    def _on_both_sides(self, part: Part, names: set[str]) -> Iterator[tuple[str, Symbol, Place, Symbol]]:
        for name in sorted(names):
            if own := self._own_symbol(part, name):
                yield from ((name, own, *found) for found in self._wheel.find(name, self._origin(part, name)))

    def _own_symbol(self, part: Part, name: str) -> Symbol | None:
        found = [symbol for symbol in self._own.get(name, ()) if symbol.origin == self._origin(part, name)]
        return found[0] if len(found) == 1 else None

    def _origin(self, part: Part, name: str) -> Origin | None:
        return part.unit.origin if part.replacement.listing.symbols[name].scope is Scope.FILE else None


def _references(library: Path) -> Iterator[tuple[int, str, int]]:
    """The places in which the loader writes the address of a symbol, with its name and what is added."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.relocation import RelocationSection
    from elftools.elf.sections import SymbolTableSection

    with library.open("rb") as file:
        elf = ELFFile(file)
        for section in elf.iter_sections():
            if isinstance(section, RelocationSection):
                names = elf.get_section(section["sh_link"])
                assert isinstance(names, SymbolTableSection)
                for entry in section.iter_relocations():
                    if entry["r_info_type"] in _ADDRESS_RELOCATIONS:
                        yield entry["r_offset"], names.get_symbol(entry["r_info_sym"]).name, entry["r_addend"]
