"""Trying a report's programs, in order, until one shows the bug."""

from difflib import SequenceMatcher

from msgspec import Struct, field

from reprobisect.model import (
    VALUE_SIGNS,
    Basis,
    Claim,
    ClaimedError,
    Environment,
    Failure,
    Kind,
    Program,
    Progress,
    Report,
    Sign,
    Status,
    Told,
    Verdict,
    reasons,
)
from reprobisect.model.copying import replace
from reprobisect.model.reasons import Ask
from reprobisect.oracle import repeats_for
from reprobisect.oracle.signature import in_other_native_code
from reprobisect.reproduce import choosing, imports, measuring, preparation, unseen
from reprobisect.reproduce.finding import Finding
from reprobisect.reproduce.judge import Ruling, Seen, judge
from reprobisect.rewrite import Repro, checks, cuts, names
from reprobisect.runner import Runner, uses_cuda
from reprobisect.symptoms import ENDINGS, SYMPTOMS, Bug, Record, References, Sighting, exits, quotes

# A failure that comes in one run of ten shows in 45 runs, 99 times in 100.
_MOST_TRIES = 45
_SECONDS_OF_TRIES = 8
_RUNS_TO_BELIEVE = 3
_RUNS_FOR_A_RATE = 15
_MOST_RUNS_TO_CONFIRM = 60
_ALIKE = 0.85


class Reproducer(Struct, frozen=True):
    report: Report
    runner: Runner
    environment: Environment
    progress: Progress
    told: Told | None = None
    references: References = field(default_factory=References)
    _records: dict[int, Record] = field(default_factory=dict)
    _findings: dict[int, Finding] = field(default_factory=dict)

    def reproduce(self) -> Finding:
        findings: list[Finding] = []
        tried: list[str] = []
        for program in self.report.programs:
            finding = self.answer_for(program, with_last_resorts=not self._may_be_a_contrast(program, findings))
            tried += [f"program {program.number} ({program.origin}): {entry}" for entry in ("ran it", *finding.tried)]
            findings.append(finding)
            if finding.bug and not finding.rounding:
                break
        return self._on_its_device(replace(_speaks_for(findings), tried=tuple(tried)))

    def answer_for(self, program: Program, with_last_resorts: bool = True) -> Finding:
        if program.number not in self._findings:
            self.progress.doing(f"running program {program.number}, from {program.origin}")
            finding = self._try(program, with_last_resorts)
            self._findings[program.number] = self._as_proposal(finding, program) if program.is_proposed else finding
        return self._findings[program.number]

    def quoted_errors_of(self, program: Program) -> list[ClaimedError]:
        """Those of the report's errors that it raises, also into a `try`."""
        self.answer_for(program)
        if (record := self._records.get(program.number)) is None:
            return []
        raised = [*filter(None, [record.failure()]), *(one for caught in record.caught().values() for one in caught)]
        errors = quotes.errors_in(self.report.claim)
        return [error for error in errors if any(quotes.is_quoted(Claim(errors=(error,)), one) for one in raised)]

    def _may_be_a_contrast(self, program: Program, likelier: list[Finding]) -> bool:
        """Beside a program that has answered, or the same one on a device, it may show what the right output is."""
        on_a_device = [found.program.source for found in likelier if found.needs_device and found.program]
        is_the_same = any(SequenceMatcher(None, source, program.source).ratio() > _ALIKE for source in on_a_device)
        is_of_the_device = bool(on_a_device) and (is_the_same or self.report.claim.device is not None)
        return is_of_the_device or any(found.basis is not Basis.NONE for found in likelier)

    def _as_proposal(self, finding: Finding, program: Program) -> Finding:
        """A script that shows nothing says nothing against the report either."""
        if finding.bug is None:
            return replace(finding, basis=Basis.NONE, ask=None)
        from reprobisect.reproduce.proposals import flaw_of

        if flaw := flaw_of(finding.bug, self._records[program.number], self.report):
            failure = finding.bug.failure
            return Finding(Status.DIFFERENT_FAILURE, reasons.Refused(flaw, failure), program, failure)
        return finding

    def found_in_mode(self, program: Program, repro: Repro, failure: Failure, mode: str) -> Finding:
        """For a script with no claim, which runs cleanly as written but not in another mode."""
        how = f"runs cleanly as written, but the matrix finds that under {mode} it fails"
        sign = ENDINGS[failure.kind].claimed_by[0]
        symptom = next(symptom for symptom in SYMPTOMS if symptom.sign is sign)
        sighting = Sighting(Basis.CONTROL, repro, how, (*program.repairs, f"ran its subject under {mode}"))
        bug = Bug(repro, symptom.keeps, Basis.CONTROL, failure, self.environment)
        return self._on_its_device(self._confirmed(program, Seen(bug, sighting)))

    def _on_its_device(self, finding: Finding) -> Finding:
        bug = finding.bug
        if bug and uses_cuda(self.runner.all_of(bug.repro.source)) and self.runner.has_cuda(self.environment):
            failure = replace(bug.failure, device="cuda")
            return replace(finding, failure=failure, bug=replace(bug, failure=failure))
        return finding

    def _try(self, written: Program, with_last_resorts: bool) -> Finding:
        claim = self.report.claim_about(written)
        written = imports.from_the_package(written, self.runner, self.environment)
        asks_for_gpu = bool(claim.device) or uses_cuda(written.source)
        has_gpu = self.runner.has_cuda(self.environment) if asks_for_gpu else self.runner.sandbox.gpu
        unseeded = preparation.on_this_machine(written, claim, has_gpu)
        program = preparation.seeded(unseeded, 0)
        if need := preparation.hardware_needed(written, claim, has_gpu):
            return Finding(Status.CANNOT_RUN, reasons.Needs(need.words), program, needs_device=need.device)
        if self.told:
            claim = claim.overruled(self.told.sign)
        is_bare = self.report.is_bare and not self.told
        record = self._records[written.number] = Record(
            program,
            unseeded.source,
            claim,
            is_bare,
            self.told,
            self.runner,
            self.environment,
            references=self.references,
        )
        if measuring.comes_first(record):
            return measuring.finding(record, self.progress) or self._judged(record, unseeded, with_last_resorts)
        finding = self._judged(record, unseeded, with_last_resorts)
        if (need := preparation.device_beside_the_cpu(written, has_gpu)) and _is_eagers_error(finding, record):
            # The report may quote it only as what the CPU does right.
            return Finding(Status.CANNOT_RUN, reasons.Needs(need.words), program, needs_device=need.device)
        return measuring.after(finding, record, self.progress)

    def _judged(self, record: Record, unseeded: Program, with_last_resorts: bool) -> Finding:
        # A program that times itself must have the machine to itself.
        if record.warm_for and self.runner.jobs > 1 and not record.claim.weight(Sign.SLOW):
            self.runner.warm(self.environment, record.warm_for, workers=1)
        program, record = record.program, exits.understood(record)
        failure = record.failure()
        if failure and record.is_an_obstacle(failure):
            return unseen.not_seen(record, (), 1)
        ruling = judge(record, with_last_resorts)
        if ruling.obstacle:
            return unseen.failed_otherwise(record, ruling.obstacle)
        seen = ruling.seen or self._before_the_error(record, ruling)
        if seen:
            return replace(self._confirmed(record.program, seen, warm_for=record.warm_for), tried=ruling.tried)
        runs, seen = self._with_more_luck(record, unseeded if record.program == program else record.program, ruling)
        finding = (
            self._confirmed(record.program, seen, (0, 0)) if seen else unseen.not_seen(record, ruling.absences, runs)
        )
        return replace(finding, tried=ruling.tried, dismissed=None if seen else ruling.dismissed)

    def _before_the_error(self, record: Record, ruling: Ruling) -> Seen | None:
        """A program may show its wrong value, and then go on into something that does not run."""
        lines = record.failing_lines()
        if not lines or ruling.absences or not record.prints_data():
            return None
        shorter = record.of(cuts.before(record.parsed, lines[0]), "left out its end, which fails for another reason")
        if not names.free_in(shorter.program.source) and record.program.lacks_code:
            shorter = replace(shorter, program=replace(shorter.program, gap=None))
        kinds = [symptom for symptom in SYMPTOMS if symptom.sign in VALUE_SIGNS]
        return judge(shorter, with_last_resorts=False, kinds=kinds).seen if shorter.outcome().clean else None

    def _with_more_luck(self, record: Record, unseeded: Program, ruling: Ruling) -> tuple[int, Seen | None]:
        """The failure may need other random numbers, or may only come now and then. Also gives the number of runs."""
        is_claimed = record.is_bare or choosing.expects_a_failure(record.claim) or checks.all_checks(record.parsed)
        if not record.outcome().clean or not is_claimed or any(absence.closes for absence in ruling.absences):
            return 1, None
        self.progress.doing("trying again, in case the failure is flaky")
        runs, seconds = 1, 0.0
        while runs < _MOST_TRIES and seconds < _SECONDS_OF_TRIES:
            program = preparation.seeded(unseeded, runs)
            outcome = record.fork(record.repro.with_source(program.source).render())
            if not outcome.clean:
                return runs, judge(replace(record, program=program, known=outcome), with_last_resorts=False).seen
            runs, seconds = runs + 1, seconds + outcome.seconds
        return runs, None

    def _confirmed(
        self, program: Program, seen: Seen, so_far: tuple[int, int] = (1, 1), warm_for: str | None = None
    ) -> Finding:
        """Repeat before believing, and measure the rate of a failure that does not always come."""
        self.progress.doing("repeating the run")
        bug = seen.bug
        program = replace(program, source=bug.repro.source, repairs=seen.sighting.repairs)
        source, oracle = bug.repro.render(), bug.oracle(self.runner)
        waiting = ENDINGS[bug.failure.kind].waiting
        timeout = waiting.to_repeat(source, self.runner.timeout_for(source)) if waiting else None

        repeated: list[Failure] = []

        def fails(warm_for: str | None) -> bool:
            judgement = oracle.judge(source, warm_for=warm_for, timeout=timeout, loosely=True)
            if timeout and judgement.verdict is not Verdict.FAIL and judgement.outcome and judgement.outcome.limit:
                # The short limit may have ended it on its way to the call.
                judgement = oracle.judge(source, warm_for=warm_for, loosely=True)
            if judgement.verdict is Verdict.FAIL and judgement.outcome and judgement.outcome.failure:
                repeated.append(judgement.outcome.failure)
            return judgement.verdict is Verdict.FAIL

        failed, runs = so_far
        total = _RUNS_TO_BELIEVE
        # A fork that fails too is a repeat at little cost. One that passes may only have hidden the bug.
        if warm_for and not waiting and all(fails(warm_for) for _ in range(runs, total)):
            failed = runs = total
        while runs < total:
            failed, runs = failed + sum(self.runner.each(fails, [None] * (total - runs))), total
            total = _runs_wanted(failed, runs)
        if failed == 0:
            return Finding(Status.NOT_REPRODUCED, reasons.OnlyInAFork(bug.failure, runs), program, ask=Ask.SCRIPT)
        if bug.failure.kind is Kind.CRASH and any(in_other_native_code(bug.failure, other) for other in repeated):
            bug = replace(bug, failure=replace(bug.failure, wanders=True))
        reason = reasons.Shows(seen.sighting.how, bug.failure, program.is_moved, (failed, runs))
        bug = replace(bug, repeats=repeats_for(failed, runs))
        found = Finding(Status.REPRODUCED, reason, program, bug.failure, bug.basis, bug, (failed, runs))
        return replace(found, rounding=seen.sighting.rounding)


def _runs_wanted(failed: int, runs: int) -> int:
    """Enough to give a rate if some have passed, and another batch for as long as none has failed."""
    if failed == runs:
        return runs
    if runs < _RUNS_FOR_A_RATE:
        return _RUNS_FOR_A_RATE
    return runs if failed else min(runs + _RUNS_FOR_A_RATE, _MOST_RUNS_TO_CONFIRM)


def _speaks_for(findings: list[Finding]) -> Finding:
    """The likeliest program speaks for the report, unless it was incomplete and a later post has a whole one."""
    first = findings[0]
    if findings[-1].bug and not findings[-1].rounding:
        return findings[-1]
    is_incomplete = first.status is Status.CANNOT_RUN and first.failure is not None and quotes.is_trivial(first.failure)
    whole = (f for f in findings if f.status is Status.NOT_REPRODUCED and f.program and f.program.post)
    return next(whole, first) if is_incomplete else first


def _is_eagers_error(finding: Finding, record: Record) -> bool:
    if finding.bug is None or finding.bug.failure.kind is not Kind.EXCEPTION:
        return False
    control = record.control()
    return control is not None and control.calls.both_raise and not control.calls.only_mode_raises
