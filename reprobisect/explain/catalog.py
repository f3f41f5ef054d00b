"""The explanations, read from their files in the guest. They import torch, so the host cannot import them."""

import ast
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from msgspec import Struct

from reprobisect.explain.changes import Change
from reprobisect.model import codec

_FOLDER = Path(__file__).parent.parent / "guest" / "explanations"


class Explanation(Struct, frozen=True):
    name: str
    mechanism: str
    experiment: str
    link: str
    changes: tuple[Change, ...]
    functions: Mapping[str, str]
    """The source of each, by its name."""


@cache
def explanations() -> dict[str, Explanation]:
    return {path.stem: _read(path) for path in sorted(_FOLDER.glob("[a-z]*.py"))}


def _read(path: Path) -> Explanation:
    tree = ast.parse(path.read_bytes())
    values = {ast.unparse(node.targets[0]): node.value for node in tree.body if isinstance(node, ast.Assign)}
    experiment, link, changes = (ast.literal_eval(values[name]) for name in ("EXPERIMENT", "DOCUMENTED_AT", "CHANGES"))
    return Explanation(
        path.stem,
        ast.get_docstring(tree) or "",
        experiment,
        link,
        codec.decode(tuple[Change, ...], changes),
        {node.name: _without_annotations(node) for node in tree.body if isinstance(node, ast.FunctionDef)},
    )


def _without_annotations(function: ast.FunctionDef) -> str:
    function.returns = None
    for node in ast.walk(function):
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(function)
