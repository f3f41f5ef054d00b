"""A head start for Inductor, whose first compilation spends most of its time on headers and on probing the CPU.

Only our own program ever writes the stored cache. Each worker gets a copy, which dies with it.
"""

import contextlib
import shutil
import tempfile
import time
from itertools import islice
from pathlib import Path

from reprobisect.model import Environment, Memo
from reprobisect.runner.view import USER
from reprobisect.runner.warm_up import INDUCTOR

_IN_SCRATCH = Path("tmp") / f"torchinductor_{USER}"
_PROBES_PASS = "vector-probes-pass"
# Each interpreter tries every vector instruction set anew, in a child that imports torch. Once is enough to know.
FILL = f"""
import contextlib, tempfile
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
    open(tempfile.gettempdir() + "/{_IN_SCRATCH.name}/{_PROBES_PASS}", "w").close()
"""
_MOST_KERNELS = 200
_LARGEST_KERNEL = 2 * 10**6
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


class Kernels:
    """The C++ kernels that one report's runs have built, so that a repeat or a graft need not build them again.

    Inductor names a kernel by its source and flags. Its cached graphs are not passed on: they would hide a graft.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def take_from(self, scratch: Path, environment: Environment) -> None:
        """The program has ended, but may have left links or pipes in the place of files."""
        if (kept := self._kept_for(environment)) is None:
            return
        cache = scratch.resolve() / _IN_SCRATCH
        with contextlib.suppress(OSError, RuntimeError):
            for kernel in islice(cache.glob("??/*.so"), _MOST_KERNELS):
                if kernel.resolve() == kernel and kernel.is_file() and kernel.stat().st_size < _LARGEST_KERNEL:
                    (kept / kernel.parent.name).mkdir(parents=True, exist_ok=True)
                    kernel.replace(kept / kernel.relative_to(cache))

    def copy_to(self, scratch: Path, environment: Environment) -> None:
        """Before anything runs there."""
        if (kept := self._kept_for(environment)) is None:
            return
        for kernel in islice(kept.glob("*/*"), _MOST_KERNELS):
            copy = scratch / _IN_SCRATCH / kernel.relative_to(kept)
            if not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(kernel, copy)

    def _kept_for(self, environment: Environment) -> Path | None:
        """None where the headers may differ from the wheel's, since a kernel's name does not cover them."""
        is_shared = environment.overlay is None or environment.overlay_is_python
        return self._folder / Memo.key(str(environment.executable)) if is_shared else None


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
