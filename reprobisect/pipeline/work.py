"""What the stages of one command share: where they run, and what is costly to make twice."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, field

from reprobisect.case import Case, Script
from reprobisect.model import Environment, Failure, Outcome
from reprobisect.model.copying import replace
from reprobisect.pipeline.project import Subject, as_one_program
from reprobisect.pipeline.references import references
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.start import Start
from reprobisect.pipeline.workbench import Workbench
from reprobisect.projects.packaging import Package
from reprobisect.reproduce import Reproducer, shortened
from reprobisect.rewrite import Parsed, Repro, finish, modes
from reprobisect.symptoms import ENDINGS, Bug, ladder
from reprobisect.symptoms.ladder import Ladder

if TYPE_CHECKING:
    from reprobisect.bisect import Builds
    from reprobisect.bisect.patches.verifier import Verified
    from reprobisect.locate import Located, Locator


class Work(Struct, frozen=True):
    request: Request
    bench: Workbench
    start: Start
    folder: Path | None = None
    """Where the project's files go, if a program needs them beside it."""
    _reproducers: dict[Environment, Reproducer] = field(default_factory=dict)
    _subjects: dict[Repro, Subject] = field(default_factory=dict)
    _builds: dict[Repro, Builds] = field(default_factory=dict)
    _short: dict[Repro, Bug] = field(default_factory=dict)
    _ladders: dict[Repro, Ladder] = field(default_factory=dict)
    _located: dict[Repro, Located | None] = field(default_factory=dict)
    _logged: dict[str, Outcome] = field(default_factory=dict)
    _verified: list[Verified] = field(default_factory=list)
    _copied: dict[str, Package] = field(default_factory=dict)

    def home(self) -> Environment:
        return self.start.home()

    def reproducer(self) -> Reproducer:
        bench, home = self.bench, self.home()
        made = Reproducer(
            self.request.report, bench.runner, home, bench.progress, bench.settings.told, references(self.start)
        )
        return self._reproducers.setdefault(home, made)

    def bug_of(self, case: Case) -> Bug:
        """A commit's files are laid out anew for each command."""
        assert case.bug is not None
        return replace(case.bug, home=self.home())

    def small_bug_of(self, case: Case) -> Bug | None:
        """In its smallest known program, if that needs no file of a project."""
        if case.smallest:
            return case.smallest.bug and replace(case.smallest.bug, home=self.home())
        subject = self.subject(self.bug_of(case))
        return subject.bug if subject.stands_alone else None

    def subject(self, bug: Bug) -> Subject:
        """Only editing needs the program in one piece. Builds are judged by the program as the user runs it."""
        if bug.repro not in self._subjects:
            self._subjects[bug.repro] = as_one_program(bug, self.bench.runner, self.bench.progress)
        return self._subjects[bug.repro]

    def builds(self, case: Case) -> Builds:
        """They know the verdicts that the case already has."""
        bug, bench = self.bug_of(case), self.bench
        if bug.repro not in self._builds:
            from reprobisect import bisect

            prober = bisect.Prober(bug.repro.render(), bug.oracle(bench.runner), bench.progress, bench.memo)
            known = [*filter(None, [case.newest]), *(case.search.builds if case.search else ())]
            self._builds[bug.repro] = bisect.Builds(prober, bench.environments, self.start.needs(), known)
        return self._builds[bug.repro]

    def ladder(self, case: Case) -> Ladder:
        """Climbed once for a case. Only for a program that compiles."""
        if case.modes and case.modes.ladder:
            return case.modes.ladder
        subject = self.subject(self.bug_of(case))
        if subject.bug.repro not in self._ladders:
            self._ladders[subject.bug.repro] = ladder.climb(subject.bug, subject.runner, self.bench.progress)
        return self._ladders[subject.bug.repro]

    def cheaper_backend(self, case: Case) -> str | None:
        """One below the program's own that shows the bug too."""
        own = modes.backend_of(Parsed(self.subject(self.bug_of(case)).bug.repro.source))
        if own not in ladder.BACKENDS:
            return None
        lowest = ladder.lowest_failing(self.ladder(case))
        return None if lowest == own else lowest

    def located(self, locator: Locator) -> Located | None:
        if locator.bug.repro not in self._located:
            self._located[locator.bug.repro] = locator.run()
        return self._located[locator.bug.repro]

    def run_with_logs(self, script: Script) -> Outcome:
        if script.text not in self._logged:
            self.bench.progress.doing("running the small program with torch's logs")
            runner = self.bench.runner.within(None)
            self._logged[script.text] = runner.run(script.text, self.home(), probe="logs", afresh=True)
        return self._logged[script.text]

    def verified(self, verify: Callable[[], Verified]) -> Verified:
        if not self._verified:
            self._verified.append(verify())
        return self._verified[0]

    def shortened(self, bug: Bug) -> Bug:
        if bug.repro not in self._short:
            self._short[bug.repro] = shortened(bug, self.bench.runner.within(None))
        return self._short[bug.repro]

    def short_script(self, bug: Bug) -> Script:
        """Of a program that needs no file of a project."""
        short, whole = self.shortened(bug), self.script(bug.repro, bug.failure)
        return (
            whole if short.repro == bug.repro else replace(self.script(short.repro, short.failure), judged=whole.text)
        )

    def script(self, repro: Repro, failure: Failure, package: Package | None = None, folder: str = "") -> Script:
        """With what it needs of the project, which goes into `folder` if it cannot be inside it."""
        if waiting := ENDINGS[failure.kind].waiting:
            repro = waiting.ending_by_itself(repro, self.bench.runner.timeout_for(repro.source))
        if package is None:
            return Script(finish.standalone(repro, failure, self.home()), header_lines=finish.HEADER_LINES)
        if self.folder and package != self._copied.get(folder):
            package.copy_to(self.folder / folder)
            self._copied[folder] = package
        text = finish.standalone(repro, failure, self.home(), lambda script: package.around(script, folder))
        return Script(text, package.folder(folder), package.borrowed, header_lines=finish.HEADER_LINES)
