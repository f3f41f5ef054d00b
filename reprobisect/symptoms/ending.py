"""How the later stages treat each way in which a run can fail. Each is defined in the file of its kind of bug."""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct

from reprobisect.model import Failure, Kind, Sign
from reprobisect.rewrite import Repro


class Waiting(Protocol):
    """For a failure that shows only by using up a run's time limit."""

    def to_repeat(self, script: str, limit: float) -> float:
        """The limit for a run that only confirms what one under the whole `limit` has shown."""

    def for_a_candidate(self, seconds: float, compiles: bool) -> float:
        """The limit for a smaller program, where the whole one takes `seconds` to get there."""

    def ending_by_itself(self, repro: Repro, limit: float) -> Repro:
        """For the program that is handed out, which runs under no limit of ours."""


class Ending(Struct, frozen=True):
    kind: Kind
    label: str | None = None
    """PyTorch's, for such a failure in eager."""
    claimed_by: tuple[Sign, ...] = ()
    leaves_python_running: bool = True
    """So that one process can run the program again and again."""
    suits_a_test_suite: bool = True
    """Not what would stop a whole suite, nor a measurement, since suites run on shared machines."""
    is_same_in_another_mode: Callable[[Failure, Failure], bool] | None = None
    """Takes the bug's failure, and one of the same kind. None where the signature decides."""
    waiting: Waiting | None = None
