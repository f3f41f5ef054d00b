"""From a bug that shows inside the user's project to a program that shows it anywhere."""

import difflib
from collections.abc import Iterator
from functools import partial

from msgspec import Struct

from reprobisect.model import (
    Basis,
    Borrowed,
    Failure,
    Kind,
    Program,
    Progress,
    Status,
    Verdict,
    Withheld,
    reasons,
)
from reprobisect.model.copying import replace
from reprobisect.model.suite import SuiteTest
from reprobisect.oracle import Oracle, Signature
from reprobisect.projects import pytest_node
from reprobisect.projects.finding import SETTINGS
from reprobisect.projects.linking import Unlinkable
from reprobisect.projects.packaging import Package, is_large, needed_part, package_for
from reprobisect.projects.usage import Usage, probe_for
from reprobisect.reproduce import Finding
from reprobisect.reproduce.preparation import seeded
from reprobisect.rewrite import Parsed, Repro, checks
from reprobisect.runner import Project, Runner, Secrets, is_private, is_uncut_settings, may_hold_a_secret
from reprobisect.symptoms import Bug

_LAYOUT = 0.05
"""How much of the likeness of two statements may be due to where their lines break."""


class Subject(Struct, frozen=True):
    """A bug, with a runner that shows its program only the files that it needs."""

    bug: Bug
    runner: Runner
    unlinked: str = ""
    """Why the project's modules are not inside the program, if they are not."""
    without_settings: "Subject | None" = None
    """What may be handed out in its place, while it has a module of settings written into it."""

    @property
    def stands_alone(self) -> bool:
        return not (self.without_settings or (self.runner.project and self.runner.project.files))

    @property
    def is_private(self) -> bool:
        """It has, or reads, data or settings of which minimizing has yet to show what the failure needs."""
        return self.without_settings is not None or bool(self._borrowed(is_minimized=False))

    def package(self, is_minimized: bool, is_checked: bool = True) -> Package | None:
        borrowed = self._borrowed(is_minimized)

        def fails_alone(package: Package) -> bool:
            script, runner = package.around(self.bug.repro.render()), self.runner.alone(tuple(b.path for b in borrowed))
            return not is_checked or _failure(self.bug, runner, script) is not None

        return package_for(self.runner.project, self.unlinked, borrowed, fails_alone) if self.runner.project else None

    def _borrowed(self, is_minimized: bool) -> tuple[Borrowed, ...]:
        files = self.runner.project.files if self.runner.project else {}
        withheld = {place: self._why_withheld(place, is_minimized) for place in files}
        return tuple(Borrowed(place, files[place], why) for place, why in withheld.items() if why)

    def _why_withheld(self, place: str, is_minimized: bool) -> Withheld | None:
        part, secrets = self.runner.project, self.runner.secrets
        assert part is not None
        if may_hold_a_secret(part, secrets, place):
            return Withheld.SECRET
        if is_large(part.files[place]):
            return Withheld.LARGE
        is_unproven = is_uncut_settings(part, place) if is_minimized else is_private(part, secrets, place)
        return Withheld.UNPROVEN if is_unproven else None


def as_of_a_test(finding: Finding, project: Project) -> Finding:
    """What the run of pytest means for the test. There is no reporter to ask."""
    pytest_node.refuse_if_missing(project, finding.failure)
    if finding.failure and (lack := pytest_node.lack_of(finding.failure)):
        return Finding(Status.CANNOT_RUN, reasons.Needs(lack, subject="test"), finding.program, finding.failure)
    if finding.status is Status.NOT_REPRODUCED and finding.basis in (Basis.NONE, Basis.OWN_CHECK):
        return Finding(Status.NOT_REPRODUCED, reasons.PassingTest(), finding.program, basis=Basis.OWN_CHECK)
    return replace(finding, ask=None)


def as_one_program(bug: Bug, runner: Runner, progress: Progress) -> Subject:
    """With the project's modules and fixtures written into it, if a run shows that it then fails in the same way."""
    if (project := runner.project) is None:
        return Subject(bug, runner)
    if project.suite:
        return _out_of_its_suite(bug, runner, project.suite, progress)
    progress.doing("seeing what the program takes from the project")
    usage = Usage.read(runner.run(bug.repro.render(), bug.home, probe=probe_for(project)), project)
    progress.doing("writing the project's modules into the program")
    try:
        linked = _linked(bug, runner, project, usage)
    except Unlinkable as why:
        return _unlinked(bug, runner, project, usage, str(why))
    if settings := next((place for place in usage.modules if is_private(project, runner.secrets, place)), None):
        return replace(linked, without_settings=_unlinked(bug, runner, project, usage, f"{settings} holds settings"))
    return linked


def _out_of_its_suite(bug: Bug, runner: Runner, test: SuiteTest, progress: Progress) -> Subject:
    from reprobisect.projects.suite.plain import as_plain_program

    progress.doing("writing the test as a plain program")
    if plain := as_plain_program(bug, runner, test):
        return Subject(plain, runner.within(None))
    return Subject(bug, runner, "the test does not fail in the same way without its suite")


def _unlinked(bug: Bug, runner: Runner, project: Project, usage: Usage, why: str) -> Subject:
    used = [*usage.modules, *usage.data, *(name for name in SETTINGS if project.test and name in project.files)]
    part = needed_part(project, list(dict.fromkeys(used)), partial(_fails_with, bug, runner))
    return Subject(bug, runner.within(part), why)


def _linked(bug: Bug, runner: Runner, project: Project, usage: Usage) -> Subject:
    data = replace(project.only(place for place in project.files if not place.endswith(".py")), test=None)
    opened = [place for place in usage.data if place in data.files and not (project.test and place in SETTINGS)]
    for repro in _candidates(bug, project, usage, runner.secrets):
        failure = _failure(bug, runner.within(data), repro.render())
        if failure and _is_the_same_check(bug, repro, failure):
            linked = bug.shown_by(repro, failure)
            part = needed_part(data, opened, partial(_fails_with, linked, runner.within(data)))
            return Subject(linked, runner.within(part))
    raise Unlinkable("it does not fail in the same way once its modules are in one file")


def _candidates(bug: Bug, project: Project, usage: Usage, secrets: Secrets) -> Iterator[Repro]:
    """A seed comes first, since without one a smaller program could fail by luck."""
    from reprobisect.projects.linking.programs import single_programs

    for source in map(secrets.masked, single_programs(bug.repro.source, project, usage)):
        yield from map(bug.repro.with_source, dict.fromkeys([seeded(Program(source), 0).source, source]))


def _fails_with(bug: Bug, runner: Runner, part: Project) -> bool:
    return part == runner.project or _failure(bug, runner.within(part), bug.repro.render()) is not None


def _failure(bug: Bug, runner: Runner, script: str) -> Failure | None:
    oracle = Oracle(runner, Signature(bug.failure, only_check=True), bug.home, bug.repeats)
    judgement = oracle.judge(script)
    return judgement.outcome.failure if judgement.outcome and judgement.verdict is Verdict.FAIL else None


def _is_the_same_check(bug: Bug, repro: Repro, failure: Failure) -> bool:
    """Linking may respell the names in a check, so the one that fails must be the most like the original."""
    if failure.kind is not Kind.MISMATCH or not repro.has_own_check:
        return True
    program = Parsed(repro.source)
    others = (" ".join(program.block_text([check]).split()) for check in checks.all_checks(program))

    def likeness(statement: str) -> float:
        return difflib.SequenceMatcher(None, bug.failure.statement, statement).ratio()

    return likeness(failure.statement) >= max(map(likeness, others), default=0) - _LAYOUT
