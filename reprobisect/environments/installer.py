"""Building one environment with uv."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from reprobisect.environments import pairing
from reprobisect.environments.cache import GB
from reprobisect.environments.catalog import Build, Catalog
from reprobisect.environments.errors import InstallFailed, Unavailable
from reprobisect.environments.pages import Wheel
from reprobisect.environments.processes import call
from reprobisect.environments.uv import Uv, explain
from reprobisect.model import Budget

# CUDA builds pin a triton that only their own index holds.
_INDEX_ONLY = ("triton", "pytorch-triton")
_NEVER_IMPORTED = r"/site-packages/(.*/)?(tests|benchmarks|_internal/distributed|opinfo)/"
_NIGHTLY_REACH_DAYS = 3


@dataclass(frozen=True)
class Plan:
    """All that decides what an environment holds."""

    build: Build
    python: str
    requirements: tuple[str, ...]
    wants_cuda: bool

    @property
    def names(self) -> set[str]:
        return {canonicalize_name(Requirement(requirement).name) for requirement in self.requirements}

    @property
    def wheel(self) -> Wheel:
        """A registry may hold a `+cpu` wheel beside PyPI's. It is far smaller, but PyPI's companions reject it."""
        wheels = [wheel for wheel in self.build.wheels if self.python in wheel.pythons]
        plain_first = bool(self.wants_cuda or self.names & pairing.COMPANIONS)
        return min(
            wheels, key=lambda wheel: (wheel.version.local is not None) if plain_first else wheel.version.local != "cpu"
        )

    @property
    def imports(self) -> list[str]:
        """What the smoke test loads. Torch-TensorRT may refuse to import without a GPU, so its cell finds out."""
        checked = ({self.build.package} | self.names & pairing.COMPANIONS) - {"torch-tensorrt"}
        return sorted(name.replace("-", "_") for name in checked)

    @property
    def bytes_needed(self) -> float:
        if "torch" not in {self.build.package, *self.names}:
            return 0.2 * GB
        cpu_only = self.wheel.version.local == "cpu" or "macosx" in self.wheel.url
        return (1.5 if cpu_only else 7) * GB


def compile_bytecode(folder: Path, budget: Budget) -> None:
    """Runs see the environment read-only. Its packages' own tests would double the time, and are never imported."""
    done = folder / "has-bytecode"
    if not done.exists():
        # The status is ignored: some packages ship templates and other files that do not compile.
        options = ["-qq", "-j0", "-x", _NEVER_IMPORTED]
        call([folder / "bin" / "python", "-I", "-m", "compileall", *options, folder / "lib"], budget)
        with contextlib.suppress(OSError):
            done.touch()


class Installer:
    def __init__(self, plan: Plan, folder: Path, catalog: Catalog, uv: Uv, lock: int) -> None:
        self._plan = plan
        self._folder = folder
        self._catalog = catalog
        self._uv = uv
        self._lock = lock

    def install(self, interpreter: Path) -> None:
        done = self._uv("venv", "--no-project", "--python", interpreter, self._folder)
        if done.returncode:
            raise explain(done, str(self._plan.build))
        requirements = self._requirements()
        try:
            self._pip(*requirements)
        except InstallFailed:
            # The index links to a second host, which has been down while the index itself served the same paths.
            if (rehosted := [self._rehosted(requirement) for requirement in requirements]) == requirements:
                raise
            self._pip(*rehosted)

    def _requirements(self) -> list[str]:
        plan = self._plan
        wheel = plan.wheel
        main = f"{wheel.name} @ {wheel.url}" if plan.build.channel else f"{wheel.name}==={wheel.version}"
        requirements = [main]
        torch = pairing.torch_behind(plan.build.package, plan.build.version)
        for text in plan.requirements:
            wanted = Requirement(text)
            name = canonicalize_name(wanted.name)
            is_native = name in {*pairing.COMPANIONS, "torch"}
            if torch and not wanted.specifier and not (is_native and plan.build.version.is_devrelease):
                wanted.specifier = pairing.paired(name, torch)
            from_index = (
                is_native
                and plan.build.channel
                and (name != "torch" or self._catalog.in_channel(name, plan.build.channel))
            )
            requirements.append(self._from_same_channel(wanted, main) if from_index else str(wanted))
        return requirements

    def _from_same_channel(self, wanted: Requirement, main: str) -> str:
        """The likeliest wheel that the resolver accepts beside the main one. Dates alone do not pair nightlies."""
        build, name = self._plan.build, canonicalize_name(wanted.name)
        assert build.channel is not None
        offered = reversed(self._catalog.in_channel(name, build.channel))
        candidates = [other for other in offered if wanted.specifier.contains(other.version, prereleases=True)]
        if build.version.is_devrelease:
            days = {other: _days_between(build, other) for other in candidates if other.version.is_devrelease}
            near = [other for other in days if abs(days[other]) <= _NIGHTLY_REACH_DAYS]
            candidates = sorted(near, key=lambda other: (abs(days[other]), -days[other]))
        for wheel in (wheel for other in candidates for wheel in other.wheels if self._plan.python in wheel.pythons):
            try:
                self._pip("--dry-run", main, requirement := f"{name} @ {wheel.url}")
            except Unavailable:
                continue
            return requirement
        raise Unavailable(f"the wheel index has no {name} that pairs with {build}; choose another version")

    def _rehosted(self, requirement: str) -> str:
        name, _, url = requirement.partition(" @ ")
        if not url or not self._plan.build.channel:
            return requirement
        index = urlsplit(self._plan.build.channel)
        return f"{name} @ {urlsplit(url)._replace(scheme=index.scheme, netloc=index.netloc).geturl()}"

    def _pip(self, *arguments: str) -> None:
        options = ["--python", str(self._folder / "bin" / "python"), "--only-binary=:all:", *self._sources()]
        done = self._uv("pip", "install", *options, *arguments, keep_open=[self._lock])
        if done.returncode:
            raise explain(done, str(self._plan.build))

    def _sources(self) -> Sequence[str]:
        channel = self._plan.build.channel
        pages = []
        if channel and not channel.endswith("/cpu"):
            pages = [f"{channel}/{name}/" for name in _INDEX_ONLY if self._catalog.in_channel(name, channel)]
        return [*self._catalog.registry.uv_arguments(), *(f"--find-links={page}" for page in pages)]


def _days_between(first: Build, second: Build) -> int:
    try:
        start, end = (datetime.strptime(str(build.version.dev), "%Y%m%d") for build in (first, second))
    except ValueError:
        return (second.version.dev or 0) - (first.version.dev or 0)
    return (end - start).days
