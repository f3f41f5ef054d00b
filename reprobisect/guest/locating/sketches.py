"""A probe that notes a few numbers for what each call reads and makes, forward and backward.

Two builds' notes show where they part, at a small share of the size of the tensors.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from typing import Any, Callable

import torch

from ..places import Place
from ..program import Note
from ..snapshots import is_plain
from ..torch_calls import TorchCall, random_state, tensors_in
from .in_eager import watch

_COLUMNS = 1021


def probe(execute: Callable[[], None], note: Note) -> None:
    counter = itertools.count()

    def look(call: TorchCall, here: Callable[[], Place]) -> Any:
        number, inputs, state = next(counter), [_sketch(tensor) for tensor in call.reads], random_state()
        trained = [tensor for tensor in call.reads if tensor.requires_grad]
        for slot, tensor in enumerate(trained):
            _on_gradient(tensor, lambda sketch, slot=slot: note(number=number, gives=slot, sketch=sketch))
        result = call.run()
        made = tensors_in(result) if result is not None else call.reads[:1]
        if made and state == random_state() and "empty" not in call.operator and not call.is_of_autograd:
            key = f"{call.operator} {here()}"
            note(number=number, key=key, inputs=inputs, outputs=[_sketch(tensor) for tensor in made])
            for slot, tensor in enumerate(tensor for tensor in made if tensor.requires_grad):
                _on_gradient(tensor, lambda sketch, slot=slot: note(number=number, gets=slot, sketch=sketch))
        return result

    watch(execute, look)


def _on_gradient(tensor: Any, tell: Callable[..., None]) -> None:
    def once(gradient: Any) -> None:
        handle.remove()
        if gradient is not None:
            tell(_sketch(gradient))

    with contextlib.suppress(RuntimeError):
        handle = tensor.register_hook(once)


def _sketch(tensor: Any) -> dict[str, Any]:
    """One wrong element among millions still moves the weighted sums by more than rounding does."""
    kind = f"{tensor.dtype}{list(tensor.shape)}"
    with contextlib.suppress(RuntimeError):
        if is_plain(tensor):
            values = tensor.detach().cpu().resolve_conj()
            values = (torch.view_as_real(values) if values.is_complex() else values).double().reshape(-1)
            kind += f" {int(values.isnan().sum())} {int(values.isinf().sum())}"
            values = values.nan_to_num(0, 0, 0).clamp(-1e100, 1e100)
            rows = torch.cat([values, values.new_zeros(-len(values) % _COLUMNS)]).view(-1, _COLUMNS)
            sums = [float(_weights(len(rows), step) @ rows @ _weights(_COLUMNS, step)) for step in (1, math.e)]
            is_whole = not (tensor.is_floating_point() or tensor.is_complex())
            epsilon = torch.finfo(torch.double if is_whole else tensor.dtype).eps
            return {"kind": kind, "norm": float(values.norm()), "sums": sums, "epsilon": epsilon}
    return {"kind": kind}


def _weights(count: int, step: float) -> Any:
    return (torch.arange(count, dtype=torch.double, device="cpu") * step).cos()
