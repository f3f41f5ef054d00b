"""A commit that the user's own command builds."""

import contextlib
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from reprobisect.bisect.history import History
from reprobisect.environments import Unavailable
from reprobisect.environments.processes import call, last_line
from reprobisect.model import Budget, Environment
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line


class Built(Struct, frozen=True):
    """The command leaves a wheel in `dist/`, or the package built in place."""

    commit: str
    command: str
    history: History
    wheel: Environment
    budget: Budget

    @property
    def key(self) -> str:
        return f"{self.commit} built by {self.command} for {self.wheel.label}"

    @property
    def label(self) -> str:
        return f"commit {self.commit[:12]}, built"

    @contextlib.contextmanager
    def environment(self) -> Iterator[Environment]:
        with self.history.locked():
            tree = self.history.checkout(self.commit)
            shutil.rmtree(tree / "dist", ignore_errors=True)
            done = call(
                ["/bin/sh", "-c", self.command], self.budget, build_variables(self.commit, self.wheel), folder=tree
            )
            if done.returncode:
                raise Unavailable(f"the build failed: {one_line(last_line(done), 150)}")
            site = built_site(tree, self.wheel.package, tree / "dist" / "unpacked")
            yield replace(self.wheel, overlay=site, overlay_covers=None, commit=self.commit)


def build_variables(commit: str, wheel: Environment) -> dict[str, str]:
    return {"REPROBISECT_COMMIT": commit, "REPROBISECT_PYTHON": str(wheel.executable.resolve())}


def built_site(tree: Path, package: str, unpack_in: Path) -> Path:
    """The folder that holds what was built. A link that leads out of the tree is not followed."""

    def is_inside(path: Path) -> bool:
        return path.resolve().is_relative_to(tree.resolve())

    for built in filter(is_inside, tree.glob("dist/*.whl")):
        with zipfile.ZipFile(built) as archive:
            archive.extractall(unpack_in)
    name = package.replace("-", "_")
    places = (unpack_in, *filter(is_inside, (tree / "src", tree)))
    if (site := next((place for place in places if (place / name).is_dir()), None)) is None:
        raise Unavailable(f"the build left neither a wheel in dist/ nor a folder {name}")
    return site
