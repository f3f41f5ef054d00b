"""The NVIDIA GPU that programs will get, if there is one, and the builds that run on it."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

Dotted = tuple[int, int]


class _Kernels(NamedTuple):
    """The compute capabilities that PyTorch builds kernels for, from one version of CUDA on."""

    cuda: Dotted
    lowest: Dotted
    highest: Dotted


_KERNELS = (
    # These also hold PTX, which later GPUs compile. Some cu128 releases still ran on 7.0, as cu126 always does.
    _Kernels(cuda=(12, 8), lowest=(7, 5), highest=(99, 9)),
    _Kernels(cuda=(12, 0), lowest=(5, 0), highest=(9, 9)),
    _Kernels(cuda=(11, 8), lowest=(3, 7), highest=(9, 9)),
    _Kernels(cuda=(11, 0), lowest=(3, 7), highest=(8, 9)),
    _Kernels(cuda=(0, 0), lowest=(3, 7), highest=(7, 9)),
)


class Gpu(Struct, frozen=True):
    name: str
    cuda: Dotted
    """The newest CUDA that the driver supports."""
    capability: Dotted | None = None
    """None where the driver is too old to tell."""

    def variants(self, offered: Iterable[str]) -> list[str]:
        """The index variants (`cu126`) that can run here, best first.

        A driver also runs later minor versions of its own major one, but then cannot compile their PTX.
        """
        named = {(int(name[2:-1]), int(name[-1])): name for name in offered if re.fullmatch(r"cu\d{2,3}", name)}
        cudas = [cuda for cuda in named if self._has_kernels_in(cuda)]
        supported = sorted((cuda for cuda in cudas if cuda <= self.cuda), reverse=True)
        compatible = sorted(cuda for cuda in cudas if cuda > self.cuda and cuda[0] == self.cuda[0])
        same_major = [cuda for cuda in supported if cuda[0] == self.cuda[0]]
        return [named[cuda] for cuda in (*same_major, *compatible, *supported[len(same_major) :])]

    def _has_kernels_in(self, cuda: Dotted) -> bool:
        kernels = next(row for row in _KERNELS if cuda >= row.cuda)
        return self.capability is None or kernels.lowest <= self.capability <= kernels.highest


class _Card(NamedTuple):
    uuid: str
    name: str
    capability: Dotted | None


def find_gpu() -> Gpu | None:
    """The one that CUDA will call device 0. nvidia-smi itself pays no heed to CUDA_VISIBLE_DEVICES."""
    report = _nvidia_smi("-q")
    cuda = re.search(r"CUDA (?:UMD )?Version\s*: (\d+)\.(\d+)", report)
    card = _first_visible(_cards(report)) if cuda else None
    return Gpu(card.name, (int(cuda[1]), int(cuda[2])), card.capability) if cuda and card else None


def _cards(report: str) -> list[_Card]:
    names = re.findall(r"Product Name\s*: (.*\S)", report)
    uuids = re.findall(r"GPU UUID\s*: (\S+)", report)
    # Old drivers refuse this field, and some cards answer "[N/A]".
    answers = _nvidia_smi("--query-gpu=compute_cap", "--format=csv,noheader").splitlines()
    cards = []
    for number, name in enumerate(names):
        found = re.fullmatch(r"(\d+)\.(\d+)", answers[number].strip()) if number < len(answers) else None
        uuid = uuids[number] if number < len(uuids) else ""
        cards.append(_Card(uuid, name, (int(found[1]), int(found[2])) if found else None))
    return cards


def _first_visible(cards: list[_Card]) -> _Card | None:
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        # CUDA puts the fastest first.
        return max(cards, key=lambda card: card.capability or (0, 0), default=None)
    # CUDA stops reading at an entry that names no device, so an empty value or -1 hides them all.
    first = chosen.partition(",")[0].strip()
    if first.startswith("GPU-"):
        return next((card for card in cards if card.uuid.startswith(first)), None)
    if first.startswith("MIG-"):
        return next(iter(cards), None)
    return dict(enumerate(cards)).get(int(first)) if first.isdecimal() else None


def _nvidia_smi(*arguments: str) -> str:
    """Empty if there is no such tool, or if it fails."""
    tool = shutil.which("nvidia-smi") or shutil.which("/usr/lib/wsl/lib/nvidia-smi")
    if tool is None:
        return ""
    try:
        return subprocess.run([tool, *arguments], capture_output=True, errors="replace", timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""
