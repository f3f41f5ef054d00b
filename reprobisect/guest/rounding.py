"""A probe that measures how far two values are from each other, and from the same computation in float64.

The host marks the comparison with `_probe_(got, want)`. The program runs twice: as it is, then widened and uncompiled.
"""

from __future__ import annotations

import builtins
import contextlib
from typing import Any, Callable

import torch

from .program import Note

MOST_VISITS = 50


def probe(execute: Callable[[], None], note: Note) -> None:
    narrow = collect(execute)
    try:
        with widened():
            wide = collect(execute)
    except Exception:  # An old torch.
        wide = []
    for index, (got, want) in enumerate(narrow):
        note(**measure(got, want, *(wide[index] if index < len(wide) else (None, None))))


def collect(execute: Callable[[], None]) -> list[tuple[Any, Any]]:
    pairs: list[tuple[Any, Any]] = []

    def record(got: Any, want: Any) -> None:
        if len(pairs) < MOST_VISITS:
            pairs.extend(zip(tensors(got), tensors(want)))

    builtins._probe_ = record  # type: ignore[attr-defined]
    with contextlib.suppress(Exception, SystemExit):
        execute()
    return pairs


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
    finite = want[torch.isfinite(want)]
    facts = {
        "inexact": True,
        "same_dtype": got.dtype == want.dtype,
        "difference": distance(got, want),
        "scale": float(finite.abs().max()) if finite.numel() else 0.0,
        "epsilon": max(torch.finfo(tensor.dtype).eps for tensor in floating),
        "has_nan": bool((want != want).any()),
    }
    if wide_got is not None and wide_got.shape == wide_want.shape == got.shape:
        facts.update(
            wide_difference=distance(wide_got, wide_want),
            got_error=distance(got, wide_got),
            want_error=distance(want, wide_want),
        )
    return facts


def distance(first: Any, second: Any) -> float:
    """The largest absolute difference: infinite where only one is NaN or infinite."""
    wide = torch.complex128 if first.is_complex() or second.is_complex() else torch.float64
    first, second = first.to(wide), second.to(wide)
    differs = (first != second) & ((first == first) | (second == second))
    gaps = (first - second).abs()[differs]
    return float("inf") if (gaps != gaps).any() else float(gaps.max()) if gaps.numel() else 0.0


def widened() -> contextlib.ExitStack:
    """Compute in float64, from the very inputs that the narrow run had."""
    from unittest import mock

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

    def uncompiled(subject: Any = None, *arguments: Any, **options: Any) -> Any:
        return subject if subject is not None else uncompiled

    stack = contextlib.ExitStack()
    for owner, name in ((torch, "compile"), (torch.jit, "script"), (torch.jit, "trace")):
        stack.enter_context(mock.patch.object(owner, name, uncompiled, create=True))
    stack.enter_context(Float64())
    return stack
