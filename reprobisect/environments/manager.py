"""From a build and a program's needs to a ready environment."""

import contextlib
import hashlib
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from reprobisect.environments import pairing
from reprobisect.environments.cache import Cache
from reprobisect.environments.catalog import Build, Catalog
from reprobisect.environments.errors import Unavailable
from reprobisect.environments.gpu import Gpu
from reprobisect.environments.inspection import inspect_environment
from reprobisect.environments.installer import Installer, Plan, compile_bytecode
from reprobisect.environments.pythons import Pythons
from reprobisect.environments.uv import Uv
from reprobisect.model import Budget, Environment, Progress


@dataclass(frozen=True)
class Needs:
    packages: frozenset[str] = frozenset()
    """Requirements beside the package under test."""
    python: str | None = None
    """The Python to use where it fits."""
    python_is_required: bool = False
    compiles: bool = True


class Environments:
    def __init__(self, cache: Cache, index: str | None, gpu: Gpu | None, budget: Budget, progress: Progress) -> None:
        self.cache = cache
        self.catalog = Catalog(index, gpu, budget, progress)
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
        minors = _pythons(build, needs)
        # Looking for interpreters takes a moment, which an environment that is already there need not cost.
        python = minors[0] if self.is_installed(build, needs) else self.pythons.choose(minors, str(build))[0]
        plan = self._plan(build, python, needs)
        name = _name(plan)
        with self.cache.lease(name):
            if is_new := self.cache.entry(name) is None:
                with self.cache.changing() as lock:
                    if self.cache.entry(name) is None:
                        self._install(plan, name, lock)
            entry = self.cache.entry(name)
            assert entry is not None
            self.cache.touch(name)
            if not for_one_run or (needs.compiles and not is_new):
                compile_bytecode(self.cache.folder(name), self.budget)
            yield entry.environment

    def is_installed(self, build: Build, needs: Needs) -> bool:
        try:
            return self.cache.entry(_name(self._plan(build, _pythons(build, needs)[0], needs))) is not None
        except Unavailable:
            return False

    def _plan(self, build: Build, python: str, needs: Needs) -> Plan:
        has_torch = build.package in {"torch", *pairing.COMPANIONS} or "torch" in needs.packages
        by_name: dict[str, str] = {name: name for name in ("torch", "numpy", "setuptools") if has_torch}
        # A requirement with a version is the longer one, and replaces the bare name.
        for requirement in sorted(needs.packages, key=len):
            by_name[canonicalize_name(Requirement(requirement).name)] = requirement
        by_name.pop(build.package, None)
        return Plan(build, python, tuple(sorted(by_name.values())), wants_cuda=self.gpu is not None)

    def _install(self, plan: Plan, name: str, lock: int) -> None:
        extras = sorted(plan.names - {"numpy", "setuptools"})
        what = f"{plan.build}{' with ' + ', '.join(extras) if extras else ''} on Python {plan.python}"
        folder, start = self.cache.folder(name), time.monotonic()
        if folder.exists():
            self.cache.discard(name)
        self.cache.make_room(plan.bytes_needed, what)
        self._progress.doing(f"installing {what}")
        try:
            _, interpreter = self.pythons.choose([plan.python], str(plan.build))
            Installer(plan, folder, self.catalog, self._uv, lock).install(interpreter)
            try:
                found = inspect_environment(folder / "bin" / "python", self.budget, plan.build.package, plan.imports)
            except Unavailable as error:
                raise Unavailable(f"{what} installs, but {error}; choose another version") from error
            self.cache.mark_ready(name, found)
        except BaseException:
            self.cache.discard(name)
            raise
        self._progress.say(f"installed {what} in {time.monotonic() - start:.0f} s")
        self.cache.shrink_to_limit()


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
    usual = pairing.python_of_its_time(torch) if torch else sys.version_info.minor
    fitting = [python for python in ordered if not torch or pairing.can_compile(torch, python)] or ordered
    fitting = sorted(fitting, key=lambda python: abs(int(python.partition(".")[2]) - usual))
    if needs.python and needs.python in (fitting if needs.compiles else ordered):
        return list(dict.fromkeys([needs.python, *fitting]))
    return fitting


def _name(plan: Plan) -> str:
    digest = hashlib.sha256(repr((plan.build.channel, plan.requirements)).encode()).hexdigest()[:8]
    return f"{plan.build.package}-{plan.wheel.version}-py{plan.python}-{digest}"
