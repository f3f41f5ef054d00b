"""Which names a program binds, reads and lacks, and which modules it imports."""

import ast
import builtins

from pyflakes import checker, messages

from reprobisect.rewrite.parsed import parses

BUILTINS = frozenset(dir(builtins))


def undefined(tree: ast.Module) -> list[str]:
    """In the order of their first use."""
    found = (
        m for m in checker.Checker(tree).messages if isinstance(m, messages.UndefinedName | messages.UndefinedLocal)
    )
    return list(dict.fromkeys(str(m.message_args[0]) for m in sorted(found, key=lambda m: m.lineno)))


def read(tree: ast.AST) -> set[str]:
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store)}
    updated = (node.target for node in ast.walk(tree) if isinstance(node, ast.AugAssign))
    return names | {target.id for target in updated if isinstance(target, ast.Name)}


def bound(tree: ast.AST) -> set[str]:
    """What some statements bind in the scope that they stand in."""
    if isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {tree.name}
    if isinstance(tree, ast.alias):
        return {tree.asname or tree.name.partition(".")[0]}
    if isinstance(tree, ast.Name):
        return {tree.id} if isinstance(tree.ctx, ast.Store) else set()
    if isinstance(tree, ast.Lambda | ast.comprehension):
        return set()
    return {name for child in ast.iter_child_nodes(tree) for name in bound(child)}


def read_in(code: str) -> set[str]:
    tree = parses(code) or parses(f"({code})")
    return read(tree) if tree else set()


def free_in(code: str) -> set[str]:
    tree = parses(code)
    return set(undefined(tree)) if tree else set()


def bound_in(code: str) -> set[str]:
    tree = parses(code)
    return bound(tree) if tree else set()


def modules(source: str) -> set[str]:
    """Dotted names of what is imported, and of torch's subpackages that are used without an import."""
    found: set[str] = set()
    for node in ast.walk(parses(source) or ast.Module([], [])):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            found.update(f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "torch":
            found.add(f"torch.{node.attr}")
    return found


def unused_name(source: str, wish: str) -> str:
    taken = {getattr(node, field, None) for node in ast.walk(ast.parse(source)) for field in ("id", "name", "arg")}
    return next(name for n in range(1, len(taken) + 2) if (name := f"{wish}{n if n > 1 else ''}") not in taken)


def has_statements(source: str) -> bool:
    return bool(ast.parse(source).body)


def has_watchdog(source: str) -> bool:
    """Whether the program ends its own hang."""
    return any(getattr(node, "attr", None) == "dump_traceback_later" for node in ast.walk(ast.parse(source)))


def end_of_futures(source: str) -> int:
    """The last line that must stay at the top of the file."""
    futures = (node for node in ast.parse(source).body if getattr(node, "module", None) == "__future__")
    return max((node.end_lineno or 0 for node in futures), default=0)


def prepend(source: str, lines: str) -> str:
    """At the very top, but for what must come first."""
    return _insert(source, lines, after_imports=False)


def after_imports(source: str, lines: str) -> str:
    """After the imports with which the program opens."""
    return _insert(source, lines, after_imports=True)


def after_last_import(source: str, lines: str) -> str:
    """After the last plain `import` that comes before anything is computed."""
    at = 0
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            at = node.end_lineno or at
        elif at and "rand" in ast.unparse(node):
            break
    old = source.split("\n")
    return "\n".join([*old[:at], "", lines, *old[at:]])


def with_import(source: str, module: str) -> str:
    tree = ast.parse(source)
    top = tree.body[: opening(tree)]
    return source if any(module in bound(node) for node in top) else after_imports(source, f"import {module}")


def with_setting(source: str, setting: str) -> str:
    """A line that configures torch, before the program's own work."""
    source = with_import(source, "torch")
    return after_imports(source, f"import torch._inductor.config\n{setting}" if "._inductor." in setting else setting)


def opening(tree: ast.Module) -> int:
    """How many statements at the top only import, or prepare for an import."""
    return _opening(tree, after_imports=True)


def _opening(tree: ast.Module, after_imports: bool) -> int:
    count = 1 if ast.get_docstring(tree) is not None else 0
    for index, node in enumerate(tree.body[count:], start=count):
        is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
        if is_future or (after_imports and isinstance(node, ast.Import | ast.ImportFrom)):
            count = index + 1
        elif not (after_imports and _is_set_up(node)):
            break
    return count


def _is_set_up(node: ast.stmt) -> bool:
    """Variables that must be set before torch is imported."""
    return isinstance(node, ast.Assign | ast.Expr) and ast.unparse(node).startswith(("os.environ", "sys.path"))


def _insert(source: str, lines: str, after_imports: bool) -> str:
    tree = ast.parse(source)
    count = _opening(tree, after_imports)
    at = tree.body[count - 1].end_lineno or 0 if count else 0
    old = (source if source.endswith("\n") else source + "\n").split("\n")
    return "\n".join([*old[:at], lines.removesuffix("\n"), *old[at:]])
