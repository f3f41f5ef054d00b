"""A file's assembly, as functions and variables that can be compared, and that refer to each other."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import Enum, auto
from functools import cached_property

from msgspec import Struct, field

_ABOUT_A_SYMBOL = re.compile(r"\t\.(globl|weak|type|set|comm)\t([\w.$]+),? ?(.*)")
_SECTION = re.compile(r"\t(?:\.section\t)?(\.(?:text|data|bss|rodata|tbss|tdata|init_array|gcc_except_table)\S*)")
_SAYS_NOTHING = tuple(f"\t.{word}" for word in "cfi_ size align p2align section hidden local file ident".split())
_LABEL = re.compile(r"([\w.$]+):")
_CONSTANT = re.compile(r"\.LC\d+")
_INNER_LABEL = re.compile(r"\.L[A-Z]*\d+")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
# Only operands: each line starts with its instruction.
_NAME = re.compile(r"(?m)(^\t(?:call|jmp)\t)?(?<![\w.$%@])(?<!^\t)((?:[A-Za-z_]|\.LC(?=\d))[\w.$]*)")
_WRITABLE = re.compile(r"\.(?:t?bss|tdata|data(?!\.rel\.ro))")
_ZEROED = re.compile(r"\.t?bss")


class Scope(Enum):
    FILE = auto()
    SHARED = auto()
    """Every file that uses it has a copy, as of an inline function or a template."""
    GLOBAL = auto()


class Symbol(Struct):
    section: str = ""
    scope: Scope = Scope.FILE
    is_function: bool = False
    lines: list[str] = field(default_factory=list)

    @property
    def is_writable(self) -> bool:
        return not self.is_function and _WRITABLE.match(self.section) is not None

    @property
    def starts_as_zero(self) -> bool:
        return _ZEROED.match(self.section) is not None


class Listing:
    def __init__(self, assembly: str) -> None:
        self.initializers: list[str] = []
        """The functions that loading the file would run."""
        declared: dict[str, Symbol] = defaultdict(Symbol)
        section = ".text"
        lines: list[str] = []
        for line in assembly.split("\n"):
            if moved := _SECTION.match(line):
                section = moved[1]
            elif line.startswith(_SAYS_NOTHING) or line.startswith(("#", ".LCOLD", ".LHOT")) or not line:
                continue
            elif about := _ABOUT_A_SYMBOL.match(line):
                _declare(declared[about[2]], about[1], about[3])
            elif section.startswith(".init_array"):
                self.initializers.append(line.split()[-1])
            elif (label := _LABEL.fullmatch(line)) and _starts_a_symbol(label[1]):
                declared[label[1]].section, lines = section, declared[label[1]].lines
            else:
                lines.append(line)
        self.symbols = {name: symbol for name, symbol in declared.items() if symbol.section}

    def differences(self, other: "Listing") -> set[str]:
        """The symbols that only one of them has, or that are not the same in both."""
        names = (name for name in {*self.symbols, *other.symbols} if not _CONSTANT.fullmatch(name))
        return {name for name in names if self._content(name) != other._content(name)}

    def used_by(self, names: Iterable[str], follows: Callable[[str], bool] = lambda name: True) -> set[str]:
        """With themselves, at any depth, and also what the file does not define."""
        return _closure(names, lambda name: self._references.get(name, ()) if follows(name) else ())

    def users_of(self, names: Iterable[str]) -> set[str]:
        """With themselves, at any depth."""
        return _closure(filter(self.symbols.__contains__, names), self.direct_users_of)

    def direct_users_of(self, name: str) -> set[str]:
        return self._users.get(name, set())

    @cached_property
    def undefined(self) -> set[str]:
        return set(self._users) - set(self.symbols)

    @cached_property
    def pointed_to(self) -> set[str]:
        """The symbols whose address is taken, so that any code may call them."""
        return {name for references in self._references.values() for name, is_call in references.items() if not is_call}

    @cached_property
    def _references(self) -> dict[str, dict[str, bool]]:
        """What each symbol refers to, and whether only by calls."""
        found: dict[str, dict[str, bool]] = {}
        for name, symbol in self.symbols.items():
            references = found.setdefault(name, {})
            for call, other in _NAME.findall(_STRING.sub("", "\n".join(symbol.lines))):
                references[other] = bool(call) and references.get(other, True)
        return found

    @cached_property
    def _users(self) -> dict[str, set[str]]:
        users = defaultdict(set)
        for name, references in self._references.items():
            for other in references:
                users[other].add(name)
        return users

    def _content(self, name: str) -> str | None:
        """Labels are numbered through the whole file, so those of one symbol are numbered anew."""
        if name not in self.symbols:
            return None
        numbers: dict[str, int] = {}

        def neutral(label: re.Match[str]) -> str:
            if _CONSTANT.fullmatch(label[0]) and label[0] != name:
                return f"({self._content(label[0])})"
            return f".L{numbers.setdefault(label[0], len(numbers))}"

        return _INNER_LABEL.sub(neutral, "\n".join(self.symbols[name].lines))


def _declare(symbol: Symbol, directive: str, rest: str) -> None:
    if directive == "globl":
        symbol.scope = Scope.GLOBAL
    elif directive == "weak":
        symbol.scope = Scope.SHARED
    elif directive == "type":
        symbol.is_function = rest == "@function"
    elif directive == "comm":
        symbol.section, symbol.lines = ".bss", [f"\t.zero\t{rest}"]
    else:  # Another name for a symbol, as most constructors have.
        symbol.section, symbol.is_function, symbol.lines = ".text", True, [f"\tjmp\t{rest}"]


def _starts_a_symbol(label: str) -> bool:
    """A function's unlikely part belongs to it."""
    return _CONSTANT.fullmatch(label) is not None or not (label.startswith(".L") or label.endswith(".cold"))


def _closure(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found = set(start)
    pending = list(found)
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found
