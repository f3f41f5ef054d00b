"""A probe that measures how far two values are from each other, and from the same computation in float64.

The host marks the comparison with `_probe_(got, want)`. The program runs twice: as it is, then widened and uncompiled.
"""

from __future__ import annotations

import builtins
import contextlib
from typing import Any, Callable

import torch

from . import ranks
from .harness.rounding import _Rounding
from .operators import uncompiled
from .program import Note

MOST_PAIRS = 2000
MOST_ELEMENTS = 50_000_000


def probe(execute: Callable[[], None], note: Note) -> None:
    narrow, wide = Pairs(), Pairs()

    def sum_up() -> None:
        if narrow.is_cut_short:
            note(cut_short=True)
        for index, (got, want) in enumerate(narrow.seen):
            note(**measure(got, want, *(wide.seen[index] if index < len(wide.seen) else (None, None))))

    # Such a rank lives for one run, so it has no float64 to go by.
    with ranks.each_ending_with(sum_up):
        narrow.collect(execute)
    if narrow.seen:
        with contextlib.suppress(Exception), uncompiled(), widened():  # An old torch cannot be widened.
            wide.collect(execute)
    sum_up()


class Pairs:
    """Any visit of a check in a loop may be the one that fails."""

    def __init__(self) -> None:
        self.seen: list[tuple[Any, Any]] = []
        self.is_cut_short = False
        self._elements = 0

    def collect(self, execute: Callable[[], None]) -> None:
        builtins._probe_ = self._record  # type: ignore[attr-defined]
        with contextlib.suppress(Exception, SystemExit):
            execute()

    def _record(self, got: Any, want: Any) -> None:
        self.is_cut_short = len(self.seen) >= MOST_PAIRS or self._elements >= MOST_ELEMENTS
        for pair in () if self.is_cut_short else zip(tensors(got), tensors(want)):
            self.seen.append(pair)
            self._elements += pair[0].numel()


def tensors(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [value.detach().cpu().clone()]
    try:
        return [torch.as_tensor(value).clone()]
    except (TypeError, ValueError, RuntimeError):
        members = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else []
        return [tensor for member in members for tensor in tensors(member)]


def measure(got: Any, want: Any, wide_got: Any, wide_want: Any) -> dict[str, Any]:
    floating = [tensor for tensor in (got, want) if tensor.is_floating_point() or tensor.is_complex()]
    if got.shape != want.shape or len(floating) < 2:
        return {"inexact": False, "equal": got.shape == want.shape and bool((got == want).all())}
    rounding = _Rounding(got, want)
    facts = {
        "inexact": True,
        "same_dtype": got.dtype == want.dtype,
        "difference": rounding.difference,
        "scale": float(rounding.size.max()) if want.numel() else 0.0,
        "epsilon": max(torch.finfo(tensor.dtype).eps for tensor in floating),
        "is_roughly_equal": rounding.is_roughly_equal(),
        "has_nan": bool((want != want).any()),
        "is_near": not rounding.far.any(),
        "is_close": got.dtype == want.dtype and is_close(got, want),
    }
    if wide_got is not None and wide_got.shape == wide_want.shape == got.shape and want.numel():
        errors = rounding.error(got, wide_got), rounding.error(want, wide_want)
        floor = max(8 * facts["epsilon"], 1e-9) * rounding.scale + 1e-12 * facts["scale"]
        left = _Rounding.gaps(wide_got, wide_want)
        facts.update(
            stays_in_float64=bool(((left > _Rounding.gaps(got, want) / 2) & (left > floor)).any()),
            errors=errors,
            got_is_allowed=rounding.allows(*errors),
            want_is_allowed=rounding.allows(*errors[::-1]),
        )
    return facts


def is_close(got: Any, want: Any) -> bool:
    try:
        (getattr(torch.testing, "assert_close", None) or torch.testing.assert_allclose)(got, want, equal_nan=True)
    except AssertionError:
        return False
    return True


def widened() -> Any:
    """Compute in float64, from the very inputs that the narrow run had."""
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_map

    def widen(value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.is_floating_point():
            return value.double()
        return value.to(torch.complex128) if isinstance(value, torch.Tensor) and value.is_complex() else value

    class Float64(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs = kwargs or {}
            is_random = torch.Tag.nondeterministic_seeded in op.tags
            if is_random and op._schema.is_mutable and args[0].dtype == torch.float64:
                # Drawing in float64 would give other numbers.
                return args[0].copy_(op(args[0].float(), *args[1:], **kwargs))
            if "_like" in op.__name__ and is_random and args[0].dtype == torch.float64:
                return widen(op(args[0].float(), *args[1:], **kwargs))
            if "lift_fresh" in op.__name__:
                return widen(args[0])
            if any(result.alias_info for result in op._schema.returns):
                return op(*args, **kwargs)
            return tree_map(widen, op(*tree_map(widen, args), **tree_map(widen, kwargs)))

    return Float64()
