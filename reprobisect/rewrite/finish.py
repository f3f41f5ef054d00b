"""The last touches on a program that leaves the tool."""

import ast
import re
import subprocess
from collections.abc import Callable

from reprobisect.model import Environment, Failure, Kind, exit_guard
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line
from reprobisect.rewrite.repro import Repro, indented

_ENDS_BY_EXITING = re.compile(
    r"\b(?:_?exit|quit|SystemExit|(?:unit|py)test\.main|run_tests|absl|click|typer|fire|hydra)\b"
)
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
HEADER_LINES = 3


def formatted(source: str) -> str:
    from ruff.__main__ import find_ruff_bin

    command = [find_ruff_bin(), "format", "--isolated", "--no-cache", "--line-length=110", "--target-version=py37", "-"]
    done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8", check=False)
    return done.stdout if done.returncode == 0 else source


def _noticing_an_early_exit(repro: Repro) -> Repro:
    """Otherwise a library that calls `sys.exit()` would skip the check, and leave with the status of a pass."""
    source = repro.source
    may_exit = _ENDS_BY_EXITING.search(source) or (repro.in_mode and "export" in source)
    body = ast.parse(source).body
    start = max((node.end_lineno or 0 for node in body if isinstance(node, _DEFINITIONS)), default=0)
    first = next((node.lineno - 1 for node in body if node.lineno > start), None)
    if may_exit or first is None:
        return repro
    lines = source.rstrip("\n").split("\n")
    return repro.with_source(
        "\n".join([*lines[:first], "try:", *indented(source, lines)[first:], *exit_guard.HANDLER, ""])
    )


def standalone(repro: Repro, failure: Failure, environment: Environment, around: Callable[[str], str] = str) -> str:
    """With a header that says what to expect."""
    if failure.kind is Kind.MISMATCH or any(isinstance(node, ast.Assert) for node in ast.parse(repro.source).body):
        repro = _noticing_an_early_exit(repro)
    repro = replace(repro, ends_threads=failure.leaves_threads)
    # A comment on the first two lines could declare an encoding, so the program's words come third.
    header = f"# Fails on {one_line(environment.full_label, 90)}.\n#\n"
    if failure.effect and failure.effect.needs_two_builds:
        header = f"# Measured on {one_line(environment.full_label, 90)}.\n"
        header += "# It only prints its measure. `reprobisect check` compares that with the result.json beside it.\n"
    return f"{header}# {one_line(str(failure), 108)}\n{around(repro.render())}"
