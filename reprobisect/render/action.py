"""The next step: the first row of `_STEPS` that has one."""

import contextlib
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

from msgspec import Struct
from packaging.version import InvalidVersion, Version

from reprobisect.case import Case
from reprobisect.model import Basis, Kind, Mode, Probe, Result, Status, Verdict
from reprobisect.model.bisection import Saw
from reprobisect.model.copying import replace
from reprobisect.model.handover import Action, Circumstances, Step
from reprobisect.model.text import one_line
from reprobisect.oracle import missing_api
from reprobisect.render import hardware, labels

_AT_THE_EDGE = ("undefined_cast", "ill_conditioned")
"""The explanations that come of extreme values."""
_UNSEEN = {
    Status.NOT_REPRODUCED: "The bug did not show here.",
    Status.DIFFERENT_FAILURE: "The program fails here, but not in the way that was reported.",
    Status.CANNOT_RUN: "The program could not be run as it stands.",
    Status.NO_CODE: "The report has no program to run.",
}


class _Known(Struct, frozen=True, dict=True):
    result: Result
    case: Case

    @property
    def package(self) -> str:
        return self.result.environment.package if self.result.environment else "torch"

    @property
    def start(self) -> str:
        return self.result.environment.label if self.result.environment else ""

    @property
    def circumstances(self) -> Circumstances:
        return self.case.reproduced.circumstances if self.case.reproduced else Circumstances()

    @cached_property
    def builds(self) -> list[Probe]:
        """All that were tried, the oldest first. Commits stay in the order of their search."""
        result, home = self.result, self.result.environment
        own = Probe(home.commit[:12] if home.commit else home.version, Verdict.FAIL) if home else None
        probes = [*(result.bisect.builds if result.bisect else filter(None, [own])), *filter(None, [result.newest])]
        builds = list({probe.version: probe for probe in probes}.values())
        with contextlib.suppress(InvalidVersion):
            return sorted(builds, key=lambda probe: Version(probe.version))
        return builds

    @property
    def last_failing(self) -> Probe | None:
        return next((probe for probe in reversed(self.builds) if probe.verdict is Verdict.FAIL), None)

    @property
    def since(self) -> list[Probe]:
        """The builds after the last that has the bug, as far as they could run the program."""
        later = self.builds[self.builds.index(self.last_failing) + 1 :] if self.last_failing else []
        return [probe for probe in later if probe.verdict is not Verdict.SKIP]

    @property
    def reaches_the_newest(self) -> bool:
        """Whether the newest release is among the builds, be it as the start."""
        found = self.result.bisect
        is_searched = found is not None and any(fact.saw is Saw.FAILS_THROUGHOUT for fact in found.fixed.answer)
        found_none_newer = self.case.notes.get("newest") == () and not self.case.stopped
        return is_searched or found_none_newer or self.result.newest is not None

    @property
    def broke_between(self) -> tuple[str, str] | None:
        """A build that passes, and the next that fails. It is the last such pair, since a bug may come back."""
        runnable = [probe for probe in self.builds if probe.verdict is not Verdict.SKIP]
        for older, newer in reversed(list(pairwise(runnable))):
            if older.verdict is Verdict.PASS and newer.verdict is Verdict.FAIL:
                return older.version, newer.version
        return None


def with_action(result: Result, case: Case) -> Result:
    known = _Known(result, case)
    steps = _FOR_A_BUG if result.status is Status.REPRODUCED else _WITHOUT_A_BUG
    action = next(filter(None, (step(known) for step in steps)))
    return replace(result, action=action if known.package == "torch" else replace(action, labels=(), owner=None))


def _fixed(known: _Known) -> Action | None:
    if not known.since or known.since[-1].verdict is not Verdict.PASS:
        return None
    assert known.last_failing is not None
    passing = [probe.version for probe in known.since if probe.verdict is Verdict.PASS]
    releases = [version for version in passing if ".dev" not in version]
    first, found = (releases or passing)[0], known.result.bisect
    reason = f"The bug is real: it shows on {known.start}, and is gone on {first}."
    if first != passing[-1]:
        reason += f" It has not come back by {passing[-1]}."
    if not releases:
        reason += " That is a nightly, and no release was seen to have the fix."
    elif not known.reaches_the_newest:
        reason += " Later releases were not tried."
    if found is None or found.fixed.outcome != "flips":
        return Action(Step.CLOSE_FIXED, "close as already fixed", reason, fixed_in=first)
    return Action(Step.CLOSE_FIXED, f"close as fixed in {known.package} {first}", reason, fixed_in=first)


def _duplicate(known: _Known) -> Action | None:
    result = known.result
    for twin in result.duplicates:
        is_an_earlier_draft = (twin.report, twin.title) == (result.report, one_line(result.title or result.report, 80))
        if twin.is_earlier and twin.was_run_alike and not is_an_earlier_draft:
            reason = f"That report came first, and runs of the two show {twin.why}."
            return Action(Step.CLOSE_DUPLICATE, f"close as a duplicate of {twin.report}", reason, duplicate_of=twin.id)
    return None


def _changed(known: _Known) -> Action | None:
    if not known.since:
        return None
    last, failure = known.since[-1], known.result.failure
    if last.is_changed:
        does, question = "gives another output", "Nothing shows which is right; if the new one is"
    elif failure and failure.kind is Kind.CRASH and last.kind is Kind.EXCEPTION:
        does, question = "no longer crashes, and raises an error", "If the input deserves that error"
    elif last.size:
        does, question = "neither fails nor clearly passes", "If what is left is acceptable"
    else:
        does, question = "fails in another way", "If that is intended"
    reason = (
        f"The bug shows on {known.start}, but on {last.version} the program {does}. "
        f"{question}, close this as fixed. Otherwise it still needs a fix."
    )
    return _routed(Action(Step.LOOK_YOURSELF, f"judge what {known.package} {last.version} does", reason), known)


def _foreign_test(known: _Known) -> Action | None:
    if not known.circumstances.has_a_foreign_test:
        return None
    seen = f"The test fails on {known.start}."
    if known.broke_between:
        seen = f"The test passes on {known.package} {known.broke_between[0]}, and fails on {known.broke_between[1]}."
    reason = f"{seen} It is from another commit than that build, so it may be the test that is out of date."
    return _routed(Action(Step.LOOK_YOURSELF, "judge whether the test or the build is wrong", reason), known)


def _regression(known: _Known) -> Action | None:
    if known.broke_between is None:
        return None
    worked, broke = known.broke_between
    reason = f"It works on {known.package} {worked}, and fails on {broke}. {_how_far(known)}"
    return _routed(Action(Step.FIX_REGRESSION, _to_fix("regression", known), reason), known)


def _bug(known: _Known) -> Action:
    result, failure = known.result, known.result.failure
    reason = f"It happens on {known.start}. {_how_far(known)}".strip()
    is_a_refusal = failure is not None and failure.kind is Kind.EXCEPTION and not failure.is_internal
    if is_a_refusal and result.mode == Mode.EAGER and not any(b.verdict is Verdict.PASS for b in known.builds):
        reason += " No build was seen to accept this program, so first make sure that the error is not intended."
    return _routed(Action(Step.FIX, _to_fix("bug", known), reason), known)


def _to_fix(what: str, known: _Known) -> str:
    return f"fix this {what}" if known.reaches_the_newest else f"fix this {what}, if the newest build still has it"


def _how_far(known: _Known) -> str:
    failing = known.last_failing
    if failing is None or not failing.version:
        return ""
    if failing != known.builds[-1]:
        return f"It lasts until {failing.version}, and {known.builds[-1].version} cannot run the program."
    if known.reaches_the_newest:
        return f"It is not fixed in {failing.version}, the newest build that was found."
    return f"No build after {failing.version} was tried, so it may have been fixed since."


def _routed(action: Action, known: _Known) -> Action:
    bug, failure = known.case.bug, known.result.failure
    checks_the_output = bug is not None and bug.repro.output is not None
    smallest = (known.case.smallest and known.case.smallest.bug) or bug
    seen = labels.Seen(
        known.result,
        is_a_regression=known.broke_between is not None,
        is_about_a_value=not checks_the_output or bool(failure and failure.wrong_output),
        has_ranks=smallest is not None and smallest.repro.has_ranks,
    )
    owner, suggested = labels.routed(seen)
    return replace(action, owner=owner, labels=suggested)


def _unfinished(known: _Known) -> Action | None:
    if known.case.reproduced is not None:
        return None
    return Action(Step.LOOK_YOURSELF, "run the triage again", "It ended before the report's program had been judged.")


def _expected(known: _Known) -> Action | None:
    if known.result.explanation is None:
        return None
    reason = "What was reported does happen, but an experiment shows that it is no bug."
    suggested = (labels.EDGE_CASES,) if known.result.explanation in _AT_THE_EDGE else ()
    return Action(Step.CLOSE_EXPECTED, "close as expected behaviour", reason, suggested)


def _hardware(known: _Known) -> Action | None:
    device, found = known.circumstances.missing_device, known.case.reproduced
    if device is None or found is None:
        return None
    summary = f"run it on {hardware.machine(device)}"
    reason = "The triage ran without one, so the bug is neither confirmed nor ruled out."
    if found.hardware is None:
        return Action(Step.NEEDS_HARDWARE, summary, reason)
    reason += f" {hardware.how_to_run(found.hardware)}"
    return Action(Step.NEEDS_HARDWARE, summary, reason, command=found.hardware.command)


def _unreadable(known: _Known) -> Action | None:
    if known.result.status is not Status.NOT_REPRODUCED or known.result.basis is not Basis.NONE:
        return None
    reason = "The program ran, but the rules that read the report could not tell whether this run shows the bug."
    return Action(Step.LOOK_YOURSELF, "compare this run with the report", reason)


def _bad_passes(known: _Known) -> Action | None:
    if not known.circumstances.was_given_as_bad or known.result.status is not Status.NOT_REPRODUCED:
        return None
    reason = f"The build that was given as the bad one, {known.start}, passes. There is nothing to search from."
    return Action(Step.LOOK_YOURSELF, "name a build that fails", reason)


def _other_build(known: _Known) -> Action | None:
    reported, result = known.circumstances.reported_on, known.result
    lacks_an_api = result.failure is not None and missing_api(result.failure) is not None
    if reported is None or not (lacks_an_api or result.status in (Status.NOT_REPRODUCED, Status.DIFFERENT_FAILURE)):
        return None
    reason = f"The reported failure did not show on {known.start}, but the report is about {reported}."
    return Action(Step.LOOK_YOURSELF, f"try it on {known.package} {reported}", reason)


def _other_platform(known: _Known) -> Action | None:
    platform = known.circumstances.other_platform
    if platform is None or known.result.status is not Status.NOT_REPRODUCED:
        return None
    reason = f"The reported failure did not show here, but it was seen under {platform}, which may matter."
    return Action(Step.LOOK_YOURSELF, f"try it under {platform}", reason)


def _question(known: _Known) -> Action | None:
    if known.result.ask is None:
        return None
    reason = f"{_UNSEEN[known.result.status]} To go on, we need {known.result.ask}."
    return Action(Step.ASK_REPORTER, "ask the reporter for more", reason, (labels.NEEDS_REPRODUCTION,))


def _otherwise(known: _Known) -> Action:
    return Action(Step.LOOK_YOURSELF, "look at it yourself", _UNSEEN[known.result.status])


_Steps = tuple[Callable[[_Known], Action | None], ...]
_FOR_A_BUG: _Steps = (_fixed, _duplicate, _changed, _foreign_test, _regression, _bug)
_WITHOUT_A_BUG: _Steps = (
    _unfinished,
    _expected,
    _hardware,
    _unreadable,
    _bad_passes,
    _other_build,
    _other_platform,
    _question,
    _otherwise,
)
