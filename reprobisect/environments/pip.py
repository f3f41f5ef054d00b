"""`uv pip` for one plan: where it looks, what it may build, and the second try on the index's own host."""

import tempfile
from collections.abc import Mapping, Sequence
from html import escape
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from reprobisect.environments.catalog import Catalog
from reprobisect.environments.errors import InstallFailed, Unavailable
from reprobisect.environments.pages import Wheel, on_host_of
from reprobisect.environments.plan import Plan
from reprobisect.environments.uv import Uv, explain

Wanted = str | Wheel
"""A requirement for the registry, or one wheel of the index."""

# CUDA builds pin a triton that only their own index holds.
_INDEX_ONLY = ("triton", "pytorch-triton")
# PyPI has these only as source packages, which fetch NVIDIA's wheels. Nothing else is ever built.
_TENSORRT_STUBS = ("tensorrt", "tensorrt-cu12", "tensorrt-cu12-libs", "tensorrt-cu13", "tensorrt-cu13-libs")


class Pip:
    def __init__(self, plan: Plan, interpreter: Path, catalog: Catalog, uv: Uv, locks: Sequence[int]) -> None:
        self._plan = plan
        self._interpreter = interpreter
        self._catalog = catalog
        self._uv = uv
        self._locks = locks
        self._uses_own_host = False
        self._builds_stubs = False

    def resolve(self, wanted: Sequence[Wanted], overrides: Sequence[Wanted] = ()) -> dict[str, Requirement]:
        """Everything that would be installed, by name. An override holds whatever other packages ask for."""
        files = {"--overrides": overrides, "--": wanted}
        listing = self._run(["compile", "--no-header", "--no-annotate", "--python", self._interpreter], files)
        pins = (Requirement(line) for line in listing.splitlines() if line[:1].isalnum())
        return {canonicalize_name(pin.name): pin for pin in pins}

    def install(self, wanted: Sequence[Wanted], folder: Path) -> None:
        done = self._uv("venv", "--no-project", "--python", self._interpreter, folder)
        if done.returncode:
            raise explain(done, str(self._plan.build))
        self._run(["install", "--python", folder / "bin" / "python"], {"--requirements": wanted})

    def _run(self, command: Sequence[str | Path], files: Mapping[str, Sequence[Wanted]]) -> str:
        """What made a second try work is kept for the calls that follow."""
        try:
            return self._attempt(command, files)
        except Unavailable:
            # Wheels come first: TensorRT 8 has them on PyPI, and later ones on NVIDIA's index, if the user has set it.
            if self._builds_stubs or not self._has_tensorrt():
                raise
            self._builds_stubs = True
            try:
                return self._run(command, files)
            except Unavailable:
                self._builds_stubs = False
                raise
        except InstallFailed:
            # The index links to a second host, which has been down while the index itself served the same paths.
            wheels = (w for w in chain(*files.values(), self._index_only()) if isinstance(w, Wheel))
            if self._uses_own_host or all(self._own_address(wheel) == wheel.url for wheel in wheels):
                raise
            self._uses_own_host = True
            return self._run(command, files)

    def _attempt(self, command: Sequence[str | Path], files: Mapping[str, Sequence[Wanted]]) -> str:
        with tempfile.TemporaryDirectory() as folder:
            arguments = [*command, "--only-binary=:all:", *self._catalog.registry.uv_arguments()]
            arguments += [f"--no-binary={name}" for name in _TENSORRT_STUBS if self._builds_stubs]
            if links := [f'<a href="{escape(self._address(wheel))}"></a>' for wheel in self._index_only()]:
                arguments += ["--find-links", _written(Path(folder, "links.html"), links)]
            for number, (option, wanted) in enumerate(files.items()):
                if wanted:
                    arguments += [option, _written(Path(folder, f"{number}.txt"), [*map(self._line, wanted)])]
            done = self._uv("pip", *arguments, keep_open=self._locks)
        if done.returncode:
            raise explain(done, str(self._plan.build))
        return done.stdout

    def _has_tensorrt(self) -> bool:
        return not {self._plan.build.package, *self._plan.names}.isdisjoint({"torch-tensorrt", *_TENSORRT_STUBS})

    def _index_only(self) -> list[Wheel]:
        channel = self._plan.build.channel
        if channel is None or channel.endswith("/cpu"):
            return []
        return [w for name in _INDEX_ONLY for build in self._catalog.in_channel(name, channel) for w in build.wheels]

    def _line(self, wanted: Wanted) -> str:
        return wanted if isinstance(wanted, str) else f"{wanted.name} @ {self._address(wanted)}"

    def _address(self, wheel: Wheel) -> str:
        return self._own_address(wheel) if self._uses_own_host else wheel.url

    def _own_address(self, wheel: Wheel) -> str:
        return on_host_of(self._plan.build.channel or wheel.url, wheel.url)


def _written(path: Path, lines: Sequence[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines))
    return path
