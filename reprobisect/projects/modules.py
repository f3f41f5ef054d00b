"""Which module of a project an import means."""

import ast
import posixpath
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct

from reprobisect.rewrite import parses
from reprobisect.runner import Project


class Modules(Struct, frozen=True, dict=True):
    """A module is known by its place, which is a folder for a package that has no `__init__.py`."""

    project: Project
    path: Sequence[str]

    @cached_property
    def _packages(self) -> set[str]:
        found = set()
        for place in (place for place in self.project.files if place.endswith(".py")):
            while place := posixpath.dirname(place):
                found.add(place)
        return found

    def named(self, name: str) -> str | None:
        first, *rest = name.split(".")
        found = [] if first in sys.stdlib_module_names else [self._in(folder, first) for folder in self.path]
        module = min(filter(None, found), key=lambda place: not place.endswith(".py"), default=None)
        for part in rest:
            module = module and self.child(module, part)
        return module

    def child(self, package: str, name: str) -> str | None:
        if package.endswith(".py") and posixpath.basename(package) != "__init__.py":
            return None
        return self._in(posixpath.dirname(package) if package.endswith(".py") else package, name)

    def _in(self, folder: str, name: str) -> str | None:
        stem = posixpath.normpath(posixpath.join(folder, name))
        files = (place for place in (f"{stem}/__init__.py", f"{stem}.py") if place in self.project.files)
        return next(files, stem if stem in self._packages else None)

    def along(self, name: str) -> list[str]:
        """The packages that `import name` runs, and then the module; nothing unless it is the project's."""
        parts = name.split(".")
        found = [self.named(".".join(parts[: count + 1])) for count in range(len(parts))]
        return [place for place in found if place] if found[-1] else []

    def source_of(self, statement: ast.ImportFrom, importer: str) -> list[str]:
        """Like `along`, for what stands after `from`."""
        if not statement.level:
            return self.along(statement.module or "")
        folder = importer
        for _ in range(statement.level):
            folder = posixpath.dirname(folder)
        start = posixpath.join(folder, "__init__.py")
        found = [start if start in self.project.files else folder]
        for part in statement.module.split(".") if statement.module else ():
            if (inner := self.child(found[-1], part)) is None:
                return []
            found.append(inner)
        return found

    def run_by(self, statement: ast.AST, importer: str) -> Iterator[str]:
        """The modules that an import statement loads, in order."""
        if isinstance(statement, ast.Import):
            yield from (place for alias in statement.names for place in self.along(alias.name))
        elif isinstance(statement, ast.ImportFrom) and (found := self.source_of(statement, importer)):
            yield from found
            yield from filter(None, (self.child(found[-1], alias.name) for alias in statement.names))

    def reached_from(self, sources: Iterable[tuple[str, str]]) -> list[str]:
        """The files that these sources, each with its place, may import."""
        found: dict[str, None] = {}
        pending = list(sources)
        for importer, source in pending:
            for node in ast.walk(parses(source) or ast.Module([], [])):
                for place in self.run_by(node, importer):
                    if place not in found and place.endswith(".py"):
                        found[place] = None
                        pending.append((place, self.project.text(place) or ""))
        return list(found)
