"""`--good` and `--bad`, where one of them is a commit and no wheel of it exists."""

import contextlib
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from reprobisect.bisect.commits import Base, Commits
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.narrowing import flipping
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.releases import NOT_SEARCHED, not_good
from reprobisect.environments import Build, Catalog
from reprobisect.model import Bisection, Boundary, Budget, Probe, UserError, Verdict


def names_a_build(end: str) -> bool:
    """A tag such as `v2.6.0` names a release too. A hash of digits alone does not."""
    with contextlib.suppress(InvalidVersion):
        return len(Version(end).release) > 1
    return end in ("latest", "nightly")


def release_near(commit: str, history: History, catalog: Catalog, package: str) -> Build:
    """The tagged release from which the fewest commits part this one."""
    tagged = [(build, tag) for build in catalog.releases(package) if (tag := history.tagged(str(build.version)))]
    if not tagged:
        raise UserError(f"no tag in {history.name} names a release of {package} to lay the commit over; fetch its tags")
    return min(reversed(tagged), key=lambda entry: history.distance(entry[1], commit))[0]


@dataclass(frozen=True)
class Ends:
    history: History
    base: Base
    good: str
    bad: str

    def bisect(self, prober: Prober, build_command: str | None, budget: Budget) -> Bisection:
        """The failure has been seen at `bad`."""
        is_fix = self.history.is_later(self.good, self.bad)
        good = replace(
            prober.probe(self.base.at(self.good, self.history, prober.oracle.runner.new_folder)), version=self.good[:12]
        )
        failure = prober.oracle.signature.failure
        bad = Probe(self.bad[:12], Verdict.FAIL, str(failure), size=failure.size)
        commits = Commits(
            prober, self.history, *((self.bad, self.good) if is_fix else (self.good, self.bad)), is_fix, [self.base]
        )
        boundary = flipping(Boundary("flips"), bad.version, good.version, is_fix)
        try:
            answer = commits.by_whole_trees(boundary) if good.verdict is Verdict.PASS else None
            if build_command and not (answer and answer.commit):
                built = commits.by_building(boundary, build_command, budget)
                answer = built if built.commit or good.verdict is Verdict.PASS else None
            boundary = answer or (commits.unproven(boundary) if good.verdict is Verdict.PASS else not_good(good))
        except NoHistory as why:
            boundary = boundary.saying(f"It stops here: {why}.")
        probes, edges = ((bad, good), (NOT_SEARCHED, boundary)) if is_fix else ((good, bad), (boundary, NOT_SEARCHED))
        return Bisection(probes, *edges, prober.oracle.home.package, commits.probes)
