"""What came of trying to reproduce."""

from dataclasses import dataclass
from enum import Enum, auto

from reprobisect.model import Basis, Explanation, Failure, Program, Report, Status
from reprobisect.symptoms import Bug


class Ask(Enum):
    """A request whose words depend on the package."""

    SCRIPT = auto()


ASK_FOR_SCRIPT = Ask.SCRIPT


@dataclass(frozen=True)
class Finding:
    status: Status
    reason: str
    program: Program | None = None
    failure: Failure | None = None
    basis: Basis = Basis.NONE
    bug: Bug | None = None
    failed_runs: tuple[int, int] | None = None
    ask: str | Ask | None = None
    needs_gpu: bool = False
    """The program is sound, so its CPU cells can still be run."""
    tried: tuple[str, ...] = ()
    output: str | None = None
    settle: str | None = None
    explanation: Explanation | None = None

    def request(self, report: Report, package: str) -> str | None:
        """What to ask the reporter for."""
        if not isinstance(self.ask, Ask):
            return self.ask
        lister = "python -m torch.utils.collect_env" if _is_about_torch(report, package) else "python -m pip freeze"
        return f"a script that runs by itself, with its full output and that of `{lister}`"


def _is_about_torch(report: Report, package: str) -> bool:
    """collect_env needs torch, and lists its companions too. The package is torch also where the user named none."""
    texts = (report.text, *(program.source for program in report.programs))
    return package.startswith("torch") and (not report.programs or any("torch" in text.lower() for text in texts))


NO_CODE = Finding(
    Status.NO_CODE,
    "No Python program was found in fences, transcripts, shell commands or the text itself.",
    ask=ASK_FOR_SCRIPT,
)
