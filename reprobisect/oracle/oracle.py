"""Asking what a program does in an environment."""

import math
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from reprobisect.model import Environment, Judgement, Kind, Outcome, Verdict
from reprobisect.model.text import one_line
from reprobisect.oracle.changes import both_outputs
from reprobisect.oracle.costs import CostJudge
from reprobisect.oracle.obstacles import missing_api, obstacle
from reprobisect.oracle.sampling import Side
from reprobisect.oracle.signature import Signature
from reprobisect.runner import Runner

_CHANCE_OF_A_FALSE_PASS = 0.01
_MOST_REPEATS = 60
_CHILD_DIED = re.compile(r"(?m)^Process .*:\nTraceback .*\n(?: .*\n)+(.*)")


def repeats_for(failed: int, runs: int) -> int:
    """How many clean runs it takes to believe that a failure seen at this rate is gone."""
    if failed == runs:
        return 1
    # The true rate may well be lower than the few runs showed.
    rate = failed / (runs + 2)
    return min(_MOST_REPEATS, math.ceil(math.log(_CHANCE_OF_A_FALSE_PASS) / math.log(1 - rate)))


class Oracle(Struct, frozen=True):
    runner: Runner
    signature: Signature
    home: Environment
    """Where the signature was taken."""
    repeats: int = 1
    anchor: Side | None = None
    """For a measured effect, while the build that showed it is at hand."""

    @property
    def measures(self) -> bool:
        return self.signature.failure.effect is not None

    def judge(
        self,
        source: str,
        environment: Environment | None = None,
        *,
        warm_for: str | None = None,
        timeout: float | None = None,
        loosely: bool = False,
        probe: str | None = None,
        given: Mapping[str, Any] | None = None,
    ) -> Judgement:
        """One run that shows the failure is proof. A pass must hold in every repeat."""
        environment = environment or self.home
        failure = self.signature.failure
        if failure.device and not self.runner.has_cuda(environment):
            return Judgement(Verdict.SKIP, f"the bug was seen on {failure.device}, which this build cannot use here")
        if effect := failure.effect:
            try:
                judge = CostJudge(self.runner, effect, self.anchor, lambda ended: self.read(ended, same_build=False))
                return judge.judge(source, environment)
            finally:
                if environment != self.home:  # An overlay's files are about to go.
                    self.runner.cool_down(environment)
        other = None
        for _ in range(self.repeats):
            outcome = self.runner.run(
                source,
                environment,
                warm_for=warm_for,
                timeout=timeout,
                probe=probe,
                given=given,
                landmark=failure.landmark,
            )
            judgement = self.read(outcome, same_build=environment == self.home and not loosely)
            if judgement.verdict in (Verdict.FAIL, Verdict.SKIP):
                return judgement
            if judgement.sought is Verdict.OTHER:
                if other:
                    break
                other = judgement
        return other or judgement

    def read(self, outcome: Outcome, *, same_build: bool) -> Judgement:
        failure = outcome.failure
        if outcome.clean:
            return self._ended(outcome)
        if failure and self.signature.matches(failure, same_build=same_build):
            return Judgement(Verdict.FAIL, str(failure), outcome)
        if failure and (why := obstacle(failure) or missing_api(failure)):
            return Judgement(Verdict.SKIP, why, outcome)
        return Judgement(Verdict.OTHER, outcome.limit or str(failure), outcome)

    def _not_compared(self, outcome: Outcome) -> str | None:
        """Why the harness, whose check it is, never held a call against eager."""
        failure, told = self.signature.failure, {name: value for note in outcome.notes for name, value in note.items()}
        if failure.kind is not Kind.MISMATCH:
            return None
        # Where the bug was that only eager raises, raising on both sides is the fix.
        if told.get("both_raise") and not failure.wrappers:
            return "the call raises, in eager too"
        if told.get("not_compared") and not told.get("compared"):
            return f"it was not compared with eager: {one_line(str(told['not_compared']), 80)}"
        return None

    def _ended(self, outcome: Outcome) -> Judgement:
        if death := _CHILD_DIED.search(outcome.stderr):
            return Judgement(Verdict.OTHER, f"a child process died of {one_line(death[1], 200)}", outcome)
        if why := self._not_compared(outcome):
            return Judgement(Verdict.OTHER, why, outcome)
        if wrong := self.signature.failure.wrong_output:
            return Judgement(Verdict.OTHER, both_outputs(wrong, outcome), outcome, is_changed=True)
        return Judgement(Verdict.PASS, "", outcome)
