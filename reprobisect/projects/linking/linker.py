"""Putting a program and the modules that it imports into one file, each where Python would have run it."""

import ast
from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct, field

from reprobisect.projects.linking.namespaces import Namespaces
from reprobisect.projects.linking.scopes import in_scope
from reprobisect.projects.modules import Modules


class Linked(Struct, frozen=True):
    tree: ast.Module
    own: frozenset[ast.stmt]
    """The top-level statements that the program itself had."""


class Linker(Struct):
    modules: Modules
    read: Callable[[str], ast.Module]
    _trees: dict[str, ast.Module] = field(default_factory=dict)
    _order: list[tuple[str, ast.stmt]] = field(default_factory=list)
    _for_later: list[str] = field(default_factory=list)

    def link(self, program: ast.Module, place: str, imported: Mapping[str, str]) -> Linked:
        """`imported` are modules that the program starts with, by its names for them."""
        self._trees[place] = program
        for module in imported.values():
            self._load(module)
        for statement in program.body:
            self._load_for(statement, place)
            while self._for_later:
                self._load(self._for_later.pop(0))
            self._order.append((place, statement))
        namespaces = Namespaces(self.modules, self._trees, place, imported)
        placed = [(where, new) for where, statement in self._order for new in namespaces.rewritten(statement, where)]
        namespaces.name_apart(placed)
        futures = [statement for _, statement in placed if getattr(statement, "module", None) == "__future__"]
        body = [
            *futures,
            *namespaces.added_imports,
            *(statement for _, statement in placed if statement not in futures),
        ]
        return Linked(ast.Module(body, []), frozenset(statement for where, statement in placed if where == place))

    def _load(self, place: str) -> None:
        if place in self._trees:
            return
        self._trees[place] = tree = self.read(place) if place.endswith(".py") else ast.Module([], [])
        tree.body = [kept for statement in tree.body for kept in _when_imported(statement)]
        for statement in tree.body:
            self._load_for(statement, place)
            self._order.append((place, statement))

    def _load_for(self, statement: ast.stmt, place: str) -> None:
        """An import inside a function waits for the modules that are loading, since it may lead back to them."""
        at_once = set(_run_at_once(statement))
        for node in ast.walk(statement):
            for module in self.modules.run_by(node, place):
                if node in at_once:
                    self._load(module)
                else:
                    self._for_later.append(module)


def _run_at_once(statement: ast.stmt) -> Iterator[ast.AST]:
    is_for_checkers = isinstance(statement, ast.If) and "TYPE_CHECKING" in ast.unparse(statement.test)
    return iter(()) if is_for_checkers else in_scope(ast.Module([statement], []))


def _when_imported(statement: ast.stmt) -> list[ast.stmt]:
    if isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
        return statement.orelse
    return [] if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant) else [statement]
