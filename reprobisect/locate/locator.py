"""Choosing what to compare a failing program with, and running the probe for that."""

import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from reprobisect.locate import sketches
from reprobisect.locate.findings import Finding, Found, NamedPlace, has_noted, last_noted, noted
from reprobisect.locate.lines import Lines
from reprobisect.model import Environment, Failure, Kind, Mode, Outcome, Progress, Report
from reprobisect.model.copying import replace
from reprobisect.model.location import Gap, Location, ModuleRow, Operator
from reprobisect.model.recording import Example, Piece, Recording
from reprobisect.oracle import messages
from reprobisect.rewrite.nan_checks import looks_for_nan
from reprobisect.runner import Runner, compiles
from reprobisect.symptoms import Bug

_KINDS = (Kind.MISMATCH, Kind.EXCEPTION, Kind.CRASH)
_MOST_PARTS = 10
"""Of one call's inputs and effects, at some 4 MB each."""
_LONGER = 3
"""How many times a run's limit a search may take."""


class Located(Struct, frozen=True):
    location: Location
    piece: Piece | None


class Locator(Struct, frozen=True):
    bug: Bug
    runner: Runner
    report: Report
    progress: Progress
    cheaper_backend: Callable[[], str | None]
    passing_build: Callable[[], Environment | None]

    def run(self) -> Located | None:
        if self.bug.failure.kind not in _KINDS or not self.bug.home.torch or "torch" not in self._all_source:
            return None
        finding = self._find()
        return self._located(finding) if finding else None

    @property
    def _all_source(self) -> str:
        return self.runner.all_of(self.bug.repro.source)

    @property
    def _late_imports(self) -> list[str]:
        """The modules with an entry to a mode that `import torch` does not load."""
        return [name for name in ("torch._dynamo", "torch_tensorrt") if name in self._all_source]

    def _find(self) -> Finding | None:
        in_mode, kind = self.bug.repro.in_mode, self.bug.failure.kind
        may_leave_eager = compiles(self._all_source) or "jit" in self._all_source
        if may_leave_eager and not (in_mode and in_mode.mode == Mode.EAGER):
            in_eager = self._probe("between_modes", imports=self._late_imports)
            if in_eager.clean and has_noted(in_eager, "is_called"):
                return None if kind is Kind.CRASH else self._between_modes(has_noted(in_eager, "has_gradients"))
        if kind is not Kind.MISMATCH:
            return self._at_the_error()
        return self._between_devices() or self._between_builds() or self._at_the_birth_of_nan()

    def _probe(self, name: str, build: Environment | None = None, **given: Any) -> Outcome:
        source = self.bug.repro.source
        return self.runner.run(
            source,
            build or self.bug.home,
            warm_for=self.bug.repro.render(),
            timeout=_LONGER * self.runner.timeout_for(source),
            probe=f"locating.{name}",
            given=given,
            launch=self.bug.repro.launch,
        )

    def _between_modes(self, has_gradients: bool) -> Finding | None:
        in_mode, failure = self.bug.repro.in_mode, self.bug.failure
        backend = self.cheaper_backend()
        self.progress.doing("running each module and operator alone, beside eager")
        outcome = self._probe(
            "between_modes",
            imports=self._late_imports,
            mode=in_mode and in_mode.mode,
            backend=backend,
            # The harness compares gradients of its own accord.
            has_gradients=has_gradients or bool(in_mode and in_mode.compare and in_mode.mode != Mode.TENSORRT),
            has_strides=bool(in_mode and in_mode.strides),
            error_type=failure.type if failure.kind is Kind.EXCEPTION else None,
        )
        starts = [index for index, note in enumerate(outcome.notes) if "descent" in note]
        outcome = replace(outcome, notes=outcome.notes[max(starts, default=0) :])
        found, call = last_noted(outcome, "found", Found), last_noted(outcome, "descent", int)
        if found is None or call is None:
            return None
        return Finding(found, Mode.EAGER, True, call, tuple(noted(outcome, "row", ModuleRow)))

    def _at_the_error(self) -> Finding | None:
        self.progress.doing("looking for the operator that fails")
        outcome, known = self._probe("errors"), self.bug.failure
        seen = outcome.failure
        if seen is None or _outline(seen) != _outline(known):
            return None
        if known.kind is Kind.CRASH:
            found = last_noted(replace(outcome, notes=outcome.notes[-1:]), "under_way", Found)
        else:
            found = last_noted(outcome, "found", Found)
        return Finding(found) if found else None

    def _at_the_birth_of_nan(self) -> Finding | None:
        """A NaN that the check is not about may well be rightful."""
        failure = self.bug.failure
        is_quoted = re.search(r"(?i)\bnan\b", f"{failure.message} {failure.wrong_output}")
        if not (is_quoted or looks_for_nan(self.bug.repro.source)):
            return None
        self.progress.doing("looking for where a NaN is born")
        found = last_noted(self._probe("nans"), "found", Found)
        return Finding(found) if found else None

    def _between_devices(self) -> Finding | None:
        device, in_mode = self.bug.failure.device, self.bug.repro.in_mode
        if device is None:
            return None
        self.progress.doing("running each operator on the CPU too")
        outcome = self._probe("between_devices", device=device, has_gradients=False)
        if not has_noted(outcome, "found") and (in_mode or has_noted(outcome, "has_gradients")):
            outcome = self._probe("between_devices", device=device, has_gradients=True)
        found = last_noted(outcome, "found", Found)
        return Finding(found, "the CPU") if found else None

    def _between_builds(self) -> Finding | None:
        build = self.passing_build()
        if build is None:
            return None
        self.progress.doing(f"comparing each operator with {build.label}")
        failing, passing = self.runner.each(lambda where: self._probe("sketches", where), [self.bug.home, build])
        replays = (self._replayed(suspect, build) for suspect in sketches.suspects(failing, passing))
        return next(filter(None, replays), None)

    def _replayed(self, suspect: sketches.Suspect, build: Environment) -> Finding | None:
        def recorded(part: int) -> Outcome:
            return self._probe("between_builds", number=suspect.number, has_gradients=suspect.is_backward, part=part)

        first = recorded(0)
        parts, about = last_noted(first, "parts", int), last_noted(first, "operator", NamedPlace)
        if parts is None or about is None or parts > _MOST_PARTS:
            return None
        texts = (last_noted(outcome, "part", str) or "" for outcome in [first, *map(recorded, range(1, parts))])
        replay = self._probe("between_builds", build, parcel="".join(texts))
        gap = last_noted(replay, "gap", Gap)
        if gap is None:
            return None
        found = Found(about.place, gap, (about,), last_noted(first, "recording", Recording))
        return Finding(found, build.label, examples=tuple(noted(replay, "example", Example)))

    def _located(self, finding: Finding) -> Located:
        found, lines = finding.found, Lines(self.bug.repro.source, self.report, self.runner.project)
        own, library = lines.of(found.place.own), found.place.library
        operators = []
        for operator in found.operators:
            where = lines.of(operator.place.own)
            operators.append(Operator(operator.name, where.file, where.line))
        location = Location(
            found.gap,
            found.gap.what.direction,
            finding.reference,
            operator=", ".join(dict.fromkeys(operator.name for operator in operators)) or None,
            module=found.place.module,
            file=own.file,
            line=own.line,
            code=own.code and self.runner.secrets.masked(own.code),
            library_file=library.file if library else None,
            library_line=library.number if library else None,
            call=finding.call,
            operators=tuple(operators),
            modules=finding.modules,
        )
        if found.recording is None:
            return Located(location, None)
        return Located(location, Piece(found.recording, found.gap.what, finding.is_in_a_mode, finding.examples))


def _outline(failure: Failure) -> object:
    """Without its frames, among which are now the probe's."""
    return failure.kind, failure.type, failure.signal, messages.gist(failure.message or "")
