"""A test is offered only after it was seen to fail with the bug, and to pass without it."""

import re

from reprobisect.model import Environment, Result, UpstreamTest, Verdict
from reprobisect.rewrite import finish, names, parses
from reprobisect.runner import Runner
from reprobisect.symptoms import ENDINGS, Bug
from reprobisect.upstream.homes import home_of
from reprobisect.upstream.layouts import layouts

_MOST_WORDS = 6
_FILLER = frozenset("a an and bug for in is of on py the to torch when with".split())


def upstream_test(bug: Bug, result: Result, runner: Runner, passing: Environment | None) -> UpstreamTest | None:
    """None if the bug is not torch's, or if no layout keeps it inside a test."""
    script = bug.repro.render()
    uses_torch = any(module.startswith("torch") for module in names.modules(script))
    if not ENDINGS[bug.failure.kind].suits_a_test_suite or not uses_torch:
        return None
    if bug.repro.launch:  # It would fork the test runner and end with `sys.exit`, so the test could never pass.
        return None
    home = home_of(bug.repro.source, result.layer.name if result.layer else None, result.mode)
    name = _name(result.title)
    oracle = bug.oracle(runner)
    builds = [(bug.home, Verdict.FAIL), *([(passing, Verdict.PASS)] if passing else [])]
    for layout in layouts(script):
        # `debug` sets the test up as a test runner does, and lets its error through.
        trial = layout.module(name, home.owner, f'TestRepro("{name}").debug()')
        if parses(trial) is None:
            continue
        verdicts = runner.each(lambda build, trial=trial: oracle.judge(trial, build[0]).verdict, builds)  # type: ignore[misc]
        if verdicts == [wanted for _, wanted in builds]:
            source = finish.formatted(layout.module(name, home.owner, "run_tests()"))
            return UpstreamTest(source, home.file, bug.home.label, passing.label if passing else None)
    return None


def _name(title: str) -> str:
    words = [word for word in re.findall(r"[a-z][a-z0-9]*", title.lower()) if word not in _FILLER]
    return "_".join(["test", *(words[:_MOST_WORDS] or ["repro"])])
