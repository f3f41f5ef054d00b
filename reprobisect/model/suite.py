"""A test of the package's own suite, which a report names in place of a program."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, field


class NamedTest(Struct, frozen=True):
    owner: str
    """Its class, as the suite generates it. Empty if the report names none."""
    name: str
    files: tuple[str, ...] = ()
    """How the path of its file may end, the likeliest first. They are a stranger's words, and no paths to open."""
    variables: Mapping[str, str] = field(default_factory=dict)
    platforms: tuple[str, ...] = ()
    """Where it was disabled. Empty for everywhere."""
    checkout: Path | None = None
    """The user's own working tree, if the test was given as a node in it."""
    lack: str | None = None
    """Why it could not be fetched, to follow "the test"."""

    def __str__(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


class Tree(Struct, frozen=True):
    """Where a test's files come from."""

    repository: str
    commit: str | None
    version: str | None
    """What its `version.txt` says."""
    is_the_builds: bool
    """The starting build was made from it, so its helpers fit."""
    is_working_tree: bool = False
    has_the_builds_commit: bool = False
    """The repository has, though the test is not there."""


class SuiteTest(Struct, frozen=True):
    named: NamedTest
    place: str
    tree: Tree
    code: str
    """Its own function, and what its file cannot do without importing. The rest of the file is other tests."""
    is_written_out: bool
    """A function of that name was found. Otherwise the file may still generate the test."""

    @property
    def command(self) -> str:
        """How a developer runs it in a checkout."""
        variables = (f"{name}={value}" for name, value in self.named.variables.items())
        choice = str(self.named) if self.named.owner else f"-k {self.named.name}"
        return " ".join([*variables, "python", self.place, choice])
