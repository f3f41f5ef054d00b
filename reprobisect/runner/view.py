"""What a contained program gets of the machine, whichever means contains it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from reprobisect.model import Environment
from reprobisect.runner import toolchains
from reprobisect.runner.gpu_devices import gpu_devices

GUEST = Path(__file__).resolve().parent.parent / "guest"
USER = "reprobisect"
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system")
_SYSTEM_SETTINGS = ("ld.so.cache", "ld.so.conf", "ld.so.conf.d", "alternatives", "localtime", "fonts", "mime.types")
_NETWORK_SETTINGS = ("resolv.conf", "hosts", "nsswitch.conf", "ssl/certs", "pki/tls/certs", "pki/ca-trust")
_GPU_FOLDERS = ("/sys/bus/pci", "/sys/devices", "/sys/module", "/sys/class/drm")


class View(Struct, frozen=True):
    scratch: Path
    """Its folders `tmp` and `shm` are all that can be written."""
    readable: tuple[str, ...]
    devices: tuple[Path, ...] = ()
    network: bool = False
    laid_over: tuple[tuple[Path, Path], ...] = ()
    """Each package of an overlay, with the installed one that it stands in for."""

    @classmethod
    def of(cls, environment: Environment, scratch: Path, given: Sequence[Path], gpu: bool, network: bool) -> "View":
        settings = (*_SYSTEM_SETTINGS, *(_NETWORK_SETTINGS if network else ()))
        readable = (
            *SYSTEM,
            *(f"/etc/{name}" for name in settings),
            *(_GPU_FOLDERS if gpu else ()),
            *map(str, _outermost([GUEST, *_folders(environment), *toolchains.folders(), *given])),
        )
        devices = tuple(gpu_devices()) if gpu else ()
        return cls(scratch, readable, devices, network, tuple(_laid_over(environment)))


def _laid_over(environment: Environment) -> Iterator[tuple[Path, Path]]:
    if environment.overlay and environment.overlay_covers:
        for path in environment.overlay.iterdir():
            if not path.is_symlink():
                yield path, environment.overlay_covers / path.name


def _folders(environment: Environment) -> Iterator[Path]:
    yield from environment.folders
    yield from filter(None, [environment.overlay])
    named = environment.executable.parent.parent
    if named.resolve() in environment.folders:  # A virtual environment that is named through a link.
        yield named
    yield from toolchains.links_from(environment.executable)


def _outermost(paths: list[Path]) -> list[Path]:
    """Without those that another already shows, or that would show the whole home folder."""
    safe = {path for path in paths if not Path.home().is_relative_to(path)}
    shown = safe | set(map(Path, SYSTEM))
    return sorted(path for path in safe if shown.isdisjoint(path.parents) and str(path) not in SYSTEM)
