"""A probe that notes where C++ turns a symbolic size into a constant. The error for that only comes much later."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any, Callable

from .. import native
from ..program import Note

ASKED_BY_CPP = ("int_", "bool_", "guard_", "expect_")
MOST_PYTHON_CALLS = 16
"""When C++ asks a fake tensor for its sizes, some Python functions lie between that and the guard."""


def probe(execute: Callable[[], None], note: Note) -> None:
    with contextlib.suppress(ImportError):
        from torch.fx.experimental.sym_node import SymNode

        for name in [name for name in vars(SymNode) if name.startswith(ASKED_BY_CPP) and native.helper]:
            setattr(SymNode, name, watched(getattr(SymNode, name), note))
    execute()


def watched(method: Callable[..., Any], note: Note) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(node: Any, *arguments: Any, **options: Any) -> Any:
        before = constants(node.shape_env)
        answer = method(node, *arguments, **options)
        for symbol in constants(node.shape_env) - before:
            sources = node.shape_env.var_to_sources.get(symbol, ())
            names = [source.name() if callable(source.name) else source.name for source in sources]
            dimensions = getattr(node.shape_env, "source_name_to_debug_name", {})
            names += [f" {dimensions[name]} " for name in names if name in dimensions]
            stacks = [os.fsdecode(native.helper.stack_outside(calls)) for calls in range(1, MOST_PYTHON_CALLS)]
            note(specialized=names, stacks=stacks)
        return answer

    return call


def constants(shapes: Any) -> set[Any]:
    return {symbol for symbol, value in getattr(shapes, "replacements", {}).items() if value.is_number}
