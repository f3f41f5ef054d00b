"""A Python file as the units that can be grafted: functions, methods, other statements, and the rows of tables."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct, field

from reprobisect.rewrite import names, parses

_LEAST_ROWS = 4
_LONGEST_NAME = 100


class Key(Struct, frozen=True, order=True):
    """What makes two versions of a unit the same unit."""

    file: str
    name: str
    variant: str = ""
    """Tells apart overloads, a property's setter, and statements that start alike."""


class Unit(Struct, frozen=True):
    key: Key
    lines: range
    """Of a class, only its head: its members are units of their own."""
    node: ast.AST
    owner: Key | None = None
    """The class or the table that it stands in."""
    is_row: bool = False

    @property
    def whole_lines(self) -> range:
        return _lines(self.node) if isinstance(self.node, ast.ClassDef) else self.lines

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)


class Source(Struct, frozen=True, dict=True):
    file: str
    text: str

    @classmethod
    def of(cls, file: str, content: bytes) -> "Source":
        return cls(file, content.decode(errors="surrogateescape"))

    @cached_property
    def lines(self) -> list[str]:
        return [f"{line}\n" for line in self.text.removesuffix("\n").split("\n")]

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self.text))

    @cached_property
    def tree(self) -> ast.Module:
        return parses(self.text) or ast.Module([], [])

    @cached_property
    def units(self) -> dict[Key, Unit]:
        """In the order of the file."""
        return {unit.key: unit for unit in self._units(self.tree.body, None)}

    @cached_property
    def binders(self) -> dict[str, list[Unit]]:
        """The statements that set each global name when the file is run."""
        found: dict[str, list[Unit]] = {}
        for unit in self.units.values():
            is_for_types = isinstance(unit.node, ast.If) and "TYPE_CHECKING" in ast.unparse(unit.node.test)
            if unit.owner is None and not (is_for_types and not getattr(unit.node, "orelse", None)):
                for name in names.bound(unit.node):
                    found.setdefault(name, []).append(unit)
        return found

    def text_of(self, lines: range) -> str:
        return "".join(self.lines[lines.start - 1 : lines.stop - 1])

    def _units(self, body: Sequence[ast.stmt], owner: Key | None) -> Iterator[Unit]:
        named = [(self._name(node), node) for node in body if not _is_docstring(node)]
        last = dict(named)
        taken: set[Key] = set()
        for name, node in named:
            decorators = " ".join(map(ast.unparse, getattr(node, "decorator_list", ())))
            variant = "" if last[name] is node and name != "_" else decorators or self.text_of(_lines(node))
            key = Key(self.file, f"{owner.name}.{name}" if owner else name, variant)
            while key in taken:
                key = Key(key.file, key.name, f"{key.variant}'")
            taken.add(key)
            if isinstance(node, ast.ClassDef) and node.body[0].lineno > node.lineno:
                yield Unit(key, range(_lines(node).start, _lines(node.body[0]).start), node, owner)
                yield from self._units(node.body, key)
            else:
                yield Unit(key, _lines(node), node, owner)
                yield from self._rows(node, key)

    def _name(self, node: ast.stmt) -> str:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return node.name
        if isinstance(node, ast.Assign | ast.AnnAssign):
            return ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)[:_LONGEST_NAME]
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            call = node.value
            first = "".join(ast.unparse(arg) for arg in call.args[:1] if arg.lineno == arg.end_lineno)
            return f"{ast.unparse(call.func)}({first})"[:_LONGEST_NAME]
        return self.lines[node.lineno - 1].strip()[:_LONGEST_NAME]

    def _rows(self, node: ast.stmt, table: Key) -> Iterator[Unit]:
        """A whole table of another release names much that this one lacks."""
        if not isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr) or len(_lines(node)) < _LEAST_ROWS:
            return
        rows = max(map(_rows_in, ast.walk(node)), key=len)
        spans = [range(first.lineno, _lines(last).stop) for first, last in rows]
        stands_alone = all(not self.lines[first.lineno - 1][: first.col_offset].strip() for first, _ in rows)
        if len(rows) >= _LEAST_ROWS and stands_alone and all("," in self.lines[span[-1] - 1] for span in spans):
            for (first, last), span in zip(rows, spans, strict=True):
                key = Key(self.file, f"{table.name}[{ast.unparse(first)[:_LONGEST_NAME]}]", table.variant)
                yield Unit(key, span, ast.Tuple([first, last], ast.Load()), table, is_row=True)


class Tree(Struct, frozen=True):
    """The files of a wheel or of a commit, by their paths in a wheel."""

    read: Callable[[str], bytes | None]
    _sources: dict[str, Source | None] = field(default_factory=dict)

    def source(self, file: str) -> Source | None:
        if file not in self._sources:
            content = self.read(file)
            self._sources[file] = None if content is None else Source.of(file, content)
        return self._sources[file]

    def unit(self, key: Key) -> Unit | None:
        source = self.source(key.file)
        return source.units.get(key) if source else None

    def text(self, key: Key) -> str:
        source, unit = self.source(key.file), self.unit(key)
        return source.text_of(unit.lines) if source and unit else ""


def _rows_in(node: ast.AST) -> list[tuple[ast.expr, ast.expr]]:
    """The first and the last part of each."""
    if isinstance(node, ast.Dict):
        return [(key, value) for key, value in zip(node.keys, node.values, strict=True) if key]
    return [(row, row) for row in node.elts] if isinstance(node, ast.List | ast.Set | ast.Tuple) else []


def _lines(node: ast.AST) -> range:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))  # type: ignore[union-attr]
    return range(first, node.end_lineno + 1)  # type: ignore[attr-defined]


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
