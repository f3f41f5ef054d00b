"""The source of the guest's harness, a definition at a time."""

import ast
import re
from functools import cache
from pathlib import Path

from reprobisect.rewrite import names
from reprobisect.rewrite.parsed import parses

_FOLDER = Path(__file__).parent.parent / "guest" / "harness"


@cache
def _definitions() -> dict[str, tuple[str, set[str]]]:
    """The text of each, and the names that it reads. What others build on comes first."""
    found = {}
    for path in sorted(_FOLDER.glob("*.py")):
        source = re.sub(r"  # (?:type: ignore|noqa: )\S*", "", path.read_text())
        for node in ast.parse(source).body:
            if not isinstance(node, ast.ImportFrom | ast.Expr):
                found[next(iter(names.bound(node)))] = ast.get_source_segment(source, node) or "", names.read(node)
    return found


@cache
def needed_by(code: str) -> str:
    """The definitions that the code reads, and those that they read in turn."""
    definitions, wanted = _definitions(), names.read_in(code)
    while more := {name for known in wanted & definitions.keys() for name in definitions[known][1]} - wanted:
        wanted |= more
    return "".join(f"{text}\n\n\n" for name, (text, _) in definitions.items() if name in wanted)


def left_out_of(script: str) -> str:
    """The script without the definitions that were put into it, for a reader who has little room."""
    tree = parses(script) or ast.Module([], [])
    ours = (node for node in tree.body if not _definitions().keys().isdisjoint(names.bound(node)))
    gone = {line for node in ours for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    return "\n".join(line for number, line in enumerate(script.split("\n"), start=1) if number not in gone)
