"""Trying groups of units in one way, within an allowance."""

import re
import time
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, field

from reprobisect.bisect.grafts.changes import Change
from reprobisect.bisect.grafts.search import Group, Tried, flipping
from reprobisect.model import Judgement, Verdict
from reprobisect.runner import Runner

_ASKS_FOR = re.compile(r"has no attribute '(\w+)'|([\w.]+)\(\) (?:got|takes|missing)|config\.(?:\w+\.)*(\w+) does not")


class Allowance(Struct, frozen=True):
    tries: int
    seconds: float
    alone: int
    """How many of the likeliest units get a try of their own."""


class _Spent(Exception):
    """The tries or the time that one search may take."""


class Trials(Struct, dict=True):
    ranked: Sequence[Change]
    judge: Callable[[Group], Judgement]
    runner: Runner
    allowance: Allowance
    tried: dict[Group, Judgement] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._limit, self._deadline = self.allowance.tries, time.monotonic() + self.allowance.seconds

    def passing(self) -> Iterator[Group]:
        likely = [change.key for change in self.ranked if not change.is_idle]
        idle = [change.key for change in self.ranked if change.is_idle]
        try:
            yield from flipping(likely or idle, self._attempt, self.runner.jobs, idle, self.allowance.alone)
        except _Spent:
            return

    def wind_up(self) -> None:
        """There is an answer, so a better one is worth only a part of the allowance."""
        self._limit = len(self.tried) + self.allowance.tries // 10
        self._deadline = time.monotonic() + self.allowance.seconds / 3

    def _attempt(self, groups: Sequence[Group]) -> list[Tried]:
        if len(self.tried) >= self._limit or time.monotonic() > self._deadline:
            raise _Spent
        new = [group for group in dict.fromkeys(groups) if group not in self.tried]
        self.tried.update(zip(new, self.runner.each(self.judge, new), strict=True))
        judgements = [self.tried[group] for group in groups]
        if any(judgement.verdict is Verdict.PASS for judgement in judgements):  # What was found is worth shrinking.
            self._limit = max(self._limit, len(self.tried) + self.allowance.tries // 10)
            self._deadline = max(self._deadline, time.monotonic() + self.allowance.seconds / 2)
        return [Tried(judgement.verdict, self._asked_for(judgement.detail)) for judgement in judgements]

    def _asked_for(self, error: str) -> Group:
        """The units that define the attribute, or have the signature, that an error speaks of."""
        if (found := _ASKS_FOR.search(error)) is None:
            return ()
        name = found[1] or found[2] or found[3]
        named = [c.key for c in self.ranked if f".{c.key.name}".endswith(f".{name}")]
        setting = [c.key for c in self.ranked if re.search(rf"self\.{re.escape(name)}(?::.*)? = ", c.text)]
        return tuple((named or setting)[:3])
