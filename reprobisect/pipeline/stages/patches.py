"""Whether a patch mends it, and the test that would go with a fix."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from reprobisect.case import Case
from reprobisect.model import PatchCheck, UpstreamTest, UserError, Verdict
from reprobisect.model.copying import replace
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.stages.controls import passing_build
from reprobisect.pipeline.work import Work
from reprobisect.render.view import result_of

if TYPE_CHECKING:
    from reprobisect.bisect.patches.verifier import Verified


def verify(case: Case, work: Work, keep: Callable[[PatchCheck], None]) -> PatchCheck:
    return work.verified(lambda: _verified(case, work)).check


def _verified(case: Case, work: Work) -> Verified:
    from reprobisect.bisect.patches.patch import Unusable
    from reprobisect.bisect.patches.verifier import Verified, Verifier

    patch, bench = work.request.patch, work.bench
    assert patch is not None
    if isinstance(patch, Unusable):
        return Verified(PatchCheck(patch.name, Verdict.SKIP, detail=patch.why))
    verifier = Verifier(patch, work.builds(case), bench.enter_context, work.start.history, bench.settings.build_command)
    try:
        return verifier.verify()
    except UserError as error:
        return Verified(PatchCheck(patch.name, Verdict.SKIP, detail=str(error)))


def wants_a_verdict(request: Request, case: Case) -> bool:
    return case.bug is not None and request.patch is not None


def wants_a_test(request: Request, case: Case) -> bool:
    is_asked = request.patch is not None or not {"minimize", "bisect"}.isdisjoint(request.settings.stages)
    return case.has_a_real_bug and is_asked


def test_options(request: Request, case: Case) -> object:
    return case.smallest and case.smallest.script, request.patch, case.releases is not None


def offer_test(case: Case, work: Work, keep: Callable[[UpstreamTest], None]) -> UpstreamTest | None:
    from reprobisect.upstream import upstream_test

    mended = work.verified(lambda: _verified(case, work)).mended if work.request.patch else None
    if not (mended or case.smallest or case.releases):
        return None
    bug = work.small_bug_of(case)
    if bug is None:
        return None
    work.bench.progress.doing("trying the program as a test")
    # Where only the wrong output is known, no build is known to be right.
    passing = None if bug.failure.wrong_output else mended or passing_build(case, work)
    test = upstream_test(
        bug if bug.failure.effect else work.shortened(bug), result_of(case), work.bench.runner.within(None), passing
    )
    if test and work.request.project and work.request.project.suite:
        test = replace(test, belongs_in=work.request.project.suite.place)
    return replace(test, passes_on=f"{test.passes_on} with the patch") if test and mended else test
