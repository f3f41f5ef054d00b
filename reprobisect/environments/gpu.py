"""The NVIDIA GPU, if there is one, and the builds that its driver can run."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Gpu:
    name: str
    cuda: tuple[int, int]
    """The newest CUDA that the driver supports."""

    def variants(self, offered: Iterable[str]) -> list[str]:
        """The index variants (`cu126`) that can run here, best first.

        A driver also runs later minor versions of its own major one, but then cannot compile their PTX.
        """
        cudas = {(int(name[2:-1]), int(name[-1])): name for name in offered if re.fullmatch(r"cu\d{2,3}", name)}
        supported = sorted((cuda for cuda in cudas if cuda <= self.cuda), reverse=True)
        compatible = sorted(cuda for cuda in cudas if cuda > self.cuda and cuda[0] == self.cuda[0])
        same_major = [cuda for cuda in supported if cuda[0] == self.cuda[0]]
        return [cudas[cuda] for cuda in (*same_major, *compatible, *supported[len(same_major) :])]


def find_gpu() -> Gpu | None:
    tool = shutil.which("nvidia-smi") or shutil.which("/usr/lib/wsl/lib/nvidia-smi")
    if tool is None:
        return None
    try:
        report = subprocess.run([tool, "-q"], capture_output=True, errors="replace", timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    name = re.search(r"Product Name\s*: (.+)", report)
    cuda = re.search(r"CUDA (?:UMD )?Version\s*: (\d+)\.(\d+)", report)
    return Gpu(name[1].strip(), (int(cuda[1]), int(cuda[2]))) if name and cuda else None
