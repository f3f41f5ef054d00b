"""From two builds, or two commits, to the commit between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from reprobisect.bisect.grafts.cause import Wheel
from reprobisect.bisect.grafts.search import Group
from reprobisect.bisect.grafts.units import Tree
from reprobisect.bisect.graph import Flip, GraphSearch
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.installed import NATIVE
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.ranking import rank
from reprobisect.bisect.targets import Target
from reprobisect.bisect.targets.built import Built
from reprobisect.bisect.targets.overlay import Overlay
from reprobisect.model import Boundary, Budget, Proof, Verdict
from reprobisect.model.text import count

_MOST_DESCRIBED = 5


@dataclass(frozen=True)
class Base:
    """A wheel, and the commit that it was built from."""

    wheel: Wheel
    commit: str

    def at(self, commit: str, history: History, new_folder: Callable[[], Path]) -> Overlay:
        files = history.changes(self.commit, commit, self.wheel.installed.names)
        return Overlay(f"commit {commit[:12]}", self.wheel.environment, self.wheel.installed, files, new_folder, commit)


@dataclass
class Commits:
    prober: Prober
    history: History
    older: str
    newer: str
    is_fix: bool
    bases: Sequence[Base]
    """The failing build's comes first."""
    _probed: set[str] = field(default_factory=set)

    @property
    def probes(self) -> int:
        return len(self._probed)

    def by_whole_trees(self, boundary: Boundary) -> Boundary | None:
        """None unless some wheel gives the right verdict at both ends with their files laid over it."""
        if self.older == self.newer:
            raise NoHistory(
                "the two builds come from one commit, so they differ in how they were built or in a dependency"
            )
        for base in self.bases:
            new_folder = self.prober.oracle.runner.new_folder
            search = self._search(partial(base.at, history=self.history, new_folder=new_folder))
            # The end that differs from the wheel comes first: it is the one that can show the way to be useless.
            far = self.older if base.commit == self.newer else self.newer
            if search.probe(far) is self._verdict_at(far) and (flip := search.between(self.older, self.newer)):
                return self._answer(
                    boundary, flip, Proof.TREE, f"laying its whole tree over {base.wheel.environment.label}"
                )
        return None

    def by_grafts(self, boundary: Boundary, cause: Group) -> Boundary | None:
        """Only the commits that touched the cause can have changed it."""
        wheel = self.bases[0].wheel

        @cache
        def tree(commit: str) -> Tree:
            return Tree(lambda file: self.history.read(commit, file, wheel.installed.names))

        def version(commit: str) -> list[str]:
            return [tree(commit).text(key) for key in cause]

        self.prober.progress.doing("listing the commits that touched the cause")
        commits = self.history.touching(self.older, self.newer, {key.file for key in cause})
        with_parents = ((commit, parents) for commit in commits if (parents := self.history.parents(commit)))
        touching = [commit for commit, parents in with_parents if version(commit) not in map(version, parents)]
        if not touching:
            return None
        search = self._search(
            lambda commit: wheel.with_units(tree(commit), cause, self.prober, f"the graft of {commit[:12]}")
        )
        chain = [self.history.parents(touching[0])[0], *touching]
        is_sound = search.probe(chain[0]) is self._verdict_at(self.older) and search.probe(chain[-1]) is search.new
        if not is_sound or (flip := search.along(chain)) is None:
            return self._candidates(boundary, touching, "Their grafts do not give the wheels' verdicts at both ends")
        # On another branch, the commit before it in this list need not be its parent.
        parents = self.history.parents(flip.after)
        old = self._verdict_at(self.older)
        if flip.is_proven and all(search.probe(p) is old and (self.is_fix or search.confirm(p)) for p in parents):
            if boundary.suspects:
                return self._candidates(boundary, [flip.after], "This one's graft flips it, but may only avoid the bug")
            how = f"grafting its version of the cause into {wheel.environment.label}"
            return self._answer(boundary, replace(flip, before=parents[0]), Proof.GRAFT, how)
        remaining = chain[chain.index(flip.before) + 1 : chain.index(flip.after) + 1]
        return self._candidates(boundary, remaining, "These touched the cause, and their grafts cannot be told apart")

    def by_building(self, boundary: Boundary, command: str, budget: Budget) -> Boundary:
        wheel = self.bases[-1 if self.is_fix else 0].wheel.environment
        search = self._search(lambda commit: Built(commit, command, self.history, wheel, budget))
        if flip := search.between(self.older, self.newer):
            return self._answer(boundary, flip, Proof.BUILD, "building it")
        return self._candidates(boundary, self._all(), "Building the two ends did not give the wheels' verdicts")

    def unproven(self, boundary: Boundary) -> Boundary:
        has_native = any(file.endswith(NATIVE) for file in self.history.changed_files(self.older, self.newer))
        why = "Their files, laid over a wheel, do not give the verdicts of the two builds"
        if has_native:
            why += "; native code differs too, and --build COMMAND can try that"
        else:
            why += "; no native code differs, so look at dependencies and at how the wheels were made"
        return self._candidates(boundary, self._all(), why, suspect_native=has_native)

    def _all(self) -> list[str]:
        return self.history.touching(self.older, self.newer)

    def _verdict_at(self, end: str) -> Verdict:
        return Verdict.PASS if (end == self.newer) is self.is_fix else Verdict.FAIL

    def _search(self, make: Callable[[str], Target]) -> GraphSearch:
        target = cache(make)

        def probe(commit: str) -> Verdict:
            self._probed.add(target(commit).key)
            return self.prober.probe(target(commit)).verdict

        return GraphSearch(
            self.history, probe, lambda commit: self.prober.confirm(target(commit)), self._verdict_at(self.newer)
        )

    def _answer(self, boundary: Boundary, flip: Flip, proof: Proof, how: str) -> Boundary:
        if not flip.is_proven:
            return self._candidates(
                boundary, self.history.touching(flip.before, flip.after), "The commits between them cannot be judged"
            )
        passes = self.prober.passes
        verdicts = f"{passes}, and its parent fails" if self.is_fix else f"fails, and its parent {passes}"
        verb = "Fixed" if self.is_fix else "Introduced"
        if self.prober.seeks_a_change:
            verb = "Changed"
        said = f"{verb} by this commit, proven by {how}: it {verdicts}."
        described = (self.history.describe(flip.after),)
        boundary = replace(boundary, commit=flip.after, proof=proof, candidates=(), commits=described)
        return replace(boundary.saying(said), compare_url=self.history.compare_url(flip.before, flip.after))

    def _candidates(self, boundary: Boundary, commits: list[str], why: str, suspect_native: bool = False) -> Boundary:
        ranked = rank(
            self.history.touched(commits), self.prober.oracle.signature.failure, self.prober.source, suspect_native
        )
        return replace(
            boundary.saying(f"No commit is proven. {why}. {count(len(ranked), 'candidate')}, the likeliest first:"),
            candidates=tuple(ranked),
            commits=tuple(map(self.history.describe, ranked[:_MOST_DESCRIBED])),
            compare_url=self.history.compare_url(self.older, self.newer),
        )
