"""The pipeline: from a report to the four answers."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.version import Version

from reprobisect import bisect, matrix, minimizer
from reprobisect.environments import InstallFailed, Needs, Unavailable
from reprobisect.model import Environment, Failure, Report, Result, Status, Stopped, Verdict
from reprobisect.oracle import Oracle, Signature, repeats_for
from reprobisect.pipeline.workbench import Workbench
from reprobisect.reproduce import Finding, Reproducer, UserCheck, without_running
from reprobisect.rewrite import Parsed, finish


@dataclass
class Triage:
    report: Report
    bench: Workbench
    result: Result
    on_change: Callable[[Result], None] = lambda result: None
    """Hears each new state of the result, so that what is known is never only in memory."""
    _environment: Environment = field(init=False)
    _needs: Needs = field(init=False)
    # The rest exist once the failure has been reproduced.
    _source: str = field(init=False)
    _oracle: Oracle = field(init=False)
    _builds: bisect.Builds = field(init=False)

    def run(self) -> Result:
        stages = self.bench.settings.stages
        try:
            if self._reproduce():
                if "minimize" in stages or "bisect" in stages or "newest" in stages:
                    self._try_newest()
                if "matrix" in stages:
                    self._matrix()
                if "bisect" in stages:
                    self._bisect_releases()
                if "minimize" in stages:
                    self._minimize()
                if "bisect" in stages:
                    self._bisect_closer()
        except Stopped as why:
            self._update(stopped=str(why))
        return self.result

    def _update(self, **changes: Any) -> None:
        self.result = replace(self.result, notes=tuple(self.bench.notes), **changes)
        self.on_change(self.result)

    def _reproduce(self) -> bool:
        bench, report, settings = self.bench, self.report, self.bench.settings
        bench.progress.stage("reproduce")
        self._update(claimed=report.claim.summary)
        has_check = settings.check_output is not None or settings.check_command is not None
        if (finding := without_running(report)) and not (has_check and report.programs):
            return self._found(finding)
        needs = bench.needs((program.source for program in report.programs[:3]), report.claim.python)
        self._environment = bench.start(report.claim, needs)
        # Other builds get the same Python where they can, so that only the package differs.
        self._needs = replace(needs, python=self._environment.python.rpartition(".")[0])
        bench.runner.settle_in(self._environment)
        self._update(environment=self._environment)
        check = UserCheck(settings.check_output, settings.check_command) if has_check else None
        finding = Reproducer(report, bench.runner, self._environment, bench.progress, check).reproduce()
        self._found(finding)
        is_claimless = finding.status is Status.NOT_REPRODUCED and report.is_bare and not has_check
        if "matrix" in settings.stages and (finding.needs_gpu or is_claimless):
            self._look_in_other_modes(finding)
        return self.result.status is Status.REPRODUCED

    def _found(self, finding: Finding) -> bool:
        program, failure = finding.program, finding.failure
        shown = program and program.source
        if finding.status is Status.REPRODUCED:
            assert program and failure and finding.failed_runs
            self._source = program.source
            self._oracle = Oracle(
                self.bench.runner, Signature(failure), self._environment, repeats_for(*finding.failed_runs)
            )
            self._builds = bisect.Builds(
                self._source, self._oracle, self.bench.environments, self._needs, self.bench.progress, self.bench.memo
            )
            shown = self._standalone(program.source, failure)
        mode = program and matrix.written_for(Parsed(program.source), failure.lines if failure else ())[0]
        self._update(
            status=finding.status,
            reason=finding.reason,
            failure=failure,
            program=shown,
            mode=mode,
            repairs=program.repairs if program else (),
            failed_runs=finding.failed_runs,
            ask=finding.ask,
        )
        self.bench.progress.say(finding.reason)
        return finding.status is Status.REPRODUCED

    def _standalone(self, source: str, failure: Failure) -> str:
        return finish.standalone(source, failure, self._environment, self.bench.runner.timeout_for(source))

    def _cells(self, source: str, finding: Finding | None = None) -> matrix.Matrix:
        """With a finding, the bug has not been seen, and the cells look for one."""
        bench = self.bench
        bench.progress.stage("matrix")
        cells = matrix.Matrix(
            source,
            None if finding else self._oracle.signature.failure,
            bench.runner,
            self._environment,
            bench.progress,
            lambda: bench.tensorrt_beside(self._environment, self._needs),
            repeats=1 if finding else self._oracle.repeats,
            needs_gpu=bool(finding and finding.needs_gpu),
        )
        try:
            cells.run()
        finally:
            self._update(matrix=cells.ordered)
        return cells

    def _look_in_other_modes(self, finding: Finding) -> None:
        assert finding.program is not None
        cells = self._cells(finding.program.source, finding)
        for cell in cells.ordered:
            if cell.verdict is Verdict.FAIL and cell.source:
                program = finding.program.mended(cell.source, f"ran its subject under {cell.mode} on {cell.device}")
                reproducer = Reproducer(self.report, self.bench.runner, self._environment, self.bench.progress)
                if self._found(reproducer.found_in_mode(program, cells.failures[cell.mode, cell.device], cell.mode)):
                    return

    def _try_newest(self) -> None:
        self.bench.progress.stage("newest")
        try:
            newest = self.bench.environments.catalog.find(self._environment.package, "latest")
            if self._environment.version and newest.version > Version(self._environment.version):
                self._update(newest=self._builds.probe(newest))
        except (Unavailable, InstallFailed) as error:
            self.bench.note(f"the newest release was not tried: {error}")
        if "minimize" in self.bench.settings.stages:
            self._passing_build()  # Its lease keeps the bisection's installs from evicting the minimizer's control.

    def _matrix(self) -> None:
        cells = self.result.matrix or self._cells(self._source).ordered
        self._update(layer=matrix.name_layer(self._source, cells, self._oracle, self.bench.progress))

    def _bisect_releases(self) -> None:
        self.bench.progress.stage("bisect")
        if not self._environment.version:
            self.bench.note(f"there is nothing to bisect, since {self._environment.package} is not in this environment")
            return
        oldest = self.bench.settings.oldest
        self._update(bisect=bisect.bisect_releases(self._builds, Version(oldest) if oldest else None))
        self.bench.budget.check()

    def _passing_build(self) -> Environment | None:
        """The newest release if it passes, else the nearest one that bisection found."""
        found, newest = self.result.bisect, self.result.newest
        versions = [newest.version] if newest and newest.verdict is Verdict.PASS else []
        versions += (
            [version for edge in (found.fixed, found.introduced) if (version := edge.nearest_pass)] if found else []
        )
        for version in versions:
            with contextlib.suppress(Unavailable, InstallFailed):
                return self.bench.lease(
                    self.bench.environments.catalog.find(self._environment.package, version), self._needs
                )
        return None

    def _minimize(self) -> None:
        self.bench.progress.stage("minimize")
        original = self.result.program

        def keep(small: minimizer.Smaller) -> None:
            self._update(
                program=self._standalone(small.source, small.failure), original=original, minimized=small.figures
            )

        minimizer.minimize(self._source, self._oracle, self._passing_build(), self.bench.progress, keep)

    def _bisect_closer(self) -> None:
        self.bench.progress.stage("bisect")
        settings = self.bench.settings
        if self.result.bisect:
            for closer in bisect.bisect_closer(self.result.bisect, self._builds, settings.repo, settings.build_command):
                self._update(bisect=closer)
