"""Compiling an environment's Python files ahead of its runs."""

import contextlib
from functools import cache
from pathlib import Path

from reprobisect.environments.processes import call
from reprobisect.model import Budget, Environment

_NEVER_IMPORTED = r"/site-packages/(.*/)?(tests|benchmarks|_internal/distributed|opinfo)/"


def compile_bytecode(folder: Path, budget: Budget, jobs: int) -> None:
    """Runs see the environment read-only. Its packages' own tests would double the time, and are never imported."""
    done = folder / "has-bytecode"
    if not done.exists():
        _compile(folder / "bin" / "python", folder / "lib", budget, jobs)
        with contextlib.suppress(OSError):
            done.touch()


@cache
def compile_overlay(environment: Environment, budget: Budget) -> None:
    """Its exchanged files would be compiled by every run, which a measurement would take for their cost."""
    if environment.overlay:
        _compile(environment.executable, environment.overlay, budget, jobs=1)


def _compile(python: Path, folder: Path, budget: Budget, jobs: int) -> None:
    # The status is ignored: some packages ship templates and other files that do not compile.
    call([python, "-I", "-m", "compileall", "-qq", f"-j{jobs}", "-x", _NEVER_IMPORTED, folder], budget)
