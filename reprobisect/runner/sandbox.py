"""The command line and variables of a contained interpreter."""

import os
import shutil
import site
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from reprobisect.model import Environment
from reprobisect.model.text import one_line
from reprobisect.runner.gpu_devices import gpu_devices

GUEST = Path(__file__).resolve().parent.parent / "guest"
USER = "reprobisect"

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system")
_SYSTEM_SETTINGS = ("ld.so.cache", "ld.so.conf", "ld.so.conf.d", "alternatives", "localtime", "fonts")
_NETWORK_SETTINGS = ("resolv.conf", "hosts", "nsswitch.conf", "ssl/certs", "pki/tls/certs", "pki/ca-trust")
_GPU_FOLDERS = ("/sys/bus/pci", "/sys/devices", "/sys/module", "/sys/class/drm")
_INHERITED = ("CC", "CXX", "CUDA_HOME", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE")
_ISOLATION = ("--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


@cache
def sandbox_problem() -> str | None:
    """Why bubblewrap does not work here, with the remedy; None if it does."""
    if sys.platform != "linux":
        return "there is no bubblewrap outside Linux; use a Linux machine or VM for reports that you do not trust"
    if shutil.which("bwrap") is None:
        return "bubblewrap is not installed; install it (`sudo apt-get install bubblewrap`)"
    trial = ["bwrap", *_ISOLATION, *_read_only(*_SYSTEM), "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"]
    done = subprocess.run(trial, capture_output=True, errors="replace", check=False)
    if done.returncode == 0:
        return None
    return (
        f"bubblewrap cannot start ({one_line(done.stderr, 120)}); allow user namespaces "
        "(on Ubuntu 24.04: `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`)"
    )


@dataclass(frozen=True)
class Sandbox:
    enabled: bool
    gpu: bool = False
    network: bool = False
    shared: tuple[Path, ...] = ()
    """Files and folders that the program may read, each also linked into its working folder."""
    readable: tuple[Path, ...] = ()
    """More of them, which are not linked."""

    def command(self, environment: Environment, scratch: Path, instead: Sequence[str] = ()) -> list[str]:
        """For the guest, or for another program `instead`."""
        python = list(instead) or [str(environment.executable), str(GUEST / "main.py")]
        if not self.enabled:
            return python
        return [
            str(shutil.which("bwrap")),
            *_ISOLATION,
            *("--hostname", "localhost"),
            *_read_only(*_SYSTEM, *(f"/etc/{name}" for name in _SYSTEM_SETTINGS)),
            *("--proc", "/proc", "--dev", "/dev"),
            # Shared memory lies in the scratch folder too, so that the disk limit counts it.
            *("--bind", str(scratch / "tmp"), "/tmp", "--bind", str(scratch / "shm"), "/dev/shm"),
            *self._identity(scratch),
            *(("--share-net", *_read_only(*(f"/etc/{name}" for name in _NETWORK_SETTINGS))) if self.network else ()),
            *(_gpu_mounts() if self.gpu else ()),
            *_read_only(*_outermost([GUEST, *_folders(environment), *self.shared, *self.readable])),
            *_overlay_mounts(environment),
            *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/tmp"),
            *python,
        ]

    def _identity(self, scratch: Path) -> Iterator[str]:
        """The host's own lists would tell who uses it."""
        files = {"passwd": f"{USER}:x:{os.getuid()}:{os.getgid()}::/tmp/home:/bin/sh\n"}
        if not self.network:
            files["hosts"] = "127.0.0.1 localhost\n"
        for name, text in files.items():
            (scratch / name).write_text(text)
            yield from ("--ro-bind", str(scratch / name), f"/etc/{name}")

    def variables(self, environment: Environment, scratch: Path) -> dict[str, str]:
        temporary = "/tmp" if self.enabled else str(scratch / "tmp")
        tools = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin" if self.enabled else os.environ.get("PATH", "")
        variables = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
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
        if environment.overlay and not (self.enabled and environment.overlay_covers):
            variables["PYTHONPATH"] = str(environment.overlay)
        if environment.home is None:
            variables["PYTHONUSERBASE"] = site.getuserbase()
        if self.enabled and not self.network:
            variables |= {"GLOO_SOCKET_IFNAME": "lo", "HF_HUB_OFFLINE": "1"}
        return variables


def _read_only(*paths: str | Path) -> Iterator[str]:
    for path in paths:
        yield from ("--ro-bind-try", str(path), str(path))


def _overlay_mounts(environment: Environment) -> Iterator[str]:
    if environment.overlay and environment.overlay_covers:
        for path in (path for path in environment.overlay.iterdir() if not path.is_symlink()):
            yield from ("--ro-bind", str(path), str(environment.overlay_covers / path.name))


def _gpu_mounts() -> Iterator[str]:
    yield from _read_only(*_GPU_FOLDERS)
    for device in gpu_devices():
        yield from ("--dev-bind-try", str(device), str(device))


def _folders(environment: Environment) -> Iterator[Path]:
    yield from environment.folders
    yield from filter(None, [environment.overlay])
    link = environment.executable
    for _ in range(10):
        yield link
        if not link.is_symlink():
            return
        link = Path(os.path.normpath(link.parent / link.readlink()))


def _outermost(paths: list[Path]) -> list[Path]:
    """Without those that another mount already shows, or that would show the whole home folder."""
    safe = {path for path in paths if not Path.home().is_relative_to(path)}
    shown = safe | set(map(Path, _SYSTEM))
    return sorted(path for path in safe if shown.isdisjoint(path.parents) and str(path) not in _SYSTEM)
