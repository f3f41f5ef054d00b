"""A proven cause or commit as a patch for the starting build."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial

from msgspec import Struct

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.grafts.graft import grafted
from reprobisect.bisect.grafts.units import Tree
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.installed import git_version
from reprobisect.bisect.patches.fitting import Misfit, patched, place
from reprobisect.bisect.patches.patch import Patch, read_patch
from reprobisect.bisect.patches.verifier import installed_with_companions
from reprobisect.bisect.patches.writing import unified
from reprobisect.environments import InstallFailed, Unavailable
from reprobisect.model import Bisection, Boundary, Proof, UserError
from reprobisect.model.bisection import Direction
from reprobisect.model.handover import Fix, FixKind

_MOST_FILES_OF_A_COMMIT = 30
_MOST_CHARACTERS = 200_000


class Offers(Struct, frozen=True):
    builds: Builds
    history: Callable[[], History]
    mends: Callable[[Patch], bool]
    """Whether `verify` sees the starting build pass with it."""

    def first_that_mends(self, found: Bisection) -> Fix | None:
        """A real fix comes before a revert. A commit comes before a cause, whose other callers may break without it."""
        tried = set()
        for direction in (Direction.FORWARD, Direction.BACKWARD):
            for fix in self._candidates(found.towards(direction), direction):
                if fix.diff not in tried and self.mends(read_patch(fix.diff, "fix.diff")):
                    return fix
                tried.add(fix.diff)
        return None

    def _candidates(self, boundary: Boundary, direction: Direction) -> Iterator[Fix]:
        if not (boundary.cause or boundary.commit):
            return
        assert boundary.before and boundary.after
        kind = FixKind.BACKPORT if direction is Direction.FORWARD else FixKind.REVERT
        failing, passing = direction.failing_first(boundary.before, boundary.after)
        ways: list[tuple[Callable[[], str], str]] = []
        if boundary.commit:
            ways.append((partial(self._of_the_commit, boundary.commit, direction), boundary.commit))
        if boundary.cause and boundary.proof is not Proof.NATIVE_GRAFT:
            # The change as it was made keeps what others did to that code. Where it does not fit, all of it is taken.
            bases = dict.fromkeys([failing, self.builds.oracle.home.version])
            ways += [(partial(self._of_the_cause, boundary, base, passing), passing) for base in bases]
        for make, source in ways:
            try:
                diff, files = self._for_the_start(make())
            except (Misfit, UserError, NoHistory, Unavailable, InstallFailed):
                continue
            if len(diff) <= _MOST_CHARACTERS:
                yield Fix(kind, diff, self.builds.oracle.home.version, source, files, source == boundary.commit)

    def _of_the_cause(self, boundary: Boundary, base: str, donor: str) -> str:
        named = {(cause.file, cause.name) for cause in boundary.cause}
        with contextlib.ExitStack() as leases:
            ends = (leases.enter_context(self.builds.environment(version)) for version in (base, donor))
            trees = [Tree(installed_with_companions(end).read) for end in ends]
            sources = filter(None, (tree.source(file) for tree in trees for file, _ in sorted(named)))
            keys = dict.fromkeys(key for source in sources for key in source.units if (key.file, key.name) in named)
            return unified(trees[0].read, grafted(trees[0], trees[1], keys))

    def _of_the_commit(self, commit: str, direction: Direction) -> str:
        history = self.history()
        parent = history.parents(commit)[0]
        paths = list(filter(None, history.changed_files(parent, commit)))
        if len(paths) > _MOST_FILES_OF_A_COMMIT:
            raise Misfit("is too far from so large a commit")
        failing, passing = direction.failing_first(parent, commit)
        return unified(partial(history.file_at, failing), {path: history.file_at(passing, path) for path in paths})

    def _for_the_start(self, diff: str) -> tuple[str, tuple[str, ...]]:
        """With the starting build's own lines around each hunk, since `git apply` allows no others. Also its files."""
        home, budget = self.builds.oracle.home, self.builds.environments.budget
        patch, installed = read_patch(diff, "fix.diff"), installed_with_companions(home)
        placed = place(patch, installed)
        exact = unified(installed.read, patched(placed.changes, installed.read, budget))
        if native := [change for change in patch.changes if change.path in placed.native]:
            history = self.history()
            read = partial(history.file_at, history.commit_of(home.version, git_version(home)))
            exact += unified(read, patched(native, read, budget))
        return exact, tuple(change.path for change in read_patch(exact, "fix.diff").changes)
