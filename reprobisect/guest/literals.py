"""Source code that makes a value again, or one like it."""

from __future__ import annotations

import math
from typing import Any, Callable

import torch

SPELLED_ELEMENTS = 48


class Unwritable(Exception):
    pass


def write(value: Any, write_other: Callable[[Any], str]) -> str:
    """`write_other` gets the tensors and objects."""
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if value is Ellipsis:
        return "..."
    if value is None or isinstance(
        value, (bool, int, float, complex, str, torch.dtype, torch.layout, torch.memory_format)
    ):
        return repr(value)
    if isinstance(value, torch.device):
        return repr(value.type)
    if isinstance(value, slice):
        return f"slice({', '.join(write(part, write_other) for part in (value.start, value.stop, value.step))})"
    if type(value) in (list, tuple, torch.Size):
        items = [write(item, write_other) for item in value]
        return f"[{', '.join(items)}]" if isinstance(value, list) else f"({', '.join(items)}{',' * (len(items) == 1)})"
    return write_other(value)


def write_arguments(args: Any, kwargs: Any, write_other: Callable[[Any], str]) -> str:
    named = (f"{name}={write(value, write_other)}" for name, value in kwargs.items())
    return ", ".join([*(write(value, write_other) for value in args), *named])


def is_all(data: Any, number: int) -> bool:
    return data.device.type != "meta" and data.element_size() > 1 and bool((data == number).all())


def write_tensor(tensor: Any, exact: bool) -> str:
    """Of the same shape, dtype, device and stride order. A small one keeps whole values, or any if `exact`."""
    if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided or tensor.is_quantized:
        raise Unwritable
    order = sorted(range(tensor.dim()), key=lambda dim: -tensor.stride(dim))
    order = sorted(order) if tensor.is_contiguous() else order
    data = tensor.detach().permute(order) if order else tensor.detach()
    is_real = data.is_floating_point() or data.is_complex()
    shape = ", ".join(map(str, data.shape)) or "()"
    options = f", dtype={data.dtype}" if data.dtype != torch.float32 else ""
    options += f', device="{data.device.type}"' if data.device.type != "cpu" else ""
    if data.numel() == 0:
        made = f"torch.ones({shape}{options})"
    elif data.numel() <= SPELLED_ELEMENTS and (exact or not is_real):
        made = f"torch.tensor({write(data.tolist(), repr)}{options})"
    elif is_real and is_all(data, 0) | is_all(data, 1):  # A mask, or a variance, may not be just any number.
        made = f"torch.{'zeros' if is_all(data, 0) else 'ones'}({shape}{options})"
    elif is_real:
        made = f"torch.randn({shape}{options})"
    else:
        made = f"torch.randint({int(data.min())}, {int(data.max()) + 1}, {tuple(data.shape)}{options})"
    if order != sorted(order):
        made += f".permute({', '.join(str(order.index(dim)) for dim in range(len(order)))})"
    return made + (".requires_grad_()" if tensor.requires_grad and torch.is_grad_enabled() else "")
