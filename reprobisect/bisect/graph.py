"""The commit at which a verdict flips, anywhere in the graph between two commits. No I/O of its own."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from reprobisect.bisect.search import search
from reprobisect.model import Verdict

_PATIENCE = 16


class Graph(Protocol):
    def parents(self, commit: str) -> Sequence[str]: ...

    def common_ancestor(self, first: str, second: str) -> str | None: ...

    def chain(self, ancestor: str, commit: str) -> list[str]:
        """From one to the other, each a parent of the next."""


class Flip(Struct, frozen=True):
    """The verdict is the old one at `before` and the new one at `after`."""

    before: str
    after: str
    is_proven: bool
    """`before` is a parent of `after`, and no other parent can have brought the change."""


class GraphSearch(Struct, frozen=True):
    graph: Graph
    probe: Callable[[str], Verdict]
    confirm: Callable[[str], bool]
    """Whether a pass holds. If not, `probe` says from then on that the commit fails."""
    new: Verdict
    """That of the newer commit: FAIL for a regression, and PASS for a fix."""

    @property
    def old(self) -> Verdict:
        return Verdict.PASS if self.new is Verdict.FAIL else Verdict.FAIL

    def between(self, older: str, newer: str) -> Flip | None:
        """None unless `newer` has the new verdict, and the point where the two part has the old one."""
        base = self.graph.common_ancestor(older, newer)
        if base is None or self._verdict(base) is not self.old or self._verdict(newer) is not self.new:
            return None
        flip = self.along(self.graph.chain(base, newer))
        if flip is None or not flip.is_proven:
            return flip
        # What a merge brings in was written on the other branch.
        for side in (parent for parent in self.graph.parents(flip.after) if parent != flip.before):
            verdict = self._verdict(side)
            if verdict is self.new and (inside := self.between(flip.before, side)):
                return inside
            fork = self.graph.common_ancestor(flip.before, side)
            if verdict is not self.old and not (verdict is self.new and (fork is None or self.probe(fork) is self.new)):
                return Flip(flip.before, flip.after, is_proven=False)
        return flip

    def along(self, chain: Sequence[str]) -> Flip | None:
        """The first has the old verdict, and the last the new one."""
        away = list(chain if self.new is Verdict.PASS else reversed(chain))
        while self.probe(away[-1]) is Verdict.PASS:
            edge = search(
                len(away) - 1, lambda index: self.probe(away[index + 1]), {len(away) - 2: Verdict.PASS}, _PATIENCE
            )
            assert edge.nearest_pass is not None
            ends = away[edge.last_fail + 1], away[edge.nearest_pass + 1]
            if self.confirm(ends[1]):
                before, after = ends if self.new is Verdict.PASS else ends[::-1]
                return Flip(before, after, is_proven=edge.nearest_pass == edge.last_fail + 1)
        return None

    def _verdict(self, commit: str) -> Verdict:
        if self.probe(commit) is Verdict.PASS:
            self.confirm(commit)
        return self.probe(commit)
