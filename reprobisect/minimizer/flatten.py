"""Seeing through modules and libraries: the subject as its list of torch calls, cut to those that matter."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from reprobisect.minimizer.pieces import Ending, Writer
from reprobisect.model import codec
from reprobisect.model.recording import Recording
from reprobisect.rewrite import Parsed, modes

PROBE = "flatten"


def read_recording(notes: Iterable[Mapping[str, Any]]) -> Recording | None:
    """None unless the call ran to its end."""
    for note in notes:
        with contextlib.suppress(ValueError):
            recording = codec.decode(Recording, dict(note))
            return recording if recording.steps else None
    return None


def flattened(program: Parsed, recording: Recording, is_mismatch: bool, test: Callable[[str], bool]) -> str | None:
    """The shortest stretch of calls that still fails, found by halving from each end; None if the whole does not."""
    writer = Writer(program, modes.find_sites(program)[-1], recording)
    steps = [step for step in recording.steps if not step.branches]
    if is_mismatch and any(step.random for step in steps):
        return None  # Compiled random numbers differ from eager's by design.
    endings: list[Ending] = ["outputs", "inputs", "gradients"] if is_mismatch else ["call", "backward"]

    def fails(ending: Ending, start: int, end: int) -> bool:
        source = writer.write(steps[start:end], ending)
        return source is not None and test(source)

    ending = next((ending for ending in endings if fails(ending, 0, len(steps))), None)
    if ending is None and not is_mismatch and len(steps) < len(recording.steps):
        steps = list(recording.steps)
        ending = "call" if fails("call", 0, len(steps)) else None
    if ending is None:
        return None
    end = _first_true(1, len(steps), lambda count: fails(ending, 0, count))
    start = end - _first_true(1, end, lambda count: fails(ending, end - count, end))
    return writer.write(steps[start:end], ending)


def _first_true(low: int, high: int, holds: Callable[[int], bool]) -> int:
    """`high` is known to hold. It gallops up from `low`, since small programs are the cheap ones to try."""
    stride = 2
    while low < high:
        middle = min(low + stride - 1, (low + high) // 2)
        if holds(middle):
            high = middle
        else:
            low, stride = middle + 1, stride * 4
    return high
