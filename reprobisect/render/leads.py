"""The files that whoever fixes the bug should read, the strongest evidence first."""

from collections.abc import Iterator

from reprobisect.model import Result
from reprobisect.model.handover import Lead

_MOST_FRAMES = 3
_MOST_LEADS = 8
# Any call or any check passes through these.
_PLUMBING = (
    "torch/nn/modules/module.py",
    "torch/_ops.py",
    "torch/utils/_",
    "torch/testing/",
    "unittest/",
    "contextlib",
)


def files_to_read(result: Result) -> tuple[Lead, ...]:
    leads: dict[tuple[str, str | None], Lead] = {}
    for lead in _leads(result) if result.failure else ():
        leads.setdefault((lead.file, lead.name), lead)
    return tuple(leads.values())[:_MOST_LEADS]


def _leads(result: Result) -> Iterator[Lead]:
    failure, found = result.failure, result.bisect
    assert failure is not None
    if found:
        yield from (Lead(unit.file, "its change brought the bug", unit.name) for unit in found.introduced.cause)
        yield from (Lead(unit.file, "its change ended the bug", unit.name) for unit in found.fixed.cause)
        for unit in (*found.introduced.suspects, *found.fixed.suspects):
            yield Lead(unit.file, "another version of it avoids the bug", unit.name)
    if (place := failure.native_place) and place.file and not failure.wanders:
        yield Lead(place.file, "the failure comes from this native code", place.function)
    yield from (Lead(kernel.file, "this kernel ran", kernel.function) for kernel in failure.kernels[-2:] if kernel.file)
    # The innermost frame of each file, since the one that raises is often only a check of what its callers made.
    innermost = {frame.file: frame for frame in failure.library_frames if not frame.file.startswith(_PLUMBING)}
    frames = [frame for frame in reversed(failure.library_frames) if innermost.get(frame.file) is frame]
    yield from (
        Lead(frame.file, "it is on the traceback", frame.function, frame.line) for frame in frames[:_MOST_FRAMES]
    )
    if result.location and result.location.library_file:
        yield Lead(result.location.library_file, "it first goes wrong here", line=result.location.library_line)
