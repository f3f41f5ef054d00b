"""Settling what a plan installs, so that torch and all its companions come from one source."""

from msgspec import Struct
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from reprobisect.environments import pairing
from reprobisect.environments.build import Build
from reprobisect.environments.catalog import Catalog
from reprobisect.environments.errors import NoCompanion, Unavailable
from reprobisect.environments.pages import Wheel
from reprobisect.environments.pip import Pip, Wanted
from reprobisect.environments.plan import BASICS, Plan

_NATIVE = frozenset({"torch", *pairing.COMPANIONS})
_NIGHTLY_REACH_DAYS = 3


class Resolution(Struct, frozen=True):
    wanted: tuple[Wanted, ...]
    imports: tuple[str, ...]
    """The modules that must load before the environment counts."""


class Resolver:
    def __init__(self, plan: Plan, catalog: Catalog, pip: Pip) -> None:
        self._plan = plan
        self._catalog = catalog
        self._pip = pip
        self._main: Wanted = plan.wheel if plan.build.channel else f"{plan.wheel.name}==={plan.wheel.version}"

    def resolve(self) -> Resolution:
        """Raises NoCompanion if another source of the same build may do better."""
        plan = self._plan
        wanted: dict[str, Wanted] = {plan.build.package: self._main}
        for requirement in map(Requirement, plan.requirements):
            wanted[canonicalize_name(requirement.name)] = self._paired(requirement)
        # Other packages bring companions along, as timm does torchvision. Plain torch brings none.
        if plan.build.package != "torch" or not plan.names <= BASICS:
            while unasked := sorted(self._natives_needed(wanted) - wanted.keys()):
                wanted |= {name: self._paired(Requirement(name)) for name in unasked}
            if len(wanted.keys() & _NATIVE) > 1 and isinstance(wanted.get("torch"), str):
                wanted |= self._same_flavour(wanted)
        wanted |= {name: name for name in plan.brought_along - wanted.keys()}
        # Torch-TensorRT may refuse to import without a GPU, so its cell finds out.
        checked = ({plan.build.package} | wanted.keys() & pairing.COMPANIONS) - {"torch-tensorrt"}
        return Resolution(tuple(wanted.values()), tuple(sorted(name.replace("-", "_") for name in checked)))

    def _natives_needed(self, wanted: dict[str, Wanted]) -> set[str]:
        """PyPI's companions pin PyPI's torch, which must not keep us from learning that they are needed."""
        settled = [choice for name, choice in wanted.items() if name in _NATIVE]
        return self._pip.resolve(list(wanted.values()), overrides=settled).keys() & _NATIVE

    def _paired(self, wanted: Requirement) -> Wanted:
        build, name = self._plan.build, canonicalize_name(wanted.name)
        if wanted.url:
            return str(wanted)
        torch = pairing.torch_behind(build.package, build.version)
        if torch and not wanted.specifier and not (name in _NATIVE and build.version.is_devrelease):
            wanted.specifier = pairing.paired(name, torch)
        if name in _NATIVE and build.channel and self._has_torch(build.channel):
            return self._from_channel(wanted, build.channel)
        return str(wanted)

    def _has_torch(self, channel: str) -> bool:
        return self._plan.build.package == "torch" or bool(self._catalog.in_channel("torch", channel))

    def _from_channel(self, wanted: Requirement, channel: str) -> Wheel:
        """The likeliest wheel that the resolver accepts beside the main one. Dates alone do not pair nightlies."""
        build, name = self._plan.build, canonicalize_name(wanted.name)
        offered = reversed(self._catalog.in_channel(name, channel))
        candidates = [other for other in offered if wanted.specifier.contains(other.version, prereleases=True)]
        if build.version.is_devrelease:
            days = {other: _days_between(build, other) for other in candidates if other.version.is_devrelease}
            near = [other for other in days if abs(days[other]) <= _NIGHTLY_REACH_DAYS]
            candidates = sorted(near, key=lambda other: (abs(days[other]), -days[other]))
        for wheel in (wheel for other in candidates for wheel in other.wheels if self._plan.python in wheel.pythons):
            try:
                self._pip.resolve([self._main, wheel])
            except Unavailable:
                continue
            return wheel
        raise NoCompanion(f"the wheel index has no {name} that pairs with {build}; choose another version", name)

    def _same_flavour(self, wanted: dict[str, Wanted]) -> dict[str, Wanted]:
        """A registry may hold a `+cpu` torch beside PyPI's. PyPI's companions accept it, and then do not load."""
        pins = self._pip.resolve(list(wanted.values()))
        versions = {name: Version(s.version) for name in sorted(pins.keys() & _NATIVE) for s in pins[name].specifier}
        torch = versions.get("torch")
        plain = next((name for name, version in versions.items() if version.local is None), None)
        if torch is None or torch.local is None or plain is None:
            return {}
        offered = (wheel for build in self._catalog.on_registry("torch") for wheel in build.wheels)
        if not any(wheel.version == Version(torch.public) and self._plan.python in wheel.pythons for wheel in offered):
            return {}  # With no other torch to take, the import decides.
        if self._plan.build.package != "torch":
            return {"torch": f"torch==={torch.public}"}
        raise NoCompanion(f"the registry has no {plain} that pairs with torch {torch}; choose another version", plain)


def _days_between(first: Build, second: Build) -> int:
    if first.day and second.day:
        return (second.day - first.day).days
    return (second.version.dev or 0) - (first.version.dev or 0)
