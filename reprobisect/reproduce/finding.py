from dataclasses import dataclass

from reprobisect.model import Failure, Program, Status


@dataclass(frozen=True)
class Finding:
    """What came of trying to reproduce."""

    status: Status
    reason: str
    program: Program | None = None
    failure: Failure | None = None
    failed_runs: tuple[int, int] | None = None
    ask: str | None = None
    needs_gpu: bool = False
    """The program is sound, so its CPU cells can still be run."""
