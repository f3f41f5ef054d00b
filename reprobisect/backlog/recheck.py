"""Running the stored repros on another build."""

import json
from collections.abc import Iterator, Sequence

from msgspec import Struct
from packaging.version import Version

from reprobisect.backlog.errors import explain
from reprobisect.environments import Unavailable, inspect_environment
from reprobisect.intake import read_report
from reprobisect.model import Budget, Probe, Progress, Result, Status, Verdict, codec
from reprobisect.model.copying import replace
from reprobisect.oracle import Oracle, Signature, repeats_for
from reprobisect.pipeline.keeping import kept_triage
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.workbench import Workbench
from reprobisect.projects.packaging import kept_beside, still_there
from reprobisect.render.action import with_action
from reprobisect.repro_store import Entry, Store

_GROUPS = {
    Verdict.PASS: "fixed",
    Verdict.FAIL: "still fails",
    Verdict.OTHER: "fails differently",
    Verdict.SKIP: "cannot run",
}
GROUPS = ("came back", "fixed", "passes", "changes", "fails differently", "still fails", "cannot run")


class Change(Struct, frozen=True):
    entry: Entry
    group: str
    detail: str
    result: Result
    """The stored result, brought up to date."""
    probe: Probe | None = None
    is_new: bool = False
    """The verdict differs from the last one known."""


def recheck(
    ids: Sequence[str], version: str, settings: Settings, store: Store, budget: Budget, progress: Progress, bisect: bool
) -> Iterator[Change]:
    entries = [store.entry(triage) for triage in ids] or store.repros()
    # A wrong version or interpreter is one error, not one for each repro.
    if settings.python:
        inspect_environment(settings.python, budget)
    else:
        with Workbench(settings, budget, progress) as bench:
            bench.environments.catalog.find(settings.package, version)
    for number, entry in enumerate(entries, start=1):
        progress.stage(f"recheck {number} of {len(entries)}")
        result = store.result(entry.id)
        try:
            budget.check()
            yield _one(entry, result, version, _as_it_was_run(entry, settings, store), store, budget, progress, bisect)
        except Exception as error:  # One repro must not end the rest.
            yield Change(entry, "cannot run", explain(error), result)


def _as_it_was_run(entry: Entry, now: Settings, store: Store) -> Settings:
    """What the program needed comes from then. What it is trusted with, and where things are, come from now."""
    then = codec.decode(Settings, json.loads(store.document(entry.id, "settings") or "{}"))
    kept = {
        "extras": (*then.extras, *now.extras),
        "timeout": now.timeout or then.timeout,
        "block": then.block,
        "bug": then.bug,
    }
    return replace(now, package=then.package, check_output=then.check_output, check_command=then.check_command, **kept)  # type: ignore[arg-type]


def _one(
    entry: Entry,
    result: Result,
    version: str,
    settings: Settings,
    store: Store,
    budget: Budget,
    progress: Progress,
    bisect: bool,
) -> Change:
    if result.status is not Status.REPRODUCED or not (result.program and result.failure and result.environment):
        return Change(entry, "cannot run", "it was never reproduced", result)
    project = kept_beside(result.original_folder if result.original else result.program_folder, store.folder(entry.id))
    lent = still_there(result.original_borrowed if result.original else result.program_borrowed)
    if result.project:  # The project has moved on since then, and the stored program has all the code that it took.
        report = read_report(result.original or result.program, entry.name)
    else:
        report = read_report(store.document(entry.id, "report") or "", entry.name, block=settings.block)
    request = Request(report, settings, entry.issue, project=project)
    request.refuse_if_unsafe()
    progress.doing(f"running {entry.id}")
    with Workbench(settings, budget, progress, project=project, lent=lent) as bench:
        probe = _probe(result, version, bench)
    if settings.python:  # Its version does not name such a build, so its verdict is no part of the history.
        group = "passes" if probe.verdict is Verdict.PASS else _group(probe)
        return Change(entry, group, probe.detail, result, probe)
    known = [
        Probe(result.environment.version or "0", Verdict.FAIL),
        *filter(None, [result.newest]),
        *(result.bisect.builds if result.bisect else ()),
    ]
    known += [Probe(earlier.version, earlier.verdict) for earlier in store.rechecks(entry.id)]
    store.add_recheck(entry.id, probe.version, probe.verdict, probe.detail)
    group, is_new = _compared(probe, known)
    detail, result = probe.detail, replace(result, newest=probe)
    if bisect and is_new and not (project or lent) and group in ("fixed", "changes", "fails differently", "came back"):
        start = probe.version if group == "came back" else known[0].version
        searched = kept_triage(
            replace(request, settings=replace(settings, stages=("bisect",), package_version=start)),
            store,
            budget,
            progress,
        )
        if searched.bisect:
            edge = searched.bisect.introduced if group == "came back" else searched.bisect.fixed
            detail, result = f"{edge.summary} {edge.commit or ''}".strip(), replace(result, bisect=searched.bisect)
    return Change(entry, group, detail, with_action(result, store.case(entry.id)), probe, is_new)


def _probe(result: Result, version: str, bench: Workbench) -> Probe:
    source, home, settings = result.whole_program, result.environment, bench.settings
    assert source and home and result.failure
    if settings.python:
        environment = inspect_environment(settings.python, bench.budget, settings.package)
        version = environment.version or environment.label
    else:
        build = bench.environments.catalog.find(settings.package, version)
        version = str(build.version)
        try:
            environment = bench.lease(build, bench.needs([source], home.python.rpartition(".")[0]))
        except Unavailable as error:
            return Probe(version, Verdict.SKIP, str(error))
    oracle = Oracle(bench.runner, Signature(result.failure), home, repeats_for(*result.failed_runs or (1, 1)))
    judgement = oracle.judge(source, environment, loosely=True)
    variant = environment.variant if environment.variant != home.variant else None
    return Probe(version, judgement.verdict, judgement.detail, is_changed=judgement.is_changed, variant=variant)


def _group(probe: Probe) -> str:
    return "changes" if probe.is_changed else _GROUPS[probe.verdict]


def _compared(probe: Probe, known: Sequence[Probe]) -> tuple[str, bool]:
    """The first of `known` is where it was reproduced. A pass on an older build is no fix."""
    now, start = Version(probe.version), Version(known[0].version)
    since = [old for old in known if start <= Version(old.version) <= now and old.verdict is not Verdict.SKIP]
    last = max(reversed(since), key=lambda old: Version(old.version), default=None)
    is_new = probe.verdict is not Verdict.SKIP and last is not None and last.verdict is not probe.verdict
    if probe.verdict is Verdict.FAIL and any(old.verdict is Verdict.PASS for old in since):
        return "came back", is_new
    return "passes" if probe.verdict is Verdict.PASS and now <= start else _group(probe), is_new
