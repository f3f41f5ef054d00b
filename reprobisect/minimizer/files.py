"""Doing without the project's files: dropping them, shortening them, and writing what was read into the program."""

import ast
from collections.abc import Callable, Iterator

import libcst as cst
from msgspec import Struct

from reprobisect.minimizer.engine import Engine, Traced
from reprobisect.minimizer.passes import statements, tensors
from reprobisect.minimizer.tidy import tidy, uses
from reprobisect.minimizer.trial import Trial
from reprobisect.rewrite import Edit, names
from reprobisect.rewrite.parsed import last_name
from reprobisect.runner import Project, is_uncut_settings, may_hold_a_secret

_MOST_TRIES = 40
"""For one file. The last rows of a table gain little, and there may be thousands."""
_MOST_INLINED_BYTES = 20_000


class FileReduction(Struct):
    """`source` always passes the trial with the trial's project, which only gets smaller."""

    source: str
    trial: Trial
    may_change_data: bool
    may_change_code: bool
    on_gain: Callable[[str], None]

    def run(self) -> str:
        for place in list(self._project.files):
            if self._take(self.source, self._project.without(place)):
                continue
            if place.endswith(".py"):
                self._shrink_module(place)
            else:
                self._shorten(place)
                any(self._take(source, self._project.without(place)) for source in self._without_reading(place))
        return self.source

    @property
    def _project(self) -> Project:
        assert self.trial.project is not None
        return self.trial.project

    def _take(self, source: str, project: Project) -> bool:
        if not self.trial.within(project)(source):
            return False
        self.source = source
        self.trial.move_to(self.trial.form, project)
        self.on_gain(source)
        return True

    def _shrink_module(self, place: str) -> None:
        text, project = self._project.text(place), self._project
        if not self.may_change_code or text is None:
            return
        start = tidy(text)
        if start is None:
            return

        def holds(module: str) -> bool:
            return self.trial.within(project.with_text(place, module))(self.source)

        engine = Engine(start, holds, jobs=self.trial.oracle.runner.jobs)
        engine.reduce([statements.delete_output, statements.delete_statements, statements.unwrap_blocks])
        if engine.best != text:
            self._take(self.source, project.with_text(place, engine.best))

    def _shorten(self, place: str) -> None:
        """By halving. The first line, which is often a heading, is the last to be tried."""
        lines = (self._project.text(place) or "").splitlines(keepends=True) if self.may_change_data else []
        length, tries = len(lines) // 2, 0
        while length and tries < _MOST_TRIES:
            for end in range(len(lines), 0, -length):
                rest, tries = lines[: max(end - length, 0)] + lines[end:], tries + 1
                if (
                    rest
                    and tries <= _MOST_TRIES
                    and self._take(self.source, self._project.with_text(place, "".join(rest)))
                ):
                    lines = rest
            length = min(length, len(lines)) // 2 or min(length - 1, 1)

    def _without_reading(self, place: str) -> Iterator[str]:
        """A run without the file shows where it is read. A value takes the place of each call on the way there."""
        trial = self.trial
        failure = trial.within(self._project.without(place)).run(trial.whole(self.source)).failure
        if failure is None or self._project.test:
            return
        lines = set(trial.form.with_source(self.source).source_lines(failure.lines))
        program, used = Traced(self.source, trial.observe), uses(ast.parse(self.source))
        calls = [call for call in program.find(cst.Call) if not lines.isdisjoint(program.lines(call))]
        changes = [edits for call in calls for edits in self._stand_ins(program, call, place)]
        sources = dict.fromkeys(filter(None, (tidy(program.edited(edits), used) for edits in changes)))
        yield from sorted(sources, key=len)[:_MOST_TRIES]

    def _stand_ins(self, program: Traced, call: cst.Call, place: str) -> Iterator[list[Edit]]:
        def needing(module: str, code: str) -> list[Edit]:
            if not module or program.imported.get(module) == module:
                return [program.replace(call, code)]
            top = names.end_of_futures(program.source)
            start = sum(map(len, program.source.splitlines(keepends=True)[:top]))
            return [Edit(start, start, f"import {module}\n"), program.replace(call, code)]

        text = self._project.text(place)
        if may_hold_a_secret(self._project, self.trial.oracle.runner.secrets, place):
            return
        if text is not None and len(text) <= _MOST_INLINED_BYTES and not is_uncut_settings(self._project, place):
            if last_name(call.func) == "open":
                yield needing("io", f"io.StringIO({text!r})")
            if last_name(call.func) == "read_text":
                yield needing("", repr(text))
        # Where nothing vouches for the check, a call that is folded away could be the faulty one.
        if call not in program.seen or self.trial.invariant:
            return
        value = program.seen[call].first
        if value.kind == "tensor":
            yield from (needing("torch", code) for code in tensors.stand_ins(program, value))
        elif value.text and not value.nan:
            yield needing("numpy", f"numpy.array({value.text})") if value.numpy else needing("", value.text)
