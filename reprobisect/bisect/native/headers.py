"""Whom a change to a header may concern, from the text alone. In doubt, a file is counted in."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec import Struct

_COMMENT_OR_STRING = re.compile(r"""//[^\n]*|/\*.*?\*/|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)')""", re.DOTALL)
_PIECE = re.compile(r"""(?m)^[ \t]*#(?:.*\\\n)*.*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'|[{};]|[^{};"'\n]+|[\n"']""")
_OPENS_A_SCOPE = re.compile(r'(?:\bnamespace\b[\w\s:]*|extern\s*"C"\s*)$')
_TYPE = re.compile(r"\b(?:class|struct|union|enum(?: class)?)\s+(?:[A-Z0-9_]+\s+)*(\w+)[^(),>]*(?:$|:)")
_DEFINED = re.compile(
    r"^#\s*define\s+(\w+)|\b([A-Za-z_]\w*)\s*(?:<[^<>()]*>\s*)?\(|(\w+)\s*(?:\[[^\]]*\]\s*)*(?:=|;|$)"
)
_NO_NAMES = frozenset("decltype noexcept sizeof alignas __attribute__ static_assert const void int typename".split())
_PARAMETERS = re.compile(r"\([^()]*\)|\btemplate\s*<[^<>]*>")
_WORD = re.compile(r"[A-Za-z_]\w*")


class Definition(Struct, frozen=True):
    """A function, a class, a constant, a macro or a declaration, outside any other."""

    text: str

    @property
    def is_a_type(self) -> bool:
        return _TYPE.search(self._head) is not None

    @property
    def names(self) -> frozenset[str]:
        """Empty where it can be used without being named, as an operator is."""
        if found := _TYPE.search(self._head):
            return frozenset({found[1]})
        if self.text.startswith("#"):
            return frozenset(re.findall(r"^#\s*define\s+(\w+)", self.text))
        names = frozenset(filter(None, (name for found in _DEFINED.findall(self._head) for name in found))) - _NO_NAMES
        return frozenset() if re.search(r"\boperator\b", self._head) else names

    @property
    def _head(self) -> str:
        head = self.text.partition("{")[0]
        return _PARAMETERS.sub(lambda found: "()" if found[0].startswith("(") else "", head).strip()


def code_of(text: bytes | None) -> str:
    """Without comments."""
    return _COMMENT_OR_STRING.sub(lambda found: found[1] or " ", (text or b"").decode(errors="replace"))


def differs_in_code(first: bytes | None, second: bytes | None) -> bool:
    return first != second and code_of(first).split() != code_of(second).split()


@lru_cache(maxsize=512)
def definitions_in(text: bytes | None) -> frozenset[Definition]:
    return frozenset(Definition(" ".join(part.split())) for part in _parts(code_of(text)) if part.strip("; \t\n"))


def _parts(code: str) -> Iterator[str]:
    part, depth = "", 0
    for piece in _PIECE.findall(code):
        if depth == 0 and piece.lstrip().startswith("#"):
            yield piece
        elif depth == 0 and (piece == "}" or (piece == "{" and _OPENS_A_SCOPE.search(part))):
            part = ""
        else:
            part += piece
            depth += {"{": 1, "}": -1}.get(piece, 0)
            if depth == 0 and piece in ";}":
                yield part
                part = ""
    yield part


def changed_definitions(before: bytes | None, after: bytes | None) -> set[Definition]:
    """Without includes, which change no code that has compiled without them."""
    changed = definitions_in(before) ^ definitions_in(after)
    return {definition for definition in changed if not re.match(r"#\s*(?:include|pragma)", definition.text)}


def names_them(unit: bytes | None, changed: Iterable[Definition]) -> bool:
    return not _words(unit).isdisjoint(name for definition in changed for name in definition.names)


def may_use(unit: bytes | None, included: Iterable[bytes | None], changed: Iterable[Definition]) -> bool:
    """Whether it names one of the definitions, or something in its headers that does."""
    names: set[str] = set()
    headers, reached = list(included), list(changed)
    while reached:
        if not all(definition.names for definition in reached):
            return True
        new = {name for definition in reached for name in definition.names} - names
        if not new.isdisjoint(_words(unit)):
            return True
        names |= new
        mentioning = (header for header in headers if not new.isdisjoint(_words(header)))
        definitions = (definition for header in mentioning for definition in definitions_in(header))
        reached = [found for found in definitions if not new.isdisjoint(_WORD.findall(found.text))]
    return False


@lru_cache(maxsize=8192)
def _words(text: bytes | None) -> frozenset[str]:
    return frozenset(_WORD.findall(code_of(text)))
