"""A patch with native changes, built. A build runs the patch's code, so it takes place in the sandbox."""

import contextlib
import shutil
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field

from reprobisect.bisect.history import History
from reprobisect.bisect.targets.built import build_variables, built_site
from reprobisect.bisect.targets.overlay import Files, write_inside
from reprobisect.environments import Unavailable
from reprobisect.environments.processes import call, last_line
from reprobisect.model import Budget, Environment, Memo
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line
from reprobisect.runner import Runner


class SourceCopy(Struct, frozen=True, dict=True):
    """A copy of the sources, since the checkout in the cache is also built outside the sandbox."""

    history: History
    commit: str
    command: str
    wheel: Environment
    runner: Runner
    budget: Budget

    @cached_property
    def _scratch(self) -> Path:
        scratch = self.runner.new_folder()
        for name in ("tmp/home", "shm"):
            (scratch / name).mkdir(parents=True)
        with self.history.locked():
            checkout = self.history.checkout(self.commit)
            shutil.copytree(checkout, scratch / "tmp/tree", symlinks=True, ignore=shutil.ignore_patterns(".git"))
        return scratch

    @property
    def _tree(self) -> Path:
        return self._scratch / "tmp/tree"

    def read(self, path: str) -> bytes | None:
        file = (self._tree / path).resolve()
        return file.read_bytes() if file.is_relative_to(self._tree.resolve()) and file.is_file() else None

    def built(self, label: str, files: Files) -> "BuiltPatch":
        return BuiltPatch(label, Memo.key(self.commit, self.command, sorted(files.items())), self, files)

    def build(self, files: Files) -> Environment:
        """In the same tree each time, so that the second build is incremental."""
        sandbox, scratch = self.runner.sandbox, self._scratch
        for name, content in files.items():
            write_inside(self._tree, name, content)
        shutil.rmtree(self._tree / "dist", ignore_errors=True)
        variables = sandbox.variables(self.wheel, scratch) | build_variables(self.commit, self.wheel)
        shell = ["/bin/sh", "-c", f'cd "$TMPDIR/tree" && {{\n{self.command}\n}}']
        contained = sandbox.command(self.wheel, scratch, shell)
        done = call(["env", "-i", *(f"{name}={value}" for name, value in variables.items()), *contained], self.budget)
        if done.returncode:
            raise Unavailable(f"the build failed: {one_line(last_line(done), 150)}")
        site = built_site(self._tree, self.wheel.package, self.runner.new_folder())
        return replace(self.wheel, overlay=site, overlay_covers=None, commit=self.commit)


class BuiltPatch(Struct, frozen=True):
    label: str
    key: str
    sources: SourceCopy
    files: Files
    _built: list[Environment] = field(default_factory=list)

    @contextlib.contextmanager
    def environment(self) -> Iterator[Environment]:
        if not self._built:
            self._built.append(self.sources.build(self.files))
        yield self._built[0]
