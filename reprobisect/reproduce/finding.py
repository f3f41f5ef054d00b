"""What came of trying to reproduce."""

from msgspec import Struct

from reprobisect.model import Basis, Failure, Program, Rounding, Status
from reprobisect.model.copying import replace
from reprobisect.model.reasons import Ask, NoCode, Reason, Shows
from reprobisect.symptoms import Bug


class Finding(Struct, frozen=True):
    status: Status
    reason: Reason
    program: Program | None = None
    failure: Failure | None = None
    basis: Basis = Basis.NONE
    bug: Bug | None = None
    failed_runs: tuple[int, int] | None = None
    ask: str | Ask | None = None
    needs_device: str | None = None
    """The program is sound, so its CPU cells can still be run."""
    tried: tuple[str, ...] = ()
    output: str | None = None
    settle: str | None = None
    dismissed: Bug | None = None
    """A failure that is not the reported one, since eager has it too."""
    rounding: Rounding | None = None
    """If that is all that the bug amounts to."""

    def with_failure(self, failure: Failure) -> "Finding":
        """Of a bug, about which more has become known."""
        assert self.bug is not None
        reason = replace(self.reason, failure=failure) if isinstance(self.reason, Shows) else self.reason
        return replace(self, reason=reason, failure=failure, bug=replace(self.bug, failure=failure))


NO_CODE = Finding(Status.NO_CODE, NoCode(), ask=Ask.SCRIPT)
