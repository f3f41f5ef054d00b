"""A failing test of the suite as a program that needs none of it."""

import json
import re
from collections.abc import Iterator

from reprobisect.model import Failure, Kind
from reprobisect.model.suite import SuiteTest
from reprobisect.oracle import Signature
from reprobisect.rewrite import finish, names, parses
from reprobisect.runner import Runner
from reprobisect.symptoms import Bug

_ONLY_FOR_THE_SUITE = ("PYTORCH_TEST", "PYTORCH_OPINFO")
_OF_A_COMPARISON = re.compile(r"(?:Tensor-likes|Scalars) are not |The values for attribute ")
_TELLING_LINES = 3


def as_plain_program(bug: Bug, runner: Runner, test: SuiteTest) -> Bug | None:
    """None unless a run shows that one fails as the test does."""
    alone = runner.within(None)
    for repro in map(bug.repro.with_source, _programs(bug, runner, test)):
        for _ in range(bug.repeats):
            failure = alone.run(repro.render(), bug.home).failure
            if failure and _is_the_same(bug, failure):
                return bug.shown_by(repro, failure)
    return None


def _programs(bug: Bug, runner: Runner, test: SuiteTest) -> Iterator[str]:
    given = {"before": bug.failure.type is None}
    runs = (runner.run(bug.repro.source, bug.home, probe="suite.plain", given=given) for _ in range(bug.repeats))
    found = ([note["programs"] for note in outcome.notes if "programs" in note] for outcome in runs)
    written: object = next(filter(None, found), [[]])[-1]
    variables = {
        name: value for name, value in test.named.variables.items() if not name.startswith(_ONLY_FOR_THE_SUITE)
    }
    settings = "".join(f"os.environ[{json.dumps(name)}] = {json.dumps(value)}\n" for name, value in variables.items())
    for source in dict.fromkeys(map(str, written if isinstance(written, list) else ())):
        if parses(source):
            yield finish.formatted(names.prepend(source, f"import os\n{settings}") if settings else source)


def _is_the_same(bug: Bug, failure: Failure) -> bool:
    """The program has only the check that failed. Where that compares numbers, it must find the same fault in them."""
    known = bug.failure
    if known.kind is not Kind.MISMATCH or failure.kind is not Kind.MISMATCH:
        return Signature(known).matches(failure, same_build=False)
    if [kind for kind, _ in failure.wrappers] != [kind for kind, _ in known.wrappers if kind != "Exception"]:
        return False
    if not (failure.frames and _OF_A_COMPARISON.match(known.message or "")):
        return True
    lines = _TELLING_LINES if bug.repeats == 1 else 1
    return str(known.message).split("\n")[:lines] == str(failure.message).split("\n")[:lines]
