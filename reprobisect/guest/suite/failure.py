"""What the traceback of a failed test tells: which lines, and with which values."""

from __future__ import annotations

import contextlib
import sys
import traceback
import types
from dataclasses import dataclass, field
from typing import Any, Iterator

from .checks import Comparison
from .sources import is_of_the_suite


@dataclass(frozen=True)
class Failed:
    """Empty before the test has run, which is all that there is of a crash."""

    stack: list[tuple[types.FrameType, int]] = field(default_factory=list)
    is_a_check: bool = False

    @classmethod
    def by(cls, error: BaseException) -> Failed:
        """The suite wraps an error to say which sample it was."""
        stack = list(traceback.walk_tb(error.__traceback__))
        while type(error) is Exception and error.__cause__:
            error = error.__cause__
            stack += traceback.walk_tb(error.__traceback__)
        return cls(stack, isinstance(error, AssertionError))

    def is_in(self, file: str, node: Any) -> bool:
        lines = range(getattr(node, "lineno", 0), getattr(node, "end_lineno", 0) + 1)
        return any(frame.f_code.co_filename == file and line in lines for frame, line in self.stack)

    def variables_of(self, function: str) -> dict[str, Any]:
        return next((dict(frame.f_locals) for frame, _ in self.stack if frame.f_code.co_name == function), {})

    @property
    def sample(self) -> Any:
        """The one of an operator's sample inputs that the test had come to."""
        values = (value for frame, _ in self.stack for value in frame.f_locals.values())
        ours = (value for value in values if is_of_the_suite(type(value).__module__))
        return next((value for value in ours if type(value).__name__.endswith("Input")), None)

    def comparison(self, case: Any) -> Comparison:
        frames = [frame for frame, _ in self.stack if frame.f_code.co_name == "assertEqual"]
        if not frames:
            return Comparison()
        given = frames[-1].f_locals
        numbers = [*_numbers_in([given.get(name) for name in frames[-1].f_code.co_varnames[1:3]])]
        return Comparison(bool(numbers), any(map(_has_nan, numbers)), _tolerances(case, given, numbers))


def _numbers_in(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _numbers_in(item)
    elif "torch" in sys.modules and (isinstance(value, (float, complex)) or hasattr(value, "ndim")):
        yield value


def _has_nan(value: Any) -> bool:
    with contextlib.suppress(Exception):
        return bool(sys.modules["torch"].as_tensor(value).isnan().any())
    return True


def _tolerances(case: Any, given: dict[str, Any], numbers: list[Any]) -> tuple[float, float] | None:
    """A test's own are the least that any of its comparisons gets."""
    relative, absolute = getattr(case, "rel_tol", 0), getattr(case, "precision", 0)
    if not numbers or not (relative or absolute):
        return None
    torch = sys.modules["torch"]
    usual = torch.testing._comparison.default_tolerances(*map(torch.as_tensor, numbers))
    own = usual if given.get("atol") is None else (given["rtol"], given["atol"])
    return max(own[0], relative), max(own[1], absolute)
