"""Whether a test of the package's own suite fails, and how often."""

import re

from msgspec import Struct

from reprobisect.model import Basis, Failure, Kind, Outcome, Program, Sign, Status, reasons
from reprobisect.model.copying import replace
from reprobisect.model.suite import SuiteTest
from reprobisect.oracle import NOT_EXERCISED, Signature, missing_api, missing_module, obstacle, repeats_for
from reprobisect.pipeline.work import Work
from reprobisect.projects.suite.gathering import program_for
from reprobisect.render import suite as words
from reprobisect.reproduce import Finding
from reprobisect.rewrite import Repro
from reprobisect.symptoms import ENDINGS, Bug, Keeps, quotes

_RUNS_THAT_ALL_FAIL = 5
_MOST_RUNS = 30
_LEAST_RUNS = 3
_SECONDS_OF_RUNS = 90
_PLATFORMS_HERE = frozenset({"linux", "dynamo", "dynamo_wrapped", "inductor", "slow"})
_DEVICE = re.compile(r"(CUDA|XPU|MPS|HPU|XLA)$|_(cuda|xpu|mps|hpu|xla)(?=_|$)")
# What Python raises where a name or a signature has changed.
_OF_A_MISFIT = frozenset({"AttributeError", "ImportError", "ModuleNotFoundError", "NameError", "TypeError", "KeyError"})
_MACHINERY = re.compile(
    r"torch/testing/_internal/|torch/_(?:dynamo|inductor)/test(?:ing|_\w+)\.py|torch/utils/_config_module\.py"
    r"|expecttest|unittest/|contextlib\.py|importlib/|<frozen "
)


def reproduce(work: Work) -> Finding:
    request = work.request
    assert request.named_test is not None
    if request.project is None or (test := request.project.suite) is None:
        return Finding(Status.CANNOT_RUN, reasons.Needs(f"{request.named_test} {request.named_test.lack}", "test"))
    work.bench.note(words.source_of(test, work.home()))
    finding = _Runs(test, work).finding()
    device = _missing_device(test, work)
    if device is None or finding.status is not Status.CANNOT_RUN:
        return finding
    on_the_cpu = _Runs(_on_the_cpu(test), work)
    # The CPU has errors of its own, so only the one that the report quotes may be the bug.
    failure = on_the_cpu.run().failure if request.report.claim.errors else None
    if failure and quotes.is_quoted(request.report.claim, failure) and (moved := on_the_cpu.finding()).bug:
        work.bench.note(words.moved(test, device))
        return moved
    return Finding(Status.CANNOT_RUN, reasons.Needs(words.needs_a_device(test, device), "test"), finding.program)


def _missing_device(test: SuiteTest, work: Work) -> str | None:
    device = _device(test)
    return None if device == "cuda" and work.bench.runner.has_cuda(work.home()) else device


def _device(test: SuiteTest) -> str | None:
    found = _DEVICE.search(test.named.owner) or _DEVICE.search(test.named.name)
    return found[0].strip("_").lower() if found else None


def _on_the_cpu(test: SuiteTest) -> SuiteTest:
    owner, name = (
        _DEVICE.sub(lambda at: "CPU" if at[1] else "_cpu", text) for text in (test.named.owner, test.named.name)
    )
    return replace(test, named=replace(test.named, owner=owner, name=name))


class _Runs(Struct, frozen=True):
    test: SuiteTest
    work: Work

    @property
    def _program(self) -> Program:
        return Program(program_for(self.test))

    def run(self, _: object = None) -> Outcome:
        """In a new interpreter, since forks share a hash seed and a layout of memory, which make tests flaky."""
        return self.work.bench.runner.run(self._program.source, self.work.home())

    def finding(self) -> Finding:
        self.work.bench.progress.doing(f"running {self.test.named}")
        outcomes = [self.run()]
        if refusal := self._refusal(outcomes[0]):
            return refusal
        self.work.bench.progress.doing("repeating the test, for its rate of failure")
        while more := _more_runs(outcomes, self.work.bench.runner.jobs):
            outcomes += self.work.bench.runner.each(self.run, range(more))
        failures = [outcome.failure for outcome in outcomes if outcome.failure and not self._refusal(outcome)]
        if failures:
            return self._reproduced(failures, len(outcomes))
        refusals = filter(None, map(self._refusal, outcomes))
        return next(refusals, None) or self._passed(len(outcomes))

    def _refusal(self, outcome: Outcome) -> Finding | None:
        """Why the run is neither a pass nor the bug."""
        failure, program, claim = outcome.failure, self._program, self.work.request.report.claim
        if failure is None:
            return (
                Finding(Status.CANNOT_RUN, reasons.HitALimit(outcome.limit, None), program) if outcome.limit else None
            )
        if outcome.limit and not self._is_claimed(failure):
            return Finding(Status.CANNOT_RUN, reasons.HitALimit(outcome.limit, failure), program, settle="--bug hangs")
        if hindrance := self._hindrance(failure):
            return Finding(Status.CANNOT_RUN, hindrance, program, failure)
        told = self.work.bench.settings.told
        if (told or claim.errors or claim.signal) and not self._is_claimed(failure):
            reason = reasons.AnotherFailure(failure, claim.summary, is_told=told is not None)
            option = "--bug raises" if failure.type else "--bug crashes"
            return Finding(Status.DIFFERENT_FAILURE, reason, program, failure, settle=None if told else option)
        return None

    def _hindrance(self, failure: Failure) -> reasons.Reason | None:
        need = obstacle(failure)
        if failure.type == NOT_EXERCISED:
            return reasons.NotInThisBuild(str(need))
        if failure.type == "SkipTest":
            return reasons.Needs(words.skips(failure), "test")
        if need and (module := missing_module(failure)):
            return reasons.LacksAModule(need, is_of_torch=module.startswith("torch"))
        if need:
            return reasons.Needs(need, "test")
        if not self.test.tree.is_the_builds and (missing_api(failure) or _is_a_misfit(failure)):
            return reasons.NotInThisBuild(words.misfit(failure))
        return None

    def _is_claimed(self, failure: Failure) -> bool:
        told, claim = self.work.bench.settings.told, self.work.request.report.claim
        signs = ENDINGS[failure.kind].claimed_by
        if told:
            return (
                bool(failure.type) and quotes.is_told(told, failure) if told.sign is Sign.RAISES else told.sign in signs
            )
        if failure.kind is Kind.HANG:
            return any(map(claim.weight, signs))
        # A check's message holds values, which differ from run to run.
        is_a_check_too = failure.kind is Kind.MISMATCH and any(map(quotes.is_check, claim.errors))
        return is_a_check_too or quotes.is_quoted(claim, failure)

    def _reproduced(self, failures: list[Failure], runs: int) -> Finding:
        failure, work = failures[0], self.work
        failed = sum(Signature(failure).matches(other, same_build=False) for other in failures)
        if _device(self.test) == "cuda" and not _missing_device(self.test, work):
            failure = replace(failure, device="cuda")
        basis = Basis.QUOTED_ERROR if quotes.is_quoted(work.request.report.claim, failure) else Basis.OWN_CHECK
        basis = Basis.USER if work.bench.settings.told else basis
        keeps = Keeps.VALUES if failure.kind is Kind.MISMATCH else Keeps.FAILURE
        bug = Bug(Repro(self._program.source), keeps, basis, failure, work.home(), repeats_for(failed, runs))
        reason = reasons.FailingTest(str(self.test.named), failure, (failed, runs))
        return Finding(Status.REPRODUCED, reason, self._program, failure, basis, bug, (failed, runs))

    def _passed(self, runs: int) -> Finding:
        platforms = self.test.named.platforms
        if platforms and _PLATFORMS_HERE.isdisjoint(platforms):
            return Finding(
                Status.CANNOT_RUN, reasons.Needs(words.of_other_platforms(self.test, runs), "test"), self._program
            )
        reason = reasons.PassingTest(runs)
        return Finding(Status.NOT_REPRODUCED, reason, self._program, basis=Basis.OWN_CHECK, failed_runs=(0, runs))


def _more_runs(outcomes: list[Outcome], jobs: int) -> int:
    """A few show that a test always fails. Any other gets as many as the time allows."""
    most = _MOST_RUNS if any(outcome.clean for outcome in outcomes) else _RUNS_THAT_ALL_FAIL
    if sum(outcome.seconds for outcome in outcomes) > _SECONDS_OF_RUNS * jobs:
        most = _LEAST_RUNS
    return max(0, min(jobs, most - len(outcomes)))


def _is_a_misfit(failure: Failure) -> bool:
    """A name or a signature is not as the test knows it, and no code of torch has run but for the suite's own."""
    is_shallow = all(_MACHINERY.match(frame.file) or frame.function == "__getattr__" for frame in failure.frames)
    return failure.type in _OF_A_MISFIT and is_shallow
