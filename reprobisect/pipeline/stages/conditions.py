"""What it depends on, besides the mode and the device."""

from collections.abc import Callable, Sequence

from reprobisect.case import Answer, Case
from reprobisect.model import codec
from reprobisect.model.conditions import Condition
from reprobisect.pipeline.work import Work
from reprobisect.render.conditions import remarks


def find(case: Case, work: Work, keep: Callable[[Answer], None]) -> Answer:
    from reprobisect.matrix import conditions

    subject = work.subject(work.bug_of(case))
    if not conditions.can_be_varied(subject.bug):
        return _answer([])
    layer = case.modes.layer if case.modes else None
    is_in_inductor = layer is not None and layer.name == "inductor"
    found = conditions.find_conditions(
        subject.bug, is_in_inductor, subject.runner, work.bench.progress, lambda so_far: keep(_answer(so_far))
    )
    return _answer(found)


def _answer(found: Sequence[Condition]) -> Answer:
    return Answer(codec.encode(found), tuple(remarks(found)))
