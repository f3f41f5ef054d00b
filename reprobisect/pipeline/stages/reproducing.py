"""From a report to a bug, or to the reason why there is none."""

from collections.abc import Callable

from reprobisect import matrix
from reprobisect.case import Case, Reproduction, Script
from reprobisect.model import Status, Stopped
from reprobisect.model.copying import replace
from reprobisect.model.hardware import Hardware
from reprobisect.model.project import PROJECT_FILES
from reprobisect.pipeline.circumstances import circumstances_of
from reprobisect.pipeline.project import as_of_a_test
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.stages.modes import run_cells
from reprobisect.pipeline.work import Work
from reprobisect.render import reasons
from reprobisect.reproduce import NO_CODE, Finding, Reproducer
from reprobisect.rewrite import Repro
from reprobisect.symptoms import Bug

Keep = Callable[[Reproduction], None]


def options(request: Request, case: Case) -> object:
    """Which build a cost is measured against depends on them. Without a bug, the matrix may yet find one."""
    settings = request.settings
    bug = case.reproduction.bug if case.reproduction else None
    if bug is None:
        return "matrix" in settings.stages, settings.good
    effect = bug.failure.effect
    return (settings.good, settings.oldest) if effect and effect.needs_two_builds else None


def reproduce(case: Case, work: Work, keep: Keep) -> Reproduction:
    bench, report = work.bench, work.request.report
    if work.request.named_test:
        return _of_the_suite(work, keep)
    if not report.programs:
        return _described(NO_CODE, work)
    reproducer = work.reproducer()
    finding = reproducer.reproduce()
    if bench.project and bench.project.test:
        finding = as_of_a_test(finding, bench.project)
    keep(found := _described(finding, work))
    if (placed := _in_native_code(finding, found, work)) != finding:
        keep(found := _described(placed, work))
    bench.progress.say(found.reason)
    if _matrix_may_find_it(finding, work):
        keep(found := _from_the_matrix(found, finding, reproducer, work, keep))
        bench.progress.say(found.reason)
    if found.bug:
        return _handed_out(found, found.bug, work)
    device = found.circumstances.missing_device
    return _for_its_device(found, device, work) if device else found


def _for_its_device(found: Reproduction, device: str, work: Work) -> Reproduction:
    """The program as it was written, and not as it was moved."""
    from reprobisect.reproduce.elsewhere import with_a_check

    report = work.request.report
    written = next(program for program in report.programs if program.number == found.program)
    if work.bench.project or not written.is_whole:
        return found
    checked = with_a_check(written, report.claim_about(written))
    return replace(found, script=Script(checked.repro.render()), hardware=Hardware(device, checked.check))


def _of_the_suite(work: Work, keep: Keep) -> Reproduction:
    from reprobisect.pipeline.stages import suite_tests

    finding = suite_tests.reproduce(work)
    keep(found := _described(finding, work))
    if (placed := _in_native_code(finding, found, work)) != finding:
        keep(found := _described(placed, work))
    work.bench.progress.say(found.reason)
    return _handed_out(found, found.bug, work) if found.bug else replace(found, script=None)


def reproduce_anew(source: str, repair: str, work: Work) -> Reproduction:
    """With a changed program in place of the report's own."""
    bench, report = work.bench, work.request.report
    changed = replace(report, programs=(report.programs[0].mended(source, repair),))
    found = _described(Reproducer(changed, bench.runner, work.home(), bench.progress).reproduce(), work)
    return _handed_out(found, found.bug, work) if found.bug else found


def _in_native_code(finding: Finding, found: Reproduction, work: Work) -> Finding:
    from reprobisect.reproduce.native import placed_in_native_code

    if finding.bug is None or finding.rounding or found.mode is None:
        return finding
    failure = placed_in_native_code(finding.bug, found.mode, work.bench.runner)
    return finding if failure == finding.bug.failure else finding.with_failure(failure)


def _matrix_may_find_it(finding: Finding, work: Work) -> bool:
    bench = work.bench
    if finding.program is None or "matrix" not in bench.settings.stages or (bench.project and bench.project.test):
        return False
    claims_nothing = work.request.report.is_bare and not bench.settings.told
    return bool(finding.needs_device) or (finding.status is Status.NOT_REPRODUCED and claims_nothing)


def _from_the_matrix(
    found: Reproduction, finding: Finding, reproducer: Reproducer, work: Work, keep: Keep
) -> Reproduction:
    assert finding.program is not None
    work.bench.progress.stage("matrix")
    cells = run_cells(
        Repro(finding.program.source, launch=finding.program.launch),
        None,
        work.bench.runner,
        work,
        lambda so_far: keep(replace(found, cells=so_far)),
        bool(finding.needs_device),
    )
    answer = found
    for mode, repro, failure in cells.failing:
        answer = _described(reproducer.found_in_mode(finding.program, repro, failure, mode), work)
        if answer.bug:
            break
    return replace(answer, cells=tuple(cells.ordered), tried=found.tried)


def _described(finding: Finding, work: Work) -> Reproduction:
    program, bug = finding.program, finding.bug
    reason = reasons.sentence(finding.reason, work.home() if program else None)
    script = mode = None
    if bug:
        script, mode = work.script(bug.repro, bug.failure), matrix.written_for(bug.repro, bug.lines)[0]
    elif program:
        repro = Repro(program.source, launch=program.launch)
        script, mode = Script(repro.render()), matrix.written_for(repro, ())[0]
    return Reproduction(
        finding.status,
        reason,
        finding.basis,
        bug,
        script,
        finding.failure,
        mode,
        repairs=program.repairs if program else (),
        failed_runs=finding.failed_runs,
        ask=reasons.request(finding.ask, work.request.report, work.bench.settings.package),
        dismissed=finding.dismissed,
        rounding=finding.rounding,
        tried=finding.tried,
        output=finding.output,
        settle=finding.settle,
        program=program.number if program else None,
        circumstances=circumstances_of(finding, work),
    )


def _handed_out(found: Reproduction, bug: Bug, work: Work) -> Reproduction:
    """With the program as a person would write it, and with what it needs of the project."""
    project = work.bench.project
    if project is None:
        return replace(found, script=work.short_script(bug))
    try:
        subject = work.subject(bug)
        shown = subject.without_settings or subject
        package = shown.package(is_minimized=False)
    except Stopped:
        work.bench.note("the project's files were not yet gathered, so repro.py only runs inside the project")
        raise
    failure = shown.bug.failure
    return replace(
        found,
        script=work.script(shown.bug.repro, failure, package, PROJECT_FILES),
        failure=replace(bug.failure, statement=failure.statement, lines=failure.lines, landmark=failure.landmark),
        mode=matrix.written_for(subject.bug.repro, subject.bug.lines)[0],
        project=str(project.root),
    )
