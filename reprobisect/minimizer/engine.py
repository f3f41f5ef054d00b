"""Hierarchical delta debugging: passes propose edits as data, and the engine batches, tests and keeps them."""

import ast
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice

import libcst as cst
from msgspec import Struct, field

from reprobisect.minimizer.size import size
from reprobisect.minimizer.tidy import Definitions, tidy, uses
from reprobisect.model import Budget
from reprobisect.rewrite import Edit, Parsed
from reprobisect.rewrite.observe import Seen

Observer = Callable[[Parsed], Mapping[cst.CSTNode, Seen]]
Change = Edit | Sequence[Edit]
"""Edits that only make sense together."""


class Traced(Parsed):
    """A program, and on demand what its expressions evaluate to in a run."""

    def __init__(self, source: str, observer: Observer, stack: Sequence[int] = ()) -> None:
        super().__init__(source)
        self.stack = stack
        """Its lines that lead to the failure, outermost first."""
        self._observer = observer

    @cached_property
    def seen(self) -> Mapping[cst.CSTNode, Seen]:
        return self._observer(self)


Pass = Callable[[Traced], Iterable[Change]]


class Engine(Struct, dict=True):
    """`best` always passes `test`, only ever gets smaller, and does not depend on `jobs`.

    When `reduce` returns, no single change of any pass gives a smaller program that passes `test`.
    """

    best: str
    test: Callable[[str], bool]
    observer: Observer = lambda program: {}
    allowed: Callable[[str, str], bool] = lambda before, after: True
    """A check of a change that needs no run."""
    jobs: int = 1
    on_gain: Callable[[str], None] = lambda source: None
    stacks: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """For each program that has passed `test`."""
    budget: Budget = field(default_factory=Budget)
    _verdicts: dict[str, bool] = field(default_factory=dict)
    _refused: set[Hashable] = field(default_factory=set)
    _program: Traced | None = None

    def reduce(self, schedule: Sequence[Pass]) -> None:
        """Changes that were refused once are passed over until nothing else gains, and then tried once more."""
        while True:
            is_thorough, before = not self._refused, self.best
            for step in schedule:
                self.apply(step)
            if self.best == before:
                if is_thorough:
                    return
                self._refused.clear()

    def offer(self, source: str | None) -> bool:
        """Take a whole new program, if it passes the test."""
        if source is None or not self.holds(source):
            return False
        self._accept(source)
        return True

    def apply(self, step: Pass) -> None:
        """Batches double after a gain and halve after a loss, so a long run of good changes costs few tests."""
        batch = getattr(step, "first_batch", 1)
        while changes := self._fresh_changes(step):
            while batch > 1:
                batch = min(batch, len(changes))
                if batch > 1 and self.offer(self._candidate([edit for _, edits in changes[:batch] for edit in edits])):
                    break
                batch //= 2
            if batch > 1:
                batch *= 2
                continue
            position = self._take_first(changes)
            if position is None:
                return
            batch = 2 if position == 0 and hasattr(step, "first_batch") else 1

    @property
    def program(self) -> Traced:
        if self._program is None:
            self._program = Traced(self.best, self.observer, self.stacks.get(self.best, ()))
            tree = ast.parse(self.best)
            self._uses, self._definitions, self._size = uses(tree), Definitions.of(tree), size(self.best)
        return self._program

    def _fresh_changes(self, step: Pass) -> list[tuple[Hashable, Sequence[Edit]]]:
        program = self.program
        changes = ([change] if isinstance(change, Edit) else list(change) for change in step(program))
        fresh: list[tuple[Hashable, Sequence[Edit]]] = []
        for edits in filter(None, changes):
            self.budget.check()
            if (key := tuple(_described(program.source, edit) for edit in edits)) not in self._refused:
                fresh.append((key, edits))
        return fresh

    def _candidate(self, edits: Sequence[Edit]) -> str | None:
        """None for one that is not worth a run."""
        self.budget.check()
        source = tidy(self.program.edited(edits), self._uses)
        if source is None or size(source) >= self._size or self._definitions.are_missed_by(ast.parse(source)):
            return None
        return source if self.allowed(self.best, source) else None

    def _take_first(self, changes: Sequence[tuple[Hashable, Sequence[Edit]]]) -> int | None:
        """Later candidates run alongside, but the first in order always wins. Returns how many ran before it."""

        def candidates() -> Iterator[tuple[Hashable, str]]:
            for key, edits in changes:
                if source := self._candidate(edits):
                    yield key, source

        pending, position = candidates(), 0
        with ThreadPoolExecutor(self.jobs) as pool:
            running = [(key, source, pool.submit(self.holds, source)) for key, source in islice(pending, self.jobs)]
            while running:
                key, source, verdict = running.pop(0)
                if verdict.result():
                    self._accept(source)
                    return position
                self._refused.add(key)
                position += 1
                running += [(key, source, pool.submit(self.holds, source)) for key, source in islice(pending, 1)]
        return None

    def holds(self, source: str | None) -> bool:
        if source is None:
            return False
        if source not in self._verdicts:
            self._verdicts[source] = self.test(source)
        return self._verdicts[source]

    def _accept(self, source: str) -> None:
        self.best, self._program = source, None
        self.on_gain(source)


def _described(source: str, edit: Edit) -> Hashable:
    """An edit and the lines around it, which identify it while other parts of the program change."""
    before = source[source.rfind("\n", 0, edit.start) + 1 : edit.start]
    after = source[edit.end : source.find("\n", max(edit.end - 1, edit.start))]
    return before, source[edit.start : edit.end], after, edit.text


def batched(first: int) -> Callable[[Pass], Pass]:
    """For a pass whose changes mostly combine."""

    def mark(step: Pass) -> Pass:
        step.first_batch = first  # type: ignore[attr-defined]
        return step

    return mark
