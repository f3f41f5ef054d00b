"""The stages, in their order. Each is a function from a case to its finding.

A finding that later stages read is the case's field of the stage's name. Any other is an `Answer`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from reprobisect.case import Case
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.stages import conditions, explaining, history, minimizing, modes, patches, reproducing
from reprobisect.pipeline.work import Work


@dataclass(frozen=True)
class Stage:
    name: str
    run: Callable[[Case, Work, Callable[[Any], None]], Any]
    """Its last argument takes what is known so far, which is kept if the stage is stopped."""
    shown_as: str
    is_wanted: Callable[[Request], bool]
    options: Callable[[Request, Case], object] = lambda request, case: None
    """What its finding depends on, besides the report and the starting build."""
    published: Callable[[Work], str] = lambda work: ""
    """The same for what others publish."""
    is_final: Callable[[Any], bool] = lambda finding: finding is not None
    """Otherwise the next command tries again."""
    needs_a_real_bug: bool = True
    """Otherwise it also runs on expected behaviour."""


def _asked(stage: str) -> Callable[[Request], bool]:
    return lambda request: stage in request.settings.stages


def _bounds(request: Request, case: Case) -> object:
    settings: Settings = request.settings
    return settings.good, settings.oldest, settings.index, settings.repo, settings.build_command


REPRODUCE = Stage("reproduction", reproducing.reproduce, "reproduce", lambda request: True, reproducing.options)
STAGES = (
    Stage(
        "explaining",
        explaining.explain,
        "explain",
        lambda request: True,
        lambda request, case: bool(request.settings.good),
        needs_a_real_bug=False,
    ),
    Stage(
        "patch",
        patches.verify,
        "verify",
        lambda request: request.patch is not None,
        is_final=lambda finding: False,
        needs_a_real_bug=False,
    ),
    Stage(
        "newest",
        history.try_newest,
        "newest",
        lambda request: request.settings.tries_newest,
        published=history.newest_builds,
        is_final=history.is_a_verdict,
        needs_a_real_bug=False,
    ),
    Stage("modes", modes.find_modes, "matrix", _asked("matrix")),
    Stage("conditions", conditions.find, "matrix", _asked("matrix")),
    Stage(
        "releases",
        history.search_releases,
        "bisect",
        _asked("bisect"),
        _bounds,
        history.newest_builds,
        history.is_known,
    ),
    Stage("smallest", minimizing.minimize, "minimize", _asked("minimize"), lambda request, case: request.settings.good),
    Stage(
        "upstream_test", patches.offer_test, "test", patches.wants_a_test, patches.test_options, is_final=lambda _: True
    ),
    Stage(
        "commits", history.search_commits, "bisect", _asked("bisect"), _bounds, history.newest_builds, history.is_known
    ),
)
"""Those that follow once the bug is reproduced."""
