"""From two builds' sketches of one program to the calls at which they most likely part."""

import contextlib
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from msgspec import Struct, field

from reprobisect.model import Outcome, codec

_MOST_SUSPECTS = 5
_LEAST_JUMP = 30
"""Rounding grows less than that in one call. A suspect is only a hint, which its replay must bear out."""


class Sketch(Struct, frozen=True):
    kind: str
    norm: float = 0
    sums: tuple[float, ...] = ()
    epsilon: float = 1

    def gap_to(self, other: "Sketch") -> float:
        """Relative to their size, in units of the dtype's precision."""
        if self.kind != other.kind:
            return 1 / min(self.epsilon, other.epsilon, sys.float_info.epsilon)
        largest = max((abs(ours - theirs) for ours, theirs in zip(self.sums, other.sums, strict=False)), default=0)
        return largest / max(self.norm, other.norm, sys.float_info.min) / max(self.epsilon, sys.float_info.epsilon)


class _Note(Struct, frozen=True):
    number: int
    key: str | None = None
    inputs: tuple[Sketch, ...] = ()
    outputs: tuple[Sketch, ...] = ()
    gets: int | None = None
    gives: int | None = None
    sketch: Sketch | None = None


class _Flow(Struct):
    """What goes into a call and what comes out, forward or backward."""

    inputs: dict[int, Sketch] = field(default_factory=dict)
    outputs: dict[int, Sketch] = field(default_factory=dict)

    def jump_to(self, other: "_Flow") -> float:
        return _gap(self.outputs, other.outputs) / max(_gap(self.inputs, other.inputs), 1)


class Suspect(Struct, frozen=True):
    number: int
    """Among the calls of the failing run."""
    is_backward: bool


def suspects(failing: Outcome, passing: Outcome) -> list[Suspect]:
    """In the order in which they ran."""
    theirs = {key: flow for key, _, flow in _flows(passing)}
    jumps = {suspect: flow.jump_to(theirs[key]) for key, suspect, flow in _flows(failing) if key in theirs}
    largest = sorted((suspect for suspect in jumps if jumps[suspect] > _LEAST_JUMP), key=lambda one: -jumps[one])
    return sorted(
        largest[:_MOST_SUSPECTS], key=lambda one: (one.is_backward, -one.number if one.is_backward else one.number)
    )


def _gap(ours: Mapping[int, Sketch], theirs: Mapping[int, Sketch]) -> float:
    return max((ours[slot].gap_to(theirs[slot]) for slot in ours.keys() & theirs.keys()), default=0)


def _flows(outcome: Outcome) -> Iterator[tuple[object, Suspect, _Flow]]:
    """Each under a key that is the same on every build, though torch's own layers make other calls."""
    calls: list[_Note] = []
    backward: dict[int, _Flow] = defaultdict(_Flow)
    for raw in outcome.notes:
        with contextlib.suppress(ValueError):
            note = codec.decode(_Note, raw)
            if note.key:
                calls.append(note)
            elif note.sketch and note.gets is not None:
                backward[note.number].inputs[note.gets] = note.sketch
            elif note.sketch and note.gives is not None:
                backward[note.number].outputs[note.gives] = note.sketch
    visits: Counter[str | None] = Counter()
    for call in calls:
        visits[call.key] += 1
        key = call.key, visits[call.key]
        forward = _Flow(dict(enumerate(call.inputs)), dict(enumerate(call.outputs)))
        yield (*key, "forward"), Suspect(call.number, is_backward=False), forward
        if backward[call.number].inputs:
            yield (*key, "backward"), Suspect(call.number, is_backward=True), backward[call.number]
