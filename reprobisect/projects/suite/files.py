"""The files under `test/` at one commit, or in a working tree. Nothing else of a repository is ever read."""

import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

from msgspec import Struct

FOLDER = "test"


class Files(Protocol):
    @property
    def root(self) -> Path: ...

    @property
    def places(self) -> list[str]: ...

    def read(self, place: str) -> bytes: ...

    def on_disk(self, place: str) -> Path: ...

    def expect_many_reads(self) -> None: ...


def in_the_suite(paths: Iterable[str]) -> list[str]:
    return sorted(path for path in paths if path.startswith(f"{FOLDER}/") and "/." not in path)


class Tracked(Struct, frozen=True):
    root: Path
    """A folder of the cache, which gets the files that are asked for."""
    places: list[str]
    content: Callable[[str], bytes | None]
    expect_many_reads: Callable[[], None]

    def read(self, place: str) -> bytes:
        return self.content(place) or b""

    def on_disk(self, place: str) -> Path:
        """Written once, so that a later command sees that nothing has changed."""
        path = self.root / place
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(self.read(place))
            os.replace(draft.name, path)
        return path


class CheckedOut(Struct, frozen=True):
    root: Path
    places: list[str]

    @classmethod
    def at(cls, root: Path) -> "CheckedOut":
        files = (path for path in (root / FOLDER).rglob("*") if path.is_file() and not path.is_symlink())
        return cls(root, in_the_suite(path.relative_to(root).as_posix() for path in files if path.suffix != ".pyc"))

    def read(self, place: str) -> bytes:
        return self.on_disk(place).read_bytes()

    def on_disk(self, place: str) -> Path:
        return self.root / place

    def expect_many_reads(self) -> None:
        pass
