"""Whether a piece goes wrong by itself in a mode."""

from __future__ import annotations

import contextlib
import re
import sys
import warnings
from typing import Any, Iterator, NamedTuple

import torch

from ..program import describe_chain
from ..torch_calls import random_state
from .gaps import Gap, gaps_between, in_float64
from .pieces import Call, Convert, Effects, Piece, Scope, effects_of

_MOST_GROWTH = 1000
"""A difference in a part does not account for one in the whole that is so many times larger."""


class Verdict(NamedTuple):
    gap: Gap | None = None
    """None where it cannot be told: the piece draws random numbers, or does not run alone."""
    error: BaseException | None = None
    call: int = 0
    """Which of the piece's, from 0."""

    @property
    def is_wrong(self) -> bool:
        return self.gap is not None and self.gap.is_wrong

    @property
    def is_right(self) -> bool:
        return self.gap is not None and not self.gap.is_wrong


class Judge(NamedTuple):
    convert: Convert
    scope: Scope
    has_strides: bool = False
    error_type: str | None = None
    """Set where the bug is an error, and values are of no interest."""
    move_reference: Any = None
    whole: Verdict = Verdict()
    """A part counts only if it goes wrong in the same way."""

    def alone(self, piece: Piece) -> Verdict:
        """Its earlier calls come first, since a compiler remembers them."""
        if "torch._dynamo" in sys.modules:
            torch._dynamo.reset()
        verdicts = []
        for number, call in enumerate(piece.calls):
            verdicts.append(self.of_call(piece.callee, call)._replace(call=number))
            if not verdicts[-1].is_right:
                return verdicts[-1]
        return max(verdicts, key=lambda verdict: (verdict.gap and verdict.gap.size) or 0)

    def of_call(self, callee: Any, call: Call) -> Verdict:
        try:
            state = random_state()
            want = effects_of(callee, call, self.scope, move=self.move_reference)
            if self.error_type:
                return self._by_error(callee, call)
            return Verdict() if state != random_state() else self._by_values(callee, call, want)
        except Exception:
            return Verdict()
        finally:
            call.before.restore()

    def _by_error(self, callee: Any, call: Call) -> Verdict:
        try:
            effects_of(callee, call, self.scope, self.convert)
        except Exception as error:
            if self.whole.error:
                is_same = _signature(error) == _signature(self.whole.error)
            else:
                is_same = any(self.error_type in link["types"] for link in describe_chain(error))
            return Verdict(Gap("error", True), error) if is_same else Verdict()
        return Verdict(Gap("error", False))

    def _by_values(self, callee: Any, call: Call, want: Effects) -> Verdict:
        got = effects_of(callee, call, self.scope, self.convert)

        def precise() -> Effects:
            return effects_of(callee, call, self.scope, move=in_float64)

        gaps = gaps_between(got, want, precise, self.has_strides)
        wrong = next((gap for gap in gaps if gap.is_wrong and self._accounts_for_the_whole(gap)), None)
        if wrong is None:
            largest = max(gaps, key=lambda gap: gap.size or 0, default=Gap("output", False))
            return Verdict(largest._replace(is_wrong=False))
        return Verdict(wrong) if is_steady(callee, call, self.scope, want, self.move_reference) else Verdict()

    def _accounts_for_the_whole(self, gap: Gap) -> bool:
        whole = self.whole.gap
        return whole is None or gap.share * _MOST_GROWTH >= whole.share


def is_steady(callee: Any, call: Call, scope: Scope, first: Effects, move: Any = None) -> bool:
    with _new_memory_filled():
        again = effects_of(callee, call, scope, move=move)
    return not any(gap.is_wrong for gap in gaps_between(again, first, lambda: first))


def _signature(error: BaseException) -> Any:
    chain = describe_chain(error)
    heading = re.sub(r"\d+", "", chain[-1]["message"].strip().partition("\n")[0])
    return chain[-1]["types"][0], chain[-1]["frames"][-1:], heading[:40]


@contextlib.contextmanager
def _new_memory_filled() -> Iterator[None]:
    """With NaN, which shows up a result that was never written."""
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("warn")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        torch.set_deterministic_debug_mode(before)
