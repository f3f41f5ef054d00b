"""A probe that finds which explanations account for every element that differs.

The host marks the failing comparison with `_probe_(got, want)`. The program runs once as it is, and then in eager with
each of the results that an explanation allows. Compiled code is never changed or looked into, which could hide a bug.
"""

from __future__ import annotations

import contextlib
import functools
import time
from typing import Any, Callable

import torch

from .explanations import ANYTHING, Pair, differing
from .harness.rounding import _Rounding
from .mechanisms import explanation, sight_of
from .operators import Call, subjects_of, watching
from .program import Note
from .rounding import Pairs

_VARYING_S = 10
_MOST_REAL_RUNS = 4


def probe(execute: Callable[[], None], note: Note, names: list[str]) -> None:
    real: list[Pair] | None = None
    Pairs().collect(functools.partial(subjects_of, execute))  # Its run must not count as one of a choice.
    for name in names:
        module = explanation(name)
        with contextlib.suppress(Exception):
            if hasattr(module, "experiment"):
                note(explanation=name, accounts=module.experiment(execute))
                continue
            real = real or _differing_pairs(execute)
            if real:
                note(explanation=name, accounts=_accounts_for(module, real, execute))


def _differing_pairs(execute: Callable[[], Any]) -> list[Pair]:
    """What rests on the contents of free memory, or on a race, does not show in every run."""
    for _ in range(_MOST_REAL_RUNS):
        pairs = _pairs(execute)
        if any((_Rounding.gaps(*pair) > 0).any() for pair in pairs):
            break
    return pairs


def _pairs(execute: Callable[[], Any]) -> list[Pair]:
    pairs = Pairs()
    pairs.collect(execute)
    if pairs.is_cut_short:
        raise ValueError("too many to compare")
    return [Pair(*torch.broadcast_tensors(got, want)) for got, want in pairs.seen]


def _accounts_for(module: Any, real: list[Pair], execute: Callable[[], None]) -> bool:
    def with_choice(choice: int) -> list[Pair]:
        def look(call: Call) -> None:
            if sight_of(module, call):
                module.vary(call, choice)

        return _pairs(functools.partial(watching, execute, look))

    deadline = time.process_time() + _VARYING_S
    disturbed = with_choice(ANYTHING)
    runs = [with_choice(choice) for choice in range(module.CHOICES) if time.process_time() < deadline]
    allowed = [run for run in runs if len(run) == len(real)]
    if len(disturbed) != len(real) or not allowed:
        return False
    wrong = [differing(*pair) for pair in real]
    if not any(elements.any() for elements in wrong):
        wrong = [_Rounding.gaps(*pair) > 0 for pair in real]
    for number, pair in enumerate(real):
        varied = [run[number] for run in allowed]
        explained = _moves([disturbed[number], *varied]) & module.covers(pair, varied)
        if (wrong[number] & ~explained).any():
            return False
    return any(elements.any() for elements in wrong)


def _moves(pairs: list[Pair]) -> Any:
    sides = [(ours, theirs) for pair in pairs[1:] for ours, theirs in zip(pair, pairs[0])]
    return torch.stack([_Rounding.gaps(*side) > 0 for side in sides]).any(0)
