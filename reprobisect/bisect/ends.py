"""`--good` and `--bad`, where one of them is a commit and no wheel of it exists."""

from msgspec import Struct

from reprobisect.bisect.boundaries import flip, not_good, unsearched
from reprobisect.bisect.commits import Base, CommitSearch
from reprobisect.bisect.history import History, NoHistory
from reprobisect.bisect.native.grafter import QUICK_TO_COMPILE
from reprobisect.bisect.native.versions import GraftedCommit, Versions
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.targets import Target
from reprobisect.environments import Build, Catalog
from reprobisect.model import Bisection, Boundary, Budget, Probe, Progress, UserError, Verdict
from reprobisect.model.bisection import Direction, Fact, Saw
from reprobisect.model.copying import replace
from reprobisect.runner import Runner


def release_near(commit: str, history: History, catalog: Catalog, package: str) -> Build:
    """The tagged release from which the fewest commits part this one."""
    tagged = [(build, tag) for build in catalog.releases(package) if (tag := history.tagged(str(build.version)))]
    if not tagged:
        raise UserError(f"no tag in {history.name} names a release of {package} to lay the commit over; fetch its tags")
    return min(reversed(tagged), key=lambda entry: history.distance(entry[1], commit))[0]


class Ends(Struct, frozen=True):
    history: History
    base: Base
    good: str
    bad: str

    def bad_with_its_native_code(self, source: str, runner: Runner, progress: Progress) -> Target | None:
        """Of that, the files which the program runs. None if they are as the wheel has them. Raises NoGraft."""
        grafter = self.base.grafter(self.history, source, None, runner, progress)
        if self.base.wheel.environment.package != "torch":
            return None
        versions = Versions(grafter)
        files = list(versions.changed_and_run(self.base.commit, self.bad))
        if not files:
            return None
        python_files = self.base.at(self.bad, self.history, runner.new_folder).files
        return GraftedCommit(self.bad, versions.at(self.bad, files), grafter, QUICK_TO_COMPILE, python_files)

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
        if boundary.outcome == "flips":  # Also if it took its own native code for that.
            good = _as_passing(good)
        found = unsearched(direction.older_first(bad, good), prober).with_boundary(direction, boundary)
        return replace(found, commit_probes=commits.probes)


def _as_passing(good: Probe) -> Probe:
    return good if good.verdict is Verdict.PASS else Probe(good.version, Verdict.PASS)


def _commit(commits: CommitSearch, boundary: Boundary, good: Probe, command: str | None, budget: Budget) -> Boundary:
    if good.verdict is not Verdict.PASS:
        # Laid over a wheel, it lacks its own native code, with which it may yet pass.
        failing, _ = commits.direction.failing_first(boundary.before, boundary.after)
        boundary = flip(str(failing), _as_passing(good), commits.direction)
        grafted = commits.by_native_grafts(boundary)
        built = commits.by_building(boundary, command, budget) if command and not (grafted and grafted.commit) else None
        return built if built and built.commit else grafted or not_good(good)
    answer = commits.by_whole_trees(boundary) or commits.by_native_grafts(boundary)
    if command and not (answer and answer.commit):
        return commits.by_building(boundary, command, budget)
    return answer or commits.unproven(boundary)
