"""A quicker program to search with: most of a graft's time would go on a compiler that the bug does not need."""

from collections.abc import Iterator

from reprobisect.bisect.prober import Prober
from reprobisect.model import Environment, Mode, Verdict
from reprobisect.rewrite import Parsed, Repro, modes
from reprobisect.symptoms import Bug

_BELOW_INDUCTOR = ("eager", "aot_eager")


def quickest(prober: Prober, small: Bug, failing: Environment, passing: Environment) -> Prober:
    """That of the first variant which parts the two builds as the program does; else the program's own."""
    runner = prober.oracle.runner
    variants = (
        Prober(r.render(), small.oracle(runner, r), prober.progress, prober.memo) for r in _variants(small.repro)
    )
    others = [variant for variant in variants if variant.source != prober.source]

    def parts_them(variant: Prober) -> bool:
        ends = ((failing, Verdict.FAIL), (passing, Verdict.PASS))
        return all(
            variant.oracle.judge(variant.source, end, warm_for=prober.source, loosely=True).sought is wanted
            for end, wanted in ends
        )

    prober.progress.doing("looking for a quicker program to search with")
    return next(
        (variant for variant, parts in zip(others, runner.each(parts_them, others), strict=True) if parts), prober
    )


def _variants(repro: Repro) -> Iterator[Repro]:
    program = Parsed(repro.source)
    if modes.reported_mode(program) == Mode.COMPILE and modes.backend_of(program) == "inductor":
        yield from (repro.with_source(modes.with_backend(program, backend)) for backend in _BELOW_INDUCTOR)
    yield repro
