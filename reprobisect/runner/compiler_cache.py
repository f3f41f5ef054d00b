"""A head start for Inductor, whose first compilation spends most of its time on headers and on probing the CPU.

Only our own program ever writes the stored cache. Each worker gets a copy, which dies with it.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path

from reprobisect.runner.sandbox import USER

_IN_SCRATCH = Path("tmp") / f"torchinductor_{USER}"


class CompilerCache:
    def __init__(self, environment_home: Path) -> None:
        self._stored = environment_home / "inductor-cache"
        self._used_before = environment_home / "has-compiled"

    def is_worth_filling(self) -> bool:
        """Not for an environment's first compilation, which may well be its last."""
        worth = self._used_before.exists() and not self._stored.exists()
        self._used_before.touch()
        return worth

    def store(self, scratch: Path) -> None:
        draft = Path(tempfile.mkdtemp(dir=self._stored.parent))
        with contextlib.suppress(OSError):  # Nothing was compiled, or another process got there first.
            shutil.move(scratch / _IN_SCRATCH, draft / "cache")
            (draft / "cache").rename(self._stored)
        shutil.rmtree(draft, ignore_errors=True)
        self._stored.mkdir(exist_ok=True)

    def copy_to(self, scratch: Path) -> None:
        if self._stored.exists():
            shutil.copytree(self._stored, scratch / _IN_SCRATCH, symlinks=True)
