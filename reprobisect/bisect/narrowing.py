"""From a boundary between releases, on to nightlies, the cause and the commit, as far as what is in reach allows."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from packaging.version import Version

from reprobisect.bisect.builds import Builds
from reprobisect.bisect.commits import Base, Commits
from reprobisect.bisect.companions import blame
from reprobisect.bisect.grafts.cause import Found, Grafter, Wheel, diff
from reprobisect.bisect.grafts.stand_in import quickest
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.installed import Installed
from reprobisect.bisect.nightlies import Nightlies
from reprobisect.environments import InstallFailed, Unavailable
from reprobisect.environments.pairing import COMPANIONS
from reprobisect.model import Bisection, Boundary, Cause, Environment, Verdict
from reprobisect.model.text import count
from reprobisect.symptoms import Bug


@dataclass
class Narrowing:
    builds: Builds
    history: Callable[[], History]
    """Raises NoHistory."""
    words: str
    """Those of the program and the report, which hint at the cause."""
    build_command: str | None = None
    is_bounded: bool = False
    """Nothing outside the user's two ends may be installed."""
    small: Bug | None = None
    """The bug in its smallest known program."""
    _commit_probes: int = 0

    def steps(self, found: Bisection) -> Iterator[Bisection]:
        """Yields after each step, so that an interruption keeps the steps before it."""
        for is_fix in (False, True):
            for boundary in self._steps(found.fixed if is_fix else found.introduced, is_fix):
                found = replace(found, fixed=boundary) if is_fix else replace(found, introduced=boundary)
                found = replace(found, builds=self.builds.in_order, commit_probes=self._commit_probes)
                yield found

    def _steps(self, boundary: Boundary, is_fix: bool) -> Iterator[Boundary]:
        try:
            if boundary.outcome == "none" and not self.is_bounded:
                yield (boundary := self._beyond_releases(boundary, is_fix))
            if boundary.outcome != "flips":
                return
            yield (boundary := self._between_nightlies(boundary, is_fix))
            with contextlib.ExitStack() as leases:
                failing, passing = (leases.enter_context(self.builds.environment(v)) for v in _ends(boundary, is_fix))
                culprit, sentence = blame(self.builds.prober, failing, passing)
                yield (boundary := boundary.saying(sentence))
                for boundary in self._inside(boundary, is_fix, culprit, failing, passing):  # noqa: B020
                    yield boundary
        except (InstallFailed, Unavailable, NoHistory) as why:
            yield boundary.saying(f"It stops here: {why}.")

    def _beyond_releases(self, boundary: Boundary, is_fix: bool) -> Boundary:
        """A fix may not be in any release yet, and a package may have no release older than its nightlies."""
        failing = [probe.version for probe in self.builds.in_order if probe.verdict is Verdict.FAIL][
            -1 if is_fix else 0
        ]
        if not is_fix and not Version(failing).is_devrelease:
            return boundary
        passing = Nightlies(self.builds, None).passing_beyond(failing, later=is_fix)
        return flipping(boundary, failing, passing, is_fix) if passing else boundary

    def _between_nightlies(self, boundary: Boundary, is_fix: bool) -> Boundary:
        catalog = self.builds.environments.catalog
        if not catalog.nightlies(self.builds.package):
            why = "the index lists none" if catalog.index else "no wheel index is in reach (--index)"
            return boundary.saying(f"No nightlies: {why}.")
        history = None
        with contextlib.suppress(NoHistory):
            history = self.history()
        assert boundary.before and boundary.after
        before, after, remark = Nightlies(self.builds, history).narrow(boundary.before, boundary.after, is_fix)
        failing, passing = (before, after) if is_fix else (after, before)
        if (failing, passing) == _ends(boundary, is_fix):
            return boundary.saying(remark)
        wider = f"That lies between {boundary.before} and {boundary.after}."
        return flipping(boundary, failing, passing, is_fix).saying(f"{wider} {remark}")

    def _inside(self, boundary: Boundary, is_fix: bool, culprit: str | None, *ends: Environment) -> Iterator[Boundary]:
        """The cause and the commit. `ends` are the failing build and the passing one."""
        package = culprit or self.builds.package
        # Where it is unknown which package is at fault, the grafts can tell.
        suspects = [package, *(() if culprit else sorted({"torch", *COMPANIONS} - {package}))]
        wheels = [Wheel(end, installed) for end in ends if (installed := Installed.of_all(end, suspects))]
        if len(wheels) < 2:
            raise Unavailable(f"the files of {package} were not found in its environment")
        prober = self.builds.prober
        searching = quickest(prober, self.small, *ends) if self.small else prober
        found = Grafter(searching, wheels[0], wheels[1], self.words, prober).find()
        prober.oracle.runner.cool_down()  # The leases of these environments are about to end.
        yield (boundary := _with_cause(boundary, found, wheels[0], wheels[1], is_fix, prober.passes))
        own = Installed.find(ends[0])
        if (
            package != self.builds.package
            or not own
            or any(key.file.split("/")[0] not in own.names for key in found.units)
        ):
            return
        try:
            history = self.history()
        except NoHistory as why:
            yield boundary.saying(f"No commits: {why}.")
            return
        probes = (self.builds.tried[version] for version in _ends(boundary, is_fix))
        bases = [
            Base(wheel, history.commit_of(p.version, p.git_version)) for wheel, p in zip(wheels, probes, strict=True)
        ]
        older, newer = (base.commit for base in (bases if is_fix else bases[::-1]))
        commits = Commits(self.builds.prober, history, older, newer, is_fix, bases)
        answer = commits.by_whole_trees(boundary)
        if found.units and not (answer and answer.commit):
            by_grafts = commits.by_grafts(boundary, found.units)
            answer = by_grafts if by_grafts and (by_grafts.commit or not answer) else answer
        if self.build_command and not (answer and answer.commit):
            answer = commits.by_building(boundary, self.build_command, self.builds.environments.budget)
        self._commit_probes += commits.probes
        yield answer or commits.unproven(boundary)


def _with_cause(
    boundary: Boundary, found: Found, failing: Wheel, passing: Wheel, is_fix: bool, passes: str
) -> Boundary:
    if not found.units:
        return boundary.saying(
            f"Nothing in Python was seen to flip it: of {count(found.candidates, 'changed definition')} that the runs "
            f"touched, {found.tried_units:,} were tried, in {count(found.tries, 'graft')}."
        )
    bad, good = (f"{wheel.environment.label}" for wheel in (failing, passing))
    back = {
        Verdict.FAIL: f"and {good} fails with that of {bad}",
        Verdict.PASS: f"but {good} also {passes} with that of {bad}, so the graft may only avoid the bug",
    }.get(found.reverse or Verdict.SKIP, "but the reverse graft cannot be judged, so the graft may only avoid the bug")
    units, is_proven = tuple(Cause(key.file, key.name) for key in found.units), found.reverse is Verdict.FAIL
    opening = "The cause lies in" if is_proven else "No cause is proven. A suspect is"
    names = " and ".join(f"`{key.name}` in {key.file}" for key in found.units[:4])
    trees = (failing.tree, passing.tree) if is_fix else (passing.tree, failing.tree)
    return replace(
        boundary.saying(f"{opening} {names}: {bad} {passes} with the code of {good} there, {back}."),
        cause=units if is_proven else (),
        suspects=() if is_proven else units,
        reverse_graft=found.reverse,
        diff=diff(*trees, found.units),
    )


def _ends(boundary: Boundary, is_fix: bool) -> tuple[str, str]:
    """The failing build and the passing one."""
    assert boundary.before and boundary.after
    return (boundary.before, boundary.after) if is_fix else (boundary.after, boundary.before)


def flipping(boundary: Boundary, failing: str, passing: str, is_fix: bool) -> Boundary:
    before, after = (failing, passing) if is_fix else (passing, failing)
    summary = (
        f"Fixed: {before} fails and {after} passes." if is_fix else f"A regression: {before} passes and {after} fails."
    )
    return replace(boundary, outcome="flips", before=before, after=after, nearest_pass=passing, summary=summary)
