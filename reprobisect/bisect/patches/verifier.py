"""Does this patch mend the bug? The verdict on one build, before the patch and after it."""

import contextlib
from collections.abc import Callable, Iterator

from msgspec import Struct
from packaging.version import Version

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.installed import Installed, git_version
from reprobisect.bisect.native import paths
from reprobisect.bisect.patches.fitting import Misfit, patched, place
from reprobisect.bisect.patches.native import NativePart
from reprobisect.bisect.patches.patch import Patch, needs_a_build
from reprobisect.bisect.targets import Target
from reprobisect.bisect.targets.overlay import Overlay
from reprobisect.bisect.targets.patch import SourceCopy
from reprobisect.environments import InstallFailed, Unavailable
from reprobisect.environments.pairing import COMPANIONS
from reprobisect.model import Environment, PatchCheck, UserError, Verdict
from reprobisect.model.copying import replace

Lease = Callable[[contextlib.AbstractContextManager[Environment]], Environment]


class Verified(Struct, frozen=True):
    check: PatchCheck
    mended: Environment | None = None
    """The patched build, if it passes."""


def installed_with_companions(wheel: Environment) -> Installed:
    """All the packages that a patch may change."""
    installed = Installed.of_all(wheel, [wheel.package, *sorted({"torch", *COMPANIONS} - {wheel.package})])
    if installed is None:
        raise UserError(f"{wheel.package} is not in this environment; name the patch's package with --package")
    return installed


class Verifier(Struct, frozen=True):
    patch: Patch
    builds: Builds
    lease: Lease
    """Keeps an environment for the rest of the triage."""
    history: Callable[[], History]
    build_command: str | None = None

    def verify(self) -> Verified:
        """Raises UserError if the patch cannot be tried."""
        misfits = []
        for environment, before in self._candidates():
            try:
                return self._on(environment, before)
            except Misfit as misfit:
                misfits.append(f"{environment.label} {misfit}")
                self.builds.progress.say(f"the patch does not fit: {misfits[-1]}")
        raise UserError(
            f"{self.patch.name} does not apply: {'; '.join(misfits)}. Rebase it, or start from the build it is for"
        )

    def mends_the_start(self) -> bool:
        """With no newer build to fall back on. Raises UserError if the patch cannot be tried."""
        try:
            return self._on(self.builds.oracle.home, lambda: Verdict.FAIL).mended is not None
        except Misfit:
            return False

    def _candidates(self) -> Iterator[tuple[Environment, Callable[[], Verdict]]]:
        """Each build with a way to its verdict, which is wanted only where the patch fits."""
        builds, home = self.builds, self.builds.oracle.home
        yield home, lambda: Verdict.FAIL
        if not home.version:
            return
        for newest in ("latest", "nightly"):
            try:
                build = builds.environments.catalog.find(home.package, newest)
                if build.version <= Version(home.version):
                    continue
                environment = self.lease(builds.environments.get(build, builds.needs))
            except (Unavailable, InstallFailed):
                continue
            yield environment, lambda build=build: builds.probe(build).as_reported.verdict  # type: ignore[misc]

    def _on(self, wheel: Environment, before: Callable[[], Verdict]) -> Verified:
        installed = installed_with_companions(wheel)
        placed = place(self.patch, installed)
        check = PatchCheck(self.patch.name, Verdict.SKIP, wheel.version, native=placed.native)
        if placed.native and self.build_command:
            return self._by_building(wheel, check, self.build_command)
        if not placed.changes and placed.native and all(map(paths.hindrance, placed.native)):
            raise needs_a_build(self.patch.name, list(placed.native))
        if not placed.changes and not placed.native:
            raise UserError(
                f"{self.patch.name} changes no file of {wheel.package} (it names {placed.left_out[0]}); "
                "make it from the root of the repository, or name its package with --package"
            )
        files = patched(placed.changes, installed.read, self.builds.environments.budget)
        native = NativePart.of(self.patch, placed.native, wheel, installed, self.history, self.builds.prober)
        if not files and native.trial is None:
            return Verified(replace(check, applied_to=None, untried=native.untried))
        check = replace(check, before=before(), files=(*files, *native.files), left_out=placed.left_out)
        if check.before is not Verdict.FAIL:
            return Verified(check)
        files = {**files, **native.in_wheel(installed)}
        check, target = native.grafted(check, files)
        if target is None and not files:
            return Verified(check)
        new_folder = self.builds.oracle.runner.new_folder
        found = self._judged(
            target or Overlay(f"{wheel.label} with the patch", wheel, installed, files, new_folder), check
        )
        if check.untried and not found.mended:  # The part that was left out may be the one that mends it.
            return Verified(replace(found.check, verdict=Verdict.SKIP))
        return found

    def _by_building(self, wheel: Environment, check: PatchCheck, command: str) -> Verified:
        try:
            history = self.history()
            commit = history.commit_of(wheel.version, git_version(wheel))
            sources = SourceCopy(
                history, commit, command, wheel, self.builds.oracle.runner, self.builds.environments.budget
            )
            changes = [change for change in self.patch.changes if not change.is_binary]
            files = patched(changes, sources.read, self.builds.environments.budget)
        except NoHistory as why:
            raise UserError(f"--build needs the sources of {wheel.label}, and {why}; check --repo") from None
        # Our build may differ from the wheel in more than the patch, so it must show the bug first.
        before = self.builds.prober.probe(sources.built(f"{wheel.label} built from its sources", {}))
        check = replace(
            check, before=before.as_reported.verdict, detail=before.detail, files=tuple(files), is_built=True
        )
        return self._judged(sources.built(f"{wheel.label} built with the patch", files), check)

    def _judged(self, target: Target, check: PatchCheck) -> Verified:
        if check.before is not Verdict.FAIL:
            return Verified(check)
        passes = self.builds.prober.confirm(target)
        after = self.builds.prober.probe(target).as_reported
        check = replace(check, verdict=after.verdict, detail=after.detail, is_changed=after.is_changed)
        return Verified(check, self.lease(target.environment()) if passes and not after.is_changed else None)
