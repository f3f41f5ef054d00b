"""The user's own modules and data, around a program."""

import posixpath
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct, field

from reprobisect.model.copying import replace
from reprobisect.model.project import REPRO_FILES
from reprobisect.model.suite import SuiteTest

_MOST_READ_BYTES = 4 * 10**6


class Launch(Struct, frozen=True):
    """Where a program stands in its project. Each is a *place*: a path from the project's root, with slashes."""

    folder: str = "."
    """The working folder."""
    path: tuple[str, ...] = (".",)
    """Where its modules are looked for."""
    script: str | None = None
    """Its `__file__`."""


class Project(Struct, frozen=True):
    files: Mapping[str, Path]
    """From each place to the file, or to a folder that is too large to list."""
    launch: Launch | None = field(default_factory=Launch)
    """None for a program that finds its own way into the folder."""
    mounts: tuple[Path, ...] = ()
    """What is also readable under its own path."""
    test: str | None = None
    """The pytest node that the program runs."""
    code: tuple[str, ...] = ()
    """The places of the modules that the program may import."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """Smaller contents for some of the files."""
    name: str = REPRO_FILES
    root: Path | None = None
    suite: SuiteTest | None = None
    """If the test is one of the package's own suite, which runs without pytest."""

    def content(self, place: str) -> bytes | None:
        """None for what is not one of its files, or is too large to be worth reading."""
        if place in self.texts:
            return self.texts[place].encode()
        try:
            with self.files[place].open("rb") as file:
                data = file.read(_MOST_READ_BYTES + 1)
        except (KeyError, OSError):
            return None
        return data if len(data) <= _MOST_READ_BYTES else None

    def text(self, place: str) -> str | None:
        data = self.content(place)
        try:
            return None if data is None or b"\0" in data else data.decode()
        except UnicodeDecodeError:
            return None

    @property
    def sources(self) -> list[str]:
        if self.suite:
            return [self.suite.code]
        return [text for place in self.code if (text := self.text(place))]

    @property
    def folders(self) -> list[str]:
        """Also those of modules that are gone, since a path may lead through one by way of `..`."""
        here = [self.launch.folder] if self.launch else []
        return sorted({*here, *map(posixpath.dirname, (*self.files, *self.code))} - {"", "."})

    def only(self, places: Iterable[str]) -> "Project":
        files = {place: self.files[place] for place in places}
        return replace(self, files=files, texts={place: text for place, text in self.texts.items() if place in files})

    def without(self, place: str) -> "Project":
        return self.only(other for other in self.files if other != place)

    def with_text(self, place: str, text: str) -> "Project":
        return replace(self, texts={**self.texts, place: text})
