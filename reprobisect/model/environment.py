from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct


class Environment(Struct, frozen=True):
    """A Python interpreter, and the packages under test in it."""

    executable: Path
    python: str
    versions: Mapping[str, str]
    """Installed distributions, by normalized name."""
    folders: tuple[Path, ...] = ()
    """What a sandbox must show, read-only, for the interpreter to work."""
    home: Path | None = None
    """The folder in the cache, if the tool built it."""
    package: str = "torch"
    overlay: Path | None = None
    """A folder whose packages take the place of the installed ones."""
    overlay_covers: Path | None = None
    """The folder that holds those. A sandbox shows the overlay there, so that caches which hold paths still serve."""
    commit: str | None = None
    """The commit whose files the overlay holds."""
    overlay_is_python: bool = False
    """The overlay differs from what it covers in Python files alone."""
    grafted: tuple[str, ...] = ()
    """The C++ files of the commit that have taken the place of the wheel's code."""

    def __hash__(self) -> int:
        return hash((self.executable, self.overlay))

    @property
    def torch(self) -> str | None:
        return self.versions.get("torch")

    @property
    def version(self) -> str:
        """The version of the package under test, without its local tag."""
        return self.versions.get(self.package, "").partition("+")[0]

    @property
    def variant(self) -> str:
        """Of torch. Only PyPI's wheels have no local tag."""
        return (self.torch or "").partition("+")[2] or "PyPI"

    @property
    def label(self) -> str:
        if self.commit:
            return f"{self.package} at {self.commit[:12]}"
        return f"{self.package} {self.version}" if self.version else f"Python {self.python}"

    @property
    def full_label(self) -> str:
        return f"{self.label}, Python {self.python}" if self.version else self.label
