"""Our minimizer's own test of a candidate, served to the test scripts of other reducers.

The judge stays loaded, so that a try costs a peer what its own script would: new interpreters, and nothing more.
"""

import contextlib
import socketserver
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reprobisect.environments import inspect_environment
from reprobisect.minimizer.check import skeleton, with_only_check
from reprobisect.minimizer.size import tokens
from reprobisect.minimizer.tidy import tidy
from reprobisect.minimizer.trial import Trial
from reprobisect.model import Budget, Kind, Progress, Stopped
from reprobisect.model.copying import replace
from reprobisect.oracle import Oracle, Signature
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.workbench import Workbench
from reprobisect.rewrite import Parsed, Repro, parses
from reprobisect.runner import compiles
from reprobisect.symptoms import Keeps

_SCRIPT = """\
#!{python} -IS
import socket, sys
with socket.socket(socket.AF_UNIX) as judge, open([*sys.argv, "repro.py"][1], "rb") as candidate:
    judge.connect({address!r})
    judge.sendall(candidate.read().hex().encode() + b"\\n")
    sys.exit(judge.recv(1) != b"y")
"""


@dataclass
class Score:
    tokens_left: int
    """Of the smallest candidate that passed, since a peer that is stopped may not have saved it."""
    tries: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class Judge:
    def __init__(self, source: str, python: str) -> None:
        with _workbench(Budget()) as bench:
            environment = inspect_environment(python, bench.budget)
            bench.runner.settle_in(environment)
            outcome = bench.runner.run(source, environment)
            assert outcome.failure is not None, "the program does not fail"
            self._is_mismatch = outcome.failure.kind is Kind.MISMATCH
            # Peers start where our passes do: with no comments, and with one check.
            check_line = outcome.failure.lines[-1] if self._is_mismatch else None
            self.start = tidy(with_only_check(Parsed(source), check_line, self._is_mismatch)) or source
            oracle = Oracle(bench.runner, Signature(outcome.failure, only_check=True), environment)
            self._trial = Trial(oracle, None, Repro(source), Keeps.VALUES if self._is_mismatch else Keeps.FAILURE)
            self._trial.find_controls(self.start, None)
            self._trial.set_timeout(outcome.seconds, compiles(source))

    def holds(self, source: str, budget: Budget) -> bool:
        if not parses(source) or (self._is_mismatch and skeleton(source) != skeleton(self.start)):
            return False
        with _workbench(budget) as bench:
            return replace(self._trial, oracle=replace(self._trial.oracle, runner=bench.runner))(source)

    @contextlib.contextmanager
    def served(self, script: Path) -> Iterator[Score]:
        """Writes the script, which works until the block ends."""
        score, address, test = Score(tokens(self.start)), str(script.with_suffix(".socket")), self

        class Try(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                budget = Budget()
                with contextlib.suppress(Stopped, OSError, ValueError, SyntaxError):
                    source = bytes.fromhex(self.rfile.readline().decode()).decode()
                    threading.Thread(target=self.stop_when_abandoned, args=[budget], daemon=True).start()
                    holds = test.holds(source, budget)
                    with score.lock:
                        score.tries += 1
                        score.tokens_left = min(score.tokens_left, tokens(source)) if holds else score.tokens_left
                    self.wfile.write(b"y" if holds else b"n")

            def stop_when_abandoned(self, budget: Budget) -> None:
                """Peers kill the tries that they no longer need."""
                with contextlib.suppress(OSError):
                    self.connection.recv(1)
                budget.interrupt()

        script.write_text(_SCRIPT.format(python=sys.executable, address=address))
        script.chmod(0o755)
        with socketserver.ThreadingUnixStreamServer(address, Try) as server:
            threading.Thread(target=server.serve_forever).start()
            try:
                yield score
            finally:
                server.shutdown()


def _workbench(budget: Budget) -> Workbench:
    return Workbench(Settings(index="none"), budget, Progress())
