"""`exec` and `check`: running a script as it is."""

import contextlib
import sys
from pathlib import Path

from reprobisect.commands.commenting import read_result
from reprobisect.commands.session import workbench, write_out
from reprobisect.environments import inspect_environment
from reprobisect.intake import read_bytes, read_report
from reprobisect.intake.reading.files import to_source
from reprobisect.model import Claim, Environment, Judgement, Kind, Result, Status, UserError, Verdict
from reprobisect.model.copying import replace
from reprobisect.model.text import safe
from reprobisect.oracle import Oracle, Signature, repeats_for
from reprobisect.oracle.sampling import only_prints
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.workbench import refuse_without_sandbox
from reprobisect.projects.packaging import kept_beside, still_there
from reprobisect.repro_store import Store
from reprobisect.rewrite import Parsed, checks, parses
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
            write_out(f"=== {environment.label}, Python {environment.python}\n{safe(outcome.stdout)}")
            sys.stderr.write(safe(outcome.stderr))
            write_out(safe(f"=== {environment.label}: {outcome.limit or outcome} ({outcome.seconds:.1f} s)\n"))
            all_clean = all_clean and outcome.clean
    return 0 if all_clean else 1


def check(file: str, settings: Settings) -> int:
    source = to_source(read_bytes(file), file)
    claim, result = read_report(source, "the script").claim, _result_beside(Path(file))
    is_of_result = result is not None and (source in (result.program, result.original) or _quotes_it(claim, result))
    refuse_without_sandbox(settings)
    if not is_of_result and _quotes_a_failure(claim, source):
        environment, judgement = _by_its_comments(source, claim, settings)
    elif result:
        environment, judgement = _by_its_result(source, result, Path(file).parent, settings)
    else:
        raise UserError(
            f"nothing says which failure of {file} is the bug. Take a signature on a failing build, with `reprobisect "
            f"run {file} --python python --skip matrix,minimize,bisect --out DIR`, and then check DIR/repro.py"
        )
    detail = f" ({judgement.detail})" if judgement.detail else ""
    write_out(safe(f"{environment.label}: {judgement.verdict}{detail}\n"))
    return _FOR_GIT[judgement.verdict]


def _by_its_result(source: str, result: Result, beside: Path, settings: Settings) -> tuple[Environment, Judgement]:
    assert result.failure is not None
    is_original = source == result.original
    project = kept_beside(result.original_folder if is_original else result.program_folder, beside)
    judged = {result.program: result.program_judged, result.original: result.original_judged}.get(source)
    # Minimizing leaves one check, but may respell it. So does an edit to a program whose check is the tool's.
    is_small = bool(result.original) and source == result.program
    signature = Signature(result.failure, only_check=is_small or (bool(result.program_judged) and not judged))
    with workbench(settings, project, _lent_to(result, is_original, settings)) as bench:
        environment = inspect_environment(settings.python or "python", bench.budget)
        oracle = Oracle(bench.runner, signature, environment, repeats_for(*result.failed_runs or (1, 1)))
        judgement = oracle.judge(judged or source, loosely=True)
    # Minimizing an error drops the assertions after it, which say whether the value in its place is right.
    has_lost_checks = is_small and result.failure.kind is not Kind.MISMATCH and _has_a_check(str(result.original))
    if judgement.verdict is Verdict.PASS and has_lost_checks:
        return _by_its_result(str(result.original), replace(result, program=None), beside, settings)
    return environment, judgement


def _has_a_check(source: str) -> bool:
    return bool(parses(source) and checks.all_checks(Parsed(source)))


def _lent_to(result: Result, is_original: bool, settings: Settings) -> tuple[Path, ...]:
    """A result.json may be a stranger's, so it only opens the files that the user's own store has for it too."""
    borrowed = result.original_borrowed if is_original else result.program_borrowed
    with contextlib.suppress(UserError), Store(settings.home) if borrowed else contextlib.nullcontext() as store:
        own = store.result(result.id) if store else result
        borrowed = tuple(file for file in borrowed if file not in (*own.original_borrowed, *own.program_borrowed))
    unshared = (file.path for file in borrowed if not any(map(file.path.is_relative_to, settings.shared)))
    if path := next(unshared, None):
        raise UserError(f"the program reads {path}; if you trust it with that, give --share {path}")
    return still_there(result.original_borrowed if is_original else result.program_borrowed)


def _result_beside(file: Path) -> Result | None:
    with contextlib.suppress(UserError):
        result = read_result(str(file.with_name("result.json")))
        if result.status is Status.REPRODUCED and result.failure:
            return result
    return None


def _quotes_a_failure(claim: Claim, source: str) -> bool:
    """The words of the script's own assertion do not tell what a run without them means."""
    has_check = _has_a_check(source)
    return bool(claim.signal) or any(e.type != "AssertionError" or not has_check for e in quotes.errors_in(claim))


def _quotes_it(claim: Claim, result: Result) -> bool:
    return result.failure is not None and quotes.is_quoted(claim, result.failure)


def _by_its_comments(source: str, claim: Claim, settings: Settings) -> tuple[Environment, Judgement]:
    """They quote the error or the signal of a failing run."""
    with workbench(settings) as bench:
        environment = inspect_environment(settings.python or "python", bench.budget)
        outcome = bench.runner.run(source, environment)
    if outcome.clean and not only_prints(outcome):
        return environment, Judgement(Verdict.PASS)
    is_the_bug = outcome.failure is not None and quotes.is_quoted(claim, outcome.failure)
    return environment, Judgement(Verdict.FAIL if is_the_bug else Verdict.OTHER, str(outcome))
