"""From a failing build and a passing one to the code that makes the difference."""

import difflib
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from reprobisect.bisect.grafts import changes
from reprobisect.bisect.grafts.changes import Change, Side
from reprobisect.bisect.grafts.graft import grafted
from reprobisect.bisect.grafts.order import in_order
from reprobisect.bisect.grafts.search import Group, Tried, flipping
from reprobisect.bisect.grafts.units import Tree
from reprobisect.bisect.installed import Installed
from reprobisect.bisect.prober import Prober
from reprobisect.bisect.targets.overlay import Overlay
from reprobisect.model import Environment, Verdict
from reprobisect.runner import warm_up_for

_MOST_TRIES = 120
_MOST_SECONDS = 300
_TRIES_FOR_A_BETTER_ONE = 12
_MOST_LINES_OF_DIFF = 60
_ASKS_FOR = re.compile(r"has no attribute '(\w+)'|([\w.]+)\(\) (?:got|takes|missing)|config\.(?:\w+\.)*(\w+) does not")


@dataclass(frozen=True)
class Wheel:
    environment: Environment
    installed: Installed

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.installed.read)

    def with_units(self, donor: Tree, group: Group, prober: Prober, label: str = "") -> Overlay:
        named = ", ".join(key.name for key in group[:3]) + " and more" * (len(group) > 3)
        label = label or f"{self.environment.label} with {named}"
        return Overlay(
            label, self.environment, self.installed, grafted(self.tree, donor, group), prober.oracle.runner.new_folder
        )


@dataclass(frozen=True)
class Found:
    units: Group
    reverse: Verdict | None
    """What the passing build does with the failing one's version of them."""
    candidates: int
    tries: int
    tried_units: int


class _Spent(Exception):
    """The tries or the time that one search may take."""


@dataclass
class Grafter:
    prober: Prober
    failing: Wheel
    passing: Wheel
    words: str
    original: Prober
    """`prober` may run a quicker program, but what is found must hold for this one."""
    _tried: list[Group] = field(default_factory=list)
    _limit: int = _MOST_TRIES
    _deadline: float = field(default_factory=lambda: time.monotonic() + _MOST_SECONDS)

    def find(self) -> Found:
        """A graft that merely avoids the bug also passes, so one whose reverse brings the bug back is preferred."""
        best: tuple[Group, Verdict | None] = (), None
        likely = [change.key for change in self.ranked if not change.is_idle]
        idle = [change.key for change in self.ranked if change.is_idle]
        try:
            for group in flipping(likely or idle, self._attempt, self.prober.oracle.runner.jobs, idle):
                graft = self.failing.with_units(self.passing.tree, group, self.prober)
                if not self.prober.confirm(graft) or self.original.probe(graft, True).verdict is not Verdict.PASS:
                    continue
                back = self.passing.with_units(self.failing.tree, group, self.prober)
                reverse = self.original.probe(back, True).verdict
                if reverse is Verdict.FAIL:
                    best = group, reverse
                    break
                if not best[0]:
                    best, self._limit = (group, reverse), len(self._tried) + _TRIES_FOR_A_BETTER_ONE
        except _Spent:
            pass
        return Found(*best, len(self.ranked), len(self._tried), len({key for group in self._tried for key in group}))

    @cached_property
    def ranked(self) -> list[Change]:
        return in_order(list(changes.changes(*self.sides)), self.words, self.prober.oracle.signature.failure)

    @cached_property
    def sides(self) -> list[Side]:
        self.prober.progress.doing("seeing which lines run on each side")
        runner, source = self.prober.oracle.runner, self.prober.source
        imports = [f"import {name.removesuffix('.py')}" for name in self.failing.installed.names if name in source]
        usual = "\n".join([*imports, warm_up_for(source)])

        def lines(run: tuple[Wheel, str]) -> changes.Trace:
            wheel, program = run
            return changes.read_trace(
                runner.run(program, wheel.environment, probe=changes.PROBE).notes, wheel.installed.site
            )

        wheels = (self.failing, self.passing)
        seen = runner.each(lines, [(wheel, program) for program in (source, usual) for wheel in wheels])
        return [Side(wheel.tree, seen[number], seen[number + 2]) for number, wheel in enumerate(wheels)]

    def _attempt(self, groups: Sequence[Group]) -> list[Tried]:
        if len(self._tried) >= self._limit or time.monotonic() > self._deadline:
            raise _Spent
        self._tried += groups
        targets = [self.failing.with_units(self.passing.tree, group, self.prober) for group in groups]
        probes = self.prober.oracle.runner.each(lambda target: self.prober.probe(target, quietly=True), targets)
        if any(probe.verdict is Verdict.PASS for probe in probes):  # What has been found is worth shrinking.
            self._limit = max(self._limit, len(self._tried) + _TRIES_FOR_A_BETTER_ONE)
            self._deadline = max(self._deadline, time.monotonic() + _MOST_SECONDS / 3)
        return [Tried(probe.verdict, self._asked_for(probe.detail)) for probe in probes]

    def _asked_for(self, error: str) -> Group:
        """The units that define the attribute, or have the signature, that an error speaks of."""
        if (found := _ASKS_FOR.search(error)) is None:
            return ()
        name = found[1] or found[2] or found[3]
        named = [c.key for c in self.ranked if f".{c.key.name}".endswith(f".{name}")]
        setting = [c.key for c in self.ranked if re.search(rf"self\.{re.escape(name)}(?::.*)? = ", c.text)]
        return tuple((named or setting)[:3])


def diff(older: Tree, newer: Tree, group: Group) -> str:
    lines: list[str] = []
    for key in group:
        hunks = list(difflib.unified_diff(older.text(key).splitlines(), newer.text(key).splitlines(), lineterm="", n=2))
        lines += [f"@@ {key.file}: {key.name} @@" if line.startswith("@@") else line for line in hunks[2:]]
    rest = len(lines) - _MOST_LINES_OF_DIFF
    return "\n".join([*lines[:_MOST_LINES_OF_DIFF], *[f"... and {rest} more lines"] * (rest > 0)])
