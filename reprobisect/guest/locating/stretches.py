"""The fewest steps of a recording that go wrong by themselves."""

from __future__ import annotations

import collections
import itertools
import linecache
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import torch

from ..places import Place
from ..recording import Step, inputs_of, name_of
from ..snapshots import Snapshot
from .gaps import Gap
from .judging import Verdict
from .pieces import Call, Piece

_MOST_PRUNED = 8
_NUMBERS = itertools.count()


class Stretch(NamedTuple):
    steps: Sequence[Step]
    verdict: Verdict

    @property
    def last_word(self) -> Step:
        """The step that left the wrong value."""
        gap = self.verdict.gap
        if gap and gap.what == "output" and results_of(self.steps):
            return _last_writer(self.steps, results_of(self.steps)[gap.position])
        if gap and gap.what == "state":
            return _last_writer(self.steps, list(inputs_of(self.steps))[gap.position])
        return self.steps[-1]


def _last_writer(steps: Sequence[Step], number: int) -> Step:
    return next((step for step in reversed(steps) if number in (*step.makes, *step.changes)), steps[-1])


def results_of(steps: Sequence[Step]) -> list[int]:
    """What they make and do not use up. To return any more could undo the fusion that holds the bug."""
    made = [number for step in steps for number in step.makes]
    is_used = {}
    for step in steps:
        is_used.update(dict.fromkeys(step.reads, True))
        is_used.update(dict.fromkeys(step.changes, False))
    return [number for number in made if not is_used.get(number)]


def piece_of(steps: Sequence[Step], results: Sequence[int], contexts: list[str]) -> Piece:
    inputs = inputs_of(steps)
    function = function_of([step.code for step in steps], list(inputs), results)
    arguments = tuple(saved.tensor for saved in inputs.values())
    return Piece(function, [Call(arguments, {}, Snapshot(inputs.values()), contexts)], Place())


def function_of(statements: Sequence[str], inputs: Sequence[int], results: Sequence[int]) -> Any:
    body = [*statements, f"return ({''.join(f'{name_of(number)}, ' for number in results)})"]
    lines = [f"def piece({', '.join(map(name_of, inputs))}):\n", *(f"    {line}\n" for line in body)]
    file, scope = f"<piece {next(_NUMBERS)}>", {"torch": torch, "__name__": "piece"}
    linecache.cache[file] = (0, None, lines, file)  # TorchScript reads the source.
    exec(compile("".join(lines), file, "exec"), scope)
    return scope["piece"]


class Search:
    def __init__(
        self, steps: list[Step], judge: Callable[[Piece], Verdict], contexts: list[str], keep: Callable[[Stretch], None]
    ) -> None:
        """`keep` gets each stretch that goes wrong, and that is shorter than any before it."""
        self._all, self._judge, self._contexts, self._keep = steps, judge, contexts, keep
        self._tried: dict[tuple[int, ...], bool] = {}
        self.best: Stretch | None = None

    def run(self, may_expose: bool, gap: Gap | None) -> None:
        """`gap` is that of all the steps together. What leaves a wrong state works in place, and such steps are few."""
        writers = [step for step in self._all if step.changes] if gap and gap.what == "state" else []
        if not (0 < len(writers) <= _MOST_PRUNED and self._is_wrong(writers)):
            self._halve(may_expose)
        self._prune()

    def _halve(self, may_expose: bool) -> None:
        """Where the values between steps can be looked at, one run may tell where the stretch ends."""
        steps = self._all
        suspect = self._first_wrong_step(steps) if may_expose and len(steps) > 2 else None
        if suspect is not None:
            self._shorten_from_the_start(_needed_by_the_last(steps[: suspect + 1]))
        if self.best is None and self._is_wrong(steps):
            steps = steps[: _least(len(steps), lambda count: self._is_wrong(steps[:count]))]
            if not self._shorten_from_the_start(_needed_by_the_last(steps)):
                self._shorten_from_the_start(steps)

    def _first_wrong_step(self, steps: Sequence[Step]) -> int | None:
        made = [number for step in steps for number in step.makes]
        gap = self._judge(piece_of(steps, made, self._contexts)).gap
        if gap is None or not gap.is_wrong or gap.what == "gradient":
            return None
        # Outputs are compared before state, although a wrong state may be what made them wrong.
        numbers = made if gap.what == "output" else list(inputs_of(steps))
        writer = _last_writer(steps, numbers[gap.position])
        return next(index for index, step in enumerate(steps) if step is writer)

    def _shorten_from_the_start(self, steps: Sequence[Step]) -> bool:
        return _least(len(steps) + 1, lambda count: self._is_wrong(steps[-count:])) <= len(steps)

    def _prune(self) -> None:
        """A step that is left out gives way to the value that it made."""
        steps = self.best.steps if self.best and len(self.best.steps) <= _MOST_PRUNED else []
        for step in reversed(steps):
            assert self.best is not None
            others = [other for other in self.best.steps if other is not step]
            if others:
                self._is_wrong(others)

    def _is_wrong(self, steps: Sequence[Step]) -> bool:
        steps = _with_their_views(steps, self._all)
        key = tuple(map(id, steps))
        if key not in self._tried:
            verdict = self._judge(piece_of(steps, results_of(steps), self._contexts))
            self._tried[key] = verdict.is_wrong
            if verdict.is_wrong and (self.best is None or len(steps) < len(self.best.steps)):
                self.best = Stretch(steps, verdict)
                self._keep(self.best)
        return self._tried[key]


def _least(most: int, holds: Callable[[int], bool]) -> int:
    """`most` is taken to hold. It gallops up from 1, since short stretches are the cheap ones to try."""
    least, stride = 1, 1
    while least < most:
        middle = min(least + stride - 1, (least + most) // 2)
        if holds(middle):
            most = middle
        else:
            least, stride = middle + 1, stride * 2
    return most


def _needed_by_the_last(steps: Sequence[Step]) -> list[Step]:
    """With those that read what it overwrites, since a compiler may move that read too late."""
    needed, read, overwritten = [steps[-1]], set(steps[-1].reads), set(steps[-1].changes)
    for step in reversed(steps[:-1]):
        if read.intersection([*step.makes, *step.changes]) or overwritten.intersection(step.reads):
            needed.append(step)
            read.update(step.reads)
    return needed[::-1]


def _with_their_views(steps: Sequence[Step], recorded: Sequence[Step]) -> Sequence[Step]:
    """Where two inputs share memory, the step that made one from the other is a part of the story."""
    inputs = inputs_of(steps)
    sharing = collections.Counter(saved.address for saved in inputs.values())
    aliases = {number for number, saved in inputs.items() if sharing[saved.address] > 1}
    makers = [step for step in recorded if aliases.intersection(step.makes) and _makes_a_view(step, sharing)]
    if not makers:
        return steps
    chosen = {id(step) for step in (*steps, *makers)}
    return _with_their_views([step for step in recorded if id(step) in chosen], recorded)


def _makes_a_view(step: Step, addresses: Mapping[int, int]) -> bool:
    return any(addresses[saved.address] > 1 for saved in step.reads.values())
