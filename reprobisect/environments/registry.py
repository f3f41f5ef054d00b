"""PyPI, or what stands for it in the user's pip and uv settings."""

import configparser
import contextlib
import os
import tomllib
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

_PYPI = "https://pypi.org/simple"


class Registry(Struct, frozen=True):
    index: str = _PYPI
    extra_indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()

    @classmethod
    def configured(cls) -> "Registry":
        """uv reads its own settings but not pip's, and we need both to list the releases."""
        pip = _pip_settings()
        index = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL") or _uv_default_index()
        extra = [*os.environ.get("UV_EXTRA_INDEX_URL", "").split(), *pip.get("extra-index-url", "").split()]
        links = [*os.environ.get("UV_FIND_LINKS", "").split(","), *pip.get("find-links", "").split()]
        # pip passes over a missing folder, and uv stops at it.
        usable = (link if "://" in link else os.path.abspath(link) for link in links if link)
        return cls(
            index or pip.get("index-url") or _PYPI,
            tuple(extra),
            tuple(link for link in usable if "://" in link or os.path.exists(link)),
        )

    def pages(self, package: str) -> list[str]:
        """Every page that may list the package, the main index first."""
        return [*(f"{index.rstrip('/')}/{package}/" for index in (self.index, *self.extra_indexes)), *self.find_links]

    def uv_arguments(self) -> list[str]:
        return [
            f"--default-index={self.index}",
            *(f"--index={index}" for index in self.extra_indexes),
            *(f"--find-links={link}" for link in self.find_links),
            # As pip does: an extra index that holds one version of a package must not hide all the others.
            *(["--index-strategy=unsafe-best-match"] if self.extra_indexes else []),
        ]


def _config_folders() -> Iterator[Path]:
    """The weakest first."""
    yield from map(Path, os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep))
    yield Path("/etc")
    yield Path.home() / "Library/Application Support"
    yield Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_settings() -> dict[str, str]:
    files = [Path("/etc/pip.conf"), Path.home() / ".pip/pip.conf", *(f / "pip/pip.conf" for f in _config_folders())]
    if chosen := os.environ.get("PIP_CONFIG_FILE"):
        files = [] if chosen == os.devnull else [*files, Path(chosen)]
    parser = configparser.RawConfigParser()
    for file in files:
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(file)
    settings = {
        key.replace("_", "-"): value
        for section in ("global", "install")
        if parser.has_section(section)
        for key, value in parser.items(section)
    }
    variables = {key[4:].lower().replace("_", "-"): value for key, value in os.environ.items() if key[:4] == "PIP_"}
    return settings | variables


def _uv_default_index() -> str | None:
    chosen = os.environ.get("UV_CONFIG_FILE")
    for file in [Path(chosen)] if chosen else reversed([folder / "uv/uv.toml" for folder in _config_folders()]):
        with contextlib.suppress(OSError, ValueError, KeyError):
            settings = tomllib.loads(file.read_text())
            defaults = [index["url"] for index in settings.get("index", []) if index.get("default")]
            for url in (*defaults, settings.get("index-url"), settings.get("pip", {}).get("index-url")):
                if url:
                    return str(url)
    return None
