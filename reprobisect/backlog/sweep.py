"""Triaging many reports, and sorting them by what a maintainer should do next."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from msgspec import Struct

from reprobisect.backlog.cluster import on_cluster
from reprobisect.backlog.errors import explain
from reprobisect.environments import distributions_for
from reprobisect.model import Budget, Progress, Result, Status, Verdict
from reprobisect.pipeline import sources
from reprobisect.pipeline.keeping import kept_triage
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.triage import answers
from reprobisect.repro_store import Store
from reprobisect.rewrite import names

GROUPS = (
    "already fixed",
    "regressions",
    "still failing",
    "changed",
    "duplicates",
    "only rounding",
    "expected behaviour",
    "needs more information",
    "not triaged",
)


class Row(Struct, frozen=True):
    report: str
    group: str
    detail: str
    id: str | None = None
    status: str | None = None
    title: str = ""


def sweep(
    reports: Sequence[str],
    settings: Settings,
    store: Store,
    budget: Budget,
    progress: Progress,
    ray_address: str | None,
) -> list[Row]:
    """A report that has a finished triage with the same settings is not run again, so an interrupted sweep resumes."""
    rows, requests = [], []
    for report in reports:
        try:
            budget.check()
            request = sources.load(report, settings, progress)
        except Exception as error:
            rows.append(Row(report, "not triaged", explain(error)))
            continue
        done = None if settings.again else store.finished(request.key)
        if done and answers(store.case(done), request):
            rows.append(_row(request, store.result(done)))
        else:
            requests.append(request)
    requests.sort(key=_environment)
    if ray_address:
        # A project's files are only on this machine.
        own, others = ([r for r in requests if bool(r.project) is has_project] for has_project in (True, False))
        results = chain(on_cluster(others, ray_address, store, budget, progress), _here(own, store, budget, progress))
    else:
        results = chain(_here(requests, store, budget, progress))
    for request, answer in results:
        rows.append(
            _row(request, answer) if isinstance(answer, Result) else Row(request.report.name, "not triaged", answer)
        )
        progress.stage("sweep")
        if not budget.spent:
            progress.say(f"{len(rows)} of {len(reports)}: {rows[-1].report}: {rows[-1].group}")
    if budget.spent:
        progress.say(f"stopped ({budget.spent}); the same command goes on from here")
    return sorted(rows, key=lambda row: (GROUPS.index(row.group), row.report))


def _here(
    requests: Iterable[Request], store: Store, budget: Budget, progress: Progress
) -> Iterator[tuple[Request, Result | str]]:
    for request in requests:
        answer: Result | str
        try:
            budget.check()
            answer = kept_triage(request, store, budget, progress)
        except Exception as error:  # One report must not end the sweep.
            answer = explain(error)
        yield request, answer


def _environment(request: Request) -> tuple[str, str, list[str]]:
    """Reports that start in one environment run together, so that it is installed once however small the cache."""
    claim, settings = request.report.claim, request.settings
    modules = (module for program in request.report.programs[:3] for module in names.modules(program.source))
    return (
        settings.torch or claim.versions.get(settings.package, ""),
        claim.python or "",
        sorted(distributions_for(modules)),
    )


def _row(request: Request, result: Result) -> Row:
    return Row(request.report.name, *_sorted(result), result.id, result.status, result.title)


def _sorted(result: Result) -> tuple[str, str]:
    found, newest = result.bisect, result.newest
    if result.stopped:
        return "not triaged", result.stopped
    if newest and newest.verdict is Verdict.PASS:
        return "already fixed", found.fixed.summary if found else f"It passes on {newest.version}."
    if result.explanation:
        return "only rounding" if result.explanation == "rounding" else "expected behaviour", result.reason
    if first := next((twin for twin in result.duplicates if twin.is_earlier), None):
        return "duplicates", f"Like {first.id} ({first.title}): {first.why}."
    if result.status is not Status.REPRODUCED:
        return "needs more information", result.reason
    if found and found.fixed.outcome == "flips" and not (newest and newest.verdict is Verdict.FAIL):
        return "already fixed", found.fixed.summary
    if newest and newest.verdict is not Verdict.FAIL:
        return "changed", f"On {newest.version}: {newest.detail}"
    if found and found.introduced.outcome == "flips":
        return "regressions", found.introduced.summary
    assert result.environment is not None
    return "still failing", f"On {newest.version if newest else result.environment.label}: {result.failure}"
