"""The command line and variables of a contained interpreter."""

import os
import site
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from reprobisect.model import Containment, Environment
from reprobisect.runner import bubblewrap, landlock, toolchains
from reprobisect.runner.view import GUEST, USER, View

_INHERITED = ("CUDA_VISIBLE_DEVICES", "GLIBC_TUNABLES", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE")
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


def best_containment() -> tuple[Containment, str | None]:
    """With the reason why there is no better one."""
    if sys.platform != "linux":
        return Containment.NONE, "only Linux has one, so use a Linux machine or VM"
    if (no_bubblewrap := bubblewrap.problem()) is None:
        return Containment.BUBBLEWRAP, None
    if (no_landlock := landlock.problem()) is None:
        return Containment.LANDLOCK, no_bubblewrap
    return Containment.NONE, f"{no_bubblewrap}, and {no_landlock}"


class Sandbox(Struct, frozen=True):
    containment: Containment
    gpu: bool = False
    network: bool = False
    shared: tuple[Path, ...] = ()
    """Files and folders that the program may read, each also linked into its working folder."""
    readable: tuple[Path, ...] = ()
    """More of them, which are not linked."""

    def command(self, environment: Environment, scratch: Path, instead: Sequence[str] = ()) -> list[str]:
        """For the guest, or for another program `instead`."""
        program = list(instead) or [str(environment.executable), str(GUEST / "main.py")]
        if self.containment is Containment.NONE:
            return program
        view = View.of(environment, scratch, [*self.shared, *self.readable], self.gpu, self.network)
        if self.containment is Containment.LANDLOCK:
            return [*landlock.command(view, is_program=bool(instead)), *program]
        return [*bubblewrap.command(view), *program]

    def variables(self, environment: Environment, scratch: Path) -> dict[str, str]:
        has_mounts = self.containment is Containment.BUBBLEWRAP
        is_contained = self.containment is not Containment.NONE
        temporary = "/tmp" if has_mounts else str(scratch / "tmp")
        tools = _SYSTEM_PATH if is_contained else os.environ.get("PATH", "")
        variables = {name: os.environ[name] for name in _INHERITED if name in os.environ} | toolchains.variables()
        variables |= {
            "PATH": f"{environment.executable.parent}:{tools}",
            "HOME": f"{temporary}/home",
            "TMPDIR": temporary,
            "USER": USER,
            "LANG": "C.UTF-8",
            "PYTHONUTF8": "1",
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "MPLBACKEND": "Agg",
            # Otherwise Inductor starts a process for each core, and each imports torch.
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
        }
        if "CUDA_VISIBLE_DEVICES" in variables:
            # The build was chosen for the card that nvidia-smi gives that number, and CUDA's own order may differ.
            variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
        if environment.overlay and not (has_mounts and environment.overlay_covers):
            variables["PYTHONPATH"] = str(environment.overlay)
        if environment.home is None:
            variables["PYTHONUSERBASE"] = site.getuserbase()
        if is_contained and not self.network:
            variables |= {"GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"}
        if self.containment is Containment.LANDLOCK:
            variables |= landlock.variables(scratch)
        return variables
