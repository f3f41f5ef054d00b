"""What a command works with: environments and a runner, set up as the user's settings say."""

import contextlib
import copy
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Self

from reprobisect.environments import (
    PYTORCH_INDEX,
    Build,
    Cache,
    CachedEnvironments,
    Environments,
    Needs,
    Unavailable,
    active_environment,
    distributions_for,
    find_gpu,
    inspect_environment,
)
from reprobisect.model import Budget, Claim, Containment, Environment, Progress, UserError
from reprobisect.model.copying import replace
from reprobisect.pipeline.settings import Settings
from reprobisect.projects.finding import own_names
from reprobisect.rewrite import names
from reprobisect.runner import Limits, Project, Runner, Sandbox, Secrets, StampedMemo, best_containment, compiles, stamp

_MOST_SERIES_TRIED = 12


def refuse_without_sandbox(settings: Settings) -> None:
    containment, why = best_containment()
    if containment is Containment.NONE and not settings.allow_unsandboxed:
        raise UserError(f"there is no sandbox to run this in: {why}. For code that you trust, pass --allow-unsandboxed")


class Workbench(contextlib.ExitStack):
    """Environments stay leased, and warm workers alive, until it is closed."""

    def __init__(
        self,
        settings: Settings,
        budget: Budget,
        progress: Progress,
        project: Project | None = None,
        lent: tuple[Path, ...] = (),
    ) -> None:
        """`lent` are the files of a project that a stored program reads where they lie."""
        super().__init__()
        self._lent = lent
        self.settings = settings
        self.budget = budget
        self.progress = progress
        self.memo = StampedMemo()
        self.project = project
        self.notes: list[str] = []

    @cached_property
    def environments(self) -> Environments:
        settings = self.settings
        index = None if settings.index == "none" else settings.index or PYTORCH_INDEX
        cache = Cache(settings.cache, settings.cache_gb, self.budget, self.progress)
        if settings.offline:
            return CachedEnvironments(cache, find_gpu(), self.budget, self.progress, settings.jobs)
        return Environments(cache, index, find_gpu(), self.budget, self.progress, settings.jobs)

    @cached_property
    def runner(self) -> Runner:
        settings, (containment, why) = self.settings, best_containment()
        if containment is Containment.NONE:
            self.note(f"the program runs with no sandbox, as {why}")
        sandbox = Sandbox(containment, self.environments.gpu is not None, settings.network, settings.shared, self._lent)
        limits = Limits(settings.timeout)
        limits = replace(limits, memory=settings.memory_gb * 1e9) if settings.memory_gb else limits
        runner = Runner(
            settings.cache, sandbox, limits, settings.jobs, self.budget, self.progress, self.memo, self.project
        )
        return self.enter_context(runner)

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets.of(self.project) if self.project else Secrets()

    def settle_in(self, environment: Environment) -> None:
        """Where the triage starts. What an interrupted one remembers only holds for the same files."""
        if self.memo.restamp(stamp(environment, self.project, self.settings.shared)):
            self.progress.say("the project or the environment has changed since then, so every run is made again")
        self.runner.settle_in(environment)

    def in_silence(self) -> Self:
        """The same environments and runner, for work in the background."""
        view = copy.copy(self)
        view.progress = Progress()
        return view

    def note(self, remark: str) -> None:
        """Said now, and kept for the result."""
        self.progress.say(remark)
        self.notes.append(remark)

    def needs(self, sources: Iterable[str], python: str | None = None) -> Needs:
        sources = [*sources, *(self.project.sources if self.project else ())]
        own = own_names(self.project) if self.project else set()
        modules = (module for source in sources for module in names.modules(source))
        packages = distributions_for(module for module in modules if module.partition(".")[0] not in own)
        if self.environments.gpu is None:
            packages.discard("torch-tensorrt")
        elif any("tensorrt" in source for source in sources):
            packages.add("torch-tensorrt")
        if self.settings.package != "torch" and self.settings.torch:
            packages.add(f"torch=={self.environments.catalog.find('torch', self.settings.torch).version}")
        required = self.settings.python_version
        return Needs(
            frozenset({*packages, *self.settings.extras}),
            required or python,
            bool(required),
            any(map(compiles, sources)),
        )

    def lease(self, build: Build, needs: Needs) -> Environment:
        return self.enter_context(self.environments.get(build, needs))

    def start(self, claim: Claim, needs: Needs, reuses: bool = False) -> Environment:
        """Where the user says; else where the reporter was; else the active environment; else the newest release.

        With `reuses`, a cached environment serves although its Python is not the one wished for.
        """
        settings, catalog, package = self.settings, self.environments.catalog, self.settings.package

        def needs_on(build: Build) -> Needs:
            return self.environments.as_cached(build, needs) if reuses else needs

        def lease(build: Build) -> Environment:
            return self.lease(build, needs_on(build))

        def cached(version: str) -> Environment | None:
            build = self.environments.listings.find(package, version)
            return lease(build) if build and self.environments.is_installed(build, needs_on(build)) else None

        if settings.python:
            return inspect_environment(settings.python, self.budget, package)
        if asked := settings.package_version or (settings.torch if package == "torch" else None):
            return cached(asked) or lease(catalog.find(package, asked))
        if reported := claim.versions.get(package):
            return cached(reported) or self._nearest(reported, lease)
        active = None if settings.extras or settings.python_version else active_environment(self.budget, package)
        if active and needs.packages <= active.versions.keys():
            return active
        if active and (nearest := catalog.nearest(package, active.version)):
            return lease(nearest[0])
        return lease(catalog.find(package, "latest"))

    def _nearest(self, reported: str, lease: Callable[[Build], Environment]) -> Environment:
        package = self.settings.package
        by_series: dict[object, Build] = {}
        for build in self.environments.catalog.nearest(package, reported):
            by_series.setdefault((build.series, build.version.is_devrelease), build)
        problems: list[UserError] = []
        for build in list(by_series.values())[:_MOST_SERIES_TRIED]:
            try:
                environment = lease(build)
            except Unavailable as error:
                problems.append(error)
                continue
            if not f"{environment.version}.".startswith(f"{reported}."):
                why = f" ({problems[0]})" if problems else ""
                among = "in the cache" if self.settings.offline else "that can be installed"
                self.note(f"the report names {package} {reported}; {environment.version} is the nearest {among}{why}")
            return environment
        raise (
            problems[0]
            if problems
            else Unavailable(f"no release of {package} has a wheel for this machine; check --index")
        )

    def tensorrt_beside(self, environment: Environment, needs: Needs) -> Environment:
        """The same torch with Torch-TensorRT. Raises UserError if there is none."""
        if "torch-tensorrt" in environment.versions:
            return environment
        if environment.home is None:
            raise Unavailable("it is not installed in your environment")
        build = self.environments.catalog.find(environment.package, environment.version)
        return self.lease(build, replace(needs, packages=needs.packages | {"torch-tensorrt"}))
