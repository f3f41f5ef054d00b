"""What came of trying to reproduce."""

from dataclasses import dataclass

from reprobisect.model import Basis, Failure, Program, Status
from reprobisect.symptoms import Bug

ASK_FOR_SCRIPT = "a script that runs by itself, with its full output and that of `python -m torch.utils.collect_env`"


@dataclass(frozen=True)
class Finding:
    status: Status
    reason: str
    program: Program | None = None
    failure: Failure | None = None
    basis: Basis = Basis.NONE
    bug: Bug | None = None
    failed_runs: tuple[int, int] | None = None
    ask: str | None = None
    needs_gpu: bool = False
    """The program is sound, so its CPU cells can still be run."""
    tried: tuple[str, ...] = ()
    output: str | None = None
    settle: str | None = None


NO_CODE = Finding(
    Status.NO_CODE,
    "No Python program was found in fences, transcripts, shell commands or the text itself.",
    ask=ASK_FOR_SCRIPT,
)
