"""Going down into a model that goes wrong in a mode: by modules first, and then by operators."""

from __future__ import annotations

import contextlib
import functools
import traceback
from typing import Any, Callable

import torch

from ..places import Place, Whereabouts, place_among
from ..program import Note
from ..recording import Recorder
from ..torch_calls import watching
from . import gaps
from .judging import Judge, Verdict
from .pieces import Call, Piece, Scope, effects_of
from .stretches import Search, Stretch

_MOST_CALLS_OF_A_PART = 32


class Descent:
    def __init__(self, judge: Judge, whereabouts: Whereabouts, note: Note) -> None:
        self._judge, self._whereabouts, self._note = judge, whereabouts, note

    def into(self, piece: Piece, verdict: Verdict, depth: int = 0) -> bool:
        """Whether a place was found. A piece that cannot be judged whole may have a part that can."""
        self._note_row(piece, verdict, depth)
        if verdict.is_right:
            return False
        if verdict.is_wrong:
            piece = piece._replace(calls=piece.calls[: verdict.call + 1])
            self._note_found(piece, verdict)
        parts = self._parts_of(piece)

        def into_parts() -> bool:
            return any(self.into(part, self._judge.alone(part), depth + 1) for part in parts)

        # Most of torch's own layers are one operator, and halving a list takes fewer runs than trying each.
        if all(_is_torchs(part.callee) for part in parts):
            return self._into_operators(piece, verdict) or into_parts() or verdict.is_wrong
        return into_parts() or self._into_operators(piece, verdict) or verdict.is_wrong

    def _parts_of(self, piece: Piece) -> list[Piece]:
        """The modules that it calls itself, in order. A `Sequential` costs as much as its parts, and tells less."""
        parts: dict[int, Piece] = {}
        inside: list[Any] = []

        def around(module: Any, args: Any, kwargs: Any, run: Callable[[], Any]) -> Any:
            if inside or module is piece.callee or type(module) is torch.nn.Sequential:
                return run()
            part = parts.setdefault(id(module), Piece(module, [], self._whereabouts.here()))
            if len(part.calls) < _MOST_CALLS_OF_A_PART:
                part.calls.append(Call.of(module, args, kwargs))
            inside.append(module)
            try:
                return run()
            finally:
                inside.pop()

        with contextlib.suppress(Exception):
            for call in piece.calls:
                self._whereabouts.follow(
                    functools.partial(effects_of, piece.callee, call, Scope()), piece.place, around
                )
        return list(parts.values())

    def _into_operators(self, piece: Piece, verdict: Verdict) -> bool:
        call = piece.calls[-1]
        recorders = []

        def recorded(callee: Any, *example: Any) -> Any:
            def run(*args: Any, **kwargs: Any) -> Any:
                recorders.append(Recorder(self._whereabouts.here))
                with watching(recorders[0].look):
                    return callee(*args, **kwargs)

            return run

        try:
            self._whereabouts.follow(lambda: effects_of(piece.callee, call, Scope(), recorded), piece.place)
        except Exception:
            return False
        steps = [step for step in recorders[0].steps if not step.branches]
        if not self._judge.error_type:
            # Compiled random numbers differ by design, so what a random step made becomes an input like any other.
            steps = [step for step in steps if not step.random]
        if not steps:
            return False
        keep = functools.partial(self._note_steps, recorders[0], getattr(piece.callee, "__name__", ""))
        search = Search(steps, self._judge.alone, call.contexts, keep)
        search.run(may_expose=not (self._judge.error_type or self._judge.scope.has_gradients), gap=verdict.gap)
        return search.best is not None

    def _note_row(self, piece: Piece, verdict: Verdict, depth: int) -> None:
        name = piece.place.module or getattr(piece.callee, "__name__", type(piece.callee).__name__)
        gap = verdict.gap and gaps.described(verdict.gap)
        self._note(row={"module": name, "depth": depth, "is_wrong": verdict.is_wrong, "gap": gap})

    def _note_found(self, piece: Piece, verdict: Verdict) -> None:
        """The line that calls one of torch's own layers is the user's last. Any other module has lines of its own."""
        assert verdict.gap is not None
        place = piece.place if _is_torchs(piece.callee) else Place(module=piece.place.module)
        if verdict.error:
            place = place_among(reversed(_lines_named_by(verdict.error)), place)
        self._note(found={"place": place.described(), "gap": gaps.described(verdict.gap), "operators": []})

    def _note_steps(self, recorder: Recorder, name: str, stretch: Stretch) -> None:
        assert stretch.verdict.gap is not None
        found = {
            "place": stretch.last_word.place.described(),
            "gap": gaps.described(stretch.verdict.gap),
            "operators": [{"name": step.operator, "place": step.place.described()} for step in stretch.steps],
        }
        with contextlib.suppress(Exception):  # Not every tensor can be written.
            found["recording"] = recorder.described(stretch.steps, name)
        self._note(found=found)


def _is_torchs(callee: Any) -> bool:
    """A layer of `torch.nn` that holds no other."""
    is_a_leaf = isinstance(callee, torch.nn.Module) and not callee._modules
    return is_a_leaf and type(callee).__module__.startswith("torch.nn.")


def _lines_named_by(error: BaseException) -> list[tuple[str, int]]:
    """Outermost first. Dynamo reads code without running it, so it keeps a stack of its own."""
    stack = getattr(error, "real_stack", None) or traceback.extract_tb(error.__traceback__)
    return [(frame.filename, frame.lineno or 0) for frame in stack]
