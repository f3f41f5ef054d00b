"""Where a package's files lie in an environment."""

import importlib.metadata
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from reprobisect.model import Environment

NATIVE = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".mm", ".metal", ".pyx", ".pxd", ".rs", ".so")
_NOT_CODE = (".dist-info", ".libs", ".data", ".pth", "..", "__pycache__")


class Installed(Struct, frozen=True):
    site: Path
    names: tuple[str, ...]
    """Its packages and modules at the top level, whose names need not be the distribution's."""

    @classmethod
    def find(cls, environment: Environment, package: str | None = None) -> "Installed | None":
        package = package or environment.package
        name = package.replace("-", "_")
        for site in environment.folders:
            for distribution in importlib.metadata.distributions(name=package, path=[str(site)]):
                tops = {path.parts[0] for path in distribution.files or () if path.suffix == ".py"}
                if names := sorted(
                    top for top in tops if not top.endswith(_NOT_CODE) and not top.startswith("__editable")
                ):
                    return cls(site, tuple(names))
        places = (place for folder in environment.folders for place in (folder / name, folder))
        found = next((place for place in places if place.name == name and (place / "__init__.py").is_file()), None)
        return cls(found.parent, (name,)) if found else None

    @classmethod
    def of_all(cls, environment: Environment, packages: Sequence[str]) -> "Installed | None":
        """The first, with those of the others that lie beside it."""
        first, *others = (cls.find(environment, package) for package in packages)
        beside = [other for other in others if first and other and other.site == first.site]
        return first and cls(first.site, (*first.names, *(name for other in beside for name in other.names)))

    def read(self, path: str) -> bytes | None:
        file = self.site / path
        return file.read_bytes() if path.split("/")[0] in self.names and file.is_file() else None

    @property
    def python_files(self) -> list[str]:
        files = (file for name in self.names for file in [self.site / name, *(self.site / name).rglob("*.py")])
        return [str(file.relative_to(self.site)) for file in files if file.suffix == ".py"]


def git_version(environment: Environment) -> str | None:
    """The commit that the wheel says it was built from."""
    name = environment.package.replace("-", "_")
    places = (place for folder in environment.folders for place in (folder / name, folder) if place.name == name)
    texts = ((place / "version.py").read_text(errors="replace") for place in places if (place / "version.py").is_file())
    found = re.search(r"git_version(?:: \w+)? = ['\"]([0-9a-f]{40})['\"]", next(texts, ""))
    return found[1] if found else None
