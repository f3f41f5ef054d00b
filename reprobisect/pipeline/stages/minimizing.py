"""The smallest program that shows it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from reprobisect.case import Case, Smallest
from reprobisect.model import Environment, Verdict
from reprobisect.model.copying import replace
from reprobisect.model.project import REPRO_FILES
from reprobisect.pipeline.project import Subject
from reprobisect.pipeline.references import reference_named
from reprobisect.pipeline.stages.controls import passing_build
from reprobisect.pipeline.stages.locating import piece_of
from reprobisect.pipeline.work import Work

if TYPE_CHECKING:
    from reprobisect.minimizer import Smaller


def minimize(case: Case, work: Work, keep: Callable[[Smallest], None]) -> Smallest | None:
    from reprobisect import minimizer

    subject = work.subject(work.bug_of(case))
    found: list[Smallest] = []

    def gained(small: minimizer.Smaller) -> None:
        # Until it is complete, it may still hold what the failure does not need.
        if small.figures.complete or not subject.is_private:
            found[:] = [_handed_out(small, subject, work)]
            keep(found[0])

    backend = None if subject.bug.failure.effect else work.cheaper_backend(case)
    control, piece = _control(case, work), piece_of(case, work)
    minimizer.minimize(subject.bug, subject.runner, control, work.bench.progress, gained, backend, piece)
    if not found:
        work.bench.note("no smaller program was verified, so the program still refers to the project")
    return next(iter(found), None)


def warm_up(case: Case, work: Work) -> None:
    """Only two workers, since they hold their memory through the stages in between."""
    subject = work.subject(work.bug_of(case))
    subject.runner.warm(work.home(), subject.bug.repro.render(), workers=2)


def _control(case: Case, work: Work) -> Environment | None:
    effect, good = work.bug_of(case).failure.effect, work.start.good()
    if effect and effect.reference and (reference := reference_named(effect.reference, work.start)):
        return work.bench.enter_context(reference.environment())
    if good and work.builds(case).probe(good).verdict is not Verdict.PASS:
        work.bench.note(f"--good {good.version} does not pass, so it is no control for minimizing")
    return passing_build(case, work)


def _handed_out(small: "Smaller", whole: Subject, work: Work) -> Smallest:
    from reprobisect import minimizer

    bug = whole.bug.shown_by(small.repro, small.failure)
    subject = Subject(bug, whole.runner.within(small.project), whole.unlinked)
    package = subject.package(is_minimized=True, is_checked=small.is_final)
    if small.is_final and subject.stands_alone:
        script = work.short_script(bug)
    else:
        script = work.script(bug.repro, bug.failure, package, REPRO_FILES)
    # Data that is written into the program counts, and the tool's own code does not.
    before, after = whole.bug.repro.source, package.around(bug.repro.source) if package else bug.repro.source
    figures = replace(small.figures, tokens_before=minimizer.tokens(before), tokens_after=minimizer.tokens(after))
    return Smallest(figures, script, bug if subject.stands_alone else None)
