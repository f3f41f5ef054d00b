"""Trying a report's programs, in order, until one shows what the report claims."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from reprobisect.model import (
    Claim,
    Environment,
    Failure,
    Kind,
    Outcome,
    Program,
    Progress,
    Report,
    Status,
    Verdict,
)
from reprobisect.oracle import NOT_EXERCISED, Oracle, Signature, missing_api, obstacle
from reprobisect.reproduce import agreement, preparation, rounding
from reprobisect.reproduce.assertions import Assertions
from reprobisect.reproduce.finding import Finding
from reprobisect.reproduce.user_check import UserCheck
from reprobisect.rewrite import Parsed, checks, modes
from reprobisect.runner import Runner

_MOST_PROGRAMS = 8
_OTHER_SEEDS = range(1, 7)
_RUNS_TO_BELIEVE = 3
_RUNS_FOR_A_RATE = 15
_ASK_FOR_SCRIPT = "a script that runs by itself, with its full output and that of `python -m torch.utils.collect_env`"


def without_running(report: Report) -> Finding | None:
    """The answers that need no environment."""
    if not report.programs:
        reason = "No Python program was found in fences, transcripts, shell commands or the text itself."
        return Finding(Status.NO_CODE, reason, ask=_ASK_FOR_SCRIPT)
    if report.claim.about_performance:
        reason = "The claim is about speed or memory, which a pass or a failure here cannot judge."
        return Finding(
            Status.CANNOT_RUN, reason, report.programs[0], ask="a script that asserts a bound, on named hardware"
        )
    return None


@dataclass
class Reproducer:
    report: Report
    runner: Runner
    environment: Environment
    progress: Progress
    user_check: UserCheck | None = None

    def reproduce(self) -> Finding:
        findings = []
        for number, program in enumerate(self.report.programs[:_MOST_PROGRAMS]):
            self.progress.doing(
                f"running the program from {program.origin}" + (f" (try {number + 1})" if number else "")
            )
            finding = self._try(program)
            if finding.status is Status.REPRODUCED:
                return self._confirmed(finding)
            findings.append(finding)
            if finding.needs_gpu:
                break
        # The likeliest program speaks for the report, unless it was incomplete and a later one was whole.
        first = findings[0]
        is_incomplete = (
            first.status is Status.CANNOT_RUN and first.failure is not None and agreement.is_trivial(first.failure)
        )
        whole = [
            finding
            for finding in findings
            if finding.status is Status.NOT_REPRODUCED and finding.program and finding.program.post
        ]
        return whole[0] if is_incomplete and whole else first

    def found_in_mode(self, program: Program, failure: Failure, mode: str) -> Finding:
        """For a script with no claim, which runs cleanly as written but not in another mode."""
        how = f"runs cleanly as written, but the matrix finds that under {mode} it fails"
        return self._confirmed(self._reproduced(program, failure, False, how))

    def _run(self, source: str, probe: str | None = None) -> Outcome:
        """A probe only informs a guess, so a fork will do. A verdict needs a new interpreter."""
        return self.runner.run(
            source,
            self.environment,
            probe=probe,
            warm_for=self._original if probe and "os.environ" not in source else None,
        )

    def _try(self, program: Program) -> Finding:
        self._original = program.source
        claim, has_gpu = self.report.claim, self.runner.sandbox.gpu
        unseeded = preparation.on_this_machine(program, claim, has_gpu)
        if need := preparation.hardware_needed(program, claim, has_gpu):
            return Finding(Status.CANNOT_RUN, f"The program {need}.", preparation.seeded(unseeded, 0), needs_gpu=True)
        if self.user_check:
            unseeded = self.user_check.added_to(unseeded)
        program = preparation.seeded(unseeded, 0)
        outcome = self._run(program.source)
        if not outcome.clean:
            return self._judge(program, outcome)
        if self._claims_a_value() and (finding := self._with_assertion(program)):
            return finding
        return self._with_more_luck(unseeded) or self._not_seen(program, "ran to the end")

    def _claims_a_value(self) -> bool:
        claim = self.report.claim
        quotes_error = any(error.type != "AssertionError" for error in claim.errors if error.message)
        says_wrong = claim.wrong_value or claim.nan or claim.expected or claim.should_raise or claim.two_should_agree
        only_hangs = claim.hang and not claim.wrong_value
        is_vague = claim.summary is None and not self.report.is_script and not claim.mentions_failure
        return bool(says_wrong or is_vague) and not (quotes_error or claim.signal or only_hangs or self.user_check)

    def _judge(self, program: Program, outcome: Outcome) -> Finding:
        claim, failure = self.report.claim, outcome.failure
        has_own_watchdog = failure is not None and failure.kind is Kind.HANG and not outcome.limit
        if failure is None or (outcome.limit and not claim.hang):
            where = f", at `{failure.statement[:80]}`" if failure else ""
            return Finding(
                Status.CANNOT_RUN, f"The program was stopped: {outcome.limit}{where}.", program, ask="a smaller program"
            )
        is_quoted = (
            agreement.is_quoted(claim, failure) or has_own_watchdog or self._raises_only_outside_eager(program, failure)
        )
        if (is_quoted and not obstacle(failure)) or self._fits_claim(program, failure):
            return self._unless_rounding(program, failure) or self._reproduced(program, failure, is_quoted)
        return self._failed_otherwise(program, failure)

    def _fits_claim(self, program: Program, failure: Failure) -> bool:
        """With something missing, only the reporter's very words, or their own check, can vouch for a failure."""
        is_check = failure.kind is Kind.MISMATCH
        if is_check and self.user_check is not None:
            return True
        is_sound = program.lacks is None or (is_check and program.lacks_only_device)
        return is_sound and agreement.agrees(self.report.claim, failure, self.report.is_script or self.report.is_bare)

    def _failed_otherwise(self, program: Program, failure: Failure) -> Finding:
        claim = self.report.claim
        if why := obstacle(failure) or missing_api(failure):
            reason = (
                f"The program {why}."
                if obstacle(failure) and failure.type != NOT_EXERCISED
                else f"On {self.environment.label}, {why}."
            )
            if failure.type != "ModuleNotFoundError" or not obstacle(failure):
                return Finding(Status.CANNOT_RUN, reason, program, failure, ask=_ASK_FOR_SCRIPT)
            is_torch = "named 'torch" in (failure.message or "")
            remedy = "add it with --with" if self.environment.home else "install it in your environment"
            reason += f" {remedy.capitalize()}." if is_torch else f" If it is a public package, {remedy}."
            return Finding(Status.CANNOT_RUN, reason, program, failure, ask=None if is_torch else _ASK_FOR_SCRIPT)
        if program.lacks or agreement.is_trivial(failure):
            reason = f"The program {program.lacks or 'is incomplete'}; it stops with {failure}."
            return Finding(Status.CANNOT_RUN, reason, program, failure, ask=_ASK_FOR_SCRIPT)
        claimed = f"the report claims {claim.summary[:200]}" if claim.summary else "the report names no error"
        reason = f"On {self.environment.label} the program fails with {failure}, but {claimed}."
        return Finding(
            Status.DIFFERENT_FAILURE, reason, program, failure, ask="the exact script and torch build behind the report"
        )

    def _raises_only_outside_eager(self, program: Program, failure: Failure) -> bool:
        """To say that eager does not raise reads like a wish for an error. But one that eager lacks is the bug."""
        wanted = self.report.claim.wanted_errors
        if not wanted or not agreement.is_quoted(Claim(errors=wanted), failure):
            return False
        parsed = Parsed(program.source)
        return bool(modes.find_sites(parsed)) and self._run(modes.in_eager(parsed, failure.lines)).clean

    def _reproduced(self, program: Program, failure: Failure, is_quoted: bool, how: str | None = None) -> Finding:
        if how is None and failure.type == "SystemExit":
            mended = preparation.exit_as_assertion(program, failure)
            again = self._run(mended.source).failure if mended is not program else None
            program, failure = (mended, again) if again and again.kind is Kind.MISMATCH else (program, failure)
        if how is None:
            claimless = (self.report.claim.summary is None or self.report.claim.only_in_comments) and not is_quoted
            how = (
                "fails its own check"
                if failure.kind is Kind.MISMATCH
                else "fails by itself (no error was quoted)"
                if claimless
                else "fails as reported"
            )
        return Finding(Status.REPRODUCED, f"On {self.environment.label} the program {how}: {failure}", program, failure)

    def _unless_rounding(self, program: Program, failure: Failure) -> Finding | None:
        """A report's own check may fail on rounding alone. A script without a claim is taken at its word."""
        claim = self.report.claim
        if failure.kind is not Kind.MISMATCH or claim.exact or claim.summary is None or not failure.lines:
            return None
        parsed = Parsed(program.source)
        statement = parsed.statement_at(failure.lines[-1])
        test = checks.checked(statement) if statement else None
        pair = checks.comparison_in(parsed, test) if test else None
        if statement is None or pair is None or "attribute '" in str(failure.message):
            return None
        source = parsed.edited(
            [parsed.rewrite(statement, f"_probe_({parsed.text(pair.got)}, {parsed.text(pair.want)})")]
        )
        closeness = rounding.judge_closeness(self._run(source, rounding.PROBE).notes, want_is_reference=False)
        if closeness is None or closeness.is_real or not closeness.difference:
            return None
        return self._only_rounding(program, f"The program's check fails, but only on rounding: {closeness}.")

    def _only_rounding(self, program: Program, reason: str) -> Finding:
        if program.lacks:
            return self._not_seen(program, "shows only rounding")
        return Finding(Status.NOT_REPRODUCED, reason, program, ask="a case that is still wrong in float64")

    def _with_assertion(self, program: Program) -> Finding | None:
        self.progress.doing("watching what the program prints")
        assertions = Assertions(program, self.report.claim, self.environment.torch, self._run)
        # With other data or half a program, only a disagreement with eager is still the reporter's.
        is_whole = program.lacks is None or program.lacks_only_device
        for proposal in assertions.proposals() if is_whole else assertions.against_eager():
            failure = self._run(proposal.source).failure
            if failure and failure.kind is Kind.MISMATCH:
                return self._reproduced(proposal, failure, False, f"fails an added check (we {proposal.repairs[-1]})")
        if assertions.rounding_only:
            return self._only_rounding(
                program, f"The difference is ordinary rounding, judged against float64. {assertions.rounding_only[0]}."
            )
        return None

    def _with_more_luck(self, unseeded: Program) -> Finding | None:
        """The failure may need other random numbers, or may only come now and then."""
        self.progress.doing("trying again, in case the failure is flaky")
        programs = [preparation.seeded(unseeded, seed) for seed in _OTHER_SEEDS]
        for program in programs:
            outcome = self.runner.run(program.source, self.environment, warm_for=self._original)
            if outcome.failure and (finding := self._judge(program, outcome)).status is Status.REPRODUCED:
                return replace(finding, failed_runs=(0, 0))  # A fork's word is not enough.
            if outcome.seconds > 5:
                break
        return None

    def _not_seen(self, program: Program, what: str) -> Finding:
        claim, label = self.report.claim, self.environment.label
        lacks = program.lacks or ("needs a sanitizer build to show its fault" if claim.needs_sanitizer else None)
        if lacks:
            return Finding(
                Status.CANNOT_RUN,
                f"The program {lacks}. Here, on {label}, it {what}.",
                program,
                needs_gpu=program.lacks_only_device,
            )
        reason = f"On {label} the program {what}" + (f", without {claim.summary[:200]}." if claim.summary else ".")
        if self._claims_a_value():
            reason = (
                f"On {label} the program {what}, and no rule found a value in it that is wrong; "
                "if its output shows the bug, say how with --check-output."
            )
            return Finding(Status.NOT_REPRODUCED, reason, program, ask="an assertion that states the expected value")
        return Finding(Status.NOT_REPRODUCED, reason, program, ask=_ASK_FOR_SCRIPT)

    def _confirmed(self, finding: Finding) -> Finding:
        """Repeat before believing, and measure the rate of a failure that does not always come."""
        assert finding.program is not None and finding.failure is not None
        self.progress.doing("repeating the run")
        source = finding.program.source
        oracle = Oracle(self.runner, Signature(finding.failure), self.environment)
        # The first run gave a hang the whole limit. The others only have to get stuck at the same call.
        timeout = (
            self.runner.timeout_for(source) / 4
            if finding.failure.kind is Kind.HANG and "dump_traceback_later" not in source
            else None
        )

        def fails(_: int) -> bool:
            return oracle.judge(source, timeout=timeout, loosely=True).verdict is Verdict.FAIL

        failed, runs = _repeat(self.runner, fails, finding.failed_runs or (1, 1), _RUNS_TO_BELIEVE)
        if failed < runs:
            failed, runs = _repeat(self.runner, fails, (failed, runs), _RUNS_FOR_A_RATE)
        if failed == 0:
            reason = (
                f"The program failed once in a forked interpreter ({finding.failure}), and never in {runs} new ones."
            )
            return Finding(Status.NOT_REPRODUCED, reason, finding.program, ask=_ASK_FOR_SCRIPT)
        rate = f" (in {failed} of {runs} runs)" if failed < runs else ""
        return replace(finding, reason=finding.reason + rate, failed_runs=(failed, runs))


def _repeat(runner: Runner, fails: Callable[[int], bool], so_far: tuple[int, int], total: int) -> tuple[int, int]:
    return so_far[0] + sum(runner.each(fails, range(so_far[1], total))), total
