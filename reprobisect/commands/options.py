"""The options that commands share, and their way into Settings."""

import math
import re
from collections.abc import Callable
from enum import Enum, auto
from pathlib import Path
from typing import Any, TypeVar

import click
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from reprobisect.model import UserError
from reprobisect.pipeline.settings import BUGS, PARTS, Settings, read_told

Command = TypeVar("Command", bound=Callable[..., Any])
_SKIPPABLE = ("newest", *PARTS)
_POSITIVE = click.FloatRange(0, min_open=True)


class Form(Enum):
    """How a result is printed."""

    SCREEN = auto()
    JSON = auto()
    SHORT_JSON = auto()

    @classmethod
    def chosen(cls, wants_json: bool, short_json: bool) -> "Form":
        if short_json:
            return cls.SHORT_JSON
        return cls.JSON if wants_json else cls.SCREEN


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


index = click.option(
    "--index",
    metavar="URL|none",
    envvar="REPROBISECT_INDEX",
    show_envvar=True,
    help="A PyTorch-style wheel index. Default: PyTorch's. With none, releases come from PyPI.",
)
as_json = click.option("--json", "wants_json", is_flag=True, help="Print JSON, and nothing else, on stdout.")
short_json = click.option("--short-json", is_flag=True, help="Print the answers alone as JSON, and nothing else.")
python = click.option("--python", metavar="EXE", help="Use this existing environment, which is never changed.")
out = click.option("--out", metavar="DIR", type=click.Path(path_type=Path), help="Also write the files to this folder.")
skip = click.option("--skip", metavar="PARTS", default="", help=f"Leave out some of {','.join(_SKIPPABLE)}.")

block = click.option(
    "--block",
    metavar="N",
    type=click.IntRange(1),
    help="Use this program of the report; `extract --json` numbers them.",
)

building = together(
    click.option(
        "--with", "extras", metavar="PKG", multiple=True, help="One more package to install. May be repeated."
    ),
    click.option("--python-version", metavar="X.Y", help="The Python of the environments that are built."),
    click.option(
        "--package",
        metavar="NAME[==V]",
        default="torch",
        help="The package under test, and where to start. Default: torch.",
    ),
    index,
    click.option("--offline", is_flag=True, help="Install nothing, and use only the builds in the cache."),
)
running = together(
    click.option(
        "--timeout", metavar="S", type=_POSITIVE, help="One run's limit. Default: 60, or 300 where it compiles."
    ),
    click.option(
        "--memory", "memory_gb", metavar="GB", type=_POSITIVE, help="One run's memory. Default: half of all, up to 16."
    ),
    click.option(
        "--share",
        "shared",
        metavar="PATH",
        multiple=True,
        type=click.Path(exists=True, resolve_path=True, path_type=Path),
        help="Let a program that you trust read this file or folder. May be repeated.",
    ),
    click.option("--network", is_flag=True, help="Let a program that you trust use the network."),
    click.option("--allow-unsandboxed", is_flag=True, help="Run a program that you trust where there is no sandbox."),
)
pacing = together(
    click.option("--budget", metavar="S", type=_POSITIVE, help="Stop after this long, and show what is known."),
    click.option("--jobs", metavar="N", type=click.IntRange(1), help="Runs at once. Default: the cores, up to 8."),
)


history = together(
    click.option(
        "--repo",
        metavar="PATH|URL|none",
        envvar="REPROBISECT_REPO",
        show_envvar=True,
        help="The package's git history. Default: its upstream.",
    ),
    click.option(
        "--good", metavar="V", help="A release, nightly, tag or commit that passes. A newer one asks for the fix."
    ),
    click.option(
        "--bad", metavar="V", help="One that fails, which is where to start. Nothing outside the two is tried."
    ),
    click.option(
        "--oldest", metavar="VERSION", help="The oldest release to bisect or to measure against. Default: 2.0."
    ),
)
build = click.option("--build", "build_command", metavar="COMMAND", help="Builds a commit, where native code decides.")


def triaging(*more: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return together(
        click.option(
            "--torch", metavar="VERSION", help="Where to start: 2.6.0, latest, nightly. Default: the report's version."
        ),
        python,
        building,
        history,
        *more,
        block,
        click.option(
            "--program",
            metavar="FILE",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            help="Try this script in place of the report's own. It must show what the report claims.",
        ),
        click.option(
            "--nproc", metavar="N", type=click.IntRange(1), help="Start this many processes. Default: as implied."
        ),
        click.option(
            "--project",
            metavar="DIR",
            type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
            help="The program's own modules and data, which it may read. Default for a pytest node: its root.",
        ),
        click.option("--bug", metavar="WHAT", help=f"What the bug is: {BUGS}."),
        click.option("--check-output", metavar="REGEX", help="The bug is there if the program's output matches."),
        click.option(
            "--check-command", metavar="COMMAND", help="The bug is there if this fails, given the output on stdin."
        ),
        click.option("--again", is_flag=True, help="Start a new triage, and take nothing from a stored one."),
        running,
        pacing,
        out,
        as_json,
    )


def settings_from(options: dict[str, Any]) -> Settings:
    known = Settings.__struct_fields__
    given = {name: value for name, value in options.items() if name in known and value is not None}
    if "package" in given:
        name, _, version = given["package"].partition("==")
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name):
            raise UserError(f"--package {given['package']!r} is not a package; write NAME or NAME==VERSION")
        given |= {"package": canonicalize_name(name), "package_version": version or None}
    if "skip" in options:
        skipped = set(options["skip"].replace(",", " ").split())
        if unknown := skipped - set(_SKIPPABLE):
            raise UserError(f"--skip knows no stage {min(unknown)!r}; choose from {','.join(_SKIPPABLE)}")
        given["stages"] = tuple(stage for stage in PARTS if stage not in skipped)
        given["skips_newest"] = "newest" in skipped
    settings = Settings(**given)
    _check(settings)
    return settings


def _check(settings: Settings) -> None:
    if settings.python and settings.torch:
        raise UserError("--python and --torch both say where to start; give one of them")
    if settings.bad and (
        settings.python or settings.package_version or (settings.torch and settings.package == "torch")
    ):
        raise UserError(
            "--bad says where to start, and so does --python, --torch or --package NAME==V; give one of them"
        )
    if settings.bug is not None and settings.told != read_told(settings.bug):
        raise UserError("--bug and --check-* both say what the bug is; give one of them")
    names = ["repro.py", *(path.name for path in set(settings.shared))]
    if taken := next((name for name in names if names.count(name) > 1), None):
        raise UserError(f"--share would put a second {taken} beside the program; rename it, or share its folder")
    if any(math.isnan(limit or 0) for limit in (settings.timeout, settings.budget, settings.memory_gb)):
        raise UserError("nan is not a limit; give a number")
    if settings.python_version and not re.fullmatch(r"3\.\d+", settings.python_version):
        raise UserError(f"--python-version {settings.python_version!r} is not a version; write it like 3.11")
    if settings.index not in (None, "none") and not str(settings.index).startswith(("http://", "https://", "file://")):
        raise UserError(f"--index {settings.index!r} is not an address; give a URL, or none")
    try:
        re.compile(settings.check_output or "")
        Version(settings.oldest or "0")
        for extra in settings.extras:
            Requirement(extra)
    except re.error as error:
        raise UserError(
            f"--check-output is not a regular expression ({error}); escape its special characters"
        ) from None
    except InvalidVersion:
        raise UserError(f"--oldest {settings.oldest!r} is not a version; write it like 1.8") from None
    except InvalidRequirement:
        raise UserError(f"--with {extra!r} is not a package; write it like einops or einops==0.8.0") from None
