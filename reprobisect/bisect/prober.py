"""The one question of every search: what does the program do on this target? Each is asked once."""

import json
import time

from msgspec import Struct, field

from reprobisect.bisect.installed import git_version
from reprobisect.bisect.targets import Target
from reprobisect.environments import Unavailable
from reprobisect.model import Environment, Judgement, Memo, Probe, Progress, Verdict, codec
from reprobisect.model.copying import replace
from reprobisect.oracle import Oracle

# After three failures in three runs, and with all rates equally likely, five passes have a chance of 1/126.
_PASSES_TO_BELIEVE = 5
_MOST_CHEAP_RUNS = 20
_CHEAP_S = 2.0


class Prober(Struct):
    source: str
    """The program as it was before minimizing: a smaller one may have a history of its own."""
    oracle: Oracle
    progress: Progress
    memo: Memo
    _known: dict[str, Probe] = field(default_factory=dict)
    _confirmed: set[str] = field(default_factory=set)

    @property
    def seeks_a_change(self) -> bool:
        """Only the wrong output is known."""
        return self.oracle.signature.failure.wrong_output is not None

    def probe(self, target: Target, quietly: bool = False) -> Probe:
        """Raises InstallFailed, which says nothing about the target."""
        if target.key not in self._known:
            remembered = self.memo.get(Memo.key("probe", self.source, target.key))
            self._keep(
                target, codec.decode(Probe, json.loads(remembered)) if remembered else self._try(target), quietly
            )
        return self._known[target.key]

    def confirm(self, target: Target) -> bool:
        """Whether a pass holds until the chance that it is luck is under 1%. One failure is proof, and needs no more.

        If it does not hold, the target fails from now on, and every later pass is repeated.
        """
        found = self.probe(target)
        # A measured pass already rests on a rank test.
        if found.verdict is not Verdict.PASS or target.key in self._confirmed or self.oracle.measures:
            return found.verdict is Verdict.PASS
        passes = "gives another output" if self.seeks_a_change else "passes"
        self.progress.doing(f"confirming that {target.label} {passes}")
        once, runner = replace(self.oracle, repeats=1), self.oracle.runner
        with target.environment() as environment:
            start, runs = time.monotonic(), self.oracle.repeats
            while runs < _PASSES_TO_BELIEVE or (runs < _MOST_CHEAP_RUNS and time.monotonic() - start < _CHEAP_S):
                batch = runner.each(lambda _: once.judge(self.source, environment), range(min(runner.jobs, 4)))
                runs += len(batch)
                if failed := next((judgement for judgement in batch if judgement.verdict is Verdict.FAIL), None):
                    self.oracle = replace(self.oracle, repeats=max(self.oracle.repeats, _PASSES_TO_BELIEVE))
                    self._keep(target, self._as_probe(target, failed, environment), quietly=False)
                    return False
        self._confirmed.add(target.key)
        return True

    def _try(self, target: Target) -> Probe:
        try:
            with target.environment() as environment:
                self.progress.doing(f"running on {target.label}")
                return self._as_probe(target, self.oracle.judge(self.source, environment), environment)
        except Unavailable as error:
            return Probe(target.label, Verdict.SKIP, str(error))

    def _keep(self, target: Target, found: Probe, quietly: bool) -> None:
        self._known[target.key] = found
        self.memo.put(Memo.key("probe", self.source, target.key), codec.dumps(found))
        if not quietly:
            shown = found.as_reported
            why = f" ({found.detail[:100]})" if shown.verdict in (Verdict.OTHER, Verdict.SKIP) or found.size else ""
            self.progress.say(f"{replace(found, version=target.label).label}: {shown.verdict}{why}")

    def _as_probe(self, target: Target, judgement: Judgement, environment: Environment) -> Probe:
        failure = judgement.outcome.failure if judgement.outcome else None
        return Probe(
            target.label,
            judgement.sought,
            judgement.detail,
            git_version(environment),
            failure.kind if failure else None,
            judgement.size,
            judgement.is_changed,
            environment.variant if environment.variant != self.oracle.home.variant else None,
        )
