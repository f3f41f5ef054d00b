"""What every stage after the first is handed."""

from msgspec import Struct

from reprobisect.model import Basis, Environment, Failure, Kind
from reprobisect.model.copying import replace
from reprobisect.oracle import Oracle, Signature
from reprobisect.oracle.sampling import Side
from reprobisect.rewrite import Parsed, Repro, checks
from reprobisect.runner import Runner
from reprobisect.symptoms.symptom import Keeps


class Bug(Struct, frozen=True):
    repro: Repro
    keeps: Keeps
    """What a smaller program must keep, by its kind."""
    basis: Basis
    failure: Failure
    home: Environment
    """Where it was seen."""
    repeats: int = 1
    """How many clean runs it takes to believe a pass."""

    @property
    def lines(self) -> tuple[int, ...]:
        """Those of the repro's source that were on the stack."""
        return self.repro.source_lines(self.failure.lines)

    def shown_by(self, repro: Repro, failure: Failure) -> "Bug":
        """The same bug, in another program."""
        known = self.failure
        failure = replace(failure, wrong_output=known.wrong_output, device=known.device, wanders=known.wanders)
        return replace(self, repro=repro, failure=failure)

    def oracle(self, runner: Runner, rewritten: Repro | None = None) -> Oracle:
        effect = self.failure.effect
        anchor = Side(self.repro.render(), self.home, effect.gauge) if effect else None
        return Oracle(runner, self.signature_in(rewritten or self.repro), self.home, self.repeats, anchor)

    def signature_in(self, rewritten: Repro) -> Signature:
        """A rewrite may change the text of the check that fails, but not its place among the program's checks."""
        is_check = self.failure.kind is Kind.MISMATCH and self.repro.has_own_check and self.lines
        if not is_check or rewritten == self.repro:
            return Signature(self.failure)
        ours, script = Parsed(self.repro.source), Parsed(rewritten.render())
        theirs = [node for node in checks.all_checks(script) if rewritten.source_lines(script.lines(node))]
        # From the end, since the stand-ins for eager go above the program.
        for old, new in zip(reversed(checks.all_checks(ours)), reversed(theirs), strict=False):
            if self.lines[-1] in ours.lines(old):
                text = " ".join(line.strip() for line in script.block_text([new]).splitlines())
                return Signature(replace(self.failure, statement=text))
        return Signature(self.failure)
