"""From a case to its result, whose fields are the keys of `result.json`."""

from collections.abc import Iterable

from reprobisect.case.case import Case, Reproduction, Script
from reprobisect.case.changed import as_reported
from reprobisect.model import Basis, Probe, Result, Status
from reprobisect.model.copying import replace
from reprobisect.render import expected
from reprobisect.render.action import with_action
from reprobisect.render.bisection import worded
from reprobisect.render.leads import files_to_read

_NO_VERDICT = Reproduction(Status.CANNOT_RUN, "The triage ended before it had a verdict.")
_BEAR_ON_THE_VERDICT = ("", "start", "reproduction", "explaining", "modes")
"""The stages whose notes are for every reader. A store of format 1 names none."""


def result_of(case: Case) -> Result:
    result = _findings(case)
    return with_action(replace(result, files_to_read=files_to_read(result)), case)


def _findings(case: Case) -> Result:
    if case.expected:  # A patch or a release that did better may since have given way to one that does not.
        case = replace(
            case,
            modes=None,
            releases=None,
            whereabouts=None,
            commits=None,
            smallest=None,
            upstream_test=None,
            fix=None,
            debugging=None,
            answers={},
        )
    found = case.reproduced or _NO_VERDICT
    circumstances = found.circumstances
    remedies = tuple(filter(None, [circumstances.remedy]))
    is_for_the_reporter = not (circumstances.missing_device or circumstances.was_given_as_bad)
    result = Result(
        case.id,
        case.report,
        case.title,
        found.status,
        found.reason,
        environment=case.start,
        containment=case.containment,
        claimed=case.claimed,
        basis=found.basis,
        failure=found.failure,
        mode=found.mode,
        repairs=found.repairs,
        failed_runs=found.failed_runs,
        ask=found.ask if is_for_the_reporter else None,
        explanation=found.explanation,
        tried=found.tried,
        output=found.output,
        settle=found.settle,
        project=found.project,
        patch=case.patch,
        newest=_newest(case),
        matrix=case.modes.cells if case.modes else found.cells,
        layer=case.modes.layer if case.modes else None,
        location=case.whereabouts.location if case.whereabouts else None,
        bisect=worded(as_reported(case.search)) if case.search else None,
        upstream_test=case.upstream_test,
        fix=case.fix,
        debugging=case.debugging,
        notes=(*_notes(case, case.notes), *remedies),
        for_the_operator=(
            *_notes(case, [stage for stage in case.notes if stage not in _BEAR_ON_THE_VERDICT]),
            *remedies,
        ),
        duplicates=case.duplicates,
        stopped=case.stopped,
        answers={stage: answer.value for stage, answer in case.answers.items()},
        remarks=tuple(remark for answer in case.answers.values() for remark in answer.remarks),
    )
    result = _as_explained(result, case)
    if case.smallest is None:
        return _with_program(result, found.script)
    result = replace(_with_program(result, case.smallest.script), minimized=case.smallest.figures)
    whole = found.script
    if whole is None:
        return result
    return replace(
        result,
        original=whole.text,
        original_folder=whole.folder,
        original_borrowed=whole.borrowed,
        original_judged=whole.judged,
    )


def _notes(case: Case, stages: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(note for stage in stages for note in case.notes[stage]))


def _as_explained(result: Result, case: Case) -> Result:
    found = case.explaining.expected if case.explaining else None
    if found is None:
        return result
    if better := case.does_better:
        opening = expected.done_better_by(better.label if isinstance(better, Probe) else "The patch")
        return replace(result, reason=f"{opening} {result.reason}", notes=(*result.notes, expected.resembles(found)))
    return replace(
        result,
        status=Status.NOT_REPRODUCED,
        reason=expected.reason(found, case.start),
        basis=Basis.CONTROL,
        failure=None,
        failed_runs=None,
        ask=None,
        explanation=found.name,
        expected=found,
    )


def _with_program(result: Result, script: Script | None) -> Result:
    if script is None:
        return result
    return replace(
        result,
        program=script.text,
        program_folder=script.folder,
        program_borrowed=script.borrowed,
        program_judged=script.judged,
        program_header_lines=script.header_lines,
    )


def _newest(case: Case) -> Probe | None:
    """The search repeats a pass, and may have found that it was luck."""
    if case.newest is None:
        return None
    repeated = (probe for probe in (case.search.builds if case.search else ()) if probe.version == case.newest.version)
    return next(repeated, case.newest).as_reported
