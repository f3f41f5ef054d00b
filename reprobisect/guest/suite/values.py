"""Expressions for the values that need nothing of the suite."""

from __future__ import annotations

import math
import sys
from typing import Any, Callable

from .sources import Unwritable, is_of_the_suite

_HOMES = """
    builtins torch torch.nn torch.nn.functional torch.linalg torch.fft torch.special torch.optim torch.testing numpy
    operator math
""".split()
_MOST_ITEMS = 100
_MOST_ELEMENTS = 2000


def _refuse(value: Any) -> str:
    raise Unwritable


def literal(value: Any, other: Callable[[Any], str] = _refuse) -> str:
    """`other` gets what has no literal."""
    if type(value) is float and not math.isfinite(value):
        return f'float("{value}")'
    if type(value) in (type(None), type(...), bool, int, float, complex, str, bytes, range, slice):
        return repr(value)
    kind = f"{type(value).__module__}.{type(value).__name__}"
    if kind in ("torch.dtype", "torch.layout", "torch.memory_format", "torch.Size"):
        return repr(value)
    if kind == "torch.device":
        return f"torch.device({str(value)!r})"
    if isinstance(value, (dict, list, tuple, set)) and len(value) <= _MOST_ITEMS and not hasattr(value, "_fields"):
        if isinstance(value, dict):
            return (
                "{" + ", ".join(f"{literal(key, other)}: {literal(item, other)}" for key, item in value.items()) + "}"
            )
        items = "".join(f"{literal(item, other)}, " for item in value)
        return (
            f"({items})" if isinstance(value, tuple) else f"[{items}]" if isinstance(value, list) else f"set([{items}])"
        )
    return other(value)


def public_name(value: Any) -> tuple[str, str] | None:
    """The module that has it and its name there, unless only the suite has it."""
    name = getattr(value, "__name__", None)
    if not isinstance(name, str):
        return None
    if type(value).__module__ == "torch._ops":
        return "torch", f"ops.{value}"
    if getattr(getattr(sys.modules.get("torch"), "Tensor", None), name, None) is value:
        return "torch", f"Tensor.{name}"
    for home in (*_HOMES, getattr(value, "__module__", None)):
        for known in (name, name.partition("_")[2]):  # `torch.linalg.det` calls itself `linalg_det`.
            if home and vars(sys.modules.get(home, sys)).get(known) is value and not is_of_the_suite(home):
                return home, known
    return None


def tensor(value: Any) -> str:
    """With its very values and strides, which the minimizer may then do without."""
    from .. import literals

    if value.layout != sys.modules["torch"].strided or value.is_quantized or getattr(value, "is_nested", False):
        raise Unwritable
    if not 0 < value.numel() <= _MOST_ELEMENTS:
        return literals.write_tensor(value, exact=False)
    options = f"dtype={value.dtype}" + (f", device={value.device.type!r}" if value.device.type != "cpu" else "")
    made = f"torch.tensor({literals.write(value.detach().tolist(), repr)}, {options})"
    if not value.is_contiguous() and 0 not in value.stride():
        made = f"torch.empty_strided({tuple(value.shape)}, {value.stride()}, {options}).copy_({made})"
    return f"{made}.requires_grad_()" if value.requires_grad else made
