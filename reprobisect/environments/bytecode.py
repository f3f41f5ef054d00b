"""Compiling an environment's Python files ahead of its runs."""

import contextlib
from pathlib import Path

from reprobisect.environments.processes import call
from reprobisect.model import Budget

_NEVER_IMPORTED = r"/site-packages/(.*/)?(tests|benchmarks|_internal/distributed|opinfo)/"


def compile_bytecode(folder: Path, budget: Budget, jobs: int) -> None:
    """Runs see the environment read-only. Its packages' own tests would double the time, and are never imported."""
    done = folder / "has-bytecode"
    if not done.exists():
        # The status is ignored: some packages ship templates and other files that do not compile.
        options = ["-qq", f"-j{jobs}", "-x", _NEVER_IMPORTED]
        call([folder / "bin" / "python", "-I", "-m", "compileall", *options, folder / "lib"], budget)
        with contextlib.suppress(OSError):
            done.touch()
