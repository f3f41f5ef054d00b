"""What a bug depends on, and which setting avoids it."""

from collections.abc import Callable

from reprobisect.matrix import variations
from reprobisect.matrix.inputs import Inputs
from reprobisect.matrix.variations import Variation
from reprobisect.model import Judgement, Kind, Progress, Verdict
from reprobisect.model.conditions import Aspect, Condition
from reprobisect.model.copying import replace
from reprobisect.oracle import as_severe
from reprobisect.rewrite import Parsed, modes, names, observe, parses
from reprobisect.runner import Runner
from reprobisect.symptoms import ENDINGS, Bug

_MOST_WORKAROUNDS = 2


def can_be_varied(bug: Bug) -> bool:
    """Each pass must be believable after one quick run."""
    uses_torch = any(module.startswith("torch") for module in names.modules(bug.repro.source))
    return uses_torch and bug.repeats == 1 and not (bug.failure.effect or ENDINGS[bug.failure.kind].waiting)


def find_conditions(
    bug: Bug, is_in_inductor: bool, runner: Runner, progress: Progress, keep: Callable[[list[Condition]], None]
) -> list[Condition]:
    progress.doing("looking for what it depends on")
    program, warm_for = Parsed(bug.repro.source), bug.repro.render()
    forks_show_it = _judge(bug, program.source, runner, warm_for).verdict is Verdict.FAIL
    nodes = observe.readable_expressions(program)
    marked = modes.in_eager(Parsed(observe.marked(program, nodes)))
    observed = runner.run(marked, bug.home, warm_for=warm_for, probe=observe.PROBE, launch=bug.repro.launch)
    inputs = Inputs(program, observe.read_seen(nodes, observed.notes))
    wanted = [*variations.of_inputs(inputs), *variations.of_settings(program, is_in_inductor)]
    # Values that are written into a check do not follow a size.
    if bug.failure.kind is not Kind.MISMATCH or modes.find_sites(program):
        wanted += variations.of_sizes(inputs)
    wanted = [variation for variation in wanted if parses(variation.source)]

    def tried(variation: Variation) -> Condition:
        progress.doing(f"trying {variation.change}")
        is_forked = forks_show_it and not variation.needs_a_new_interpreter
        judgement = _judge(bug, variation.source, runner, warm_for if is_forked else None)
        return Condition(variation.change, judgement.verdict, variation.aspect, variation.original)

    found = runner.each(tried, wanted)
    keep(found)
    settings = [n for n, one in enumerate(found) if one.aspect is Aspect.SETTING and one.verdict is Verdict.PASS]
    for number in settings[:_MOST_WORKAROUNDS]:
        verdict = _judge(bug, wanted[number].source, runner, None).verdict
        found[number] = replace(found[number], verdict=verdict, is_a_workaround=verdict is Verdict.PASS)
    return found


def _judge(bug: Bug, source: str, runner: Runner, warm_for: str | None) -> Judgement:
    """A check that now fails only in the last digits no longer shows this bug."""
    changed = bug.repro.with_source(source)
    judgement = bug.oracle(runner, changed).judge(changed.render(), warm_for=warm_for, loosely=True)
    failure = judgement.outcome.failure if judgement.outcome else None
    has_faded = judgement.verdict is Verdict.FAIL and failure is not None and not as_severe(bug.failure, failure)
    return replace(judgement, verdict=Verdict.OTHER) if has_faded else judgement
