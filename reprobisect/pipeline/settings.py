"""All that the user can choose. Light enough to import before `--help`."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from reprobisect.model import UserError

STAGES = ("matrix", "minimize", "bisect")


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()


def _cache_limit() -> float:
    given = os.environ.get("REPROBISECT_CACHE_GB") or "20"
    try:
        if (limit := float(given)) >= 0:
            return limit
    except ValueError:
        pass
    raise UserError(f"REPROBISECT_CACHE_GB is {given!r}; set it to a number of gigabytes, such as 20")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Settings:
    stages: tuple[str, ...] = STAGES
    """`newest` alone tries the newest release, as minimizing and bisecting always do."""
    torch: str | None = None
    python: str | None = None
    extras: tuple[str, ...] = ()
    python_version: str | None = None
    package: str = "torch"
    package_version: str | None = None
    index: str | None = None
    """None for PyTorch's, and "none" for none."""
    repo: str | None = None
    """None for the package's upstream, and "none" for none."""
    build_command: str | None = None
    oldest: str | None = None
    timeout: float | None = None
    memory_gb: float | None = None
    check_output: str | None = None
    check_command: str | None = None
    shared: tuple[Path, ...] = ()
    network: bool = False
    allow_unsandboxed: bool = False
    budget: float | None = None
    jobs: int = field(default_factory=lambda: min(_cores(), 8))
    home: Path = field(default_factory=lambda: _folder("REPROBISECT_HOME", platformdirs.user_data_path("reprobisect")))
    cache: Path = field(
        default_factory=lambda: _folder("REPROBISECT_CACHE", platformdirs.user_cache_path("reprobisect"))
    )
    cache_gb: float = field(default_factory=_cache_limit)
