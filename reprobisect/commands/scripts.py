"""`exec` and `check`: running a script as it is."""

import contextlib
import sys
from pathlib import Path

from reprobisect.commands.commenting import read_result
from reprobisect.commands.session import workbench, write_out
from reprobisect.environments import inspect_environment
from reprobisect.intake import read_bytes, read_report
from reprobisect.intake.reading.files import to_source
from reprobisect.model import Claim, Environment, Failure, Judgement, Kind, Result, Sign, Status, UserError, Verdict
from reprobisect.oracle import Oracle, Signature, repeats_for
from reprobisect.oracle.sampling import only_prints
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.workbench import refuse_without_sandbox
from reprobisect.projects.packaging import kept_beside
from reprobisect.render import terminal
from reprobisect.rewrite import names
from reprobisect.runner import Runner
from reprobisect.symptoms import quotes

_FOR_GIT = {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.OTHER: 125, Verdict.SKIP: 125}


def execute(versions: str, file: str, settings: Settings) -> int:
    source = to_source(read_bytes(file), file)
    refuse_without_sandbox(settings)
    all_clean = True
    with workbench(settings) as bench:
        needs = bench.needs([source])
        builds = [bench.environments.catalog.find(settings.package, version.strip()) for version in versions.split(",")]
        for build in builds:
            with bench.environments.get(build, needs, for_one_run=True) as environment:
                outcome = bench.runner.run(source, environment)
            write_out(f"=== {environment.label}, Python {environment.python}\n{terminal.safe(outcome.stdout)}")
            sys.stderr.write(terminal.safe(outcome.stderr))
            write_out(terminal.safe(f"=== {environment.label}: {outcome.limit or outcome} ({outcome.seconds:.1f} s)\n"))
            all_clean = all_clean and outcome.clean
    return 0 if all_clean else 1


def check(file: str, settings: Settings) -> int:
    source = to_source(read_bytes(file), file)
    result = _result_beside(Path(file), source)
    folder = (result.program_folder if source == result.program else result.original_folder) if result else None
    with workbench(settings, kept_beside(folder, Path(file).parent)) as bench:
        environment = inspect_environment(settings.python or "python", bench.budget)
        if result:
            assert result.failure is not None
            signature = Signature(result.failure, only_check=source != (result.original or result.program))
            oracle = Oracle(bench.runner, signature, environment, repeats_for(*result.failed_runs or (1, 1)))
            judgement = oracle.judge(source, loosely=True)
        else:
            sys.stderr.write(terminal.safe(_without_signature(Path(file), source)))
            judgement = _by_its_header(source, bench.runner, environment)
    write_out(
        terminal.safe(
            f"{environment.label}: {judgement.verdict}{f' ({judgement.detail})' if judgement.detail else ''}\n"
        )
    )
    return _FOR_GIT[judgement.verdict]


def _result_beside(file: Path, source: str) -> Result | None:
    with contextlib.suppress(UserError):
        result = read_result(str(file.with_name("result.json")))
        if result.status is Status.REPRODUCED and result.failure and source in (result.program, result.original):
            return result
    return None


def _without_signature(file: Path, source: str) -> str:
    """`git bisect run` would otherwise blame a commit for some other failure, and never say so."""
    claim = read_report(source, "the script").claim
    if file.with_name("result.json").exists():
        cause = f"the result.json beside {file.name} did not reproduce this very program"
    else:
        cause = f"there is no result.json beside {file.name}"
    if quotes.errors_in(claim) or claim.signal:
        counted = "only the failure that its comments name counts"
    elif claim.errors:
        counted = f"any {claim.errors[-1].type} counts"
    else:
        counted = "almost any failure counts"
    return (
        f"warning: no signature, as {cause}, so {counted} as the bug; "
        "to get one, check the unchanged repro.py that `reprobisect run --out DIR` writes\n"
    )


def _is_claimed(claim: Claim, failure: Failure, source: str) -> bool:
    if failure.kind is Kind.HANG:
        return names.has_watchdog(source) or bool(claim.weight(Sign.HANGS))
    is_unquoted = not (quotes.errors_in(claim) or claim.signal or quotes.is_trivial(failure))
    is_of_its_kind = not claim.errors or quotes.is_named(claim, failure)
    return quotes.is_quoted(claim, failure) or (is_unquoted and is_of_its_kind)


def _by_its_header(source: str, runner: Runner, environment: Environment) -> Judgement:
    """With no result to give a signature, the script's own comments say what the bug is."""
    outcome = runner.run(source, environment)
    failure, claim = outcome.failure, read_report(source, "the script").claim
    if only_prints(outcome):
        return Judgement(Verdict.OTHER, "it only prints a measure; keep it unchanged beside its result.json")
    if outcome.clean:
        return Judgement(Verdict.PASS)
    is_the_bug = failure is not None and _is_claimed(claim, failure, source)
    return Judgement(Verdict.FAIL if is_the_bug else Verdict.OTHER, str(outcome))
