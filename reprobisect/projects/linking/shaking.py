"""Leaving out the definitions that a linked program never uses."""

import ast
import re
from collections import defaultdict

from reprobisect.projects.linking.linker import Linked
from reprobisect.rewrite import names

# Any other decorator may put its function into a registry, which is a use.
_INERT = re.compile(
    r"(?:[\w.]+\.)?(?:dataclass|\w*cache|contextmanager|no_grad|inference_mode|compile|script|skip\w*)\b"
)


def shaken(linked: Linked) -> ast.Module:
    """What the program itself wrote stays, as does each statement that is run for its effect."""
    providers: dict[str, list[ast.stmt]] = defaultdict(list)
    pending = []
    for statement in linked.tree.body:
        if statement not in linked.own and _only_defines(statement):
            for name in names.bound(statement):
                providers[name].append(statement)
        else:
            pending.append(statement)
    kept = set(pending)
    for statement in pending:
        # A string may name what `getattr` will ask for.
        words = {
            node.value for node in ast.walk(statement) if isinstance(node, ast.Constant) and isinstance(node.value, str)
        }
        for name in names.read(statement) | words:
            more = [provider for provider in providers.pop(name, ()) if provider not in kept]
            kept.update(more)
            pending += more
    return ast.Module([statement for statement in linked.tree.body if statement in kept], [])


def _only_defines(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return all(_INERT.match(ast.unparse(decorator)) for decorator in statement.decorator_list)
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return bool(names.bound(statement))
    is_import = isinstance(statement, ast.Import | ast.ImportFrom)
    return is_import and "*" not in names.bound(statement) and getattr(statement, "module", None) != "__future__"


def without_repeated_imports(tree: ast.Module) -> ast.Module:
    seen: set[str] = set()
    body = []
    for statement in tree.body:
        text = ast.unparse(statement) if isinstance(statement, ast.Import | ast.ImportFrom) else None
        if text not in seen:
            body.append(statement)
        seen.update(filter(None, [text]))
    return ast.Module(body, [])
