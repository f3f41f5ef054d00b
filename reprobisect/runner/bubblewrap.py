"""Containment by namespaces: the program gets a file system, a network and a list of processes of its own."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from reprobisect.model.text import one_line
from reprobisect.runner.view import SYSTEM, USER, View

_ISOLATION = ("--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--cap-drop", "ALL")


@cache
def problem() -> str | None:
    """Why it does not work here, with the remedy; None if it does."""
    if shutil.which("bwrap") is None:
        return "bubblewrap is not installed (`sudo apt-get install bubblewrap`)"
    trial = ["bwrap", *_ISOLATION, *_read_only(*SYSTEM), "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"]
    done = subprocess.run(trial, capture_output=True, errors="replace", check=False)
    if done.returncode == 0:
        return None
    return (
        f"bubblewrap cannot start ({one_line(done.stderr, 120)}; on Ubuntu 24.04, "
        "`sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0` allows it)"
    )


def command(view: View) -> list[str]:
    """What goes before the program's own command."""
    return [
        str(shutil.which("bwrap")),
        *_ISOLATION,
        *("--hostname", "localhost", "--proc", "/proc", "--dev", "/dev"),
        # Shared memory lies in the scratch folder too, so that the disk limit counts it.
        *("--bind", str(view.scratch / "tmp"), "/tmp", "--bind", str(view.scratch / "shm"), "/dev/shm"),
        *_identity(view),
        *(["--share-net"] if view.network else []),
        *_read_only(*view.readable),
        *(word for device in map(str, view.devices) for word in ("--dev-bind-try", device, device)),
        *(word for path, place in view.laid_over for word in ("--ro-bind", str(path), str(place))),
        *("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/tmp"),
    ]


def _identity(view: View) -> Iterator[str]:
    """The host's own lists would tell who uses it."""
    files = {"passwd": f"{USER}:x:{os.getuid()}:{os.getgid()}::/tmp/home:/bin/sh\n"}
    if not view.network:
        files["hosts"] = "127.0.0.1 localhost\n"
    for name, text in files.items():
        (view.scratch / name).write_text(text)
        yield from ("--ro-bind", str(view.scratch / name), f"/etc/{name}")


def _read_only(*paths: str | Path) -> Iterator[str]:
    for path in paths:
        yield from ("--ro-bind-try", str(path), str(path))
