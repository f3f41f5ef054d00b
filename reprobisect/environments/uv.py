"""Calling uv, and reading its errors."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from reprobisect.environments.errors import InstallFailed, Unavailable
from reprobisect.environments.processes import call
from reprobisect.model import Budget, UserError
from reprobisect.model.text import one_line


class Uv:
    def __init__(self, cache: Path, budget: Budget) -> None:
        self._budget = budget
        # A cache of our own, beside the environments: they share its files, and evicting one can free them.
        self._variables = {
            "UV_CACHE_DIR": str(cache / "uv"),
            "UV_PYTHON_INSTALL_DIR": str(cache / "pythons"),
            "UV_LINK_MODE": "hardlink",
            # Some of TensorRT's source packages would run pip to install their libraries, where nobody finds them.
            "NVIDIA_TENSORRT_DISABLE_INTERNAL_PIP": "1",
        }

    def __call__(self, *arguments: str | Path, keep_open: Sequence[int] = ()) -> subprocess.CompletedProcess[str]:
        command = [find_uv_bin(), "--color", "never", "--no-progress", *arguments]
        return call(command, self._budget, self._variables, keep_open)


def explain(done: subprocess.CompletedProcess[str], what: str) -> UserError:
    errors = done.stderr[max(done.stderr.find("error:"), done.stderr.find("×"), 0) :]
    reason = one_line(re.sub(r"[×│├╰─▶]|error:|cause:|Caused by:", " ", errors), 400)
    if "No space left" in done.stderr or "quota exceeded" in done.stderr:
        return InstallFailed(f"the disk filled up while installing {what}; free some space or move REPROBISECT_CACHE")
    if "No solution found" in done.stderr:
        return Unavailable(f"{what} cannot be installed from wheels: {reason}")
    if stub := re.search(r"Failed to (?:download and )?build `(tensorrt[\w-]*)", done.stderr):
        return InstallFailed(
            f"installing {what} stopped at {stub[1]}, which PyPI leaves to NVIDIA's own index; "
            "check that pypi.nvidia.com is in reach, or add a mirror of it to pip's extra-index-url"
        )
    return InstallFailed(f"installing {what} failed; check the network and try again: {reason}")
