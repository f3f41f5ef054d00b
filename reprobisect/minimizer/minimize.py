"""A whole reduction: choose the cheapest way to fail, find the controls, reduce, and verify."""

import ast
import math
import re
from collections.abc import Callable
from functools import cached_property

from msgspec import Struct, field

from reprobisect.minimizer import excerpts, flatten, passes, pieces
from reprobisect.minimizer.check import skeleton, with_only_check
from reprobisect.minimizer.costs import CostReduction
from reprobisect.minimizer.engine import Engine
from reprobisect.minimizer.fewer_ranks import with_fewer_ranks
from reprobisect.minimizer.files import FileReduction
from reprobisect.minimizer.isolate import Calls
from reprobisect.minimizer.passes import slicing, tensors
from reprobisect.minimizer.size import tokens
from reprobisect.minimizer.tidy import tidy, uses
from reprobisect.minimizer.trial import Trial
from reprobisect.model import Environment, Failure, Kind, Minimized, Mode, Progress
from reprobisect.model.copying import replace
from reprobisect.model.recording import Piece
from reprobisect.oracle import messages
from reprobisect.rewrite import Parsed, Repro, finish, modes
from reprobisect.rewrite.nan_checks import looks_for_nan
from reprobisect.runner import Project, Runner, compiles
from reprobisect.symptoms import Bug

_WORTH_RESTRUCTURING = 160
"""In tokens. A shorter program is better served by edits, which keep the reporter's own lines."""
_WORTH_EXTRACTING_LATE = 100
_WORTH_NO_LIBRARY = 400
"""Up to this length, a program that needs torch alone is better than a shorter one that hides a library's model."""
_LAYER = re.compile(r"nn\.(?!Module)")
_OTHER_SEEDS = range(101, 107)
_SLOW_S = 0.5
_ABOUT_INPUT = re.compile(r"(?i)size|shape|dim|bound|range|length|type|empty|index|must be|expected")
_SEED = re.compile(r"(?m)^ *[\w.]*seed\w*\(\d+\)\n")


class Smaller(Struct, frozen=True):
    repro: Repro
    figures: Minimized
    failure: Failure
    """In this program's own words, once it has been verified."""
    project: Project | None = None
    """The files that it still needs."""
    is_final: bool = False


class _Step(Struct, frozen=True):
    repro: Repro
    project: Project | None


def minimize(
    bug: Bug,
    runner: Runner,
    passing_build: Environment | None,
    progress: Progress,
    keep: Callable[[Smaller], None],
    cheaper_backend: str | None = None,
    piece: Piece | None = None,
) -> None:
    """`keep` gets each smaller program as it is found, and at last the verified result.

    `piece` is a part of the program that is known to go wrong by itself.
    """
    try:
        if effect := bug.failure.effect:
            for smaller in CostReduction(bug, effect, runner, passing_build, progress).run():
                keep(Smaller(*smaller))
        else:
            _Reduction(bug, runner, passing_build, progress, keep, cheaper_backend, piece).run()
    finally:
        runner.cool_down()


class _Reduction(Struct, dict=True):
    bug: Bug
    runner: Runner
    passing_build: Environment | None
    progress: Progress
    keep: Callable[[Smaller], None]
    cheaper_backend: str | None
    piece: Piece | None
    history: list[_Step] = field(default_factory=list)
    _is_slow: bool = False
    """Its time goes into its own tensors, so shrinking those first makes every later run cheap."""

    @property
    def _is_mismatch(self) -> bool:
        return self.bug.failure.kind is Kind.MISMATCH

    @cached_property
    def _trial(self) -> Trial:
        oracle = self.bug.oracle(self.runner)
        oracle = replace(oracle, signature=replace(oracle.signature, only_check=True))
        return Trial(oracle, self.bug.repro.render(), self.bug.repro, self.bug.keeps)

    def run(self) -> None:
        start = self._prepared()
        if start is None:
            self.progress.say(
                "the program no longer fails once its other checks and its comments are gone, so it stays whole"
            )
            self._report(self.bug.repro, complete=False, final=True)
            return
        self._trial.find_controls(start, self.passing_build)
        self._reduce(start)
        self._verify()

    def _verify(self) -> None:
        trial = self._trial
        self.progress.doing("verifying in a new interpreter")
        self._return_to(self.history[-1])
        checks = trial.verify, trial.verify_on_build
        fails_here, passes_there = self.runner.each(lambda check: check(trial.form.source), checks)
        if not passes_there and not trial.checks_build:
            self.progress.say("that program also fails on the build without the bug; going back to one that does not")
            trial.check_each_on_the_build()
            self._reduce(self._go_back(trial.passes_on_build))
            self._verify()
            return
        if not (fails_here and passes_there):
            self._go_back(lambda source: all(check(source) for check in checks))
        self._report(trial.form, complete=fails_here and passes_there, final=True)

    def _prepared(self) -> str | None:
        self.progress.doing("warming up")
        program, lines = Parsed(self.bug.repro.source), self.bug.lines
        check_line = lines[-1] if self._is_mismatch and lines and self.bug.repro.has_own_check else None
        source = tidy(with_only_check(program, check_line, self._is_mismatch)) or program.source
        self.runner.warm(self.bug.home, self.bug.repro.render(), workers=self.runner.jobs)
        source = self._on_cheapest_backend(source)
        seconds = self._trial.calibrate(source)
        if seconds is None:
            return None
        self._is_slow = seconds > _SLOW_S and not compiles(self._trial.whole(source))
        return source

    def _on_cheapest_backend(self, source: str) -> str:
        cheaper = self.cheaper_backend and tidy(modes.with_backend(Parsed(source), self.cheaper_backend))
        if not cheaper or not self._trial.fails(cheaper):
            return source
        # It must be the same bug there: the build that lacks it must lack it with this backend too.
        if self.passing_build and not self.runner.run(self._trial.whole(cheaper), self.passing_build).clean:
            return source
        return cheaper

    def _reduce(self, start: str) -> None:
        self._gained(start)
        source = self._reduce_files(start)
        if self._trial.project and self._trial.project.test:
            return  # The program only starts pytest.
        source = self._reduce_ranks(source)
        while True:
            edited = self._edited(source)
            source = self._reduce_ranks(self._reduce_files(edited))
            if source == edited:
                return

    def _reduce_ranks(self, source: str) -> str:
        trial, form = self._trial, self._trial.form
        for fewer in with_fewer_ranks(form.with_source(source)):
            trial.move_to(fewer, trial.project)
            # Fewer ranks may simply not fit the sizes, which would show in the numbers of the message.
            if trial(fewer.source) and (self._may_change_inputs or trial.has_the_very_message(fewer.source)):
                self._gained(fewer.source)
                return fewer.source
        trial.move_to(form, trial.project)
        return source

    def _reduce_files(self, source: str) -> str:
        trial = self._trial
        if trial.project is None or not trial.project.files:
            return source
        # The check of a module lies outside the program, where nothing sees that it is weakened.
        # Rows of data that do not change the checked values can go even where nothing else may.
        may_cut_data = self._may_change_inputs or trial.invariant == "checked values"
        return FileReduction(source, trial, may_cut_data, not self._is_mismatch, self._gained).run()

    def _edited(self, source: str) -> str:
        trial = self._trial

        def allowed(before: str, after: str) -> bool:
            return not self._is_mismatch or skeleton(before) == skeleton(after)

        def engine_for(source: str, test: Trial) -> Engine:
            return Engine(
                source, test, trial.observe, allowed, self.runner.jobs, self._gained, trial.stacks, self.runner.budget
            )

        engine = engine_for(source, trial)
        if trial.invariant == "checked values":
            engine.reduce(passes.KEEPS_MEANING)
            engine = engine_for(engine.best, replace(trial, invariant=None))
            engine.reduce(passes.NEEDS_NO_CONTROL)
            engine = engine_for(engine.best, trial)
        else:
            self._reduce_freely(engine)
        self._drop_seeds(engine)
        return engine.best

    @property
    def _may_change_inputs(self) -> bool:
        """An error about sizes or types is just what an invalid program would raise too."""
        failure = self.bug.failure
        is_about_input = failure.kind is Kind.EXCEPTION and _ABOUT_INPUT.search(messages.gist(failure.message or ""))
        return self._trial.has_control or not (is_about_input or self._trial.invariant == "checked values")

    def _reduce_freely(self, engine: Engine) -> None:
        trial = self._trial
        engine.apply(slicing.shorten_long_literals)
        hides_calls = trial.eager_passes and (
            trial.form.in_mode or _LAYER.search(engine.best) or excerpts.libraries_of(engine.best)
        )
        is_extracted = False
        if tokens(engine.best) > _WORTH_RESTRUCTURING or hides_calls:
            is_extracted = self._extract(engine, most_tokens=math.inf)
        before = ""
        while tokens(engine.best) > _WORTH_RESTRUCTURING and engine.best != before:
            before = engine.best
            for step in passes.OPENING:
                engine.apply(step)
        bolder = passes.NEEDS_A_CONTROL if self._may_change_inputs else []
        if bolder and self._is_slow:
            engine.apply(tensors.shrink_sizes)
        engine.reduce([*passes.SCHEDULE, *bolder])
        # By now the tensors may be small enough to be written out with the very values that the bug needs.
        length = tokens(trial.whole(engine.best))
        if not is_extracted and length > _WORTH_EXTRACTING_LATE and self._extract(engine, most_tokens=length):
            engine.reduce([*passes.SCHEDULE, *bolder])

    def _extract(self, engine: Engine, most_tokens: float) -> bool:
        """Keep only the calls that matter, where edits would take hundreds of steps. The result has no harness."""
        trial, form = self._trial, self._trial.form
        if form.output:
            return False
        program = Parsed(modes.with_entry(engine.program, form.in_mode.mode)) if form.in_mode else engine.program
        trial.move_to(replace(form, in_mode=None), trial.project)
        is_taken = False
        try:
            extracted = self._known_piece(program, engine, most_tokens)
            if extracted is None and trial.eager_passes:
                extracted = self._calls_of_subject(program, engine, most_tokens)
            elif extracted is None:
                extracted = self._call_at_fault(program)
            extracted = extracted and tidy(extracted)
            is_taken = bool(extracted and tokens(extracted) < most_tokens and engine.offer(extracted))
        finally:
            if not is_taken:
                trial.move_to(form, trial.project)
        return is_taken

    def _known_piece(self, program: Parsed, engine: Engine, most_tokens: float) -> str | None:
        """A long one is a dead end, since its length is that of values which the bug needs."""
        most_tokens = min(most_tokens, max(tokens(engine.best), _WORTH_RESTRUCTURING))
        written = filter(None, map(tidy, pieces.programs_of(self.piece, program))) if self.piece else ()
        return next((source for source in written if tokens(source) < most_tokens and engine.holds(source)), None)

    def _calls_of_subject(self, program: Parsed, engine: Engine, most_tokens: float) -> str | None:
        """As a list of torch calls, or else as a copy of the library's code."""
        trial = self._trial
        self.progress.doing("recording the subject's torch calls")
        sites = modes.find_sites(program)
        if not sites or sites[-1].mode == Mode.TENSORRT:
            return None
        watched = modes.redirect(program, sites)
        recording = flatten.read_recording(trial.run(watched, flatten.PROBE).notes)
        flat = None
        if recording:
            flat = flatten.flattened(program, recording, self._is_mismatch, lambda flat: engine.holds(tidy(flat)))
        may_grow = most_tokens == math.inf
        if flat or not (may_grow and excerpts.libraries_of(program.source)):
            return flat
        self.progress.doing("copying the library's code that the subject runs")
        copies = excerpts.programs(program, trial.run(watched, excerpts.PROBE).notes, self.bug.failure)
        return next((copy for copy in copies if engine.holds(tidy(copy))), None)

    def _call_at_fault(self, program: Parsed) -> str | None:
        """The one that fails, or that first makes NaN. Nothing tells which call makes another wrong value."""
        if not self._is_mismatch:
            return Calls.record(program, self._trial.run).last_one()
        if looks_for_nan(program.source):
            return Calls.record(program, self._trial.run).around_nan()
        return None

    def _drop_seeds(self, engine: Engine) -> None:
        """A seed goes if the failure, and the controls, hold for several others."""
        for line in dict.fromkeys(found[0] for found in _SEED.finditer(engine.best)):
            others = [engine.best.replace(line, re.sub(r"\d+\)$", f"{seed})", line)) for seed in _OTHER_SEEDS]
            if self.bug.repeats == 1 and all(self.runner.each(self._trial, others)):
                # An import that only the seed used goes with it.
                engine.offer(tidy(engine.best.replace(line, ""), uses(ast.parse(engine.best))))

    def _go_back(self, holds: Callable[[str], bool]) -> str:
        """The last program in the history that holds, by halving. The original does, and the smallest does not."""
        low, high = -1, len(self.history) - 1
        middle = high - 1
        while high - low > 1:
            self._return_to(self.history[middle])
            low, high = (middle, high) if holds(self._trial.form.source) else (low, middle)
            middle = (low + high) // 2
        del self.history[max(high, 1) :]
        self._return_to(self.history[low] if low >= 0 else _Step(self.bug.repro, self.runner.project))
        return self._trial.form.source

    def _return_to(self, step: _Step) -> None:
        self._trial.move_to(step.repro, step.project)

    def _gained(self, source: str) -> None:
        self.history.append(_Step(self._trial.form.with_source(source), self._trial.project))
        self.progress.doing(f"{tokens(source):,} tokens, from {tokens(self.bug.repro.source):,}")
        self._report(self.history[-1].repro, complete=False)

    def _report(self, repro: Repro, complete: bool, final: bool = False) -> None:
        trial = self._trial
        controls = []
        if trial.eager_vouches:
            controls.append("in eager")
        if trial.sharded_operator:
            controls.append("on plain tensors")
        if trial.passing_build and (final or trial.checks_build):
            controls.append(f"on {trial.passing_build.label}")
        before = tokens(self.bug.repro.render())
        has_left_library = excerpts.libraries_of(repro.source) < excerpts.libraries_of(self.bug.repro.source)
        most = max(before, _WORTH_NO_LIBRARY) if has_left_library else before
        if tokens(repro.render()) > most and trial.project == self.runner.project:
            repro = self.bug.repro
        own = trial.verified.get(repro.render())
        figures = Minimized(
            trial.runs, complete, before, tokens(repro.render()), tuple(controls), str(own) if own else None
        )
        failure = own or self.bug.failure
        self.keep(Smaller(repro.with_source(finish.formatted(repro.source)), figures, failure, trial.project, final))
