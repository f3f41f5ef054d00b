"""The command line: parse, call, print."""

import errno
import os
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

import click

from reprobisect import options
from reprobisect.model import Stopped, UserError
from reprobisect.model.text import one_line
from reprobisect.options import settings_from

_REPORT_HELP = """\
REPORT is a .py, Markdown, text or .ipynb file, a GitHub event file, - for stdin, an issue's URL or owner/repo#N.

Exit status: 0 reproduced; 1 not reproduced, or could not be run; 2 bad usage or input."""


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="reprobisect", prog_name="reprobisect")
def cli() -> None:
    """Reproduce a PyTorch bug report, find where it happens, shrink it, and find when it changed.

    Start with: reprobisect run issue.md
    """


def _triage(report: str, out: Path | None, wants_json: bool, **given: Any) -> int:
    from reprobisect.commands import triaging

    return triaging.run(report, settings_from(given), out, wants_json)


@cli.command(epilog=_REPORT_HELP)
@click.argument("report")
@options.skip
@options.triaging
def run(**given: Any) -> int:
    """Reproduce, then run the matrix, minimize and bisect."""
    return _triage(**given)


@cli.command(epilog=_REPORT_HELP)
@click.argument("report")
@options.triaging
def matrix(**given: Any) -> int:
    """Reproduce, then try each mode and device, and name the layer at fault."""
    return _triage(stages=("matrix",), **given)


@cli.command(epilog=_REPORT_HELP)
@click.argument("report")
@options.triaging
def minimize(**given: Any) -> int:
    """Reproduce, then shrink the program."""
    return _triage(stages=("minimize",), **given)


@cli.command(epilog=_REPORT_HELP)
@click.argument("report")
@options.triaging
def bisect(**given: Any) -> int:
    """Reproduce, then find the builds and commits at which it broke or was fixed."""
    return _triage(stages=("bisect",), **given)


@cli.command()
@click.argument("report")
def extract(report: str) -> int:
    """Print the report's most likely program, mended. Runs nothing.

    The repairs go to stderr. Exits 1 if there is no program.
    """
    from reprobisect.commands import triaging

    return triaging.extract(report)


@cli.command("exec")
@click.argument("versions")
@click.argument("file")
@options.building
@options.running
def execute(versions: str, file: str, **given: Any) -> int:
    """Run a script as it is on several builds, and show its output.

    VERSIONS is a list like 2.9,2.10,nightly. Exits 1 if any run fails.
    """
    from reprobisect.commands import scripts

    return scripts.execute(versions, file, settings_from(given))


@cli.group(cls=_InOrder)
def env() -> None:
    """Install, list and remove the cached environments."""


@env.command("get")
@click.argument("version")
@options.building
def env_get(version: str, **given: Any) -> None:
    """Install that torch if need be, and print its interpreter's path."""
    from reprobisect.commands import machine

    machine.get(version, settings_from(given))


@env.command("list")
def env_list() -> None:
    """Show the environments, and the cache's size."""
    from reprobisect.commands import machine

    machine.list_environments(settings_from({}))


@env.command("prune")
@click.option("--keep", metavar="GB", type=click.FloatRange(0), default=0, help="Keep this much of the most recently used.")
def env_prune(keep: float) -> None:
    """Remove the environments that are not in use. The store is not touched."""
    from reprobisect.commands import machine

    machine.prune(settings_from({}), keep)


@cli.command()
@options.index
def doctor(**given: Any) -> int:
    """Say what works on this machine, and how to mend the rest."""
    from reprobisect.commands import machine

    return machine.doctor(settings_from(given))


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        sys.exit(cli.main(prog_name="reprobisect", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.UsageError as error:
        problem = f"{error.format_message()} See `{error.ctx.command_path if error.ctx else 'reprobisect'} --help`."
    except (click.Abort, Stopped) as error:
        problem = f"stopped: {error or 'interrupted'}"
    except UserError as error:
        problem = str(error)
    except Exception as error:
        problem = _unexpected(error)
    click.echo(f"reprobisect: {one_line(problem, 900)}", err=True)
    # To `git bisect run`, 2 would mean "bad commit".
    sys.exit(125 if sys.argv[1:2] == ["check"] else 2)


def _unexpected(error: Exception) -> str:
    if os.environ.get("REPROBISECT_DEBUG"):
        traceback.print_exception(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full{f' at {error.filename}' if error.filename else ''}; free some space, for one with `reprobisect env prune`"
    if isinstance(error, OSError) and error.filename:
        return f"cannot use {error.filename} ({error.strerror}); check that path, REPROBISECT_CACHE and REPROBISECT_HOME"
    return f"internal error ({type(error).__name__}: {error}); please report it, with the output of REPROBISECT_DEBUG=1"
