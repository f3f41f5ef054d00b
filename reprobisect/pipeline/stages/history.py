"""When it appeared, and when it went away."""

from collections.abc import Callable

from packaging.version import Version

from reprobisect.case import Case
from reprobisect.environments import InstallFailed, Unavailable
from reprobisect.model import Bisection, Probe, Verdict
from reprobisect.model.copying import replace
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.stages.controls import passing_build
from reprobisect.pipeline.work import Work
from reprobisect.rewrite import Parsed, modes
from reprobisect.symptoms import Bug


def newest_builds(work: Work) -> str:
    """With `--good`, nothing beyond it is looked at."""
    catalog, package = work.bench.environments.catalog, work.home().package
    if work.bench.settings.offline:  # Then every build that is added may change the answer.
        return str(sorted(entry.name for entry in work.bench.environments.cache.entries()))
    if work.bench.settings.good or not work.home().version:
        return ""
    try:
        return str(
            [str(build.version) for build in (*catalog.releases(package)[-1:], *catalog.nightlies(package)[-1:])]
        )
    except (Unavailable, InstallFailed):
        return "unknown"


def wants_the_newest(request: Request, case: Case) -> bool:
    """Before anything is called expected, it is worth an install to learn that nobody has mended it."""
    settings = request.settings
    would_be_expected = case.explaining is not None and case.explaining.expected is not None
    must_make_sure = would_be_expected and not (settings.skips_newest or settings.python)
    return case.bug is not None and (settings.tries_newest or must_make_sure)


def is_a_verdict(newest: Probe | None) -> bool:
    return newest is not None and newest.verdict is not Verdict.SKIP


def is_known(found: Bisection | None) -> bool:
    if found is None:
        return False
    return all(side.outcome != "unknown" or side.ends_with_the_cache for side in (found.introduced, found.fixed))


def try_newest(case: Case, work: Work, keep: Callable[[Probe], None]) -> Probe | None:
    home, found = work.home(), None
    try:
        newest = work.bench.environments.catalog.find(home.package, "latest")
        if work.bench.settings.offline:
            work.bench.note(f"offline, {newest} stands for the newest release, as the newest in the cache")
        if home.version and newest.version > Version(home.version):
            keep(found := work.builds(case).probe(newest))
    except (Unavailable, InstallFailed) as error:
        work.bench.note(f"the newest release was not tried: {error}")
    if "minimize" in work.bench.settings.stages and replace(case, newest=found).has_a_real_bug:
        # Its lease keeps the bisection's installs from evicting the minimizer's control.
        passing_build(case, work)
    return found


def search_releases(case: Case, work: Work, keep: Callable[[Bisection], None]) -> Bisection | None:
    from reprobisect import bisect

    bench, start, settings = work.bench, work.start, work.bench.settings
    if not work.home().version:
        bench.note(f"there is nothing to bisect, since {work.home().package} is not in this environment")
        return None
    builds = work.builds(case)
    if ends := start.ends():
        found = ends.bisect(builds.prober, settings.build_command, bench.budget)
    else:
        oldest = Version(settings.oldest) if settings.oldest else None
        found = bisect.bisect_releases(builds, oldest, start.good(), work.request.report.claim.worked_in)
    keep(found)
    bench.budget.check()
    return found


def search_commits(case: Case, work: Work, keep: Callable[[Bisection], None]) -> Bisection | None:
    """Among nightlies, changed definitions and commits."""
    from reprobisect import bisect

    found, settings = case.releases, work.bench.settings
    if found is None or work.start.ends():
        return found
    bug = work.bug_of(case)
    narrowing = bisect.Narrowing(
        work.builds(case),
        work.start.history,
        f"{case.title}\n{bug.repro.source}",
        settings.build_command,
        is_bounded=bool(settings.good),
        small=_quickest(case, work),
    )
    for found in narrowing.steps(found):  # noqa: B020
        keep(found)
    return found


def _quickest(case: Case, work: Work) -> Bug:
    """Most of a graft's time would go on a compiler that the bug does not need."""
    small = work.small_bug_of(case)
    backend = work.cheaper_backend(case) if small and not case.smallest and not small.failure.effect else None
    if small is None or backend is None:
        return small or work.bug_of(case)
    lowered = small.repro.with_source(modes.with_backend(Parsed(small.repro.source), backend))
    return replace(small, repro=lowered, failure=small.signature_in(lowered).failure)
