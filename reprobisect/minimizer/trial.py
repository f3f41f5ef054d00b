"""The test of a candidate: it has the same failure, and every control that exists still holds."""

from collections.abc import Mapping
from typing import Literal

import libcst as cst
from msgspec import Struct, field

from reprobisect.minimizer.check import find_check
from reprobisect.minimizer.excerpts import quoted_places
from reprobisect.minimizer.isolate import Calls
from reprobisect.minimizer.likeness import FailingCalls
from reprobisect.minimizer.size import Cost
from reprobisect.model import Environment, Failure, Kind, Outcome, Torchrun, Verdict
from reprobisect.model.copying import replace
from reprobisect.oracle import Oracle, as_severe
from reprobisect.rewrite import Parsed, Repro, modes, names, observe, ranks
from reprobisect.rewrite.nan_checks import looks_for_nan
from reprobisect.rewrite.observe import Seen
from reprobisect.runner import Project, compiles, uses_inductor
from reprobisect.symptoms import ENDINGS, Keeps, mechanisms
from reprobisect.symptoms.ending import Waiting

_LEAST_TIMEOUT_S = 10.0
_LEAST_TIMEOUT_OF_RANKS_S = 3.0
"""Many edits leave one rank waiting for another, and each costs the whole limit."""
_COMPILING_TIMEOUT_S = 25.0
_SECONDS_TO_GET_STUCK = (0, 1, 4)
_OUTCOMES_OF_A_CHECK = ("True", "False", "None")


class Trial(Struct):
    oracle: Oracle
    warm_for: str | None
    """None where a fork does not behave as a new interpreter does."""
    form: Repro
    """What surrounds each candidate."""
    keeps: Keeps
    timeout: float | None = None
    eager_passes: bool = False
    eager_vouches: bool = False
    """A subject that is only compiled, and never called, passes in eager whatever is done to it."""
    passing_build: Environment | None = None
    checks_build: bool = False
    """Whether each candidate runs on the passing build. If not, only the result does."""
    invariant: Literal["origin of NaN", "checked values"] | None = None
    """Where there is no control: something of the program that no edit may change."""
    expected: object = None
    verified: dict[str, Failure] = field(default_factory=dict)
    """How each whole program failed in a new interpreter."""
    calls_subject: bool = False
    """Whether each candidate must call its subject in eager. Compiling alone would not show that it is invalid."""
    ceiling: Cost | None = None
    undefined: frozenset[str] = frozenset()
    """The names that the original, too, reads without defining them."""
    failing_calls: FailingCalls | None = None
    """Where no build can tell that a call with fewer arguments fails for a reason of its own."""
    hazards: frozenset[str] | None = None
    """For a wrong value: what the original does whose result is left open, such as writing twice to one index."""
    sharded_operator: str | None = None
    """The one that goes wrong on DTensors, and not on plain tensors."""
    stacks: dict[str, tuple[int, ...]] = field(default_factory=dict)
    _runs: list[None] = field(default_factory=list)
    """One item for each run. Copies of the trial share it, and threads may add to it."""

    @property
    def runs(self) -> int:
        return len(self._runs)

    @property
    def project(self) -> Project | None:
        return self.oracle.runner.project

    @property
    def _waiting(self) -> Waiting | None:
        return ENDINGS[self.oracle.signature.failure.kind].waiting

    def move_to(self, form: Repro, part: Project | None) -> None:
        """From now on candidates are tried in this form, with that part of the project."""
        self.form = form
        self.oracle = replace(self.oracle, runner=self.oracle.runner.within(part))

    def within(self, part: Project) -> "Trial":
        return replace(self, oracle=replace(self.oracle, runner=self.oracle.runner.within(part)))

    def check_each_on_the_build(self) -> None:
        self.checks_build = True

    def __call__(self, source: str) -> bool:
        """The cheap runs come first: most candidates are merely invalid."""
        if not names.free_in(source) <= self.undefined:
            return False
        if self.eager_passes and not self.passes_in_eager(source):
            return False
        if not self.fails(source):
            return False
        if self.failing_calls and not self.failing_calls.are_kept_by(self._failing_calls_of(source)):
            return False
        if self.sharded_operator and self._sharded_operator_of(source) != self.sharded_operator:
            return False
        if self.hazards is not None and not self._hazards_of(source) <= self.hazards:
            return False
        if self.invariant and self._invariant_of(source) != self.expected:
            return False
        return not self.checks_build or self.passes_on_build(source)

    def whole(self, source: str) -> str:
        return self.form.with_source(source).render()

    def run(self, source: str, probe: str | None = None) -> Outcome:
        """A candidate's own lines, without the harness."""
        return self._run(source, probe, self.form.launch)

    def _run(self, script: str, probe: str | None = None, launch: Torchrun | None = None) -> Outcome:
        """A whole script starts its ranks itself, so that one check can listen to them all."""
        self._runs.append(None)
        return self.oracle.runner.run(
            script, self.oracle.home, warm_for=self.warm_for, timeout=self.timeout, probe=probe, launch=launch
        )

    def fails(self, source: str) -> bool:
        outcome = self._failing_run(source, self.warm_for, self.timeout)
        return outcome is not None and self._is_affordable(outcome)

    def verify(self, source: str) -> bool:
        """Whether it fails in a new interpreter, under the full limits."""
        outcome = self._failing_run(source, warm_for=None, timeout=None)
        if outcome is None or outcome.failure is None:
            return False
        self.verified[self.whole(source)] = outcome.failure
        return True

    def _failing_run(self, source: str, warm_for: str | None, timeout: float | None) -> Outcome | None:
        """None unless the run has the bug."""
        self._runs.append(None)
        judgement = self.oracle.judge(self.whole(source), warm_for=warm_for, timeout=timeout)
        seen = judgement.outcome.failure if judgement.outcome else None
        if judgement.verdict is not Verdict.FAIL or seen is None or not as_severe(self.oracle.signature.failure, seen):
            return None
        self.note_stack(source, seen)
        return judgement.outcome

    def note_stack(self, source: str, failure: Failure | None) -> None:
        if failure:
            quoted = [line for file, line in quoted_places(failure) if file.endswith("/repro.py")]
            self.stacks[source] = self.form.with_source(source).source_lines(dict.fromkeys([*failure.lines, *quoted]))

    def _is_affordable(self, outcome: Outcome) -> bool:
        return self.ceiling is None or self.ceiling.covers(outcome)

    def passes_in_eager(self, source: str) -> bool:
        outcome = self._in_eager(source, self.calls_subject)
        return outcome.clean and self._is_affordable(outcome) and (not self.calls_subject or _subject_ran(outcome))

    def _in_eager(self, source: str, watches_subject: bool) -> Outcome:
        return self._run(self.form.with_source(source).in_eager().render(), "subject" if watches_subject else None)

    def passes_on_build(self, source: str) -> bool:
        # Passing may take far longer than failing did, so only a hang keeps its short limit.
        timeout = self.timeout if self._waiting else None
        return self._passes_on_build(source, self.warm_for, timeout)

    def verify_on_build(self, source: str) -> bool:
        """Whether it passes there in a new interpreter, under the full limits."""
        return self._passes_on_build(source, warm_for=None, timeout=None)

    def _passes_on_build(self, source: str, warm_for: str | None, timeout: float | None) -> bool:
        if self.passing_build is None:
            return True
        self._runs.append(None)
        judgement = self.oracle.judge(self.whole(source), self.passing_build, warm_for=warm_for, timeout=timeout)
        return judgement.sought is Verdict.PASS

    def observe(self, program: Parsed) -> Mapping[cst.CSTNode, Seen]:
        """In eager, where a compiler would otherwise trace the probe."""
        sites = {node for site in modes.find_sites(program) for node in program.walk(site.name)}
        nodes = [node for node in observe.readable_expressions(program) if node not in sites]
        return observe.read_seen(
            nodes, self.run(modes.in_eager(Parsed(observe.marked(program, nodes))), observe.PROBE).notes
        )

    def calibrate(self, source: str) -> float | None:
        """Finds the cheapest runs that show the bug, and their limits. Gives one's seconds; None if none shows it."""
        if self._waiting:
            # Candidates are judged in seconds, and only the result by the full limit.
            for seconds in _SECONDS_TO_GET_STUCK:
                self.timeout = self._waiting.for_a_candidate(seconds, compiles(source))
                if self.fails(source):
                    return 0
            self.timeout = None
        for warm_for in (self.warm_for, None):
            self.warm_for = warm_for
            outcome = self._run(self.whole(source))
            self.note_stack(source, outcome.failure)
            has_failed = self.oracle.read(outcome, same_build=True).verdict is Verdict.FAIL
            if has_failed or (self.oracle.repeats > 1 and self.fails(source)):
                return 0 if self._waiting else self._limit_by(outcome, source)
        return None

    def _limit_by(self, outcome: Outcome, source: str) -> float:
        code = self.oracle.runner.all_of(self.whole(source))
        least = _LEAST_TIMEOUT_OF_RANKS_S if outcome.printed_by_ranks else _LEAST_TIMEOUT_S
        self.timeout = max(_COMPILING_TIMEOUT_S if compiles(code) else least, 10 * outcome.seconds)
        self.ceiling = Cost().raised_for(outcome, uses_inductor(code)) if outcome.peak_bytes else None
        return outcome.seconds

    def find_controls(self, source: str, passing_build: Environment | None) -> None:
        leaves_eager = bool(modes.find_sites(Parsed(source)))
        if leaves_eager:
            eager = self._in_eager(source, passing_build is None and not self.form.in_mode)
            self.eager_passes, self.calls_subject = eager.clean, _subject_ran(eager)
            self.eager_vouches = eager.clean and bool(self.calls_subject or passing_build or self.form.in_mode)
            if self.ceiling and eager.clean:  # It runs on where the other fails.
                self.ceiling = self.ceiling.raised_for(eager)
        self.passing_build = passing_build
        # Eager catches nearly all drift for a hundredth of the cost, so with it the build only sees the result.
        self.checks_build = passing_build is not None and not self.eager_passes
        self.undefined = frozenset(names.free_in(source))
        kind = self.oracle.signature.failure.kind
        if kind is Kind.EXCEPTION and passing_build is None:
            self.failing_calls = self._failing_calls_of(source)
        if self.form.against_plain or (
            kind is Kind.EXCEPTION and ranks.makes_dtensors(Parsed(source)) and not leaves_eager
        ):
            self.sharded_operator = self._sharded_operator_of(source)
        if kind is Kind.MISMATCH and self.oracle.home.torch and "torch" in source:
            self.hazards = self._hazards_of(source)
        if self.keeps is Keeps.VALUES and not self.has_control:
            # A false assertion then proves nothing. So NaN keeps its origin, and other values stay.
            origin = self._nan_origin(source) if looks_for_nan(source) else None
            self.invariant = "origin of NaN" if origin else "checked values"
            self.expected = origin or self._checked_values(source)

    @property
    def has_control(self) -> bool:
        return self.eager_vouches or self.passing_build is not None or self.sharded_operator is not None

    def has_the_very_message(self, source: str) -> bool:
        failure = self._run(self.whole(source)).failure
        return failure is not None and failure.message == self.oracle.signature.failure.message

    def _sharded_operator_of(self, source: str) -> str | None:
        notes = self._run(replace(self.form, source=source, against_plain=True).render()).notes
        return next((str(note["only_sharded_fails"]) for note in notes if "only_sharded_fails" in note), None)

    def _failing_calls_of(self, source: str) -> FailingCalls:
        return FailingCalls.at(source, self.stacks.get(source, ()))

    def _hazards_of(self, source: str) -> frozenset[str]:
        watched = self.run(modes.in_eager(Parsed(source)), mechanisms.PROBE)
        return frozenset(sight.mechanism for sight in mechanisms.sights_in(watched))

    def _invariant_of(self, source: str) -> object:
        return self._nan_origin(source) if self.invariant == "origin of NaN" else self._checked_values(source)

    def _nan_origin(self, source: str) -> object:
        return Calls.record(Parsed(source), self.run).nan_origin

    def _checked_values(self, source: str) -> object:
        program = Parsed(source)
        check = find_check(program)
        if check is None or not self.form.has_own_check:
            return source  # We cannot tell what such a check depends on.
        seen = self.observe(program)
        values = {node: seen[node].first for node in program.walk(check) if node in seen}
        operands = {n for n, v in values.items() if (v.holds_tensors or v.text) and v.text not in _OUTCOMES_OF_A_CHECK}
        return {seen[node].last_digest for node in operands if operands.isdisjoint(program.ancestors(node))}


def _subject_ran(outcome: Outcome) -> bool:
    return any("subject_ran" in note for note in outcome.notes)
