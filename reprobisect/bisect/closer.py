"""From a boundary between releases, on to nightlies and commits, as far as what is in reach allows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.version import Version

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.commits import Commits
from reprobisect.bisect.companions import blame
from reprobisect.bisect.history import UPSTREAMS, History, NoHistory
from reprobisect.bisect.nightlies import Nightlies
from reprobisect.environments import InstallFailed, Unavailable
from reprobisect.model import Bisection, Boundary, Verdict


def bisect_closer(found: Bisection, builds: Builds, repo: str | None, build_command: str | None) -> Iterator[Bisection]:
    """Yields after each step, so that an interruption keeps the steps before it."""
    closer = _Closer(builds, repo, build_command)
    for side in ("introduced", "fixed"):
        for boundary in closer.steps(getattr(found, side), is_fix=side == "fixed"):
            found = replace(found, builds=builds.in_order, commit_probes=closer.commit_probes, **{side: boundary})  # type: ignore[arg-type]
            yield found


@dataclass
class _Closer:
    builds: Builds
    repo: str | None
    build_command: str | None
    commit_probes: int = 0

    @cached_property
    def _history(self) -> History | str:
        """Or why there is none."""
        location, environments = self.repo or UPSTREAMS.get(self.builds.package), self.builds.environments
        if location in (None, "none"):
            return "no repository is set (--repo)"
        try:
            return History(str(location), environments.cache.root, environments.budget, self.builds.progress)
        except NoHistory as why:
            return str(why)

    def steps(self, boundary: Boundary, is_fix: bool) -> Iterator[Boundary]:
        try:
            if boundary.outcome == "none":
                yield (boundary := self._beyond_releases(boundary, is_fix))
            if boundary.outcome != "flips":
                return
            yield (boundary := self._between_nightlies(boundary, is_fix))
            culprit, sentence = blame(self.builds, *_ends(boundary, is_fix))
            yield (boundary := _saying(boundary, sentence))
            if culprit in (self.builds.package, None):
                yield self._between_commits(boundary, is_fix)
        except (InstallFailed, Unavailable, NoHistory) as why:
            yield _saying(boundary, f"It stops here: {why}.")

    def _beyond_releases(self, boundary: Boundary, is_fix: bool) -> Boundary:
        """A fix may not be in any release yet, and a package may have no release older than its nightlies."""
        failing = [probe.version for probe in self.builds.in_order if probe.verdict is Verdict.FAIL][
            -1 if is_fix else 0
        ]
        if not is_fix and not Version(failing).is_devrelease:
            return boundary
        passing = Nightlies(self.builds, None).passing_beyond(failing, later=is_fix)
        return _flipping(boundary, failing, passing, is_fix) if passing else boundary

    def _between_nightlies(self, boundary: Boundary, is_fix: bool) -> Boundary:
        catalog = self.builds.environments.catalog
        if not catalog.nightlies(self.builds.package):
            return _saying(
                boundary,
                "No nightlies: "
                + ("the index lists none." if catalog.index else "no wheel index is in reach (--index)."),
            )
        history = self._history if isinstance(self._history, History) else None
        assert boundary.before and boundary.after
        before, after, remark = Nightlies(self.builds, history).narrow(boundary.before, boundary.after, is_fix)
        failing, passing = (before, after) if is_fix else (after, before)
        if (failing, passing) == _ends(boundary, is_fix):
            return _saying(boundary, remark)
        wider = f"That lies between {boundary.before} and {boundary.after}."
        return _saying(_flipping(boundary, failing, passing, is_fix), f"{wider} {remark}")

    def _between_commits(self, boundary: Boundary, is_fix: bool) -> Boundary:
        if isinstance(self._history, str):
            return _saying(boundary, f"No commits: {self._history}.")
        commits = Commits(self.builds, self._history, self.build_command)
        try:
            return commits.narrow(boundary, *_ends(boundary, is_fix))
        finally:
            self.commit_probes += commits.probes


def _ends(boundary: Boundary, is_fix: bool) -> tuple[str, str]:
    """The failing build and the passing one."""
    assert boundary.before and boundary.after
    return (boundary.before, boundary.after) if is_fix else (boundary.after, boundary.before)


def _flipping(boundary: Boundary, failing: str, passing: str, is_fix: bool) -> Boundary:
    before, after = (failing, passing) if is_fix else (passing, failing)
    summary = (
        f"Fixed: {before} fails and {after} passes." if is_fix else f"A regression: {before} passes and {after} fails."
    )
    return replace(boundary, outcome="flips", before=before, after=after, nearest_pass=passing, summary=summary)


def _saying(boundary: Boundary, sentence: str) -> Boundary:
    return replace(boundary, closer=f"{boundary.closer} {sentence}".strip())
