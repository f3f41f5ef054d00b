"""The lowest backend of `torch.compile` that shows a bug. It names the layer at fault, and makes later runs cheap."""

from collections.abc import Mapping

from reprobisect.model import Progress, Verdict
from reprobisect.rewrite import Parsed, modes
from reprobisect.runner import Runner
from reprobisect.symptoms.bug import Bug

BACKENDS = ("eager", "aot_eager", "aot_eager_decomp_partition", "inductor")
Ladder = Mapping[str, Verdict]
"""From the lowest backend up to the first that fails, which is the last entry."""


def climb(bug: Bug, runner: Runner, progress: Progress) -> Ladder:
    """The program's own backend is known to fail. One that is not on the ladder stands for Inductor."""
    program = Parsed(bug.repro.source)
    reported = modes.backend_of(program)
    top = reported if reported in BACKENDS else BACKENDS[-1]

    def verdict_of(source: str, warm_for: str | None) -> Verdict:
        rewritten = bug.repro.with_source(source)
        return bug.oracle(runner, rewritten).judge(rewritten.render(), warm_for=warm_for, loosely=True).sought

    def below_the_top(warm_for: str | None) -> dict[str, Verdict]:
        verdicts: dict[str, Verdict] = {}
        for backend in BACKENDS[: BACKENDS.index(top)]:
            progress.doing(f"trying the backend {backend}")
            verdicts[backend] = verdict_of(modes.with_backend(program, backend), warm_for)
            if verdicts[backend] is Verdict.FAIL:
                break
        return verdicts

    warm_for = None if bug.failure.effect else bug.repro.render()
    verdicts = below_the_top(warm_for)
    has_found_nothing = bool(verdicts) and Verdict.FAIL not in verdicts.values()
    # A pass in a fork means nothing for a bug that no fork shows.
    if has_found_nothing and warm_for and verdict_of(program.source, warm_for) is not Verdict.FAIL:
        verdicts = below_the_top(None)
    return verdicts if Verdict.FAIL in verdicts.values() else {**verdicts, top: Verdict.FAIL}


def lowest_failing(ladder: Ladder) -> str:
    return list(ladder)[-1]
