"""`--good` and `--bad`, where one of them is a commit and no wheel of it exists."""

from dataclasses import dataclass, replace

from reprobisect.bisect.boundaries import flip, not_good, unsearched
from reprobisect.bisect.commits import Base, CommitSearch
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.prober import Prober
from reprobisect.environments import Build, Catalog
from reprobisect.model import Bisection, Boundary, Budget, Probe, UserError, Verdict
from reprobisect.model.bisection import Direction, Fact, Saw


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
        direction = Direction.FORWARD if self.history.is_later(self.good, self.bad) else Direction.BACKWARD
        good_tree = self.base.at(self.good, self.history, prober.oracle.runner.new_folder)
        good = replace(prober.probe(good_tree), version=self.good[:12])
        failure = prober.oracle.signature.failure
        bad = Probe(self.bad[:12], Verdict.FAIL, str(failure), size=failure.size)
        older, newer = direction.older_first(self.bad, self.good)
        commits = CommitSearch(prober, self.history, older, newer, direction, [self.base])
        boundary = flip(bad.version, good, direction)
        try:
            boundary = _commit(commits, boundary, good, build_command, budget)
        except NoHistory as why:
            boundary = boundary.with_details(Fact(Saw.STOPPED, detail=str(why)))
        found = unsearched(direction.older_first(bad, good), prober).with_boundary(direction, boundary)
        return replace(found, commit_probes=commits.probes)


def _commit(commits: CommitSearch, boundary: Boundary, good: Probe, command: str | None, budget: Budget) -> Boundary:
    if good.verdict is not Verdict.PASS:
        # Laid over a wheel, it lacks its own native code, with which it may yet pass.
        built = commits.by_building(boundary, command, budget) if command else None
        return built if built and built.commit else not_good(good)
    answer = commits.by_whole_trees(boundary)
    if command and not (answer and answer.commit):
        return commits.by_building(boundary, command, budget)
    return answer or commits.unproven(boundary)
