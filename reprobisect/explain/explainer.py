"""An explanation holds if its mechanism occurred, it accounts for all that differs, and the symptom goes without it."""

import difflib
from collections.abc import Sequence
from functools import cached_property

import libcst as cst
from msgspec import Struct

from reprobisect.explain.catalog import Explanation, explanations
from reprobisect.explain.changes import Change, Editor, ends_at
from reprobisect.model import Expected, Kind, Outcome, Progress, Rounding, Verdict
from reprobisect.rewrite import Parsed, Repro, checks, modes, parses
from reprobisect.rewrite.parsed import Statement
from reprobisect.runner import Runner, uses_inductor
from reprobisect.symptoms import Bug, mechanisms
from reprobisect.symptoms.mechanisms import Sight

_EXPERIMENTS_PROBE = "experiments"
_PLAIN_OPERATORS = frozenset(
    """
    lift_fresh detach alias clone copy to_copy local_scalar_dense view unsafe_view reshape expand select slice t
    transpose permute squeeze unsqueeze unbind flip cat stack index gather repeat arange linspace full zeros ones eye
    zeros_like ones_like full_like scalar_tensor rand randn randint randperm fill zero add sub mul div neg abs sum max
    min argmax argmin eq ne lt le gt ge all any equal isfinite isnan masked_select bitwise_and ceil
    empty empty_like new_empty topk sort kthvalue median scatter index_put index_copy put mm mv reciprocal
    round linalg_inv_ex linalg_solve_ex linalg_det linalg_check_errors
    """.split()
)
"""Those of a program that is about nothing but the mechanism: they make, move and print data, or are its own."""


class Explained(Struct, frozen=True):
    expected: Expected
    changed: Repro | None
    """The program with the change. It may still show another bug."""
    passes: bool = True
    """If not, it gets past the failing check, and fails a later one."""


class Unproven(Struct, frozen=True):
    """The mechanism accounts for the difference, but no change that takes it away made the check pass."""

    mechanism: str
    statement: str


class Explainer(Struct, frozen=True, dict=True):
    bug: Bug
    runner: Runner
    progress: Progress

    def by_rounding(self, rounding: Rounding) -> Explained:
        """That has been measured. A change is only sought to be shown."""
        explanation = explanations()["rounding"]
        editor = self._editor(explanation, (), f"{2 * rounding.difference:.1g}")
        found = self._with_a_change(explanation, explanation.changes, editor, "", rounding)
        return found or self._with_later_checks(Explained(self.expected_of(rounding), None))

    @staticmethod
    def expected_of(rounding: Rounding) -> Expected:
        return _expected(explanations()["rounding"], "", rounding)

    def by_mechanism(self) -> Explained | Unproven | None:
        self.progress.doing("watching the operators")
        watched = self._fork(self._program.source, mechanisms.PROBE)
        if not any("watched_to_the_end" in note for note in watched.notes):
            return None
        sights = mechanisms.sights_in(watched)
        is_plain = self._is_plain(watched)
        faulty = {sight.mechanism for sight in sights if not sight.is_allowed}
        occurred = sorted({sight.mechanism for sight in sights} & explanations().keys())
        # Where only the wrong output is known, any change of it passes. So nothing else may have a part in it.
        # Nor may it in a NaN that is cast, unless two modes have both made it.
        is_suspect = any(sight.may_come_of_a_fault for sight in sights) and not modes.find_sites(self._program)
        if faulty or not occurred or ((self.bug.failure.wrong_output or is_suspect) and not is_plain):
            return None
        accounts = self._experiments(occurred)
        unproven = None
        for name in occurred:
            own = [sight for sight in sights if sight.mechanism == name]
            explanation, statement = explanations()[name], self._text_at(own[0])
            changes = self._telling(explanation.changes, accounts.get(name), is_plain)
            if found := self._with_a_change(explanation, changes, self._editor(explanation, own), statement):
                return found
            if accounts.get(name):
                unproven = unproven or Unproven(explanation.mechanism, statement)
        return unproven

    @cached_property
    def _program(self) -> Parsed:
        return Parsed(self.bug.repro.source)

    @cached_property
    def _check(self) -> Statement | None:
        has_one = self.bug.repro.has_own_check and self.bug.lines
        return self._program.statement_at(self.bug.lines[-1]) if has_one else None

    @cached_property
    def _pair(self) -> checks.Comparison | None:
        test = checks.checked(self._check) if self._check else None
        return checks.comparison_in(self._program, test) if test else None

    def _editor(self, explanation: Explanation, sights: Sequence[Sight], tolerance: str = "") -> Editor:
        return Editor(self._program, sights, self._check, self._pair, explanation.functions, tolerance)

    def _text_at(self, sight: Sight) -> str:
        """The call, if that is known, since the statement round it may be of our own making."""
        program = self._program
        statement = program.statement_at(sight.lines[-1])
        if statement is None:
            return ""
        calls = (call for call in program.find(cst.Call, statement) if ends_at(program, call, sight))
        return program.text(next(calls, statement) if sight.end else statement).partition("\n")[0]

    def _fork(self, source: str, probe: str, **given: object) -> Outcome:
        repro, home = self.bug.repro, self.bug.home
        return self.runner.run(source, home, warm_for=repro.render(), probe=probe, given=given, launch=repro.launch)

    def _is_plain(self, watched: Outcome) -> bool:
        operators = {str(note["operator"]) for note in watched.notes if "operator" in note}
        return operators <= _PLAIN_OPERATORS and not modes.find_sites(self._program)

    def _experiments(self, names: list[str]) -> dict[str, bool]:
        """Whether each accounts for what differs. One that compares elements has no answer without a comparison."""
        self.progress.doing(f"trying whether it is expected: {', '.join(names)}")
        program, source = self._program, self._program.source
        if self._check and self._pair:
            marked = f"_probe_({program.text(self._pair.got)}, {program.text(self._pair.want)})"
            source = program.edited([program.rewrite(self._check, marked)])
        notes = self._fork(source, _EXPERIMENTS_PROBE, names=names).notes
        return {str(note["explanation"]): note.get("accounts") is True for note in notes if "explanation" in note}

    def _telling(self, changes: Sequence[Change], accounts: bool | None, is_plain: bool) -> Sequence[Change]:
        """Those whose passing would complete the proof.

        In eager each operator was seen to give an allowed result, so a change to those operators alone is proof enough.
        Any change is, where there are no other operators to speak of.
        """
        if accounts is None and self._pair is None and not modes.find_sites(self._program):
            return [change for change in changes if change.is_local or is_plain]
        return changes if accounts else ()

    def _with_a_change(
        self,
        explanation: Explanation,
        changes: Sequence[Change],
        editor: Editor,
        statement: str,
        rounding: Rounding | None = None,
    ) -> Explained | None:
        for source, change in self._sources(changes, editor).items():
            self.progress.doing("trying a change that would give what the report wants")
            changed = self.bug.repro.with_source(source)
            # A fork rules most of them out cheaply. What is shown has passed in a new interpreter.
            if self._past_the_check(changed, self.bug.repro.render()) and (
                ended := self._past_the_check(changed, None)
            ):
                prints = ended.stdout[-2000:] if self.bug.failure.wrong_output else None
                expected = _expected(explanation, statement, rounding, _diff(self._program.source, source), prints)
                found = Explained(expected, changed, passes=ended.clean)
                return found if change.is_local else self._with_later_checks(found)
        return None

    def _with_later_checks(self, found: Explained) -> Explained:
        """A change to the whole program may also hide a real fault from a later check, so that runs without it."""
        program, check = self._program, self._check
        if check is None or not _checks_after(program, self.bug.lines[-1]):
            return found
        sides = f"{program.text(self._pair.got)}, {program.text(self._pair.want)}" if self._pair else "pass"
        rest = self.bug.repro.with_source(program.edited([program.rewrite(check, sides)]))
        if self.runner.run(rest.render(), self.bug.home, warm_for=self.bug.repro.render()).clean:
            return found
        return Explained(found.expected, rest, passes=False)

    def _sources(self, changes: Sequence[Change], editor: Editor) -> dict[str, Change]:
        compiles = uses_inductor(self._program.source)
        fitting = (change for change in changes if compiles or "_inductor" not in (change.setting or ""))
        return {source: change for change in fitting if (source := editor.changed(change)) and parses(source)}

    def _past_the_check(self, changed: Repro, warm_for: str | None) -> Outcome | None:
        judgement = self.bug.oracle(self.runner, changed).judge(changed.render(), warm_for=warm_for, loosely=True)
        if judgement.sought is Verdict.PASS:
            return judgement.outcome
        failure = judgement.outcome.failure if judgement.outcome else None
        if failure is None or failure.kind is not Kind.MISMATCH or not (self._check and failure.lines):
            return None
        later = _checks_after(Parsed(changed.source), failure.lines[-1])
        return judgement.outcome if later < _checks_after(self._program, self.bug.lines[-1]) else None


def _checks_after(program: Parsed, line: int) -> int:
    return sum(program.lines(check)[0] > line for check in checks.all_checks(program))


def _expected(
    explanation: Explanation,
    statement: str,
    rounding: Rounding | None,
    change: str | None = None,
    prints: str | None = None,
) -> Expected:
    facts = explanation.name, explanation.mechanism, explanation.experiment, explanation.link
    return Expected(*facts, statement=statement, rounding=rounding, change=change, prints=prints)


def _diff(before: str, after: str) -> str:
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=1, lineterm=""))[2:]
    return "".join(f"{line}\n" for line in lines if not line.startswith("@@") and line[1:].strip())
