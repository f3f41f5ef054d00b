"""Running the stages that are wanted, and whose findings a case lacks."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from msgspec import Struct

from reprobisect.case import Case, Done
from reprobisect.model import Memo, Status, Stopped
from reprobisect.model.copying import replace
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.stages import EXPLAIN, REPRODUCE, STAGES, VERIFY, Stage
from reprobisect.pipeline.work import Work

_AT_THE_START = "start"


class Triage(Struct):
    case: Case
    on_change: Callable[[Case], None] = lambda case: None
    """Hears each new state of the case, so that what is known is never only in memory."""

    def run(self, work: Work) -> Case:
        try:
            with work.bench.budget.cuttable():
                self._forget([VERIFY] if work.request.patch else [])
                work = self._reproduce(work)
                self._go_on(work)
        except Stopped as why:
            self._update(stopped=str(why))
        return self.case

    def _reproduce(self, work: Work) -> Work:
        """Gives where the case starts, which may have moved to the report's own Python."""
        bench, request = work.bench, work.request
        if self.case.start and self.case.start.grafted:
            work = replace(work, start=work.start.with_native_code() or work.start)
        if request.report.programs:
            self._update(start=work.home(), containment=bench.runner.sandbox.containment, stopped=None)
            bench.settle_in(work.home())
        self._update(notes={**self.case.notes, _AT_THE_START: tuple(bench.notes)}, stopped=None)
        if self.case.bug and _is_done(REPRODUCE, self.case, work):
            bench.progress.say(f"adding to the triage {self.case.id}, which has reproduced it")
            return work
        self._forget([REPRODUCE, *STAGES])
        self._run(REPRODUCE, work)
        if _python_may_matter(self.case) and (exact := work.start.on_reported_python()):
            bench.progress.say(f"trying again on Python {exact.home().python}, as the report names")
            return self._reproduce(replace(work, start=exact))
        return work if self.case.bug else self._reproduce_with_native_code(work)

    def _reproduce_with_native_code(self, work: Work) -> Work:
        """A commit is first tried with its Python files alone, which takes no compiler."""
        notes_before = len(work.bench.notes)
        if grafted := work.start.with_native_code():
            return self._reproduce(replace(work, start=grafted))
        why_not = work.bench.notes[notes_before:]
        self._update(notes={**self.case.notes, _AT_THE_START: (*self.case.notes[_AT_THE_START], *why_not)})
        return work

    def _go_on(self, work: Work) -> None:
        if self.case.bug and self.case.bug.failure.effect:
            work.bench.runner.one_at_a_time()

        def is_due(stage: Stage) -> bool:
            return stage.is_wanted(work.request, self.case) and not _is_done(stage, self.case, work)

        # All at once, so that no stage builds on an answer to other options, nor is one shown if the work stops.
        # After another explanation it may be another bug that they are about.
        self._forget(list(STAGES) if is_due(EXPLAIN) else list(filter(is_due, STAGES)))
        for number, stage in enumerate(STAGES, 1):
            if is_due(stage):
                # Within a budget, a later stage must take no time from those before it.
                has_a_core = stage.spares_a_core and work.bench.runner.jobs > 1 and not work.bench.settings.budget
                with _head_starts(filter(is_due, STAGES[number:]) if has_a_core else (), self.case, work):
                    self._run(stage, work)

    def _run(self, stage: Stage, work: Work) -> None:
        bench, notes_before = work.bench, len(work.bench.notes)

        def keep_notes() -> None:
            self._update(notes={**self.case.notes, stage.name: tuple(bench.notes[notes_before:])})

        def keep(finding: Any) -> None:
            self.case = self.case.with_finding(stage.name, finding)
            keep_notes()

        bench.progress.stage(stage.shown_as)
        try:
            finding = stage.run(self.case, work, keep)
        except Stopped:
            keep_notes()
            raise
        keep(finding)
        if stage.is_final(finding):
            self._update(done={**self.case.done, stage.name: _as_of_now(stage, self.case, work)})

    def _forget(self, stages: list[Stage]) -> None:
        names = {stage.name for stage in stages}
        for name in names:
            self.case = self.case.with_finding(name, None)
        self.case = replace(
            self.case,
            done={name: done for name, done in self.case.done.items() if name not in names},
            notes={name: notes for name, notes in self.case.notes.items() if name not in names},
        )

    def _update(self, **changes: Any) -> None:
        self.case = replace(self.case, **changes)
        self.on_change(self.case)


@contextlib.contextmanager
def _head_starts(stages: Iterable[Stage], case: Case, work: Work) -> Iterator[None]:
    """What goes wrong in one is let be, since its stage will meet that again in its own turn."""
    background, silent = ThreadPoolExecutor(1), replace(work, bench=work.bench.in_silence())
    started = [(stage, background.submit(stage.head_start, case, silent)) for stage in stages if stage.head_start]
    try:
        yield
        for stage, head_start in started:
            work.bench.progress.stage(stage.shown_as)
            wait([head_start])
    finally:
        background.shutdown(cancel_futures=True)


def answers(case: Case, request: Request) -> bool:
    """Whether it has been through all that is asked, whatever has been published since."""
    if case.stopped or case.reproduction is None:
        return False
    wanted = [REPRODUCE, *(stage for stage in STAGES if stage.is_wanted(request, case))]
    return all(stage.name in case.notes and _has_same_options(stage, case, request) for stage in wanted)


def _has_same_options(stage: Stage, case: Case, request: Request) -> bool:
    done = case.done.get(stage.name)
    return done is None or done.options == Memo.key(stage.options(request, case))


def _is_done(stage: Stage, case: Case, work: Work) -> bool:
    return stage.name in case.done and case.done[stage.name] == _as_of_now(stage, case, work)


def _as_of_now(stage: Stage, case: Case, work: Work) -> Done:
    return Done(Memo.key(stage.options(work.request, case)), stage.published(work))


def _python_may_matter(case: Case) -> bool:
    """Not where there is no program, nor where it needs hardware that is not here."""
    found = case.reproduction
    if found is None or found.bug:
        return False
    return found.failure is not None or found.status is Status.NOT_REPRODUCED
