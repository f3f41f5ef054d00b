"""The device files through which a program reaches the GPU."""

import contextlib
import shutil
import subprocess
from pathlib import Path

DEVICES = Path("/dev")


def gpu_devices() -> list[Path]:
    """CUDA makes `nvidia-uvm` on first use, with a setuid helper that cannot work in a sandbox. So it is made here."""
    if _lacks_uvm() and (helper := shutil.which("nvidia-modprobe")):
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            subprocess.run([helper, "-u", "-c=0"], capture_output=True, timeout=20, check=False)
    return sorted([*DEVICES.glob("nvidia*"), *DEVICES.glob("dxg")])


def gpu_devices_problem() -> str | None:
    """Why CUDA cannot start in the sandbox, with the remedy; None if it can."""
    gpu_devices()
    if not _lacks_uvm():
        return None
    return (
        f"{DEVICES}/nvidia-uvm is missing, so CUDA cannot start in the sandbox; "
        "install nvidia-modprobe, or run any CUDA program once after each boot"
    )


def _lacks_uvm() -> bool:
    """WSL has `dxg` in place of all NVIDIA's devices."""
    return not any((DEVICES / name).exists() for name in ("nvidia-uvm", "dxg"))
