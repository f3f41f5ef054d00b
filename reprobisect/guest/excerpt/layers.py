"""The arguments that make one of torch's own layers again."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any, Iterator

import torch

from ..literals import Unwritable, write

CONTAINERS = (torch.nn.Sequential, torch.nn.ModuleList, torch.nn.ModuleDict)


def torch_base(module: Any) -> Any:
    return next(kind for kind in type(module).__mro__ if getattr(torch.nn, kind.__name__, None) is kind)


def construction(module: Any) -> tuple[str, Any]:
    """The arguments for its base in `torch.nn`, and what they make. That has the same weights' shapes."""
    base = torch_base(module)
    if base in (torch.nn.Module, *CONTAINERS):
        return "", base()
    for arguments in _guesses(module, base):
        with contextlib.suppress(Exception):
            made = eval(f"base({arguments})", {"base": base, "torch": torch})
            weights = module.state_dict()
            if all(weights[name].shape == weight.shape for name, weight in made.state_dict().items()):
                return arguments, made
    raise Unwritable


def _guesses(module: Any, base: Any) -> Iterator[str]:
    def refuse(value: Any) -> str:
        raise Unwritable

    given = []
    with contextlib.suppress(Unwritable):
        for name, parameter in list(inspect.signature(base.__init__).parameters.items())[1:]:
            value = getattr(module, name, parameter.default)
            value = value is not None and value is not False if name == "bias" else value
            if value != parameter.default:
                given.append(f"{name}=" * (parameter.default is not parameter.empty) + write(value, refuse))
        if given or not base.extra_repr(module):
            yield ", ".join(given)
    yield base.extra_repr(module)
