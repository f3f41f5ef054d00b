"""The one form in which candidates are compared: canonical, and without what an edit has left unused."""

import ast
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from reprobisect.rewrite import names, parses

# Called by Python or by torch, so that no use of them shows in the program.
_IMPLICIT = ("forward", "backward", "setup_context", "setUp", "tearDown", "jvp", "vmap")
_ACTS = ("backward", "step", "append", "update")


def uses(tree: ast.AST) -> Counter[str]:
    """How often each name, and each attribute as `.name`, is read."""
    found: Counter[str] = Counter()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            found[node.id] += 1
        elif isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Store):
            found[f".{node.attr}"] += 1
        elif isinstance(node, ast.AugAssign):
            found[
                f".{node.target.attr}" if isinstance(node.target, ast.Attribute) else getattr(node.target, "id", "")
            ] += 1
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
            found[f".{node.value}"] += 1
    return found


def tidy(source: str, used_before: Counter[str] | None = None) -> str | None:
    """None if it is not a program.

    A definition goes with its last use. One that never had a use stays: it may be the very statement that fails.
    """
    tree = parses(_with_blocks_filled(source))
    if tree is None:
        return None
    while _sweep(tree, {name for name in used_before or () if name} - uses(tree).keys()):
        pass
    try:
        text = ast.unparse(tree) + "\n"
        compile(text, "<unknown>", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return None
    return text


class Definitions(Struct, frozen=True):
    """What a program defines, and what it reads without defining it."""

    defined: frozenset[str]
    """Names, and the attributes of its classes as `.name`."""
    lacking: frozenset[str]
    methods: frozenset[str]
    """Those that no base class is likely to have as well."""

    @classmethod
    def of(cls, tree: ast.Module) -> "Definitions":
        members = (node for owner in ast.walk(tree) if isinstance(owner, ast.ClassDef) for node in owner.body)
        methods = {
            node.name for node in members if isinstance(node, ast.FunctionDef) and not node.name.startswith("__")
        }
        return cls(frozenset(_defined(tree)), frozenset(names.undefined(tree)), frozenset(methods - {*_IMPLICIT}))

    def are_missed_by(self, candidate: ast.Module) -> bool:
        """A name that is gone may still look defined: as a builtin, through `import *`, or as an attribute."""
        read = names.read(candidate)
        for node in ast.walk(candidate):
            is_read = isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Store)
            if isinstance(node, ast.Attribute) and is_read and (_is_self(node.value) or node.attr in self.methods):
                read.add(f".{node.attr}")
        local = {node.arg for node in ast.walk(candidate) if isinstance(node, ast.arg)}
        local |= {name for node in ast.walk(candidate) if isinstance(node, ast.Name) for name in names.bound(node)}
        gone = (self.defined & read).difference(_defined(candidate), local)
        return bool(gone) or not self.lacking.issuperset(names.undefined(candidate))


def _is_self(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and node.id in ("self", "cls")


def _defined(tree: ast.Module) -> Iterator[str]:
    """Parameters are left out: one that hides a builtin in its function does not define that for the rest."""
    yield from names.bound(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            yield from (f".{name}" for statement in node.body for name in names.bound(statement))
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield f".{node.attr}"


def _with_blocks_filled(source: str) -> str:
    """Edits that are each fine may together empty a block."""
    for _ in range(500):
        try:
            ast.parse(source)
        except IndentationError as error:
            header = error.msg.rpartition(" on line ")[2]
            if not header.isdigit():
                break
            lines = source.split("\n")
            lines[int(header) - 1] += " pass"
            source = "\n".join(lines)
        except (SyntaxError, ValueError, RecursionError):
            break
        else:
            break
    return source


def _blocks(tree: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    for node in list(ast.walk(tree)):
        yield from (
            (node, field) for field in ("body", "orelse", "finalbody") if isinstance(getattr(node, field, None), list)
        )


def _sweep(tree: ast.Module, unused: set[str]) -> bool:
    changed = False
    for owner, field in _blocks(tree):
        old = getattr(owner, field)
        in_class = isinstance(owner, ast.ClassDef)
        kept = [statement for statement in old if not _is_dead(statement, unused, in_class)]
        if not kept and old and field == "body" and not isinstance(owner, ast.Module):
            kept = old if len(old) == 1 and isinstance(old[0], ast.Pass) else [ast.Pass()]
        changed = changed or kept != old
        setattr(owner, field, kept)
    return changed


def _is_dead(node: ast.stmt, unused: set[str], in_class: bool) -> bool:
    dot = "." if in_class else ""
    if isinstance(node, ast.Pass):
        return True
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant | ast.Name)
    if isinstance(node, ast.Import | ast.ImportFrom):
        node.names = [alias for alias in node.names if not names.bound(alias) <= unused]
        return not node.names
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return dot + node.name in unused and not (in_class and (node.name in _IMPLICIT or node.name.startswith("__")))
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        written = [part for target in targets for part in (target.elts if isinstance(target, ast.Tuple) else [target])]
        keys = {
            f".{part.attr}" if isinstance(part, ast.Attribute) else dot + getattr(part, "id", "?") for part in written
        }
        return keys - {"_"} <= unused and bool(keys & unused) and not _acts(node)
    return False


def _acts(node: ast.AST) -> bool:
    called = (getattr(call.func, "attr", "") for call in ast.walk(node) if isinstance(call, ast.Call))
    return any(name in _ACTS or (name.endswith("_") and name != "requires_grad_") for name in called)
