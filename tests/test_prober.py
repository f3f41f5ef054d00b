"""Believing a pass, on an oracle that only throws dice."""

import contextlib
import random
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from reprobisect.bisect import Prober
from reprobisect.bisect.graph import GraphSearch
from reprobisect.model import Environment, Failure, Kind, Memo, Outcome, Progress, Verdict
from reprobisect.oracle import Oracle, Signature

FAILURE = Failure(Kind.EXCEPTION, "OSError", "the buffer was freed while it was in use")


@dataclass(frozen=True)
class Commit:
    key: str

    @property
    def label(self):
        return self.key

    def environment(self):
        return contextlib.nullcontext(Environment(Path(self.key), "3.11", {}))


def bisected(seed, culprit):
    chance = random.Random(seed)

    def run(source, environment, **options):
        return Outcome(FAILURE if int(environment.executable.name) >= culprit and chance.random() < 0.7 else None)

    runner = SimpleNamespace(run=run, jobs=2, each=lambda work, items: list(map(work, items)))
    prober = Prober("", Oracle(runner, Signature(FAILURE), Environment(Path("63"), "3.11", {})), Progress(), Memo())
    search = GraphSearch(
        None, lambda c: prober.probe(Commit(c)).verdict, lambda c: prober.confirm(Commit(c)), Verdict.FAIL
    )
    return search.along([str(number) for number in range(64)]).after


def test_a_failure_that_comes_seven_times_in_ten_gives_no_false_boundary():
    assert [bisected(seed, 1 + seed % 60) for seed in range(120)] == [str(1 + seed % 60) for seed in range(120)]
