"""Where it first goes wrong."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from reprobisect.case import Case, Whereabouts
from reprobisect.model import Environment
from reprobisect.model.recording import Piece
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.stages.controls import passing_build
from reprobisect.pipeline.work import Work

if TYPE_CHECKING:
    from reprobisect.locate import Located, Locator


class _TooEarly(Exception):
    """The stage that runs meanwhile may be about to find the build that passes."""


def is_wanted(request: Request, case: Case) -> bool:
    """With the matrix, and for the minimizer to start from."""
    return case.has_a_real_bug and not {"matrix", "minimize"}.isdisjoint(request.settings.stages)


def options(request: Request, case: Case) -> object:
    """A build that passes is one more thing to compare with."""
    return request.settings.good, request.settings.tries_newest


def head_start(case: Case, work: Work) -> None:
    """All of it, unless it comes to a comparison with another build."""

    def no_build_yet() -> None:
        raise _TooEarly

    with contextlib.suppress(_TooEarly):
        work.located(_locator(case, work, no_build_yet))


def locate(case: Case, work: Work, keep: Callable[[Whereabouts], None]) -> Whereabouts:
    located = _located(case, work)
    if located is None:
        return Whereabouts()
    # A piece has values of the run written into it, and those of a project must not be stored.
    return Whereabouts(located.location, None if work.request.project else located.piece)


def piece_of(case: Case, work: Work) -> Piece | None:
    found = case.whereabouts
    if found is None or found.location is None or not work.request.project:
        return found.piece if found else None
    located = _located(case, work)
    return located.piece if located else None


def _located(case: Case, work: Work) -> Located | None:
    return work.located(_locator(case, work, partial(passing_build, case, work)))


def _locator(case: Case, work: Work, build: Callable[[], Environment | None]) -> Locator:
    from reprobisect.locate import Locator

    bench, backend = work.bench, partial(work.cheaper_backend, case)
    return Locator(work.bug_of(case), bench.runner, work.request.report, bench.progress, backend, build)
