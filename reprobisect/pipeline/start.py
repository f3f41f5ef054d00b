"""Where a triage starts, and the history behind it."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from msgspec import Struct

from reprobisect.environments import Build, InstallFailed, Needs, Unavailable, names_a_build
from reprobisect.model import Environment, Report, UserError
from reprobisect.model.copying import replace
from reprobisect.model.grafting import Hindrance, NoGraft, Untried
from reprobisect.model.once import once
from reprobisect.pipeline.workbench import Workbench
from reprobisect.render.patches import not_tried

if TYPE_CHECKING:
    from reprobisect.bisect.ends import Ends
    from reprobisect.bisect.history import History, NoHistory


class Start(Struct, frozen=True, dict=True):
    report: Report
    bench: Workbench
    reuses: bool = True
    """A cached build with another Python than the report's will do."""
    grafted: Environment | None = None
    """The commit that `--bad` names, with its C++ too."""

    def with_native_code(self) -> Start | None:
        """None unless the start is a commit whose C++, as far as the program runs it, differs from the wheel's."""
        bench = self.bench
        if self.grafted or not self.report.programs or names_a_build(bench.settings.bad or "latest"):
            return None
        ends = self.ends()
        assert ends is not None
        from reprobisect.bisect.history import NoHistory

        try:
            target = ends.bad_with_its_native_code(self.report.programs[0].source, bench.runner, bench.progress)
            environment = bench.enter_context(target.environment()) if target else None
        except NoGraft as error:
            bench.note(not_tried(Untried(error.why, (), error.detail)))
            return None
        except (Unavailable, NoHistory) as why:
            bench.note(not_tried(Untried(Hindrance.DOES_NOT_COMPILE, (), str(why))))
            return None
        if environment is None or not environment.grafted:
            return None
        bench.note(f"the commit's C++ was grafted onto the wheel, as far as it ran: {', '.join(environment.grafted)}")
        return replace(self, grafted=environment)

    def on_reported_python(self) -> Start | None:
        """None if that would be the same place, or cannot be had."""
        wished = self.report.claim.python
        if not self.reuses or self.grafted or not wished or f"{self.home().python}.".startswith(f"{wished}."):
            return None
        exact = replace(self, reuses=False)
        with contextlib.suppress(Unavailable, InstallFailed):
            return exact if exact.home() != self.home() else None
        return None

    @once
    def _needs_at_first(self) -> Needs:
        return self.bench.needs((program.source for program in self.report.programs[:3]), self.report.claim.python)

    def needs(self) -> Needs:
        """Other builds get the same Python where they can, so that only the package differs."""
        return replace(self._needs_at_first(), python=self.home().python.rpartition(".")[0])

    @once
    def home(self) -> Environment:
        if self.grafted:
            return self.grafted
        bench, ends = self.bench, self.ends()
        if ends is None or names_a_build(bench.settings.bad or "latest"):
            return self._wheel()
        return bench.enter_context(ends.base.at(ends.bad, ends.history, bench.runner.new_folder).environment())

    @once
    def good(self) -> Build | None:
        """The build that `--good` names."""
        good = self.bench.settings.good
        return self._build(good) if good and names_a_build(good) else None

    @once
    def ends(self) -> Ends | None:
        """None unless `--good` or `--bad` names a commit."""
        settings = self.bench.settings
        if all(names_a_build(end or "latest") for end in (settings.good, settings.bad)):
            return None
        if settings.good is None:
            raise UserError("with a commit as --bad, only commits can be searched; give --good too")
        from reprobisect.bisect.commits import Base
        from reprobisect.bisect.ends import Ends
        from reprobisect.bisect.grafts.cause import Wheel
        from reprobisect.bisect.history import NoHistory
        from reprobisect.bisect.installed import Installed, git_version

        try:
            good, bad = self._commit(settings.good), settings.bad and self._commit(settings.bad)
            history, wheel = self.history(), self._wheel()
            if (installed := Installed.find(wheel)) is None:
                raise UserError(f"{wheel.package} is not in this environment; check --package")
            base = Base(Wheel(wheel, installed), history.commit_of(wheel.version, git_version(wheel)))
            return Ends(history, base, good, bad or base.commit)
        except NoHistory as why:
            raise UserError(
                f"--good or --bad names no version, and {why}; name a release, or a commit of --repo"
            ) from None

    def history(self) -> History:
        found = self._history()
        if isinstance(found, Exception):
            raise found
        return found

    @once
    def _history(self) -> History | NoHistory:
        from reprobisect.bisect.history import UPSTREAMS, History, NoHistory

        settings = self.bench.settings
        location = settings.repo or UPSTREAMS.get(settings.package)
        if location in (None, "none"):
            return NoHistory("no repository is set (--repo)")
        try:
            return History(str(location), settings.cache, self.bench.budget, self.bench.progress, settings.offline)
        except NoHistory as why:
            return why

    @once
    def _wheel(self) -> Environment:
        bench, bad = self.bench, self.bench.settings.bad
        if bad is None:
            return bench.start(self.report.claim, self._needs_at_first(), self.reuses)
        if names_a_build(bad):
            return bench.lease(self._build(bad), self._needs_at_first())
        from reprobisect.bisect.ends import release_near

        near = release_near(self._commit(bad), self.history(), bench.environments.catalog, bench.settings.package)
        return bench.lease(near, self._needs_at_first())

    def _build(self, version: str) -> Build:
        return self.bench.environments.catalog.find(self.bench.settings.package, version)

    def _commit(self, end: str) -> str:
        from reprobisect.bisect.installed import git_version

        history = self.history()
        if not names_a_build(end):
            return history.resolve(end)
        if tag := history.tagged(str((build := self._build(end)).version)):
            return tag
        return history.commit_of(str(build.version), git_version(self.bench.lease(build, self._needs_at_first())))
