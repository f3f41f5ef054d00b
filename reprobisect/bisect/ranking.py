"""Which of the remaining commits are likeliest, where none could be proven."""

import re
from collections.abc import Mapping, Sequence

from reprobisect.bisect.installed import NATIVE
from reprobisect.model import Failure

_EVERYWHERE = frozenset(
    """
    print range len super init forward tensor ones zeros randn rand torch compile self assert_close allclose
    manual_seed clone item main any all float int list
    """.split()
)


def rank(
    touched: Mapping[str, tuple[str, Sequence[str]]], failure: Failure, source: str, suspect_native: bool
) -> list[str]:
    """By the files in the traceback, the deepest counting most, and by the operators that the program calls."""
    stack = list(dict.fromkeys(frame.file for frame in reversed(failure.frames)))
    operators = {name.strip("_").lower() for name in re.findall(r"\.(\w{3,})\(", source)} - _EVERYWHERE

    def score(commit: str) -> float:
        subject, files = touched[commit]
        code = [file for file in files if not re.search(r"(?:^|/)(?:tests?|docs?|\.\w+)/", file)]
        words = set(re.findall(r"\w+", subject.lower())) | {
            re.split(r"[/.]", file.lower())[-2] for file in code if "." in file
        }
        in_stack = sum(
            6 / (depth + 1) for depth, frame in enumerate(stack) if any(file.endswith(frame) for file in code)
        )
        named = sum(
            operator in words or (len(operator) > 4 and any(operator in word for word in words))
            for operator in operators
        )
        return (
            in_stack
            + 4 * named
            + 2 * (suspect_native and any(file.endswith((*NATIVE, ".yaml")) for file in code))
            + 0.5 * bool(code)
        )

    return sorted(touched, key=score, reverse=True)
