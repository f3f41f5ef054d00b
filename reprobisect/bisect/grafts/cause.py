"""From a failing build and a passing one to the code that makes the difference."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

from msgspec import Struct, field

from reprobisect.bisect.grafts import changes, swaps
from reprobisect.bisect.grafts.changes import Change, Comparison, Side, Trace
from reprobisect.bisect.grafts.graft import grafted
from reprobisect.bisect.grafts.order import in_order
from reprobisect.bisect.grafts.search import Group
from reprobisect.bisect.grafts.trials import Allowance, Trials
from reprobisect.bisect.grafts.units import Tree
from reprobisect.bisect.installed import Installed
from reprobisect.bisect.patches.writing import unified
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.targets.overlay import Overlay
from reprobisect.model import Environment, Judgement, Verdict
from reprobisect.model.bisection import Effort
from reprobisect.model.copying import replace
from reprobisect.runner import Runner, warm_up_for

_IN_FORKS = Allowance(tries=600, seconds=90, alone=48)
_IN_FILES = Allowance(tries=120, seconds=240, alone=12)
_IN_FILES_AFTER_FORKS = Allowance(tries=60, seconds=60, alone=12)
_MOST_WITHDRAWN = 4
_LEAST_TIMEOUT_S = 20
_MOST_LINES_OF_DIFF = 60


class Wheel(Struct, frozen=True, dict=True):
    environment: Environment
    installed: Installed

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.installed.read)

    def with_units(self, donor: Tree, group: Group, prober: Prober, label: str = "") -> Overlay:
        named = ", ".join(key.name for key in group[:3])
        if len(group) > 3:
            named += " and more"
        label = label or f"{self.environment.label} with {named}"
        return Overlay(
            label, self.environment, self.installed, grafted(self.tree, donor, group), prober.oracle.runner.new_folder
        )


class Found(Struct, frozen=True):
    units: Group
    reverse: Verdict | None
    """What the passing build does with the failing one's version of them."""
    effort: Effort


class Grafter(Struct, dict=True):
    prober: Prober
    failing: Wheel
    passing: Wheel
    words: str
    original: Prober
    """`prober` may run a quicker program, but what is found must hold for this one."""
    _searches: list[Trials] = field(default_factory=list)

    def find(self) -> Found:
        answers = (self._best_of(trials) for trials in self._strategies())
        units, reverse = next(filter(None, answers), ((), None))
        candidates = {change.key for trials in self._searches for change in trials.ranked}
        groups = [group for trials in self._searches for group in trials.tried]
        tried = {key for group in groups for key in group}
        return Found(units, reverse, Effort(len(candidates), len(tried), len(groups)))

    @property
    def _runner(self) -> Runner:
        return self.prober.oracle.runner

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(self.failing.tree, self.passing.tree)

    def _strategies(self) -> Iterator[Trials]:
        """Forks are quick, but blind to what happens on import, and some bugs do not show in one."""
        unchanged = None if self.prober.oracle.measures else self._in_fork((), None)
        if not (unchanged and unchanged.outcome and unchanged.verdict is Verdict.FAIL):
            yield Trials(self._ranked(self._sides(in_forks=False)), self._in_files, self._runner, _IN_FILES)
            return
        timeout = min(self._runner.timeout_for(self.prober.source), _LEAST_TIMEOUT_S + 5 * unchanged.outcome.seconds)
        sides = self._sides(in_forks=True)
        ranked = self._ranked(sides)
        likeliest = (change.key for change in ranked[: _IN_FORKS.alone])
        withdrawn = [(key,) for key in likeliest if swaps.withdraws(self.failing.tree, self.passing.tree, key)]

        def quickly(group: Group) -> Judgement:
            return self._in_files(group) if group in withdrawn[:_MOST_WITHDRAWN] else self._in_fork(group, timeout)

        forks = Trials(ranked, partial(self._judge_with_coverage, quickly, sides), self._runner, _IN_FORKS)
        self.prober.progress.doing(f"swapping changed definitions into {self.failing.environment.label}")
        yield forks
        tried = {key for group in forks.tried for key in group}
        ranked = self._ranked(list(map(Side.with_imports, sides, self._traces(self.prober.source, in_forks=False))))
        # A swap does full justice to a function that both sides run.
        ranked.sort(key=lambda change: change.is_code and change.is_on_both and change.key in tried)
        in_files = partial(self._judge_with_coverage, self._in_files, sides)
        yield Trials(ranked, in_files, self._runner, _IN_FILES_AFTER_FORKS)

    def _judge_with_coverage(
        self, judge: Callable[[Group], Judgement], sides: Sequence[Side], group: Group
    ) -> Judgement:
        """A pass does not count if the program no longer goes where the bug was."""
        if (judgement := judge(group)).verdict is not Verdict.PASS:
            return judgement
        traced = self._in_fork(group, None, traces=True).outcome
        if traced and traced.clean:
            trace = changes.read_trace(traced.notes, self.failing.installed.site)
            if changes.goes_around(trace, *sides):
                return Judgement(Verdict.OTHER)
        return judgement

    def _best_of(self, trials: Trials) -> tuple[Group, Verdict] | None:
        """A graft that merely avoids the bug also passes, so one whose reverse brings the bug back is preferred."""
        self._searches.append(trials)
        best = None
        for group in trials.passing():
            graft = self.failing.with_units(self.passing.tree, group, self.prober)
            back = self.passing.with_units(self.failing.tree, group, self.prober)
            forward, reverse = self._runner.each(
                lambda target: self.original.probe(target, quietly=True).verdict, [graft, back]
            )
            is_better = best is None or reverse is Verdict.FAIL
            if forward is Verdict.PASS and is_better and self.prober.confirm(graft):
                best = group, reverse
                if reverse is Verdict.FAIL:
                    break
                trials.wind_up()
        return best

    def _in_fork(self, group: Group, timeout: float | None, traces: bool = False) -> Judgement:
        judgement = self.prober.oracle.judge(
            self.prober.source,
            self.failing.environment,
            warm_for=self.original.source,
            timeout=timeout,
            loosely=True,
            probe=swaps.PROBE,
            given=swaps.swapped(self.failing.tree, self.passing.tree, group, traces),
        )
        return replace(judgement, verdict=judgement.sought)

    def _in_files(self, group: Group) -> Judgement:
        probe = self.prober.probe(self.failing.with_units(self.passing.tree, group, self.prober), quietly=True)
        return Judgement(probe.verdict, probe.detail)

    def _ranked(self, sides: Sequence[Side]) -> list[Change]:
        self.prober.progress.doing("comparing the code that ran")
        return in_order(list(self._comparison.changes(*sides)), self.words, self.prober.oracle.signature.failure)

    def _sides(self, in_forks: bool) -> list[Side]:
        source = self.prober.source
        imports = [f"import {name.removesuffix('.py')}" for name in self.failing.installed.names if name in source]
        usual = "\n".join([*imports, warm_up_for(source)])
        traces = [self._traces(program, in_forks) for program in (source, usual)]
        return list(map(Side, *traces))

    def _traces(self, program: str, in_forks: bool) -> list[Trace]:
        self.prober.progress.doing("seeing which lines run on each side")
        warm_for = self.original.source if in_forks else None

        def trace(wheel: Wheel) -> Trace:
            outcome = self._runner.run(program, wheel.environment, probe=changes.PROBE, warm_for=warm_for)
            return changes.read_trace(outcome.notes, wheel.installed.site, in_forks)

        return self._runner.each(trace, [self.failing, self.passing])


def diff(older: Tree, newer: Tree, group: Group) -> str:
    return shortened_diff(unified(older.read, grafted(older, newer, group)).splitlines())


def shortened_diff(lines: Sequence[str]) -> str:
    rest = len(lines) - _MOST_LINES_OF_DIFF
    return "\n".join([*lines[:_MOST_LINES_OF_DIFF], f"... and {rest} more lines"] if rest > 0 else lines)
