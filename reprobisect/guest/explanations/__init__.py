"""What PyTorch's maintainers do not count as a bug, a file for each. The file's name is the explanation's.

The host reads these from the source, so they must be literals:

  the docstring  the mechanism, in one sentence
  EXPERIMENT     what has been shown once the explanation holds
  DOCUMENTED_AT  the link
  CHANGES        what may give the reporter what they wanted, as `explain.changes.Change`. A function of the file that
                 a change names is added to the program.

The probes in `experiments` call these:

  watch(call)          a `Sight` if the mechanism occurs in that operator
  vary(call, choice)   changes such a result, in place, to another that is allowed. `choice` is below CHOICES, and 0
                       keeps the result. With ANYTHING, the open elements need only change.
  covers(real, varied) which elements of the compared values such choices can give
  experiment(execute)  in place of the last two, where the mechanism is no choice among results
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from ..harness.rounding import _Rounding

ANYTHING = -1


class Pair(NamedTuple):
    got: Any
    want: Any


def is_inexact(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def differing(first: Any, second: Any) -> Any:
    """Flat, and true where more than the last digits differ."""
    if is_inexact(first) and is_inexact(second):
        return _Rounding(first, second).far
    return (first != second).reshape(-1)


def is_one_of(real: Pair, varied: list[Pair]) -> Any:
    got = torch.stack([~differing(real.got, pair.got) for pair in varied]).any(0)
    want = torch.stack([~differing(real.want, pair.want) for pair in varied]).any(0)
    return got & want


def is_anything(real: Pair, varied: list[Pair]) -> Any:
    return torch.ones(real.got.numel(), dtype=torch.bool)
