"""A build with some of its files exchanged, made without touching the cached environment."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from reprobisect.model import Environment

_ALSO_IN_WHEEL = {"torch": ("torchgen", "functorch")}


def package_folder(environment: Environment, package: str) -> Path | None:
    name = package.replace("-", "_")
    places = (place for folder in environment.folders for place in (folder / name, folder))
    return next((place for place in places if place.name == name and (place / "__init__.py").is_file()), None)


def top_level_names(package: str) -> tuple[str, ...]:
    return package.replace("-", "_"), *_ALSO_IN_WHEEL.get(package, ())


def git_version(environment: Environment) -> str | None:
    folder = package_folder(environment, environment.package)
    text = (folder / "version.py").read_text(errors="replace") if folder and (folder / "version.py").is_file() else ""
    found = re.search(r"git_version(?:: \w+)? = ['\"]([0-9a-f]{40})['\"]", text)
    return found[1] if found else None


def overlaid(
    environment: Environment, site: Path, names: Iterable[str], files: Mapping[str, bytes | None], folder: Path
) -> Environment:
    """The packages `names` from `site`, with `files` written or, where None, deleted."""
    for name in names:
        if (site / name).is_dir():
            shutil.copytree(site / name, folder / name, symlinks=True, copy_function=_link_or_copy)
    # Native libraries find each other by paths relative to themselves.
    for neighbour in site.iterdir():
        if neighbour.name == "nvidia" or neighbour.name.endswith((".libs", "parselt")):
            (folder / neighbour.name).symlink_to(neighbour)
    for name, content in files.items():
        path = folder / name
        # Unlinked first: the old file is also the cached environment's.
        for stale in (path, *path.parent.glob(f"__pycache__/{path.stem}.*.pyc")):
            stale.unlink(missing_ok=True)
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    for name in (name for name, content in files.items() if content is None and name.endswith("/__init__.py")):
        if not any((folder / name).parent.rglob("*.py")):  # An empty folder would still import.
            shutil.rmtree((folder / name).parent, ignore_errors=True)
    return replace(environment, overlay=folder)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
