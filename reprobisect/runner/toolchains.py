"""The compilers and the CUDA toolkit that the user's variables name, which may lie outside the system's folders."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

_COMPILERS = ("CC", "CXX")
# Not the whole prefix, which may be a conda installation or ~/.local, with the user's settings and data.
_PARTS = ("bin", "lib", "lib64", "libexec", "include", "nvvm", "targets", "extras", "*-linux*")
_MOST_LINKS = 10


def variables() -> dict[str, str]:
    """With each compiler by its whole path, since the sandbox has a PATH of its own."""
    found = {name: _located(os.environ[name]) for name in _COMPILERS if os.environ.get(name)}
    if toolkit := os.environ.get("CUDA_HOME"):
        found["CUDA_HOME"] = os.path.abspath(toolkit)
    return found


def folders() -> Iterator[Path]:
    """What must be readable for them to work."""
    for name, value in variables().items():
        if name in _COMPILERS:
            yield from needed_by(Path(value))
        else:
            yield from _parts_of(Path(value))


def needed_by(compiler: Path) -> Iterator[Path]:
    if compiler.is_absolute() and compiler.is_file():
        for link in (*links_from(compiler), compiler.resolve()):
            yield link
            if link.parent.name == "bin":
                yield from _parts_of(link.parent.parent)


def links_from(link: Path) -> Iterator[Path]:
    """The path, and each that it leads through."""
    for _ in range(_MOST_LINKS):
        yield link
        if not link.is_symlink():
            return
        link = Path(os.path.normpath(link.parent / link.readlink()))


def _located(compiler: str) -> str:
    found = shutil.which(compiler)
    return os.path.abspath(found) if found else compiler


def _parts_of(prefix: Path) -> Iterator[Path]:
    """None of the home folder itself, whose `bin` and `lib` are the user's own."""
    if not Path.home().resolve().is_relative_to(prefix.resolve()):
        for place in dict.fromkeys([prefix, prefix.resolve()]):
            yield from (folder for pattern in _PARTS for folder in place.glob(pattern) if folder.is_dir())
