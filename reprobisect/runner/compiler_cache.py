"""A head start for Inductor, whose first compilation spends most of its time on headers and on probing the CPU.

Only our own program ever writes the stored cache. Each worker gets a copy, which dies with it.
"""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

from reprobisect.model import Environment, Memo
from reprobisect.runner.sandbox import USER
from reprobisect.runner.warm_up import INDUCTOR

_IN_SCRATCH = Path("tmp") / f"torchinductor_{USER}"
_PROBES_PASS = "vector-probes-pass"
# Each interpreter tries every vector instruction set anew, in a child that imports torch. Once is enough to know.
FILL = f"""
import contextlib
answers = []
with contextlib.suppress(ImportError, AttributeError):
    from torch._inductor.cpu_vec_isa import VecISA
    def check_build(self, code, check=VecISA.check_build):
        loads = check(self, code)
        answers.extend([loads] * (code == VecISA._avx_code))
        return loads
    VecISA.check_build = check_build
{INDUCTOR}
if answers and all(answers):
    open("/{_IN_SCRATCH}/{_PROBES_PASS}", "w").close()
"""
_KEPT_FOR_USERS_ENVIRONMENTS = 2
_MAY_BE_IN_USE_S = 3600


class CompilerCache:
    def __init__(self, environment: Environment, elsewhere: Path) -> None:
        """A user's own environment is never changed, so its cache lies under `elsewhere`."""
        home = environment.home or _folder_among(elsewhere, environment)
        self._stored = home / "inductor-cache"
        self._used_before = home / "has-compiled"

    def is_worth_filling(self, many_runs_follow: bool) -> bool:
        """Otherwise an environment's first compilation may well be its last."""
        worth = (many_runs_follow or self._used_before.exists()) and not self._stored.exists()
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
        try:
            shutil.copytree(self._stored, scratch / _IN_SCRATCH, symlinks=True)
        except OSError:  # There is none, or another command has just dropped it. Half a cache would be trusted.
            shutil.rmtree(scratch / _IN_SCRATCH, ignore_errors=True)


def known_to_inductor(scratch: Path) -> dict[str, str]:
    """The variables that spare Inductor what the copied cache has found out."""
    return {"TORCHINDUCTOR_VEC_ISA_OK": "1"} if (scratch / _IN_SCRATCH / _PROBES_PASS).exists() else {}


def _folder_among(parent: Path, environment: Environment) -> Path:
    folder = parent / Memo.key(str(environment.executable), environment.torch)[:16]
    folder.mkdir(parents=True, exist_ok=True)
    folder.touch()
    with contextlib.suppress(OSError):
        for stale in sorted(parent.iterdir(), key=lambda other: -other.stat().st_mtime)[_KEPT_FOR_USERS_ENVIRONMENTS:]:
            if time.time() - stale.stat().st_mtime > _MAY_BE_IN_USE_S:
                shutil.rmtree(stale)
    return folder
