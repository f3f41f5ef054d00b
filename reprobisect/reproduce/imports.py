"""The imports that a program lacks and that only the package itself can name."""

import ast
import re

from reprobisect.model import Environment, Missing, Program
from reprobisect.model.copying import replace
from reprobisect.rewrite import names
from reprobisect.runner import Runner

# `model`, `run` and `Net` are the reporter's own, whatever the package has of that name.
_DISTINCTIVE = re.compile(r"\w*(?:[a-z\d]_[a-z]|[a-z][A-Z\d]|[A-Z]{2})\w*|[a-zA-Z]{9,}")
_MOST_NAMES = 20


def from_the_package(program: Program, runner: Runner, environment: Environment) -> Program:
    """Unchanged unless that makes it whole."""
    if program.gap is None or program.gap.what is not Missing.NAMES:
        return program
    tree = ast.parse(program.source)
    missing = names.undefined(tree)
    if len(missing) > _MOST_NAMES or not set(missing) <= _used_as_api(tree):
        return program
    given = {"package": environment.package.replace("-", "_"), "names": missing}
    notes = runner.run("", environment, probe="exports", given=given).notes
    found = {note.get("name"): str(note.get("module")) for note in notes}
    if not all(name in found and re.fullmatch(r"[\w.]+", found[name]) for name in missing):
        return program
    lines = [f"from {found[name]} import {name}" for name in missing]
    repair = f"added {', '.join(f'`{line}`' for line in lines)}"
    return replace(program.mended(names.after_imports(program.source, "\n".join(lines)), repair), gap=None)


def _used_as_api(tree: ast.Module) -> set[str]:
    """Called, derived from, or looked into. What is only passed around is more likely data."""
    used: list[ast.expr] = []
    for node in ast.walk(tree):
        used += [*getattr(node, "bases", ()), *getattr(node, "decorator_list", ())]
        used += [node.func] if isinstance(node, ast.Call) else []
    every = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    called = {node.id for node in used if isinstance(node, ast.Name)}
    return {name for name in every if (name in called and _DISTINCTIVE.fullmatch(name)) or _is_a_class(name)}


def _is_a_class(name: str) -> bool:
    return name[0].isupper() and len(name) > 3 and not name.isupper() and name not in ("Model", "Module", "Config")
