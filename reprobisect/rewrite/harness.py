"""Pasting the guest's harness above a program, so that its subject runs in a chosen mode."""

import ast
import re
from functools import cache
from pathlib import Path

from reprobisect.model import CELL_SET_UP, Mode
from reprobisect.rewrite import modes, names
from reprobisect.rewrite.parsed import Parsed

ENTERED, RAN, NOT_COMPARED = "[cell] entered", "[cell] ran", "[cell] not compared: "
DIFFERS = "differs from eager's"
_PROGRAM_FOLLOWS = "# The report's program follows.\n"
_HARNESS = Path(__file__).parent.parent / "guest" / "harness.py"


@cache
def _definitions() -> dict[str, str]:
    source = re.sub(r"  # type: ignore\S*", "", _HARNESS.read_text())
    nodes = ast.parse(source).body[1:]
    return {next(iter(names.bound(node))): ast.get_source_segment(source, node) or "" for node in nodes}


def with_harness(
    redirected: str, mode: str, *, compare: bool, as_reported: bool = False, against_cpu: bool = False
) -> str:
    """`redirected` has had its sites sent to `_site_<form>`."""
    cell = f'_cell = _Cell("{mode}", compare={compare}, as_reported={as_reported}, against_cpu={against_cpu})'
    forms = sorted(set(re.findall(r"\b_site_(\w+)", redirected)))
    set_up = "\n".join([cell, *(f"_site_{form} = _cell.{form}" for form in forms)])
    top = "\n\n\n".join([*_definitions().values(), set_up, _PROGRAM_FOLLOWS])
    return f"{names.prepend(redirected, top).rstrip()}\n\n_cell.finish()\n"


def mode_of(source: str) -> str | None:
    """The mode of a program that is under the harness."""
    found = CELL_SET_UP.search(source)
    return found[1] if found and _PROGRAM_FOLLOWS in source else None


def without_harness(source: str) -> str:
    """The redirected program again."""
    if not mode_of(source):
        return source
    above, _, program = source.partition(_PROGRAM_FOLLOWS)
    futures = "".join(re.findall(r"(?m)^from __future__ .*\n", above))
    return futures + program.removesuffix("_cell.finish()\n")


def as_plain(redirected: str, mode: str | None) -> str:
    """With torch's own entry point in place of the harness's, where the mode has one that wraps."""
    entry = {"compile": "torch.compile", "script": "torch.jit.script"}.get(mode or "")
    return names.with_import(redirected.replace("_site_wraps", entry), "torch") if entry else redirected


def with_backend(program: Parsed, backend: str) -> str:
    """As `modes.with_backend`, also where it is the harness that compiles."""
    if not mode_of(program.source):
        return modes.with_backend(program, backend)
    return program.source.replace(
        "torch.compile(subject, **own)",
        f'torch.compile(subject, **dict(own, backend="{backend}", mode=None, options=None))',
    )


def requiring_engine(program: Parsed) -> str:
    """A Torch-TensorRT program that cannot pass without having built an engine."""
    sites = [site for site in modes.find_sites(program) if site.mode == Mode.TENSORRT]
    if not sites or "_require_engine" in program.source:
        return program.source
    direct = [
        site.call
        for site in sites
        if site.form == "converts" and site.call and "torch_compile" not in program.text(site.call)
    ]
    source = program.edited(edit for call in direct for edit in program.surround(call, "_require_engine(", ")"))
    needed = [_definitions()[name] for name in ("_typing", "_Any", "NotExercised", "_require_engine")]
    return names.after_imports(source, "\n\n\n".join(needed) + "\n\n") + ("" if direct else "_require_engine()\n")
