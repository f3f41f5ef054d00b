"""The command line: parse, call, print."""

import errno
import os
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any, NoReturn

import click

from reprobisect.commands import options
from reprobisect.commands.options import Form, settings_from
from reprobisect.model import Mode, Status, Stopped, UserError, Verdict
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line

_MOST = 1_000_000
_REPORT_HELP = """\
REPORT is a .py, Markdown, text or .ipynb file, a pytest test (FILE::NAME), a GitHub event file, - for stdin,
an issue's URL, owner/repo#N, or the id of a stored triage.
"""
_TRIAGE_HELP = f"""{_REPORT_HELP}
Exit status: 0 reproduced; 1 any other status; 2 bad usage, bad input or a fault of the tool."""
_VERIFY_HELP = f"""{_REPORT_HELP}
Exit status: 0 reproduced, and mended by the patch; 1 any other answer; 2 bad usage, or an unusable patch."""


class _InOrder(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="reprobisect", prog_name="reprobisect")
def cli() -> None:
    """Reproduce a PyTorch bug report, find where it happens, shrink it, and find when it changed.

    Start with: reprobisect run issue.md
    """


def _triage(report: str, out: Path | None, wants_json: bool, short_json: bool, **given: Any) -> int:
    from reprobisect.commands import triaging

    return triaging.run(report, settings_from(given), out, Form.chosen(wants_json, short_json))


@cli.command(epilog=_TRIAGE_HELP)
@click.argument("report")
@options.skip
@options.triaging(options.build)
@options.short_json
def run(**given: Any) -> int:
    """Reproduce, then run the matrix, minimize and bisect."""
    return _triage(**given)


@cli.command(epilog=_TRIAGE_HELP)
@click.argument("report")
@options.triaging()
@options.short_json
def matrix(**given: Any) -> int:
    """Reproduce, then try each mode and device."""
    return _triage(stages=("matrix",), **given)


@cli.command(epilog=_TRIAGE_HELP)
@click.argument("report")
@options.triaging()
@options.short_json
def minimize(**given: Any) -> int:
    """Reproduce, then shrink the program."""
    return _triage(stages=("minimize",), **given)


@cli.command(epilog=_TRIAGE_HELP)
@click.argument("report")
@options.triaging(options.build)
@options.short_json
def bisect(**given: Any) -> int:
    """Reproduce, then find where it broke or was fixed."""
    return _triage(stages=("bisect",), **given)


@cli.command(epilog=_VERIFY_HELP)
@click.argument("report")
@click.option("--patch", "file", metavar="FILE|-", help="A unified diff, as `git diff` prints it.")
@click.option("--pr", metavar="N", help="A pull request: its number, owner/repo#N or its address.")
@options.triaging(options.build)
@options.short_json
def verify(
    report: str, file: str | None, pr: str | None, out: Path | None, wants_json: bool, short_json: bool, **given: Any
) -> int:
    """Reproduce, then see whether a patch mends it.

    The patch's Python and data files are laid over a copy of the wheel. Only native changes need --build.
    """
    from reprobisect.commands import triaging

    form = Form.chosen(wants_json, short_json)
    return triaging.verify(report, file, pr, settings_from({"stages": (), **given}), out, form)


@cli.command(epilog=_REPORT_HELP)
@click.argument("report")
@options.block
@options.as_json
def extract(report: str, block: int | None, wants_json: bool) -> int:
    """Print the report's most likely program, mended. Runs nothing.

    The repairs go to stderr. With --json, print every program, and each claim with the words that it came from.
    Exits 1 if there is no program.
    """
    from reprobisect.commands import triaging

    return triaging.extract(report, block, wants_json)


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


@cli.command()
@click.argument("repro")
@options.python
@options.running
def check(repro: str, **given: Any) -> int:
    """Run a repro on your own build, for `git bisect run`.

    Uses the `python` on PATH, unless --python names another. Exits 0 if it passes, 1 if it fails with this bug,
    and 125 for anything else.
    """
    from reprobisect.commands import scripts

    return scripts.check(repro, settings_from(given))


@cli.command("list")
@click.option("--status", type=click.Choice([*map(str, Status), "unfinished"]), help="Only those with this status.")
@click.option("--mode", type=click.Choice([*map(str, Mode)]), help="Only programs written in this mode.")
@click.option("--text", metavar="WORDS", help="Only those whose report or verdict holds all these words.")
@click.option(
    "--rechecked",
    type=click.Choice([*map(str, Verdict), "never"]),
    help="Only those whose last recheck gave this verdict.",
)
@click.option(
    "--limit", metavar="N", type=click.IntRange(0, _MOST), help="How many; 0 for all. Default: 50, or all as JSON."
)
@options.as_json
def list_triages(**given: Any) -> None:
    """List the stored triages, newest first."""
    from reprobisect.commands import stored

    stored.list_triages(settings_from({}), **given)


@cli.command()
@click.argument("triage", metavar="ID")
@options.out
@options.as_json
@options.short_json
def show(triage: str, out: Path | None, wants_json: bool, short_json: bool) -> None:
    """Show a stored triage, with its rechecks and later duplicates. The start of an ID is enough."""
    from reprobisect.commands import stored

    stored.show(settings_from({}), triage, out, Form.chosen(wants_json, short_json))


@cli.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--torch", metavar="VERSION", help="The build to try: 2.6.0, nightly. Default: latest.")
@options.python
@click.option("--bisect", is_flag=True, help="Bisect each repro whose verdict has changed.")
@click.option("--comment", is_flag=True, help="Update the issue's comment where the verdict has changed.")
@options.together(options.building, options.history, options.build)
@options.together(options.running, options.pacing, options.out, options.as_json)
def recheck(ids: tuple[str, ...], bisect: bool, comment: bool, out: Path | None, wants_json: bool, **given: Any) -> int:
    """Run the stored repros on a new build.

    With no ID, it runs every reproduced report in the store. Lists which are fixed, still fail, fail differently or
    came back. Exits 1 if some could not be tried.
    """
    from reprobisect.commands import stored

    return stored.recheck(settings_from(given), ids, bisect, comment, out, wants_json)


@cli.command()
@click.argument("source", metavar="FOLDER|owner/repo")
@click.option("--label", "labels", metavar="NAME", multiple=True, help="Only issues with this label. May be repeated.")
@click.option("--search", metavar="WORDS", help="Only issues that GitHub's search finds.")
@click.option("--limit", metavar="N", type=click.IntRange(1, _MOST), help="At most this many reports.")
@click.option("--ray", "ray_address", metavar="ADDRESS", help="Spread the work over this Ray cluster.")
@options.skip
@options.triaging(options.build)
def sweep(**given: Any) -> int:
    """Triage a folder of reports, or a repository's open issues.

    Run it again to go on after an interruption. Exits 1 if some report was not triaged.
    """
    from reprobisect.commands import stored

    settings = settings_from(given)
    own = {name: given[name] for name in ("source", "labels", "search", "limit", "ray_address", "out", "wants_json")}
    return stored.sweep(replace(settings, stages=("newest", *settings.stages)), **own)


@cli.command()
@click.argument("source", metavar="owner/repo|EVENT")
@click.option("--label", "labels", metavar="NAME", multiple=True, help="Only issues with this label. May be repeated.")
@click.option("--search", metavar="WORDS", help="Only issues that GitHub's search finds.")
@click.option("--out", metavar="DIR", required=True, type=click.Path(path_type=Path), help="Where the files go.")
def fetch(**given: Any) -> None:
    """Save a repository's open issues, or that of an event file, for a job with no token. Runs nothing."""
    from reprobisect.commands import fetching

    fetching.fetch(**given)


@cli.command()
@click.argument("result", metavar="RESULT.json")
@click.option("--issue", metavar="owner/repo#N", required=True, help="Where to comment.")
@click.option("--labels", "with_labels", is_flag=True, help="Also add a label for the status, and the suggested ones.")
@click.option("--dry-run", is_flag=True, help="Print the comment, and post nothing.")
def comment(result: str, issue: str, with_labels: bool, dry_run: bool) -> None:
    """Post a result as the issue's one comment. Needs GITHUB_TOKEN."""
    from reprobisect.commands import commenting

    commenting.comment(result, issue, with_labels, dry_run)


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
@click.option(
    "--keep", metavar="GB", type=click.FloatRange(0), default=0, help="Keep this much of the most recently used."
)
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


@cli.command()
def skill() -> None:
    """Print SKILL.md, which teaches a coding agent to use this tool."""
    from importlib import resources

    click.echo(resources.files("reprobisect").joinpath("SKILL.md").read_bytes(), nl=False)


@cli.command()
def schema() -> None:
    """Print the JSON Schema of result.json."""
    from reprobisect.render import schema

    click.echo(schema.dumps(), nl=False)


def main() -> NoReturn:
    _do_without_css_selectors()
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


def _do_without_css_selectors() -> None:
    """Beautiful Soup treats them as optional, and loading them is three quarters of the time of its import."""
    sys.modules.setdefault("soupsieve", None)  # type: ignore[arg-type]
    warnings.filterwarnings("ignore", "The soupsieve package is not installed")


def _unexpected(error: Exception) -> str:
    if os.environ.get("REPROBISECT_DEBUG"):
        traceback.print_exception(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full at {error.filename or 'a write'}; free some space, as `reprobisect env prune` does"
    if isinstance(error, OSError) and error.filename:
        return (
            f"cannot use {error.filename} ({error.strerror}); check that path, REPROBISECT_CACHE and REPROBISECT_HOME"
        )
    frame = traceback.extract_tb(error.__traceback__)[-1]
    what = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {error}"
    return f"internal error ({what}); please report it, with the output of REPROBISECT_DEBUG=1"
