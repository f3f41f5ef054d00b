"""The pipeline: from a report to the four answers."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.version import Version

from reprobisect import bisect, matrix, minimizer
from reprobisect.bisect.patches.patch import Patch, Unusable
from reprobisect.bisect.patches.verifier import Verified, Verifier
from reprobisect.environments import InstallFailed, Needs, Unavailable
from reprobisect.model import (
    Bisection,
    Cell,
    Environment,
    Failure,
    PatchCheck,
    Report,
    Result,
    Status,
    Stopped,
    UserError,
    Verdict,
)
from reprobisect.model.project import PROJECT_FILES, REPRO_FILES
from reprobisect.pipeline.controls import passing_versions, try_nearer
from reprobisect.pipeline.project import Subject, as_of_a_test, as_one_program
from reprobisect.pipeline.references import references
from reprobisect.pipeline.start import Start
from reprobisect.pipeline.workbench import Workbench
from reprobisect.projects.packaging import Package
from reprobisect.reproduce import NO_CODE, Finding, Reproducer
from reprobisect.rewrite import Repro, finish
from reprobisect.runner import Runner
from reprobisect.symptoms import Bug
from reprobisect.upstream import upstream_test


@dataclass
class Triage:
    report: Report
    bench: Workbench
    result: Result
    on_change: Callable[[Result], None] = lambda result: None
    """Hears each new state of the result, so that what is known is never only in memory."""
    patch: Patch | Unusable | None = None
    folder: Path | None = None
    """Where the project's files go, if a program of the result needs them beside it."""
    start: Start | None = None
    """Where to start, if not where the settings and the report say."""

    _search: Bisection | None = None
    _copied: dict[str, Package] = field(default_factory=dict)
    _package: Package | None = None
    _hides_cells: bool = False

    def run(self) -> Result:
        try:
            with self.bench.budget.cuttable():
                if bug := self._reproduce():
                    self._later_stages(bug)
                elif self._python_may_matter and (exact := self._start.on_reported_python()):
                    self.bench.progress.say(f"trying again on Python {exact.home.python}, as the report names")
                    return replace(self, start=exact, result=replace(self.result, matrix=None)).run()
        except Stopped as why:
            self._update(stopped=str(why))
        return self.result

    def _later_stages(self, bug: Bug) -> None:
        stages = self.bench.settings.stages
        # Builds are judged by the program as the user runs it. Only editing needs it in one piece.
        builds, subject = self._builds(bug), self._in_one_piece(bug)
        mended = self._verify(self.patch, builds) if self.patch else None
        if self.bench.settings.tries_newest:
            self._try_newest(builds)
        if "minimize" in stages and "bisect" not in stages:
            self._try_good(builds)
        if "matrix" in stages:
            self._matrix(subject)
        if "bisect" in stages:
            self._bisect_releases(builds)
        if "minimize" in stages:
            subject = self._minimize(subject, builds)
        if subject.stands_alone and (mended or {"minimize", "bisect"} & set(stages)):
            self._offer_test(subject, mended, builds)
        if "bisect" in stages:
            self._bisect_closer(builds, bug, subject.bug if subject.stands_alone else bug)

    @property
    def _python_may_matter(self) -> bool:
        """Not where there is no program, nor where it needs hardware that is not here."""
        return self.result.failure is not None or self.result.status is Status.NOT_REPRODUCED

    def _update(self, **changes: Any) -> None:
        self.result = replace(self.result, notes=tuple(self.bench.notes), **changes)
        self.on_change(self.result)

    @cached_property
    def _start(self) -> Start:
        return self.start or Start(self.report, self.bench)

    @property
    def _home(self) -> Environment:
        return self._start.home

    @property
    def _needs(self) -> Needs:
        return self._start.needs

    def _reproduce(self) -> Bug | None:
        bench, report, told = self.bench, self.report, self.bench.settings.told
        bench.progress.stage("reproduce")
        self._update(claimed=report.claim.summary)
        if not report.programs:
            return self._found(NO_CODE)
        _ = self._start.good  # A wrong version is refused before anything is installed.
        self._update(environment=self._home, containment=bench.runner.sandbox.containment)
        bench.settle_in(self._home)
        reproducer = Reproducer(report, bench.runner, self._home, bench.progress, told, references(self._start))
        finding = reproducer.reproduce()
        if bench.project and bench.project.test:
            return self._found(as_of_a_test(finding, bench.project, self._home))
        self._found(finding)
        is_claimless = finding.status is Status.NOT_REPRODUCED and report.is_bare and not told
        if finding.program and "matrix" in bench.settings.stages and (finding.needs_gpu or is_claimless):
            cells = self._cells(Repro(finding.program.source), None, bench.runner, finding.needs_gpu)
            for mode, repro, failure in cells.failing:
                if bug := self._found(reproducer.found_in_mode(finding.program, repro, failure, mode)):
                    return bug
        return finding.bug

    def _found(self, finding: Finding) -> Bug | None:
        program, bug = finding.program, finding.bug
        repro = bug.repro if bug else program and Repro(program.source)
        self._update(
            status=finding.status,
            reason=finding.reason,
            basis=finding.basis,
            failure=finding.failure,
            program=self._standalone(bug.repro, bug.failure) if bug else program and program.source,
            mode=repro and matrix.written_for(repro, bug.lines if bug else ())[0],
            repairs=program.repairs if program else (),
            failed_runs=finding.failed_runs,
            ask=finding.request(self.report, self.bench.settings.package),
            explanation=finding.explanation,
            tried=(*self.result.tried, *finding.tried),
            output=finding.output,
            settle=finding.settle,
        )
        self.bench.progress.say(finding.reason)
        return bug

    def _standalone(self, repro: Repro, failure: Failure, around: Callable[[str], str] = str) -> str:
        return finish.standalone(repro, failure, self._home, self.bench.runner.timeout_for(repro.source), around)

    def _packed(self, bug: Bug, package: Package | None, name: str) -> dict[str, Any]:
        """The fields of the result for a program with what it needs of the project."""
        if package is None:
            return {"program": self._standalone(bug.repro, bug.failure)}
        if self.folder and package != self._copied.get(name):
            package.copy_to(self.folder / name)
            self._copied[name] = package
        program = self._standalone(bug.repro, bug.failure, lambda script: package.around(script, name))
        return {"program": program, "program_folder": package.folder(name), "program_borrowed": package.borrowed}

    def _in_one_piece(self, bug: Bug) -> Subject:
        bench = self.bench
        if bench.project is None:
            return Subject(bug, bench.runner)
        try:
            subject = as_one_program(bug, bench.runner, bench.progress)
            shown = subject.without_settings or subject
            self._package = shown.package(is_minimized=False)
            self._hides_cells = subject.without_settings is not None
        except Stopped:
            bench.note("the project's files were not yet gathered, so repro.py only runs inside the project")
            raise
        failure = shown.bug.failure
        self._update(
            project=str(bench.project.root),
            failure=replace(bug.failure, statement=failure.statement, lines=failure.lines, landmark=failure.landmark),
            mode=matrix.written_for(subject.bug.repro, subject.bug.lines)[0],
            **self._packed(shown.bug, self._package, PROJECT_FILES),
        )
        return subject

    def _builds(self, bug: Bug) -> bisect.Builds:
        bench = self.bench
        prober = bisect.Prober(bug.repro.render(), bug.oracle(bench.runner), bench.progress, bench.memo)
        return bisect.Builds(prober, bench.environments, self._needs)

    def _cells(self, repro: Repro, bug: Bug | None, runner: Runner, needs_gpu: bool = False) -> matrix.Matrix:
        bench = self.bench
        bench.progress.stage("matrix")

        def tensorrt() -> Environment:
            return bench.tensorrt_beside(self._home, self._needs)

        cells = matrix.Matrix(repro, bug, runner, self._home, bench.progress, tensorrt, needs_gpu)
        try:
            cells.run()
        finally:
            self._update(matrix=tuple(map(self._with_its_files, cells.ordered)))
        return cells

    def _with_its_files(self, cell: Cell) -> Cell:
        if self._package is None or cell.source is None:
            return cell
        if self._hides_cells:  # They have the project's settings written into them.
            return replace(cell, source=None)
        return replace(cell, source=self._package.around(cell.source, f"../{PROJECT_FILES}"))

    def _try_newest(self, builds: bisect.Builds) -> None:
        self.bench.progress.stage("newest")
        try:
            newest = self.bench.environments.catalog.find(self._home.package, "latest")
            if self._home.version and newest.version > Version(self._home.version):
                self._update(newest=builds.probe(newest).as_reported)
        except (Unavailable, InstallFailed) as error:
            self.bench.note(f"the newest release was not tried: {error}")
        if "minimize" in self.bench.settings.stages:
            self._passing_build(
                builds
            )  # Its lease keeps the bisection's installs from evicting the minimizer's control.

    def _try_good(self, builds: bisect.Builds) -> None:
        if (good := self._start.good) and builds.probe(good).verdict is not Verdict.PASS:
            self.bench.note(f"--good {good.version} does not pass, so it is no control for minimizing")

    def _matrix(self, subject: Subject) -> None:
        bug, runner = subject.bug, subject.runner
        if runner.project and runner.project.test:
            self.bench.note("the test only runs under pytest, so it was not tried in other modes")
            return
        cells = self.result.matrix or self._cells(bug.repro, bug, runner).ordered
        self._update(layer=matrix.name_layer(bug, cells, runner, self.bench.progress))

    def _bisect_releases(self, builds: bisect.Builds) -> None:
        self.bench.progress.stage("bisect")
        if not self._home.version:
            self.bench.note(f"there is nothing to bisect, since {self._home.package} is not in this environment")
            return
        settings = self.bench.settings
        if ends := self._start.ends:
            self._searched(ends.bisect(builds.prober, settings.build_command, self.bench.budget))
        else:
            oldest = Version(settings.oldest) if settings.oldest else None
            found = bisect.bisect_releases(builds, oldest, self._start.good, self.report.claim.worked_in)
            # A pass that was luck has been corrected by now.
            self._update(newest=self.result.newest and builds.tried[self.result.newest.version].as_reported)
            self._searched(found)
        self.bench.budget.check()

    def _searched(self, found: Bisection) -> None:
        self._search = found
        self._update(bisect=bisect.as_reported(found))

    def _passing_build(self, builds: bisect.Builds) -> Environment | None:
        settings = self.bench.settings
        looks_further = not (settings.python or settings.good or self._start.ends)
        if looks_further:
            try_nearer(builds, self.report.claim.worked_in, may_install=settings.tries_newest)
        for version in passing_versions(builds):
            with contextlib.suppress(Unavailable, InstallFailed):
                return self.bench.enter_context(builds.environment(version))
        return None

    def _minimize(self, subject: Subject, builds: bisect.Builds) -> Subject:
        self.bench.progress.stage("minimize")
        original = {
            "original": self.result.program,
            "original_folder": self.result.program_folder,
            "original_borrowed": self.result.program_borrowed,
        }

        smallest = subject

        def keep(small: minimizer.Smaller) -> None:
            nonlocal smallest
            if subject.is_private and not small.figures.complete:
                return  # It may still hold what the failure does not need.
            bug = subject.bug.shown_by(small.repro, small.failure)
            smallest = Subject(bug, subject.runner.within(small.project), subject.unlinked)
            package = smallest.package(is_minimized=True, is_checked=small.is_final)
            packed, figures = self._packed(bug, package, REPRO_FILES), small.figures
            if package:
                figures = replace(figures, tokens_after=minimizer.tokens(packed["program"]))
            self._update(minimized=figures, **original, **packed)

        minimizer.minimize(subject.bug, subject.runner, self._passing_build(builds), self.bench.progress, keep)
        if smallest is subject and subject.is_private:
            self.bench.note("no smaller program was verified, so the program still refers to the project")
            self._update()
        return smallest

    def _verify(self, patch: Patch | Unusable, builds: bisect.Builds) -> Environment | None:
        """Returns the patched build, if that passes."""
        bench = self.bench
        bench.progress.stage("verify")
        try:
            if isinstance(patch, Unusable):
                raise UserError(patch.why)
            found = Verifier(
                patch, builds, bench.enter_context, self._start.history, bench.settings.build_command
            ).verify()
        except UserError as error:
            found = Verified(PatchCheck(patch.name, Verdict.SKIP, detail=str(error)))
        self._update(patch=found.check)
        return found.mended

    def _offer_test(self, subject: Subject, mended: Environment | None, builds: bisect.Builds) -> None:
        self.bench.progress.doing("trying the program as a test")
        passing = None if subject.bug.failure.wrong_output else mended or self._passing_build(builds)
        test = upstream_test(subject.bug, self.result, subject.runner, passing)
        if test and mended:
            test = replace(test, passes_on=f"{test.passes_on} with the patch")
        self._update(upstream_test=test)

    def _bisect_closer(self, builds: bisect.Builds, bug: Bug, small: Bug) -> None:
        self.bench.progress.stage("bisect")
        settings = self.bench.settings
        if self._search and not self._start.ends:
            words = f"{self.report.title}\n{bug.repro.source}"
            closer = bisect.Closer(
                builds, self._start.history, words, settings.build_command, bool(settings.good), small
            )
            for found in closer.narrow(self._search):
                self._searched(found)
