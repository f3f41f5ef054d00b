"""What a program does. Each method may cost a run, which is made when a symptom first asks for it."""

import contextlib
from collections.abc import Iterator
from functools import cached_property

import libcst as cst
from msgspec import Struct, field
from packaging.version import InvalidVersion, Version

from reprobisect.model import Claim, Environment, Failure, Mark, Mode, Outcome, Place, Program, Sign, Told, Topic
from reprobisect.model.copying import replace
from reprobisect.model.once import once
from reprobisect.model.output import OutputLine, read_output
from reprobisect.oracle import is_of_the_sandbox, lacks_memory, obstacle
from reprobisect.rewrite import Calls, InMode, OutputCheck, Parsed, Repro, cuts, handlers, modes, observe, ranks
from reprobisect.rewrite.observe import Seen
from reprobisect.runner import Runner, read_exception
from reprobisect.symptoms import quotes, watching
from reprobisect.symptoms.interleaving import in_the_order_shown
from reprobisect.symptoms.references import References

_PROBE = "record"
_MOST_LET_OUT = 3
_MOST_LINES = 2000


class Control(Struct, frozen=True, dict=True):
    """The program with each compiled, scripted or exported call held against eager."""

    repro: Repro
    repairs: tuple[str, ...]
    outcome: Outcome

    @cached_property
    def calls(self) -> Calls:
        return Calls.read(self.outcome.notes)


class Record(Struct, frozen=True, dict=True):
    program: Program
    unseeded: str
    """The source with its random numbers left to chance."""
    claim: Claim
    is_bare: bool
    told: Told | None
    runner: Runner
    environment: Environment
    known: Outcome | None = None
    """How it ended, if it has been run already."""
    output: OutputCheck | None = None
    handler: cst.Try | None = None
    """The `try` that hid this failure in the program as written."""
    references: References = field(default_factory=References)

    def of(self, source: str, repair: str) -> "Record":
        return replace(self, program=self.program.mended(source, repair), known=None)

    @cached_property
    def parsed(self) -> Parsed:
        return Parsed(self.program.source)

    @cached_property
    def sites(self) -> list[modes.Site]:
        return modes.find_sites(self.parsed)

    @cached_property
    def mode(self) -> str:
        return modes.reported_mode(self.parsed)

    @cached_property
    def repro(self) -> Repro:
        needs_engine = self.mode == Mode.TENSORRT
        return Repro(self.program.source, output=self.output, needs_engine=needs_engine, launch=self.program.launch)

    def run(self, repro: Repro) -> Outcome:
        """In a new interpreter, as a verdict needs."""
        return self.runner.run(repro.render(), self.environment)

    def fork(self, source: str, probe: str | None = None) -> Outcome:
        """Good enough to inform a guess."""
        return self.runner.run(
            source, self.environment, probe=probe, warm_for=self.warm_for, launch=self.program.launch
        )

    @property
    def warm_for(self) -> str | None:
        """None for a program that sets variables, which a warm worker has already read."""
        return None if ranks.sets_variables(self.program.source) else self.unseeded

    @once
    def outcome(self) -> Outcome:
        return self.known or self.run(self.repro)

    def failure(self) -> Failure | None:
        return self.outcome().failure

    def failing_lines(self) -> tuple[int, ...]:
        failure = self.failure()
        return self.repro.source_lines(failure.lines) if failure else ()

    @once
    def lines(self) -> list[OutputLine]:
        """What it prints or, if that is nothing, what a prompt would have shown for it."""
        text = in_the_order_shown(self.outcome(), self.program.shown)
        if not text and any(shown.place is Place.BLOCK for shown in self.program.shown):
            bare = (seen for node, seen in self.results().items() if isinstance(self.parsed.parent(node), cst.Expr))
            text = "\n".join(seen.first.shown for seen in bare)
        return read_output("\n".join(text.split("\n")[:_MOST_LINES]))

    def prints_data(self) -> bool:
        return any(line.data for line in self.lines())

    @cached_property
    def watched(self) -> watching.Watched:
        return watching.Watched(self.parsed)

    @once
    def _probed(self) -> Outcome:
        return self.fork(self.watched.marked, _PROBE) if self.watched.nodes or self.watched.attempts else Outcome()

    @once
    def seen(self) -> dict[cst.CSTNode, Seen]:
        return observe.read_seen(self.watched.nodes, self._probed().notes)

    @once
    def results(self) -> dict[cst.BaseExpression, Seen]:
        """What the program shows, without the inputs that it merely repeats. Nothing, unless it ran to its end."""
        if not self.outcome().clean:
            return {}
        shown = (node for node in self.watched.shown if node in self.seen() and not self.watched.is_input(node))
        return {node: self.seen()[node] for node in shown if self.watched.says_something(node, self.seen()[node].first)}

    @once
    def in_eager(self) -> dict[cst.CSTNode, Seen]:
        notes = self.fork(modes.in_eager(Parsed(self.watched.marked)), _PROBE).notes
        return observe.read_seen(self.watched.nodes, notes)

    @once
    def steady(self) -> frozenset[str]:
        """The lines and values that come again with other random numbers and another clock."""
        again = watching.Watched(Parsed(self.unseeded))
        outcome = self.fork(again.marked, _PROBE)
        values = (
            value.shown for seen in observe.read_seen(again.nodes, outcome.notes).values() for value in seen.values
        )
        return frozenset({*values, *(line.text for line in read_output(outcome.stdout[:200_000]))})

    @once
    def caught(self) -> dict[cst.Try, list[Failure]]:
        """The errors that reached each `try`."""
        found: dict[cst.Try, list[Failure]] = {attempt: [] for attempt in self.watched.attempts}
        for note in self._probed().notes if found else ():
            with contextlib.suppress(LookupError, TypeError, ValueError):
                failure = read_exception(note["caught"], self.program.source)
                found[self.watched.attempts[note["attempt"]]].append(failure)
        return found

    def endings(self) -> Iterator[tuple["Record", Failure]]:
        """Its failure, and then those that a `try`, a thread or a child process keeps from ending it."""
        if failure := self.failure():
            yield self, failure
        for record in self._unhidden():
            if failure := record.failure():
                yield record, failure

    @once
    def _unhidden(self) -> list["Record"]:
        hidden = [
            (attempt, failure)
            for attempt, failures in self.caught().items()
            for failure in {str(failure): failure for failure in failures}.values()
            if self.is_quoted(failure) or handlers.reports(self.parsed, attempt)
        ]
        hidden.sort(key=lambda entry: not self.is_quoted(entry[1]))
        records = [self._letting_out(*entry) for entry in hidden[:_MOST_LET_OUT]]
        if self.outcome().clean and "Traceback (most recent call last)" in self.outcome().stderr:
            program = replace(self.program, repairs=(*self.program.repairs, "let the error of a worker end it"))
            records.append(replace(self, program=program, known=None, output=OutputCheck(workers=True)))
        return records

    def _letting_out(self, attempt: cst.Try, failure: Failure) -> "Record":
        others = [other for other in self.caught()[attempt] if str(other) != str(failure)]
        source = handlers.without(self.parsed, [attempt])
        if others:
            kind, message = failure.type or "", failure.message or ""
            words = message.partition("\n")[0][:30] if any(other.type == kind for other in others) else ""
            source = handlers.letting_out(self.parsed, attempt, kind, words)
        return replace(self.of(source, "let out the error that a `try` hid"), handler=attempt)

    def is_quoted(self, failure: Failure) -> bool:
        """By the report or, over that, by the user."""
        return quotes.is_told(self.told, failure) if self.told else quotes.is_quoted(self.claim, failure)

    def is_its_own_error(self, failure: Failure) -> bool:
        """The report shows this error as what this very program gave."""
        output = "\n".join([self.program.source, *(s.text for s in self.program.shown if s.mark is not Mark.RIGHT)])
        own = tuple(error for error in self.claim.errors if error.words in output)
        return quotes.is_quoted(Claim(errors=own), failure)

    def is_newer_than_reported(self) -> bool:
        with contextlib.suppress(InvalidVersion):
            reported = Version(self.claim.versions.get(self.environment.package, ""))
            return Version(self.environment.version or "").release > reported.release
        return False

    def is_an_obstacle(self, failure: Failure) -> bool:
        """The program could not really be tried, and neither the report nor the user says that this is the bug."""
        if not obstacle(failure, self.program.source):
            return False
        told = self.told
        if told and told.sign is not Sign.RAISES:
            return True
        if told and told.pattern:
            return not quotes.is_told(told, failure)
        is_named = quotes.is_quoted_by_name(self.claim, failure) or (told is not None and lacks_memory(failure))
        return is_of_the_sandbox(failure) or not is_named

    @once
    def control(self) -> Control | None:
        """None for a program that stays in eager, or that leaves it in a way that the harness cannot follow."""
        if self.mode not in (Mode.COMPILE, Mode.SCRIPT, Mode.EXPORT):
            return None
        how = InMode(self.mode, strides=bool(self.claim.weight(Topic.LAYOUT)))
        program = self.program
        for _ in range(_MOST_LET_OUT):
            repro = Repro(program.source, how, launch=program.launch)
            control = Control(repro, program.repairs, self.run(repro))
            lines = repro.source_lines(control.outcome.failure.lines) if control.outcome.failure else ()
            if control.calls.entered or not lines:
                break
            # The reporter's own eager call may raise before the other is reached. The harness makes that call too.
            source = cuts.without_statement(Parsed(program.source), lines)
            program = program.mended(source, "left out the eager call that raises first")
        return control
