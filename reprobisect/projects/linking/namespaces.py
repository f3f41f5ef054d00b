"""One namespace for the top-level names of many modules. A name changes only where two would clash."""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from msgspec import Struct

from reprobisect.projects.linking.scopes import Function, Mention, assigned, in_scope, mentions
from reprobisect.projects.modules import Modules
from reprobisect.rewrite import names

_OUTSIDE = "<outside>"


class Symbol(Struct, frozen=True):
    module: str
    name: str = ""
    """Empty for the module itself."""


class _Taken(Struct, frozen=True):
    """`from module import name`, which may be a variable of the module or a module inside it."""

    module: str
    name: str


class Namespaces:
    def __init__(
        self, modules: Modules, trees: Mapping[str, ast.Module], entry: str, imported: Mapping[str, str]
    ) -> None:
        self._modules, self._trees, self._entry = modules, trees, entry
        self._assigned = {place: assigned(tree) | _declared_global(tree) for place, tree in trees.items()}
        self._imports: dict[str, dict[str, Symbol | _Taken]] = defaultdict(dict)
        self._imports[entry] = {name: Symbol(place) for name, place in imported.items()}
        self._meant: dict[ast.Name, Symbol] = {}
        self.added_imports: list[ast.stmt] = []
        for place, tree in trees.items():
            self._imports[place] |= dict(self._bindings(tree, place))

    def _bindings(
        self, scope: ast.AST, place: str, seen: frozenset[str] = frozenset()
    ) -> Iterator[tuple[str, Symbol | _Taken]]:
        """What the imports of a scope bind. Those from outside the project only count at the top level."""
        for node in in_scope(scope):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                assert isinstance(node, ast.Import | ast.ImportFrom)
                (name,), along = names.bound(alias), self._along(node, alias, place)
                if not along:
                    if isinstance(scope, ast.Module) and name not in self._assigned[place]:
                        yield name, Symbol(_OUTSIDE, _spelled(node, alias))
                elif isinstance(node, ast.Import):
                    yield name, Symbol(along[-1 if alias.asname else 0])
                elif name != "*":
                    yield name, _Taken(along[-1], alias.name)
                elif along[-1] not in seen:
                    yield from (
                        (public, _Taken(along[-1], public)) for public in self._public(along[-1], seen | {place})
                    )

    def _along(self, node: ast.Import | ast.ImportFrom, alias: ast.alias, place: str) -> list[str]:
        return self._modules.along(alias.name) if isinstance(node, ast.Import) else self._modules.source_of(node, place)

    def _public(self, place: str, seen: frozenset[str]) -> set[str]:
        tree = self._trees[place]
        for node in tree.body:
            if isinstance(node, ast.Assign) and "__all__" in names.bound(node):
                return {str(part.value) for part in ast.walk(node) if isinstance(part, ast.Constant)}
        found = self._assigned[place] | dict(self._bindings(tree, place, seen)).keys()
        return {name for name in found if not name.startswith("_")}

    def _resolve(self, bound: Symbol | _Taken, seen: frozenset[_Taken] = frozenset()) -> Symbol:
        if isinstance(bound, Symbol):
            return bound
        if bound.name in self._assigned.get(bound.module, ()):
            return Symbol(bound.module, bound.name)
        onward = self._imports[bound.module].get(bound.name)
        if onward and bound not in seen:
            return self._resolve(onward, seen | {bound})
        inner = self._modules.child(bound.module, bound.name)
        return Symbol(inner) if inner else Symbol(bound.module, bound.name)

    def _meaning(self, name: str, place: str) -> Symbol | None:
        """None for a builtin."""
        if name in self._assigned[place]:
            return Symbol(place, name)
        return self._resolve(self._imports[place][name]) if name in self._imports[place] else None

    def rewritten(self, statement: ast.stmt, place: str) -> list[ast.stmt]:
        """Without imports from the project, and with `module.name` as a plain name."""
        holder = ast.Module([statement], [])
        for function in (node for node in ast.walk(holder) if isinstance(node, Function)):
            own = {name: self._resolve(bound) for name, bound in self._bindings(function, place)}
            for mention in mentions(ast.Module(function.body, [])) if own and isinstance(function.body, list) else ():
                if isinstance(mention.node, ast.Name) and mention.name in own:
                    self._meant[mention.node] = own[mention.name]
        for mention in mentions(holder):
            symbol = self._meaning(mention.name, place)
            if symbol and isinstance(mention.node, ast.Name):
                self._meant.setdefault(mention.node, symbol)
        self._rewrite_inside(holder, place)
        return holder.body

    def _rewrite_inside(self, node: ast.AST, place: str) -> None:
        for field, value in ast.iter_fields(node):
            if isinstance(value, ast.AST):
                setattr(node, field, self._rewrite(value, place))
            elif isinstance(value, list) and value and isinstance(value[0], ast.stmt):
                kept = [new for old in value for new in self._statements(old, place, isinstance(node, Function))]
                if not kept and not isinstance(node, ast.Module):
                    kept = [ast.Pass()]
                setattr(node, field, kept)
            elif isinstance(value, list):
                value[:] = [self._rewrite(item, place) if isinstance(item, ast.AST) else item for item in value]

    def _statements(self, node: ast.stmt, place: str, is_local: bool) -> Iterator[ast.stmt]:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            if not (
                isinstance(node, ast.Expr) and ast.unparse(node).startswith(("sys.path.insert", "sys.path.append"))
            ):
                self._rewrite_inside(node, place)
                yield node
            return
        for alias in node.names:
            (name,), along = names.bound(alias), self._along(node, alias, place)
            if not along:
                yield (
                    ast.Import([alias])
                    if isinstance(node, ast.Import)
                    else ast.ImportFrom(node.module, [alias], node.level)
                )
            elif isinstance(node, ast.ImportFrom) and not is_local and name in self._assigned[place]:
                # The module goes on to assign the name, so it needs a variable of its own.
                target = self._name(Symbol(place, name), ast.Store())
                yield ast.Assign(
                    [target], self._name(self._resolve(_Taken(along[-1], alias.name)), ast.Load()), lineno=0
                )

    def _name(self, symbol: Symbol, context: ast.expr_context) -> ast.Name:
        made = ast.Name(symbol.name, context)
        self._meant[made] = symbol
        return made

    def _rewrite(self, node: ast.AST, place: str) -> ast.AST:
        if isinstance(node, ast.Attribute):
            module = self._module(node.value)
            if module and node.attr == "__file__":
                return self._file(module)
            if module:
                node = self._name(self._resolve(_Taken(module, node.attr)), node.ctx)
        if isinstance(node, ast.Name):
            if node.id == "__file__" and place:
                return self._file(place)
            if node.id == "__name__" and place != self._entry:
                return ast.Constant(_stem(place))
            return self._using("sys", "sys.modules[__name__]") if self._module(node) else node
        self._rewrite_inside(node, place)
        return node

    def _module(self, node: ast.AST) -> str | None:
        """The module of the project that an expression stands for, if any."""
        symbol = self._meant.get(node) if isinstance(node, ast.Name) else None
        if isinstance(node, ast.Attribute):
            outer = self._module(node.value)
            symbol = self._resolve(_Taken(outer, node.attr)) if outer else None
        return symbol.module if symbol and not symbol.name else None

    def _file(self, place: str) -> ast.AST:
        launch = self._modules.project.launch
        return self._using("os", f"os.path.abspath({posixpath.relpath(place, launch.folder if launch else '.')!r})")

    def _using(self, module: str, expression: str) -> ast.AST:
        self.added_imports.append(ast.Import([ast.alias(module)]))
        made = ast.parse(expression, mode="eval").body
        for node in ast.walk(made):
            if isinstance(node, ast.Name) and node.id == module:
                self._meant[node] = Symbol(_OUTSIDE, f"import {module}")
        return made

    def name_apart(self, placed: Sequence[tuple[str, ast.stmt]]) -> None:
        """Libraries keep their names first, then the program, then the modules in their order."""
        uses: dict[Symbol, list[Mention]] = defaultdict(list)
        aliases: dict[Symbol, list[ast.alias]] = defaultdict(list)
        taken: set[str] = set()
        for place, statement in placed:
            # A name that was just put in may be spelled like a local one, and is still a mention.
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and node in self._meant:
                    node.id = f"<{id(node)}>"
            for mention in mentions(statement):
                known = (
                    self._meant.get(mention.node)
                    if isinstance(mention.node, ast.Name)
                    else self._meaning(mention.name, place)
                )
                if known:
                    uses[known].append(mention)
                else:
                    taken.add(mention.name)
            for node in in_scope(ast.Module([statement], [])):
                if not isinstance(node, ast.alias):
                    continue
                if known := self._meaning(min(names.bound(node)), place):
                    aliases[known].append(node)
        for symbol in sorted({**aliases, **uses}, key=lambda s: (s.module != _OUTSIDE, s.module != self._entry)):
            wish = re.split(r"\s", symbol.name)[-1]
            hiding = {name for mention in uses[symbol] for name in mention.hiding}
            free = (name for name in _choices(wish, symbol.module) if name not in taken and name not in hiding)
            name = wish if wish == "*" else next(free)
            taken.add(name)
            for mention in uses[symbol]:
                mention.rename(name)
            for alias in aliases[symbol]:
                alias.asname = alias.asname if name == wish else name


def _choices(name: str, module: str) -> Iterator[str]:
    """`scale`, then `utils_scale`, `utils_scale2` and so on."""
    yield name
    qualified = f"{_stem(module)}_{name}"
    yield qualified
    yield from (f"{qualified}{number}" for number in count(2))


def _spelled(node: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    """The same for two imports that bind one name to one thing. It ends in that name."""
    if isinstance(node, ast.Import):
        return f"import {alias.name} as {alias.asname}" if alias.asname else f"import {alias.name.partition('.')[0]}"
    return f"from {node.module} import {ast.unparse(alias)}"


def _declared_global(tree: ast.Module) -> set[str]:
    return {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}


def _stem(place: str) -> str:
    name = posixpath.basename(place.removesuffix(".py").removesuffix("/__init__"))
    return name if name.isidentifier() else "other"
