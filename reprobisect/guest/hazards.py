"""A probe that notes operators whose inputs leave the result open. Maintainers dismiss a wrong value that has one."""

from __future__ import annotations

import contextlib
from typing import Any, Callable

import torch

from .program import Note


def repeats_among_indices(tensor: Any, indices: Any, values: Any = None, accumulate: bool = False, **_: Any) -> bool:
    given = [index for index in indices if index is not None and index.dtype not in (torch.bool, torch.uint8)]
    if accumulate or not given:
        return False
    places = torch.stack([index.reshape(-1) for index in torch.broadcast_tensors(*given)], 1)
    return len(places.unique(dim=0)) < len(places)


def repeats_along(tensor: Any, dim: int, index: Any, *_: Any, **options: Any) -> bool:
    return not options.get("reduce") and has_equal_neighbours(index, dim if index.dim() > 1 else 0)


def has_ties(tensor: Any, dim: Any = None, *_: Any, **options: Any) -> bool:
    if options.get("stable"):
        return False
    return has_equal_neighbours(tensor, dim) if isinstance(dim, int) else has_equal_neighbours(tensor.flatten(), 0)


def has_equal_neighbours(tensor: Any, dim: int) -> bool:
    return bool((tensor.sort(dim).values.diff(dim=dim) == 0).any())


def casts_out_of_range(tensor: Any, dtype: Any = None, **_: Any) -> bool:
    limits = torch.iinfo(dtype)
    return bool(tensor.is_floating_point() and not ((tensor > limits.min - 1) & (tensor < limits.max + 1)).all())


HAZARDS: dict[str, tuple[str, Callable[..., bool]]] = {
    "index_put": ("duplicate_indices", repeats_among_indices),
    "index_put_impl": ("duplicate_indices", repeats_among_indices),
    "scatter": ("duplicate_indices", repeats_along),
    "index_copy": ("duplicate_indices", repeats_along),
    "topk": ("ties", lambda tensor, k, dim=-1, *_: has_ties(tensor, dim)),
    "sort": ("ties", lambda tensor, dim=-1, *_, **options: has_ties(tensor, dim, **options)),
    "argmax": ("ties", has_ties),
    "argmin": ("ties", has_ties),
    "to_copy": ("undefined_cast", casts_out_of_range),
}


def probe(execute: Callable[[], None], note: Note) -> None:
    from torch.utils._python_dispatch import TorchDispatchMode

    noted = set()

    class Watcher(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            hazard, occurs = HAZARDS.get(operator.__name__.partition(".")[0].strip("_"), ("", bool))
            with contextlib.suppress(Exception):  # Not every overload or kind of tensor can be looked at.
                if hazard and hazard not in noted and occurs(*args, **(kwargs or {})):
                    noted.add(hazard)
                    note(hazard=hazard)
            return operator(*args, **(kwargs or {}))

    with Watcher():
        execute()
