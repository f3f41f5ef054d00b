"""Which of the remaining commits are likeliest, where none could be proven."""

import re
from collections.abc import Collection, Mapping, Sequence

from reprobisect.model import Failure

_EVERYWHERE = frozenset(
    """
    print range len super init forward tensor ones zeros randn rand torch compile self assert_close allclose
    manual_seed clone item main any all float int list
    """.split()
)
_NOT_CODE = re.compile(r"(?:^|/)(?:tests?|docs?|\.\w+)/")
_LEAST_PART_OF_A_WORD = 5  # A shorter name, such as `add`, is part of too many others.

_INNERMOST_FILE = 6  # The error was raised in it. The second file of the traceback counts a half, the third a third.
_INNERMOST_NATIVE_FILE = 10  # Where there are native frames, the traceback only shows who called them.
_FILE_THAT_RAN = 8  # Of thousands of C++ files, a program runs a few dozen.
_NAMES_AN_OPERATOR = 4  # A subject or a file's name tells what a commit is about.
_SUSPECT_KIND_OF_FILE = 2  # It narrows the field, but many commits touch such a file.
_TOUCHES_CODE = 0.5  # It only breaks ties: tests and documentation cannot change a run.


def rank(
    touched: Mapping[str, tuple[str, Sequence[str]]],
    failure: Failure,
    source: str,
    suspect_endings: tuple[str, ...],
    files_that_ran: Collection[str] = (),
) -> list[str]:
    """By the files in the traceback and the native frames, the deepest counting most, and by the operators."""
    stack = list(dict.fromkeys(frame.file for frame in reversed(failure.frames)))
    native_stack = list(dict.fromkeys(frame.file for frame in failure.native_frames or failure.kernels if frame.file))
    operators = {name.strip("_").lower() for name in re.findall(r"\.(\w{3,})\(", source)} - _EVERYWHERE

    def score(commit: str) -> float:
        subject, files = touched[commit]
        code = [file for file in files if not _NOT_CODE.search(file)]
        stems = {re.split(r"[/.]", file.lower())[-2] for file in code if "." in file}
        words = stems.union(re.findall(r"\w+", subject.lower()))
        total = _TOUCHES_CODE if code else 0
        for depth, frame in enumerate(stack, start=1):
            if any(file.endswith(frame) for file in code):
                total += _INNERMOST_FILE / depth
        for depth, name in enumerate(native_stack, start=1):
            if any(file.rpartition("/")[2] == name for file in code):
                total += _INNERMOST_NATIVE_FILE / depth
        total += sum(_NAMES_AN_OPERATOR for operator in operators if _is_named(operator, words))
        if any(file in files_that_ran for file in code):
            total += _FILE_THAT_RAN
        if any(file.endswith(suspect_endings) for file in code):
            total += _SUSPECT_KIND_OF_FILE
        return total

    return sorted(touched, key=score, reverse=True)


def _is_named(operator: str, words: set[str]) -> bool:
    if len(operator) < _LEAST_PART_OF_A_WORD:
        return operator in words
    return any(operator in word for word in words)
