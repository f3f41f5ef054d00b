"""Writing some units of one tree into another, with the names that they need."""

import ast
import posixpath
import textwrap
from collections.abc import Iterable, Iterator
from itertools import accumulate

from msgspec import Struct, field

from reprobisect.bisect.grafts.units import Key, Source, Tree, Unit
from reprobisect.rewrite import Edit, apply, names

_LAZY_ANNOTATIONS = "from __future__ import annotations\n"


def grafted(base: Tree, donor: Tree, keys: Iterable[Key]) -> dict[str, bytes | None]:
    """The files that change. A unit that the donor lacks is removed."""
    return Graft.of(base, donor, keys).files()


class Graft(Struct):
    base: Tree
    donor: Tree
    in_order: list[Key] = field(default_factory=list)
    """The units and imports that are taken, each after those that it needs."""
    new_files: set[str] = field(default_factory=set)
    _taken: set[Key] = field(default_factory=set)
    _imports: dict[Key, dict[str, ast.alias]] = field(default_factory=dict)
    """Of an import statement only the names that are needed, since the others may not exist here."""

    @classmethod
    def of(cls, base: Tree, donor: Tree, keys: Iterable[Key]) -> "Graft":
        graft = cls(base, donor)
        for key in keys:
            graft.take(key)
        return graft

    def take(self, key: Key) -> None:
        ours, theirs, unit = self.base.source(key.file), self.donor.source(key.file), self.donor.unit(key)
        if key in self._taken or (unit is None and self.base.unit(key) is None):
            return
        if ours is None:
            self._take_file(key.file)
        elif unit and unit.owner and unit.owner not in ours.units:
            self.take(unit.owner)
        else:
            self._taken.add(key)
            if theirs and unit:
                # Of a class that both have, only the head is taken. Its members are units of their own.
                self._take_needs(theirs, _head(unit.node) if key in ours.units else [unit.node])
            self.in_order.append(key)

    def _take_file(self, file: str) -> None:
        if file in self.new_files or self.base.read(file) is not None:
            return
        if source := self.donor.source(file):
            self.new_files.add(file)
            self._take_file(posixpath.join(posixpath.dirname(file), "__init__.py"))
            for node in ast.walk(source.tree):
                self._take_imported(file, node)

    def _take_needs(self, source: Source, parts: Iterable[ast.AST]) -> None:
        for part in (inner for outer in parts for inner in _evaluated(outer, _LAZY_ANNOTATIONS in source.text)):
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load):
                self._take_name(source.file, part.id)
            elif isinstance(part, ast.Attribute):
                self._take_attribute(source, part)
            self._take_imported(source.file, part)

    def _take_name(self, file: str, name: str) -> None:
        ours, theirs = self.base.source(file), self.donor.source(file)
        if ours is None or theirs is None or name in ours.binders:
            return
        for unit in theirs.binders.get(name, ()):
            if isinstance(statement := unit.node, ast.Import | ast.ImportFrom):
                alias = next(alias for alias in statement.names if name in names.bound(alias))
                if name not in self._imports.setdefault(unit.key, {}):
                    self._imports[unit.key][name] = alias
                    self._take_imported(file, _only(statement, [alias]))
                    self.in_order.append(unit.key)
            else:
                self.take(unit.key)

    def _take_imported(self, file: str, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                self._take_file(self._file_of(alias.name) or file)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                self._take_member(_absolute(file, node), alias.name)

    def _take_member(self, module: str, name: str) -> None:
        if file := self._file_of(module):
            self._take_file(file)
            self._take_name(file, name)
        if file := self._file_of(f"{module}.{name}"):
            self._take_file(file)

    def _take_attribute(self, source: Source, node: ast.Attribute) -> None:
        """A new method in the same file, or a new name in a module that the file imports."""
        ours = self.base.source(source.file)
        if ours and node.attr not in ours.words:
            for key in [key for key in source.units if key.name.endswith(f".{node.attr}")]:
                self.take(key)
        owner = ast.unparse(node.value) if isinstance(node.value, ast.Name | ast.Attribute) else ""
        first, dot, rest = owner.partition(".")
        for unit in source.binders.get(first, ())[:1]:
            if isinstance(statement := unit.node, ast.Import | ast.ImportFrom):
                alias = next(alias for alias in statement.names if first in names.bound(alias))
                origin = f"{_absolute(source.file, statement)}." if isinstance(statement, ast.ImportFrom) else ""
                self._take_member(f"{origin}{alias.name if origin or alias.asname else first}{dot}{rest}", node.attr)

    def _file_of(self, module: str) -> str | None:
        path = module.replace(".", "/")
        return next((file for file in (f"{path}/__init__.py", f"{path}.py") if self.donor.source(file)), None)

    def files(self) -> dict[str, bytes | None]:
        changed = {key.file for key in (*self._taken, *self._imports)}
        written = {file: self.written(file).encode(errors="surrogateescape") for file in changed}
        return {**{file: self.donor.read(file) for file in self.new_files}, **written}

    def written(self, file: str) -> str:
        ours, theirs = self.base.source(file), self.donor.source(file) or Source(file, "")
        assert ours is not None
        starts = [0, *accumulate(map(len, ours.lines))]
        edits = []
        if _LAZY_ANNOTATIONS in theirs.text and _LAZY_ANNOTATIONS not in ours.text and ours.units:
            top = starts[next(iter(ours.units.values())).lines.start - 1]
            edits.append(Edit(top, top, _LAZY_ANNOTATIONS))
        for key, unit in {**theirs.units, **ours.units}.items():
            if key in self._imports or (key in self._taken and key not in ours.units):
                line, margin = _place(theirs.units[key], ours, theirs)
                edits.append(Edit(starts[line - 1], starts[line - 1], _moved(self.new_text(key), margin)))
            elif key in self._taken:
                span = unit.lines if key in theirs.units else unit.whole_lines
                placeholder = "" if unit.is_row else "pass\n"
                text = theirs.text_of(theirs.units[key].lines) if key in theirs.units else placeholder
                edits.append(Edit(starts[span.start - 1], starts[span.stop - 1], _moved(text, _margin(ours, unit))))
        return apply("".join(ours.lines), edits)

    def new_text(self, key: Key) -> str:
        theirs = self.donor.source(key.file)
        assert theirs is not None
        unit = theirs.units[key]
        if isinstance(unit.node, ast.Import | ast.ImportFrom) and key in self._imports:
            return ast.unparse(_only(unit.node, list(self._imports[key].values()))) + "\n"
        return theirs.text_of(unit.whole_lines)


def _head(node: ast.AST) -> list[ast.AST]:
    """A class without its body, and anything else whole."""
    return [*node.bases, *node.keywords, *node.decorator_list] if isinstance(node, ast.ClassDef) else [node]


def _place(unit: Unit, ours: Source, theirs: Source) -> tuple[int, str]:
    """The line before which a new unit goes, and its margin: after the last neighbour that both files have."""
    siblings = [other for other in theirs.units.values() if other.owner == unit.owner]
    shared = [ours.units[other.key] for other in siblings[: siblings.index(unit)] if other.key in ours.units]
    own = [other for other in ours.units.values() if other.owner == unit.owner]
    if shared:
        return shared[-1].whole_lines.stop, _margin(ours, shared[-1])
    if own:
        return (own[0].whole_lines.stop if own[0].is_import else own[0].lines.start), _margin(ours, own[0])
    owner = ours.units[unit.owner] if unit.owner else None
    return (owner.whole_lines.stop if owner else len(ours.lines) + 1), _margin(theirs, unit)


def _margin(source: Source, unit: Unit) -> str:
    line = source.lines[unit.lines.start - 1]
    return line[: len(line) - len(line.lstrip())]


def _moved(text: str, margin: str) -> str:
    own = text[: len(text) - len(text.lstrip(" \t"))]
    return text if own == margin else textwrap.indent(textwrap.dedent(text), margin)


def _only(statement: ast.Import | ast.ImportFrom, aliases: list[ast.alias]) -> ast.stmt:
    return (
        ast.Import(aliases)
        if isinstance(statement, ast.Import)
        else ast.ImportFrom(statement.module, aliases, statement.level)
    )


def _absolute(file: str, node: ast.ImportFrom) -> str:
    package = file.split("/")[: -node.level] if node.level else []
    return ".".join([*package, *filter(None, [node.module])])


def _evaluated(node: ast.AST, has_lazy_annotations: bool) -> Iterator[ast.AST]:
    yield node
    for name, value in ast.iter_fields(node):
        if not (has_lazy_annotations and name in ("annotation", "returns")):
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from _evaluated(child, has_lazy_annotations)
