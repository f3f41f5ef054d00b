"""The last touches on a program that leaves the tool."""

import subprocess
from collections.abc import Callable
from dataclasses import replace

from ruff.__main__ import find_ruff_bin

from reprobisect.model import Environment, Failure, Kind
from reprobisect.model.text import one_line
from reprobisect.rewrite import names
from reprobisect.rewrite.repro import Repro


def formatted(source: str) -> str:
    command = [find_ruff_bin(), "format", "--isolated", "--no-cache", "--line-length=110", "--target-version=py37", "-"]
    done = subprocess.run(command, input=source, capture_output=True, encoding="utf-8", check=False)
    return done.stdout if done.returncode == 0 else source


def standalone(
    repro: Repro, failure: Failure, environment: Environment, timeout: float, around: Callable[[str], str] = str
) -> str:
    """With a header that says what to expect, and a watchdog so that a hang ends."""
    if failure.kind is Kind.HANG and not names.has_watchdog(repro.source):
        repro = replace(repro, watchdog=timeout)
    repro = replace(repro, ends_threads=failure.leaves_threads)
    # A comment on the first two lines could declare an encoding, so the program's words come third.
    header = f"# Fails on {one_line(environment.full_label, 90)}.\n#\n"
    if failure.effect and failure.effect.needs_two_builds:
        header = f"# Measured on {one_line(environment.full_label, 90)}.\n"
        header += "# It only prints its measure. `reprobisect check` compares that with the result.json beside it.\n"
    return f"{header}# {one_line(str(failure), 108)}\n{around(repro.render())}"
