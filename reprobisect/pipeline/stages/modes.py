"""In which modes and on which devices it happens, and whose fault that is."""

from collections.abc import Callable
from functools import partial

from reprobisect import matrix
from reprobisect.case import Case, Modes
from reprobisect.model import Cell
from reprobisect.model.blame import InBackend
from reprobisect.model.copying import replace
from reprobisect.model.project import PROJECT_FILES
from reprobisect.pipeline.project import Subject
from reprobisect.pipeline.work import Work
from reprobisect.render import layers
from reprobisect.rewrite import Repro
from reprobisect.runner import Runner
from reprobisect.symptoms import Bug

Cells = tuple[Cell, ...]


def find_modes(case: Case, work: Work, keep: Callable[[Modes], None]) -> Modes | None:
    subject = work.subject(work.bug_of(case))
    bug, runner = subject.bug, subject.runner
    if runner.project and runner.project.test:
        work.bench.note("the test only runs under pytest, so it was not tried in other modes")
        return None
    cells = case.reproduced.cells if case.reproduced else None
    if cells is None:
        cells = tuple(run_cells(bug.repro, bug, runner, work, lambda so_far: keep(_found(so_far, subject))).ordered)
    blame = matrix.find_blame(bug, cells, partial(work.ladder, case), runner, work.bench.progress)
    if blame is None:
        return _found(cells, subject)
    ladder = blame.evidence.ladder if isinstance(blame.evidence, InBackend) else {}
    return replace(_found(cells, subject), layer=layers.worded(blame), ladder=ladder)


def run_cells(
    repro: Repro, bug: Bug | None, runner: Runner, work: Work, keep: Callable[[Cells], None], needs_gpu: bool = False
) -> matrix.Matrix:
    tensorrt = partial(work.bench.tensorrt_beside, work.home(), work.start.needs())
    cells = matrix.Matrix(repro, bug, runner, work.home(), work.bench.progress, tensorrt, needs_gpu)
    try:
        cells.run()
    finally:
        keep(tuple(cells.ordered))
    return cells


def _found(cells: Cells, subject: Subject) -> Modes:
    """Each cell's program gets the project's files, unless it has the project's settings written into it."""
    if subject.without_settings:
        return Modes(tuple(replace(cell, source=None) for cell in cells))
    package = subject.package(is_minimized=False, is_checked=False)
    if package is None:
        return Modes(cells)
    folder = f"../{PROJECT_FILES}"
    return Modes(tuple(replace(cell, source=cell.source and package.around(cell.source, folder)) for cell in cells))
