"""What whoever fixes the bug is given: a patch to try, and the logs of the small program."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from reprobisect.case import Case, Script
from reprobisect.model import Failure, UserError
from reprobisect.model.handover import Debugging, Fix
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.settings import PARTS
from reprobisect.pipeline.work import Work
from reprobisect.render.debug_files import debug_files
from reprobisect.runner import compiles
from reprobisect.symptoms import ENDINGS

if TYPE_CHECKING:
    from reprobisect.bisect.patches.patch import Patch


def wants_a_fix(request: Request, case: Case) -> bool:
    return case.has_a_real_bug and "bisect" in request.settings.stages


def fix_options(request: Request, case: Case) -> object:
    boundaries = (case.search.introduced, case.search.fixed) if case.search else ()
    return [(boundary.before, boundary.after, boundary.cause, boundary.commit) for boundary in boundaries]


def offer_fix(case: Case, work: Work, keep: Callable[[Fix], None]) -> Fix | None:
    """Where only the wrong output is known, no patch can be seen to mend it."""
    from reprobisect.bisect.patches.offers import Offers
    from reprobisect.bisect.patches.verifier import Verifier

    found, bench = case.search, work.bench
    if found is None or found.seeks_a_change or work.home().commit:
        return None
    if not any(boundary.cause or boundary.commit for boundary in (found.introduced, found.fixed)):
        return None
    builds = work.builds(case)

    def mends(patch: Patch) -> bool:
        bench.progress.doing("trying the cause as a patch")
        try:
            return Verifier(patch, builds, bench.enter_context, work.start.history).mends_the_start()
        except UserError:
            return False

    fix = Offers(builds, work.start.history, mends).first_that_mends(found)
    if fix is None:
        bench.note(f"there is no fix.diff, since that change does not fit {work.home().label}, or does not mend it")
    return fix


def wants_debugging(request: Request, case: Case) -> bool:
    return case.has_a_real_bug and not set(PARTS).isdisjoint(request.settings.stages)


def debugging_options(request: Request, case: Case) -> object:
    return case.smallest and case.smallest.script


def gather(case: Case, work: Work, keep: Callable[[Debugging], None]) -> Debugging:
    from reprobisect.bisect.installed import Installed

    installed = None if work.home().commit else Installed.find(work.home())
    sources = str(installed.site) if installed else None
    if case.smallest is None:
        return Debugging(sources)
    return Debugging(sources, debug_files(_small_failure(case, work), logs_of(case, work)))


def logs_of(case: Case, work: Work) -> Sequence[Mapping[str, Any]]:
    if case.smallest is None or not _stands_alone(case.smallest.script):
        return ()
    failure, script = _small_failure(case, work), case.smallest.script
    # A run of a hang would only use up its limit, and that of a cost in eager has neither a traceback nor a graph.
    if ENDINGS[failure.kind].waiting or (failure.effect and not compiles(script.text)):
        return ()
    return work.run_with_logs(script).notes


def _small_failure(case: Case, work: Work) -> Failure:
    small = case.smallest.bug if case.smallest else None
    return (small or work.bug_of(case)).failure


def _stands_alone(script: Script) -> bool:
    """What a project's runs print and compute stays out of the store."""
    return script.folder is None and not script.borrowed
