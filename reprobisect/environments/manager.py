"""From a build and a program's needs to a ready environment."""

import contextlib
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from reprobisect.environments import pairing, stacks
from reprobisect.environments.build import Build
from reprobisect.environments.bytecode import compile_bytecode
from reprobisect.environments.cache import Cache, Entry, Installing
from reprobisect.environments.catalog import Catalog
from reprobisect.environments.errors import NoCompanion, Unavailable, WantsExecutableStack
from reprobisect.environments.gpu import Gpu
from reprobisect.environments.inspection import inspect_environment
from reprobisect.environments.listings import Listings
from reprobisect.environments.pages import Wheel
from reprobisect.environments.pip import Pip
from reprobisect.environments.plan import BASICS, Plan
from reprobisect.environments.pythons import Pythons
from reprobisect.environments.resolver import Resolver
from reprobisect.environments.uv import Uv
from reprobisect.model import Budget, Environment, Progress
from reprobisect.model.copying import replace


class Needs(Struct, frozen=True):
    packages: frozenset[str] = frozenset()
    """Requirements beside the package under test."""
    python: str | None = None
    """The Python to use where it fits."""
    python_is_required: bool = False
    compiles: bool = True


class Environments:
    is_offline = False

    def __init__(
        self, cache: Cache, index: str | None, gpu: Gpu | None, budget: Budget, progress: Progress, jobs: int = 1
    ) -> None:
        self.cache = cache
        self._jobs = jobs
        self.catalog = Catalog(index, gpu, budget, progress)
        self.listings = Listings(cache.root / "listings", self.catalog)
        self.gpu = gpu
        self._uv = Uv(cache.root, budget)
        self.pythons = Pythons(self._uv, progress)
        self.budget = budget
        self._progress = progress

    @contextlib.contextmanager
    def get(self, build: Build, needs: Needs, for_one_run: bool = False) -> Iterator[Environment]:
        """Install if need be, and keep from eviction until the block ends. Raises Unavailable or InstallFailed.

        Compiling all of torch's Python takes as long as the rest of an install, and one run does not repay it.
        """
        missing: NoCompanion | None = None
        for plan in self._plans(build, needs):
            with self.cache.lease(plan.name):
                try:
                    is_new = self._install_if_absent(plan, missing)
                except NoCompanion as error:
                    missing = missing or error
                    continue
                entry = self.cache.entry(plan.name)
                assert entry is not None
                self.listings.keep(build)
                self._prepare(entry, with_bytecode=not for_one_run or (needs.compiles and not is_new))
                yield entry.environment
                return
        assert missing is not None
        raise missing

    def _prepare(self, entry: Entry, with_bytecode: bool) -> None:
        self.cache.touch(entry.name)
        if with_bytecode:
            # For a small package, starting more processes takes longer than the work.
            compile_bytecode(self.cache.folder(entry.name), self.budget, self._jobs if entry.environment.torch else 1)

    def is_installed(self, build: Build, needs: Needs) -> bool:
        try:
            return self.cache.entry(self._plans_on(build, _pythons(build, needs)[0], needs)[0].name) is not None
        except Unavailable:
            return False

    def as_cached(self, build: Build, needs: Needs) -> Needs:
        """With another Python that fits, if that spares installing the same build again."""
        if needs.python_is_required or self.is_installed(build, needs):
            return needs
        others = (replace(needs, python=python) for python in _pythons(build, needs))
        return next((other for other in others if self.is_installed(build, other)), needs)

    def _plans(self, build: Build, needs: Needs) -> Iterator[Plan]:
        """One for each source of the build, best first. The later ones serve where a companion is missing."""
        minors = _pythons(build, needs)
        # Looking for interpreters takes a moment, which an environment that is already there need not cost.
        python = minors[0] if self.is_installed(build, needs) else self.pythons.choose(minors, str(build))[0]
        plans = self._plans_on(build, python, needs)
        yield from plans
        for other in build.alternatives:
            yield from self._plans_on(other, python, needs)
        # The index lacks older Torch-TensorRTs, and they need a large CUDA build wherever it comes from.
        if build.channel and "torch-tensorrt" in plans[0].names and not build.version.is_devrelease:
            for other in self.catalog.on_registry(build.package):
                if other.version == build.version:
                    yield from self._plans_on(other, python, needs)

    def _plans_on(self, build: Build, python: str, needs: Needs) -> list[Plan]:
        """A registry may hold a `+cpu` wheel beside PyPI's. It is far smaller, but PyPI's companions need PyPI's."""
        requirements = requirements_beside(build, needs)
        plain_first = self.gpu is not None or not pairing.COMPANIONS.isdisjoint(requirements)

        def rank(wheel: Wheel) -> bool:
            return wheel.version.local is not None if plain_first else wheel.version.local != "cpu"

        plans: dict[str, Plan] = {}
        for wheel in sorted((wheel for wheel in build.wheels if python in wheel.pythons), key=rank):
            plan = Plan(build, wheel, python, tuple(sorted(requirements.values())))
            plan = self._shared(plan)
            plans.setdefault(plan.name, plan)
        return list(plans.values())

    def _shared(self, plan: Plan) -> Plan:
        """What comes along with every torch needs no environment of its own, unless the cached one lacks it."""
        plain = replace(plan, requirements=tuple(r for r in plan.requirements if r not in plan.brought_along))
        entry = self.cache.entry(plain.name) if plain != plan else None
        return plan if entry and not plan.brought_along <= entry.environment.versions.keys() else plain

    def _install_if_absent(self, plan: Plan, missing: NoCompanion | None) -> bool:
        """Whether it was absent. `missing` tells why a better source was passed over."""
        if self.cache.entry(plan.name) is not None:
            return False
        try:
            with self.cache.installing(plan.name) as locks:
                if self.cache.entry(plan.name) is None:
                    self._install(plan, missing, locks)
        except BaseException:
            self.cache.tidy()
            raise
        self.cache.shrink_to_limit()
        return True

    def _install(self, plan: Plan, missing: NoCompanion | None, locks: Installing) -> None:
        folder, start = self.cache.folder(plan.name), time.monotonic()
        if folder.exists():
            self.cache.discard(plan.name)
        self._progress.doing(f"installing {plan}")
        _, interpreter = self.pythons.choose([plan.python], str(plan.build))
        pip = Pip(plan, interpreter, self.catalog, self._uv, locks)
        resolution = Resolver(plan, self.catalog, pip).resolve()
        if missing:
            source = f"the {plan.build.channel.rpartition('/')[2]} variant" if plan.build.channel else "PyPI"
            self._progress.say(f"{plan.build} comes from {source}, as the first choice has no {missing.companion}")
        self.cache.make_room(plan.bytes_needed, str(plan), locks)
        try:
            pip.install(resolution.wanted, folder)
            self.cache.mark_ready(plan.name, self._imported(plan, resolution.imports), plan.requirements)
        except BaseException:
            self.cache.discard(plan.name)
            raise
        self._progress.say(f"installed {plan} in {time.monotonic() - start:.0f} s")

    def _imported(self, plan: Plan, imports: Sequence[str]) -> Environment:
        folder = self.cache.folder(plan.name)
        inspect = partial(inspect_environment, folder / "bin/python", self.budget, plan.build.package, imports)
        try:
            with contextlib.suppress(WantsExecutableStack):
                return inspect()
            self._progress.say(f"this glibc refuses {plan.build} an executable stack, so it is marked to need none")
            stacks.withdraw_requests(folder)
            return inspect()
        except Unavailable as error:
            raise Unavailable(f"{plan} installs, but {error}; choose another version") from error


def requirements_beside(build: Build, needs: Needs) -> dict[str, str]:
    """What is installed beside the build, by name."""
    has_torch = build.package in {"torch", *pairing.COMPANIONS} or "torch" in needs.packages
    by_name: dict[str, str] = {name: name for name in ("torch", *BASICS) if has_torch}
    # A requirement with a version is the longer one, and replaces the bare name.
    for requirement in sorted(needs.packages, key=len):
        by_name[canonicalize_name(Requirement(requirement).name)] = requirement
    by_name.pop(build.package, None)
    if torch := pairing.torch_behind(build.package, build.version):
        for name in list(by_name):
            by_name = pairing.undeclared(name, torch) | by_name
    return by_name


def _pythons(build: Build, needs: Needs) -> list[str]:
    """The Pythons that would do, best first."""
    ordered = sorted(build.pythons, key=lambda python: int(python.partition(".")[2]))
    if needs.python and needs.python_is_required:
        if needs.python not in ordered:
            raise Unavailable(
                f"{build} has no wheel for Python {needs.python}; give --python-version {ordered[0]} to {ordered[-1]}"
            )
        return [needs.python]
    torch = pairing.torch_behind(build.package, build.version)
    if torch and "torch-tensorrt" in requirements_beside(build, needs):
        ordered = [python for python in ordered if pairing.has_tensorrt(torch, python)] or ordered
    usual = pairing.python_of_its_time(torch) if torch else sys.version_info.minor
    fitting = [python for python in ordered if not torch or pairing.can_compile(torch, python)] or ordered
    fitting = sorted(fitting, key=lambda python: abs(int(python.partition(".")[2]) - usual))
    if needs.python and needs.python in (fitting if needs.compiles else ordered):
        return list(dict.fromkeys([needs.python, *fitting]))
    return fitting
