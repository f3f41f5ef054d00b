"""From two builds, or two commits, to the commit between them."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path

from msgspec import Struct, field

from reprobisect.bisect.grafts.cause import Wheel, shortened_diff
from reprobisect.bisect.grafts.search import Group
from reprobisect.bisect.grafts.units import Tree
from reprobisect.bisect.graph import Flip, GraphSearch
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.installed import NATIVE
from reprobisect.bisect.native.commits import Narrowed, NativeSearch, Proven
from reprobisect.bisect.native.grafter import NativeGrafter
from reprobisect.bisect.native.trial import Trial
from reprobisect.bisect.native.versions import Versions
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.ranking import rank
from reprobisect.bisect.targets import Target
from reprobisect.bisect.targets.built import Built
from reprobisect.bisect.targets.overlay import Overlay
from reprobisect.model import Boundary, Budget, Environment, Failure, Progress, Proof, Verdict
from reprobisect.model.bisection import Direction, Effort, Fact, Saw
from reprobisect.model.copying import replace
from reprobisect.model.grafting import NoGraft, Untried
from reprobisect.runner import Runner

_MOST_DESCRIBED = 5
_MOST_NATIVE_FILES = 12
_PROVEN_BY = {
    Proof.TREE: Saw.PROVEN_BY_TREE,
    Proof.GRAFT: Saw.PROVEN_BY_GRAFT,
    Proof.NATIVE_GRAFT: Saw.PROVEN_BY_NATIVE_GRAFT,
    Proof.BUILD: Saw.PROVEN_BY_BUILD,
}
_ABOUT_SUSPECTS = (Saw.REVERSE_GRAFT_PASSES, Saw.REVERSE_GRAFT_UNJUDGED)


class Base(Struct, frozen=True):
    """A wheel, and the commit that it was built from."""

    wheel: Wheel
    commit: str

    def at(self, commit: str, history: History, new_folder: Callable[[], Path]) -> Overlay:
        files = history.changes(self.commit, commit, self.wheel.installed.names)
        return Overlay(f"commit {commit[:12]}", self.wheel.environment, self.wheel.installed, files, new_folder, commit)

    def grafter(
        self, history: History, source: str, failure: Failure | None, runner: Runner, progress: Progress
    ) -> NativeGrafter:
        wheel = self.wheel
        return NativeGrafter(
            wheel.environment, wheel.installed, history, self.commit, source, failure, runner, progress
        )


class CommitSearch(Struct):
    prober: Prober
    history: History
    older: str
    newer: str
    direction: Direction
    bases: Sequence[Base]
    """The failing build's comes first."""
    _probed: set[str] = field(default_factory=set)
    _native_files: set[str] = field(default_factory=set)
    """Those that changed and ran, if they were looked for."""
    _about_native_grafts: tuple[Fact, ...] = ()
    """Why they led nowhere."""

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
            if search.probe(far) is not self._verdict_at(far):
                continue
            if flip := search.between(self.older, self.newer):
                return self._answer(boundary, flip, Proof.TREE, base.wheel.environment)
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
        files = {key.file for key in cause}
        commits = self.history.touching(self.older, self.newer, files)
        self.history.fetch_versions(self.older, self.newer, files)
        with_parents = ((commit, parents) for commit in commits if (parents := self.history.parents(commit)))
        touching = [commit for commit, parents in with_parents if version(commit) not in map(version, parents)]
        if not touching:
            return None
        search = self._search(
            lambda commit: wheel.with_units(tree(commit), cause, self.prober, f"the graft of {commit[:12]}")
        )
        chain = [self.history.parents(touching[0])[0], *touching]
        old = self._verdict_at(self.older)
        is_sound = search.probe(chain[0]) is old and search.probe(chain[-1]) is search.new
        flip = search.along(chain) if is_sound else None
        if flip is None:
            return self._candidates(boundary, touching, Saw.GRAFTS_MISS_THE_ENDS)

        def has_old_verdict(commit: str) -> bool:
            return search.probe(commit) is old and (old is Verdict.FAIL or search.confirm(commit))

        # On another branch, the commit before it in this list need not be its parent.
        parents = self.history.parents(flip.after)
        if flip.is_proven and all(map(has_old_verdict, parents)):
            if boundary.suspects:
                return self._candidates(boundary, [flip.after], Saw.GRAFT_OF_A_SUSPECT)
            return self._answer(boundary, replace(flip, before=parents[0]), Proof.GRAFT, wheel.environment)
        remaining = chain[chain.index(flip.before) + 1 : chain.index(flip.after) + 1]
        return self._candidates(boundary, remaining, Saw.GRAFTS_ALIKE)

    def by_native_grafts(self, boundary: Boundary) -> Boundary | None:
        """None unless some C++ files that the program runs flip the verdict between the two ends."""
        for base in (base for base in self.bases if base.wheel.environment.package == "torch"):
            try:
                found = self._in_native_code(base)
            except NoGraft as error:
                untried = Untried(error.why, (), error.detail)
                self._about_native_grafts = (Fact(Saw.NO_NATIVE_GRAFTS, hindrance=untried),)
                continue
            if isinstance(found, Narrowed):
                return self._candidates(boundary, found.commits, Saw.NATIVE_GRAFTS_ALIKE)
            if found:
                flip = Flip(found.parent, found.commit, is_proven=True)
                return self._answer(
                    _with_native_cause(boundary, found), flip, Proof.NATIVE_GRAFT, base.wheel.environment
                )
            if self._native_files:
                self._about_native_grafts = (Fact(Saw.NO_NATIVE_CAUSE, effort=Effort(tried=len(self._native_files))),)
        return None

    def _in_native_code(self, base: Base) -> Proven | Narrowed | None:
        prober, runner = self.prober, self.prober.oracle.runner
        grafter = base.grafter(self.history, prober.source, prober.oracle.signature.failure, runner, prober.progress)
        files = Versions(grafter).changed_and_run(self.older, self.newer)
        if not (likeliest := list(islice(files, _MOST_NATIVE_FILES))):
            return None
        self._native_files.update(likeliest)
        of_the_wheel = prober.probe(base.at(base.commit, self.history, runner.new_folder), quietly=True).verdict
        trial = Trial(grafter, prober, of_the_wheel)
        return NativeSearch(trial, self.older, self.newer, likeliest, self._search, self._ranked).find()

    def by_building(self, boundary: Boundary, command: str, budget: Budget) -> Boundary:
        _, newer = self.direction.older_first(self.bases[0], self.bases[-1])
        wheel = newer.wheel.environment
        search = self._search(lambda commit: Built(commit, command, self.history, wheel, budget))
        if flip := search.between(self.older, self.newer):
            return self._answer(boundary, flip, Proof.BUILD, wheel)
        return self._candidates(boundary, self._all(), Saw.BUILDS_MISS_THE_ENDS)

    def unproven(self, boundary: Boundary) -> Boundary:
        has_native = any(file.endswith(NATIVE) for file in self.history.changed_files(self.older, self.newer))
        why = Saw.NATIVE_CODE_DIFFERS if has_native else Saw.NO_NATIVE_CODE_DIFFERS
        return self._candidates(boundary.with_details(*self._about_native_grafts), self._all(), why)

    def _all(self) -> list[str]:
        return self.history.touching(self.older, self.newer)

    def _verdict_at(self, end: str) -> Verdict:
        old, new = self.direction.older_first(Verdict.FAIL, Verdict.PASS)
        return new if end == self.newer else old

    def _search(self, make: Callable[[str], Target]) -> GraphSearch:
        target = cache(make)

        def probe(commit: str) -> Verdict:
            self._probed.add(target(commit).key)
            return self.prober.probe(target(commit)).verdict

        return GraphSearch(
            self.history, probe, lambda commit: self.prober.confirm(target(commit)), self._verdict_at(self.newer)
        )

    def _answer(self, boundary: Boundary, flip: Flip, proof: Proof, wheel: Environment) -> Boundary:
        if not flip.is_proven:
            return self._candidates(boundary, self.history.touching(flip.before, flip.after), Saw.COMMITS_UNJUDGED)
        return replace(
            boundary.with_details(Fact(_PROVEN_BY[proof], other=wheel.label)),
            commit=flip.after,
            proof=proof,
            candidates=(),
            commits=(self.history.describe(flip.after),),
            compare_url=self.history.compare_url(flip.before, flip.after),
        )

    def _ranked(self, commits: list[str], suspect_endings: tuple[str, ...] = ()) -> list[str]:
        failure = self.prober.oracle.signature.failure
        return rank(self.history.touched(commits), failure, self.prober.source, suspect_endings, self._native_files)

    def _candidates(self, boundary: Boundary, commits: list[str], why: Saw) -> Boundary:
        ranked = self._ranked(commits, (*NATIVE, ".yaml") if why is Saw.NATIVE_CODE_DIFFERS else ())
        return replace(
            boundary.with_details(Fact(why)),
            candidates=tuple(ranked),
            commits=tuple(map(self.history.describe, ranked[:_MOST_DESCRIBED])),
            compare_url=self.history.compare_url(self.older, self.newer),
        )


def _with_native_cause(boundary: Boundary, found: Proven) -> Boundary:
    """A suspect in Python has then only avoided the bug."""
    details = tuple(fact for fact in boundary.details if fact.saw not in _ABOUT_SUSPECTS)
    return replace(
        boundary,
        details=(*details, Fact(Saw.NATIVE_CAUSE)),
        cause=found.cause,
        suspects=(),
        reverse_graft=None,
        diff=shortened_diff(found.diff),
    )
