"""Stand-ins for compile, script, trace and export, which hand the subject and its first call to a probe."""

from __future__ import annotations

import builtins
from typing import Any, Callable

import torch

Record = Callable[..., None]
"""Takes the subject, its arguments and keywords, and perhaps their `dynamic_shapes`. It ends the program."""


def stand_in(record: Record, on_wrap: Callable[[Any], None] = lambda subject: None) -> None:
    def wraps(subject: Any = None, *options: Any, **named: Any) -> Any:
        if subject is None:
            return wraps
        on_wrap(subject)
        if not isinstance(subject, torch.nn.Module):
            return lambda *args, **kwargs: record(subject, args, kwargs)

        class Watched:
            def __call__(self, *args: Any, **kwargs: Any) -> None:
                record(subject, args, kwargs)

            def __getattr__(self, name: str) -> Any:
                return getattr(subject, name)

        return Watched()

    def traces(subject: Any, example_inputs: Any = (), *options: Any, **named: Any) -> None:
        record(subject, as_arguments(named.get("args", example_inputs)), named.get("example_kwarg_inputs") or {})

    def exports(mod: Any, args: Any = (), kwargs: Any = None, *options: Any, **named: Any) -> None:
        record(mod, as_arguments(args), kwargs if isinstance(kwargs, dict) else {}, named.get("dynamic_shapes"))

    def in_place(module: Any, **named: Any) -> None:
        module.forward = wraps(module.forward)

    sites = {
        "wraps": wraps,
        "configures": lambda *a, **k: wraps,
        "traces": traces,
        "exports": exports,
        "in_place": in_place,
    }
    for form, function in sites.items():
        setattr(builtins, "_site_" + form, function)


def as_arguments(inputs: Any) -> Any:
    return inputs if isinstance(inputs, (tuple, list)) else [inputs]
