"""Print what this interpreter holds, as JSON: `describe.py PACKAGE [MODULE_TO_IMPORT ...]`."""

from __future__ import annotations

import sys

del sys.path[0]  # Our neighbours must not hide the environment's modules.

import importlib.util
import json
import os
import platform
import re


def installed_versions() -> dict[str, str]:
    """From folder names, since Python 3.7 has no `importlib.metadata`."""
    versions: dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path):
        for name in os.listdir(folder):
            match = re.fullmatch(r"([^-]+)-([^-]+)(?:-py[\d.]+)?\.(?:dist|egg)-info", name)
            if match:
                versions.setdefault(match.group(1), match.group(2))
    return versions


def package_folder(package: str) -> str | None:
    spec = importlib.util.find_spec(package.replace("-", "_"))
    return os.path.dirname(spec.origin) if spec and spec.origin and spec.submodule_search_locations else None


def own_version(folder: str) -> str | None:
    """A build from source may have no metadata."""
    try:
        with open(os.path.join(folder, "version.py")) as file:
            match = re.search(r"^__version__ = ['\"](.+)['\"]", file.read(), re.MULTILINE)
    except OSError:
        return None
    return match.group(1) if match else None


def main(package: str, *modules: str) -> None:
    for module in modules:
        importlib.import_module(module)
    versions = installed_versions()
    folders = [sys.prefix, sys.base_prefix, *filter(os.path.exists, sys.path)]
    for name in {package, "torch"}:
        folder = package_folder(name)
        if folder:
            folders.append(folder)  # An editable install lies outside all the others.
            version = None if name in versions else own_version(folder)
            if version:
                versions[name] = version
    facts = {"executable": sys.executable, "python": platform.python_version(), "versions": versions}
    print("\n" + json.dumps({**facts, "folders": sorted(set(folders))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
