"""The commit whose C++ flips the verdict: first the file, then the commit among those that touched it."""

import difflib
import time
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from reprobisect.bisect.graph import GraphSearch
from reprobisect.bisect.native.trial import Trial, Tried
from reprobisect.bisect.native.versions import GraftedCommit, Versions
from reprobisect.bisect.targets import Target
from reprobisect.model import Cause, Verdict
from reprobisect.model.copying import replace
from reprobisect.model.grafting import NoGraft

_MOST_GUESSES = 3
_SECONDS_TO_START_ON_A_FILE = 1200


class Proven(Struct, frozen=True):
    commit: str
    parent: str
    cause: tuple[Cause, ...]
    diff: list[str]


class Narrowed(Struct, frozen=True):
    """Some files flip the verdict between the two ends, but no one of the commits that touched them was seen to."""

    commits: list[str]


class NativeSearch(Struct, frozen=True):
    trial: Trial
    older: str
    newer: str
    files: list[str]
    """Those that changed and ran, the likeliest first."""
    graph_search: Callable[[Callable[[str], Target]], GraphSearch]
    likeliest_first: Callable[[list[str]], list[str]]

    def find(self) -> Proven | Narrowed | None:
        deadline = time.monotonic() + _SECONDS_TO_START_ON_A_FILE
        answers = (self._among(group) for group in self._groups() if time.monotonic() < deadline)
        return next(filter(None, answers), None)

    @property
    def _versions(self) -> Versions:
        return Versions(self.trial.grafter)

    def _groups(self) -> Iterator[list[str]]:
        yield from ([file] for file in self.files)
        if len(self.files) > 1:
            yield self.files

    def _among(self, files: list[str]) -> Proven | Narrowed | None:
        grafter, history, optimization = self.trial.grafter, self.trial.grafter.history, self.trial.optimizations[0]
        search = self.graph_search(
            lambda commit: GraftedCommit(commit, self._versions.at(commit, files), grafter, optimization)
        )
        touching = [commit for commit in history.touching(self.older, self.newer, files) if history.parents(commit)]
        if not touching:
            return None
        history.fetch_versions(self.older, self.newer, files)
        chain = [history.parents(touching[0])[0], *touching]
        verdicts = search.probe(chain[0]), search.probe(chain[-1])
        if Verdict.SKIP in verdicts:  # So far from the wheel, it may not compile. Nearer ones may.
            guesses = self.likeliest_first(touching)[:_MOST_GUESSES]
            return next(filter(None, (self._proven(commit, files, search) for commit in guesses)), None)
        # Only the proof repeats a pass.
        flip = (
            replace(search, confirm=lambda commit: True).along(chain) if verdicts == (search.old, search.new) else None
        )
        if flip is None:
            return None
        if flip.is_proven:
            return self._proven(flip.after, files, search)
        # Without the control, the flip may have come of grafting as such.
        remaining = chain[chain.index(flip.before) + 1 : chain.index(flip.after) + 1]
        return Narrowed(remaining) if self._side_by_side(flip.before, flip.after, files) else None

    def _proven(self, commit: str, files: Sequence[str], search: GraphSearch) -> Proven | None:
        """The commit and each parent, with the same functions replaced, beside the wheel's own version of those."""
        history, prober = self.trial.grafter.history, self.trial.prober
        proven = None
        for parent in reversed(history.parents(commit)):
            if (tried := self._side_by_side(parent, commit, files)) is None:
                return None
            _, old, new = tried.targets
            is_confirmed = prober.confirm(new if search.new is Verdict.PASS else old)
            if not is_confirmed or (prober.probe(old).verdict, prober.probe(new).verdict) != (search.old, search.new):
                return None
            diff: list[str] = []
            for file in dict.fromkeys(cause.file for cause in tried.ran):
                diff += _diff(file, history.file_at(parent, file), history.file_at(commit, file))
            proven = Proven(commit, parent, tried.ran, diff)
        return proven

    def _side_by_side(self, first: str, second: str, files: Sequence[str]) -> Tried | None:
        """None unless the control holds, and what differs between the two is seen to run."""
        versions = [self.trial.grafter.sources, *(self._versions.at(commit, files) for commit in (first, second))]
        labels = ["the wheel's own C++, grafted", *(f"the graft of {commit[:12]}" for commit in (first, second))]
        try:
            tried = self.trial.run(versions, labels)
        except NoGraft:
            return None
        return tried if tried.ran else None


def _diff(file: str, before: bytes | None, after: bytes | None) -> list[str]:
    old, new = ((text or b"").decode(errors="replace").splitlines() for text in (before, after))
    hunks = list(difflib.unified_diff(old, new, lineterm="", n=2))[2:]
    return [f"@@ {file} @@" if line.startswith("@@") else line for line in hunks]
