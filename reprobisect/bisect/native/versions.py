"""The C++ files that a program runs, as commits have them."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from msgspec import Struct

from reprobisect.bisect.native import paths
from reprobisect.bisect.native.grafter import NativeGrafter
from reprobisect.bisect.native.headers import differs_in_code
from reprobisect.bisect.native.sources import Sources
from reprobisect.bisect.targets.overlay import Files, Overlay
from reprobisect.environments import Unavailable
from reprobisect.model import Environment, Memo
from reprobisect.model.copying import replace
from reprobisect.model.grafting import Hindrance, NoGraft

_MOST_HEADERS = 60
_AS_THE_WHEEL = (Hindrance.SAME_CODE, Hindrance.NOT_REACHED)


class Versions(Struct, frozen=True):
    grafter: NativeGrafter

    def at(self, commit: str, files: Sequence[str]) -> Sources:
        """Each file comes with its own header, and with those that the wheel's commit lacks."""
        base, history = self.grafter.sources, self.grafter.history
        stems = {PurePosixPath(file).stem for file in files}
        included = {header for file in files for header in base.included_by(file)}
        own_headers = sorted(header for header in included if PurePosixPath(header).stem in stems)
        texts = {path: history.file_at(commit, path) for path in (*files, *own_headers)}
        given = {path: text for path, text in texts.items() if self._differs_from_the_wheel(path, text)}
        with_new = replace(base, in_repository=lambda path: base.in_repository(path) or history.file_at(commit, path))
        return with_new.with_files(given)

    def changed_and_run(self, first: str, second: str) -> Iterator[str]:
        """The files whose code differs between two commits and has a part in the run, the likeliest first."""
        history = self.grafter.history
        changed = {path for path in history.changed_files(first, second) if paths.hindrance(path) is None}
        if not changed:
            return
        ran = list(dict.fromkeys(unit.path for unit in self.grafter.units.that_ran))
        history.fetch_ends(first, second, changed.intersection(ran))

        def differs(path: str) -> bool:
            return path in changed and differs_in_code(history.file_at(first, path), history.file_at(second, path))

        yield from filter(differs, ran)
        if not any(map(paths.is_header, changed)):
            return
        included = dict.fromkeys(
            path for unit in ran for path in sorted(self.grafter.sources.included_by(unit) & changed)
        )
        # Those of operators go first. The others are included by nearly every file.
        for header in sorted(included, key=lambda path: not path.startswith("aten/src/ATen/native/"))[:_MOST_HEADERS]:
            ends = (self.at(commit, [header]) for commit in (first, second))
            if differs(header) and any(self.grafter.units.users_of(header, *ends)):
                yield header

    def _differs_from_the_wheel(self, path: str, text: bytes | None) -> bool:
        """By the repository, in which a generated header is always absent."""
        return differs_in_code(self.grafter.sources.in_repository(path), text)


class GraftedCommit(Struct, frozen=True, dict=True):
    """A wheel with a commit's version of some C++ files."""

    commit: str
    sources: Sources
    grafter: NativeGrafter
    optimization: str
    python_files: Files | None = None

    @property
    def label(self) -> str:
        return f"the C++ of {self.commit[:12]}"

    @cached_property
    def key(self) -> str:
        files = {**self.sources.given, **(self.python_files or {})}
        return Memo.key(str(self.grafter.wheel.executable), sorted(files.items()), self.optimization)

    @contextlib.contextmanager
    def environment(self) -> Iterator[Environment]:
        overlay, grafted = self._laid_over
        with overlay.environment() as environment:
            yield replace(environment, grafted=grafted)

    @cached_property
    def _laid_over(self) -> tuple[Overlay, tuple[str, ...]]:
        grafter, files = self.grafter, self.python_files or {}
        try:
            grafts = grafter.grafts([grafter.sources, self.sources], self.optimization)
        except NoGraft as error:
            if error.why not in _AS_THE_WHEEL:
                raise Unavailable(error.detail or str(error.why)) from None
            return Overlay(
                self.label, grafter.wheel, grafter.installed, files, grafter.runner.new_folder, self.commit
            ), ()
        return grafter.target(self.label, grafts.versions[-1], files, self.commit), grafts.files
