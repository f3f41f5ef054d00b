"""Finding each mention of a module's top-level names, with the local names that could hide it."""

import ast
from collections.abc import Iterator

from msgspec import Struct

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Mention(Struct, frozen=True):
    node: ast.Name | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Global
    name: str
    hiding: frozenset[str]

    def rename(self, name: str) -> None:
        if isinstance(self.node, ast.Global):
            self.node.names = [name if old == self.name else old for old in self.node.names]
        elif isinstance(self.node, ast.Name):
            self.node.id = name
        else:
            self.node.name = name


def in_scope(owner: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a body, without what lies inside the definitions there."""
    body = getattr(owner, "body", [])
    pending = list(reversed(body)) if isinstance(body, list) else [body]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, (Function, ast.ClassDef, *_COMPREHENSIONS)):
            pending.extend(reversed(list(ast.iter_child_nodes(node))))


def assigned(owner: ast.AST) -> set[str]:
    """What a body binds, other than by an import."""
    found = set()
    for node in in_scope(owner):
        name = getattr(node, "name", None)
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            found.add(node.id)
        elif isinstance(name, str) and not isinstance(node, ast.alias):
            found.add(name)
    return found


def _locals(owner: Function | ast.ClassDef) -> frozenset[str]:
    found = assigned(owner)
    if isinstance(owner, Function):
        found |= {node.arg for node in ast.iter_child_nodes(owner.args) if isinstance(node, ast.arg)}
    for node in in_scope(owner):
        if isinstance(node, ast.alias):
            found.add(node.asname or node.name.partition(".")[0])
    return frozenset(found - {name for node in in_scope(owner) if isinstance(node, ast.Global) for name in node.names})


def mentions(
    node: ast.AST, seen: frozenset[str] = frozenset(), inherited: frozenset[str] = frozenset()
) -> Iterator[Mention]:
    """`seen` are the local names here. `inherited` are those that a function here would see: none of a class's."""
    if isinstance(node, ast.Name):
        if node.id not in seen:
            yield Mention(node, node.id, seen)
    elif isinstance(node, ast.Global):
        yield from (Mention(node, name, seen) for name in node.names)
    elif isinstance(node, Function | ast.ClassDef):
        if not isinstance(node, ast.Lambda) and node.name not in seen:
            yield Mention(node, node.name, seen)
        body: list[ast.AST] = [*node.body] if isinstance(node.body, list) else [node.body]
        inner, inside = inherited | _locals(node), set(body)
        for child in ast.iter_child_nodes(node):
            if child in inside:
                yield from mentions(child, inner, inner if isinstance(node, Function) else inherited)
            else:
                yield from mentions(child, seen, inherited)
    else:
        if isinstance(node, _COMPREHENSIONS):
            parts = (part for loop in node.generators for part in ast.walk(loop.target))
            targets = {part.id for part in parts if isinstance(part, ast.Name)}
            seen, inherited = seen | targets, inherited | targets
        for child in ast.iter_child_nodes(node):
            yield from mentions(child, seen, inherited)
