"""A probe that writes out the program's calls into torch, so that the one at fault can stand alone.

The host marks each callee with `_probe_(number, callee)`. The call at fault is the last one begun, or the first that
turns finite inputs into NaN.
"""

from __future__ import annotations

import builtins
import contextlib
from typing import Any, Callable

import torch

from .literals import Unwritable, write_arguments, write_tensor
from .program import Note
from .torch_calls import tensors_in

MOST_NOTES = 5000


def probe(execute: Callable[[], None], note: Note) -> None:
    constructed: dict[int, tuple[Any, str]] = {}
    state = {"notes": 0, "found_nan": False}

    def write_other(value: Any) -> str:
        if id(value) in constructed:
            return constructed[id(value)][1] + ("" if value.training else ".eval()")
        return write_tensor(value, exact=True)

    def written(place: int, callee: Any, args: Any, kwargs: Any) -> str | None:
        owner = getattr(callee, "__self__", None)
        try:
            if isinstance(callee, torch.nn.Module):
                name = write_other(callee)
            else:
                name = (
                    f"{write_other(owner)}.{callee.__name__}" if isinstance(owner, torch.Tensor) else f"_callee{place}_"
                )
            return f"{name}({write_arguments(args, kwargs, write_other)})"
        except (Unwritable, RuntimeError):
            return None

    def watch(place: int, callee: Any) -> Any:
        owner = getattr(callee, "__self__", None)
        home = type(callee if isinstance(callee, torch.nn.Module) else owner).__module__
        if not any(str(module).startswith("torch") for module in (home, getattr(callee, "__module__", ""))):
            return callee

        def call(*args: Any, **kwargs: Any) -> Any:
            if state["found_nan"]:
                return callee(*args, **kwargs)
            inputs = tensors_in((owner, args, kwargs))
            had_nan, had_infinity = (any(has(test, tensor) for tensor in inputs) for test in (torch.isnan, torch.isinf))
            facts = {"place": place, "code": written(place, callee, args, kwargs), "grad": torch.is_grad_enabled()}
            state["notes"] += 1
            if state["notes"] <= MOST_NOTES:
                note(**facts)  # Beforehand, since the call may crash.
            result = callee(*args, **kwargs)
            if isinstance(callee, type) and isinstance(result, torch.nn.Module) and facts["code"]:
                constructed[id(result)] = result, str(facts["code"])
            if inputs and not had_nan and any(has(torch.isnan, tensor) for tensor in tensors_in(result)):
                state["found_nan"] = True
                name = getattr(callee, "__name__", type(callee).__name__)
                note(makes_nan=name, had_infinity=had_infinity, unpacks=not isinstance(result, torch.Tensor), **facts)
            return result

        return call

    builtins._probe_ = watch  # type: ignore[attr-defined]
    execute()


def has(test: Any, tensor: Any) -> bool:
    with contextlib.suppress(Exception):
        return bool(tensor.is_floating_point() and test(tensor.detach()).any())
    return False
