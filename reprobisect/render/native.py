"""What is said about native code."""

from reprobisect.model import Failure, Kind, NativeFrame
from reprobisect.model.text import count

_MOST_KERNELS = 4


def named(frame: NativeFrame) -> str:
    return f"`{frame.function}` in {frame.file}" if frame.file else f"`{frame.function}`"


def place(failure: Failure) -> str:
    """To follow the failure in a sentence."""
    if failure.native_place is None or failure.kernels:
        return ""
    if failure.kind is Kind.EXCEPTION:
        return f" (from {named(failure.native_place)})"
    return f", inside {named(failure.native_place)}"


def remark(failure: Failure | None) -> str | None:
    if failure is None:
        return None
    if failure.wanders:
        return "It crashes in another function from run to run, so memory is probably corrupted earlier."
    kernels = ", ".join(map(named, failure.kernels[-_MOST_KERNELS:]))
    if not kernels:
        return None
    if failure.effect:
        return f"It spends more time inside {kernels} than in any other native function."
    if len(failure.kernels) == 1:
        return f"The kernel that ran is {kernels}."
    if earlier := failure.kernels[:-_MOST_KERNELS]:
        return f"The last kernels that ran, after {count(len(earlier), 'other')}, are {kernels}."
    return f"The kernels that ran are {kernels}."


def stack(failure: Failure) -> str:
    return "\n".join(f"{frame.function}  {frame.file or ''}".rstrip() for frame in failure.native_frames)
