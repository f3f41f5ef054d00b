"""All that the user can choose. Light enough to import before `--help`."""

import os
import re
from pathlib import Path

import platformdirs
from msgspec import Struct, field

from reprobisect.model import Sign, Told, UserError

PARTS = ("matrix", "minimize", "bisect")
"""Those of a triage that can be skipped, or asked for alone. Each is one or more stages."""
_ARGUMENTS = {Sign.RAISES: "[:REGEX]", Sign.PRINTS: ":REGEX", Sign.WARNS: "[:REGEX]", Sign.SLOW: "[:RATIO]"}
BUGS = ", ".join(sign + _ARGUMENTS.get(sign, "") for sign in sorted(Sign))
_WITH_PATTERN = {Sign.RAISES, Sign.PRINTS, Sign.WARNS}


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


def read_told(what: str) -> Told:
    """The value of `--bug`."""
    name, _, pattern = what.partition(":")
    if name == Sign.SLOW and pattern:
        if not re.fullmatch(r"\d{1,6}(?:\.\d+)?x?", pattern) or (ratio := float(pattern.rstrip("x"))) <= 1:
            raise UserError("--bug slow: is not followed by a ratio over 1; write it as in slow:2.5")
        return Told(Sign.SLOW, ratio=ratio)
    forms = _WITH_PATTERN if pattern else set(Sign) - {Sign.PRINTS}
    if name not in forms:
        raise UserError(f"--bug {what[:80]!r} is no kind of bug; choose from {BUGS}")
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise UserError(
            f"--bug {name}: is not followed by a regular expression ({error}); escape its special characters"
        ) from None
    return Told(Sign(name), pattern or None)


class Settings(Struct, frozen=True):
    stages: tuple[str, ...] = PARTS
    """`newest` alone tries the newest release, as minimizing and bisecting do."""
    skips_newest: bool = False
    torch: str | None = None
    python: str | None = None
    extras: tuple[str, ...] = ()
    python_version: str | None = None
    package: str = "torch"
    package_version: str | None = None
    index: str | None = None
    """None for PyTorch's, and "none" for none."""
    offline: bool = False
    repo: str | None = None
    """None for the package's upstream, and "none" for none."""
    build_command: str | None = None
    good: str | None = None
    bad: str | None = None
    oldest: str | None = None
    timeout: float | None = None
    memory_gb: float | None = None
    block: int | None = None
    program: Path | None = None
    nproc: int | None = None
    bug: str | None = None
    check_output: str | None = None
    check_command: str | None = None
    shared: tuple[Path, ...] = ()
    project: Path | None = None
    network: bool = False
    allow_unsandboxed: bool = False
    again: bool = False
    """A stored case is not added to."""
    budget: float | None = None
    jobs: int = field(default_factory=lambda: min(_cores(), 8))
    home: Path = field(default_factory=lambda: _folder("REPROBISECT_HOME", platformdirs.user_data_path("reprobisect")))
    cache: Path = field(
        default_factory=lambda: _folder("REPROBISECT_CACHE", platformdirs.user_cache_path("reprobisect"))
    )
    cache_gb: float = field(default_factory=_cache_limit)

    @property
    def tries_newest(self) -> bool:
        """In an environment of the user's own, minimizing alone is no reason to install anything."""
        asking = {"bisect", "newest"} if self.python else {"minimize", "bisect", "newest"}
        return not (self.skips_newest or self.good or asking.isdisjoint(self.stages))

    @property
    def told(self) -> Told | None:
        if self.check_output is not None or self.check_command is not None:
            return Told(Sign.PRINTS, self.check_output, self.check_command)
        return None if self.bug is None else read_told(self.bug)
