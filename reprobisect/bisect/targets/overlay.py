"""A wheel with some of its files exchanged, made without touching the cached environment."""

import contextlib
import glob
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from reprobisect.bisect.installed import Installed
from reprobisect.environments import Unavailable
from reprobisect.model import Environment, Memo
from reprobisect.model.copying import replace

Files = Mapping[str, bytes | None]
"""By their paths in a wheel. None deletes one."""


class Overlay(Struct, frozen=True, dict=True):
    label: str
    wheel: Environment
    installed: Installed
    """What is copied: the wheel's own package, or another build's."""
    files: Files
    new_folder: Callable[[], Path]
    commit: str | None = None

    @cached_property
    def key(self) -> str:
        return Memo.key(str(self.wheel.executable), str(self.installed.site), sorted(self.files.items()))

    @contextlib.contextmanager
    def environment(self) -> Iterator[Environment]:
        folder, site = self.new_folder(), self.installed.site
        try:
            self._fill(folder)
            is_in_place = site in self.wheel.folders and all((site / path.name).exists() for path in folder.iterdir())
            _link_native_neighbours(site, folder)
            yield replace(
                self.wheel,
                overlay=folder,
                overlay_covers=site if is_in_place else None,
                commit=self.commit,
                overlay_is_python=is_in_place and all(name.endswith(".py") for name in self.files),
            )
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _fill(self, folder: Path) -> None:
        for name in self.installed.names:
            source = self.installed.site / name
            if source.is_dir():
                shutil.copytree(source, folder / name, symlinks=True, copy_function=_link_or_copy)
            else:
                _link_or_copy(str(source), str(folder / name))
        for name, content in self.files.items():
            write_inside(folder, name, content)
        for name in (name for name, content in self.files.items() if content is None and name.endswith("/__init__.py")):
            if "/" in str(Path(name).parent) and not any((folder / name).parent.rglob("*.py")):
                shutil.rmtree((folder / name).parent, ignore_errors=True)  # An empty folder would still import.


def write_inside(folder: Path, name: str, content: bytes | None) -> None:
    """Raises Unavailable where a link would lead out of the folder, or a file and a folder want one name."""
    path = folder / name
    if not path.parent.resolve().is_relative_to(folder.resolve()):
        raise Unavailable(f"{name} lies behind a link, outside the copy")
    try:
        # Unlinked first: the old file may also be the cached environment's.
        for stale in (path, *path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*.pyc")):
            stale.unlink(missing_ok=True)
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except (IsADirectoryError, NotADirectoryError, FileExistsError):
        raise Unavailable(f"{name} would be both a file and a folder") from None


def _link_native_neighbours(site: Path, folder: Path) -> None:
    """Native libraries find each other by paths relative to themselves."""
    for neighbour in site.iterdir():
        if neighbour.name == "nvidia" or neighbour.name.endswith((".libs", "parselt")):
            (folder / neighbour.name).symlink_to(neighbour)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
