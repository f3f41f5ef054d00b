"""The stages, in their order. Each is a function from a case to its finding.

A finding that later stages read is the case's field of the stage's name. Any other is an `Answer`.
"""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from reprobisect.case import Case
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.settings import PARTS, Settings
from reprobisect.pipeline.stages import (
    conditions,
    explaining,
    handover,
    history,
    locating,
    minimizing,
    modes,
    parts,
    patches,
    reproducing,
)
from reprobisect.pipeline.work import Work

Wanted = Callable[[Request, Case], bool]


class Stage(Struct, frozen=True):
    name: str
    """A field of the case or, for an `Answer`, a new key of `result.json`."""
    run: Callable[[Case, Work, Callable[[Any], None]], Any]
    """Its last argument takes what is known so far, which is kept if the stage is stopped."""
    shown_as: str
    """In the lines of progress."""
    is_wanted: Wanted = lambda request, case: case.has_a_real_bug
    options: Callable[[Request, Case], object] = lambda request, case: None
    """What its finding depends on, besides the report and the starting build."""
    published: Callable[[Work], str] = lambda work: ""
    """The same for what others publish."""
    is_final: Callable[[Any], bool] = lambda finding: finding is not None
    """Otherwise the next command tries again."""
    head_start: Callable[[Case, Work], object] | None = None
    """A part of its work that needs none of the findings still to come, and whose result `Work` keeps."""
    spares_a_core: bool = False
    """It makes a run or two and times none, so later stages have their head starts meanwhile."""


def _asked(part: str) -> Wanted:
    """With that part of a triage, as `--skip` names it, and only for a bug that stands."""
    assert part in PARTS, f"{part} is none of {PARTS}"
    return lambda request, case: case.has_a_real_bug and part in request.settings.stages


def _good(request: Request, case: Case) -> object:
    return request.settings.good


def _bounds(request: Request, case: Case) -> object:
    settings: Settings = request.settings
    return settings.good, settings.oldest, settings.index, settings.repo, settings.build_command, settings.offline


def _search(name: str, run: Callable[..., Any]) -> Stage:
    return Stage(name, run, "bisect", _asked("bisect"), _bounds, history.newest_builds, history.is_known)


REPRODUCE = Stage("reproduction", reproducing.reproduce, "reproduce", lambda request, case: True, reproducing.options)
EXPLAIN = Stage("explaining", explaining.explain, "explain", explaining.is_wanted, explaining.options)
VERIFY = Stage("patch", patches.verify, "verify", patches.wants_a_verdict, is_final=lambda finding: False)
STAGES = (
    EXPLAIN,
    VERIFY,
    Stage(
        "newest",
        history.try_newest,
        "newest",
        history.wants_the_newest,
        published=history.newest_builds,
        is_final=history.is_a_verdict,
        spares_a_core=True,
    ),
    Stage("hardware", parts.name_the_command, "reproduce", parts.needs_hardware),
    Stage("parts", parts.answer_each, "reproduce", parts.has_several),
    Stage("newest_output", parts.show_the_newest, "newest", parts.is_undecided, published=history.newest_builds),
    Stage("modes", modes.find_modes, "matrix", _asked("matrix")),
    Stage("conditions", conditions.find, "matrix", _asked("matrix")),
    _search("releases", history.search_releases),
    Stage(
        "whereabouts", locating.locate, "locate", locating.is_wanted, locating.options, head_start=locating.head_start
    ),
    Stage("smallest", minimizing.minimize, "minimize", _asked("minimize"), _good, head_start=minimizing.warm_up),
    Stage(
        "upstream_test",
        patches.offer_test,
        "test",
        patches.wants_a_test,
        patches.test_options,
        is_final=lambda _: True,
        spares_a_core=True,
    ),
    _search("commits", history.search_commits),
    Stage("fix", handover.offer_fix, "fix", handover.wants_a_fix, handover.fix_options, is_final=lambda _: True),
    Stage(
        "debugging",
        handover.gather,
        "logs",
        handover.wants_debugging,
        handover.debugging_options,
        head_start=handover.logs_of,
    ),
)
"""Those that follow reproducing."""
