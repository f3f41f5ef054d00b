"""A probe that writes each module and function inside the subject as source that needs torch alone.

The list of torch calls loses a failure that lies in the Python around them: a branch, a builtin, a type annotation.
"""

from __future__ import annotations

import collections
import contextlib
import inspect
import sys
from typing import Any, Callable, NamedTuple

import torch

from ..program import Note
from ..sites import stand_in
from .source import is_foreign, unwrapped
from .writer import Writer

CALLS_OF_A_FUNCTION = 3
MOST_CHARACTERS = 60_000


class Call(NamedTuple):
    callee: Any
    args: Any
    """None for a subject that the program never calls."""
    kwargs: Any
    grad: bool = True


def probe(execute: Callable[[], None], note: Note) -> None:
    wrapped: list[Any] = []
    calls: list[Call] = []
    ran: dict[str, set[int]] = collections.defaultdict(set)
    dynamic: dict[int, str] = {}

    def record(subject: Any, args: Any, kwargs: Any, dynamic_shapes: Any = None) -> None:
        with contextlib.suppress(Exception):
            given = inspect.signature(subject.forward).bind(*args, **kwargs).arguments
            dynamic.update(dynamic_sizes(dict(given), dynamic_shapes))
        sys.settrace(tracer(calls, ran))
        try:
            subject(*args, **kwargs)
        finally:
            sys.settrace(None)
        raise SystemExit(0)

    stand_in(record, wrapped.append)
    try:
        execute()
    finally:
        for call in calls or [Call(part, None, {}) for subject in wrapped for part in parts_of(subject)]:
            for is_whole in (False, True) if ran else (True,):
                with contextlib.suppress(Exception):  # Not every value and function can be written.
                    note(**described(call, Writer(ran, is_whole), dynamic))


def parts_of(subject: Any) -> list[Any]:
    if not isinstance(subject, torch.nn.Module):
        return [subject]
    return list({type(part): part for part in subject.modules() if is_foreign(part.forward)}.values())


def tracer(calls: list[Call], ran: dict[str, set[int]]) -> Any:
    visits: collections.Counter[Any] = collections.Counter()

    def on_line(frame: Any, event: str, argument: Any) -> Any:
        ran[frame.f_code.co_filename].add(frame.f_lineno)
        return on_line

    def on_call(frame: Any, event: str, argument: Any) -> Any:
        if not is_foreign(frame.f_globals.get("__name__") or "builtins"):
            return None
        visits[frame.f_code] += 1
        if visits[frame.f_code] <= CALLS_OF_A_FUNCTION:
            with contextlib.suppress(Exception):
                calls.extend(filter(None, [call_in(frame)]))
        return on_line

    return on_call


def call_in(frame: Any) -> Call | None:
    """Only of a module's `forward`, or of a plain function that takes a tensor."""
    name, given = frame.f_code.co_name, dict(frame.f_locals)
    is_forward = name == "forward" and isinstance(given.get("self"), torch.nn.Module)
    callee = given["self"] if is_forward else frame.f_globals.get(name)
    function = unwrapped(type(callee).forward if is_forward else callee)
    if function.__code__ is not frame.f_code or not any(isinstance(value, torch.Tensor) for value in given.values()):
        return None
    args, kwargs = [], {}
    for parameter in list(inspect.signature(function).parameters.values())[is_forward:]:
        value = given[parameter.name]
        if parameter.kind is parameter.VAR_POSITIONAL:
            args += value
        elif parameter.kind is parameter.VAR_KEYWORD:
            kwargs.update(value)
        elif parameter.default is parameter.empty and parameter.kind is not parameter.KEYWORD_ONLY:
            args.append(value)
        elif value is not parameter.default:
            kwargs[parameter.name] = value
    return Call(callee, args, kwargs, torch.is_grad_enabled())


def dynamic_sizes(value: Any, marks: Any) -> dict[int, str]:
    """For each size that the export was told may vary, the source of its `Dim`."""
    if isinstance(value, torch.Tensor):
        pairs = marks.items() if isinstance(marks, dict) else enumerate(marks or ())
        return {int(value.shape[dim]): written_dim(mark) for dim, mark in pairs if mark and not isinstance(mark, int)}
    if isinstance(marks, dict):
        inner = [(value[key], mark) for key, mark in marks.items()]
    else:
        inner = list(zip(value.values() if isinstance(value, dict) else value, marks)) if marks else []
    return {size: code for pair in inner for size, code in dynamic_sizes(*pair).items()}


def written_dim(mark: Any) -> str:
    if hasattr(mark, "root"):
        return mark.__name__.replace(mark.root.__name__, written_dim(mark.root))  # type: ignore[no-any-return]
    if not hasattr(mark, "__name__"):
        return f"torch.export.Dim.{getattr(mark, 'type', mark).name}"
    bounds = [f", {name}={getattr(mark, name)}" for name in ("min", "max") if type(getattr(mark, name)) is int]
    return f"torch.export.Dim({mark.__name__!r}{''.join(bounds)})"


def described(call: Call, writer: Writer, dynamic: dict[int, str]) -> dict[str, Any]:
    is_module = isinstance(call.callee, torch.nn.Module)
    values = [call.callee, *(call.args or ()), *call.kwargs.values()]
    definitions, (subject, *arguments) = writer.program_for(values, MOST_CHARACTERS)
    code = unwrapped(type(call.callee).forward if is_module else call.callee).__code__

    def marks(value: Any) -> str:
        sizes = enumerate(value.shape) if isinstance(value, torch.Tensor) else ()
        found = ", ".join(f"{dim}: {dynamic[size]}" for dim, size in sizes if size in dynamic)
        return "{" + found + "}" if found else "None"

    return {
        "definitions": definitions,
        "subject": subject + ".eval()" * (is_module and not call.callee.training),
        "is_module": is_module,
        "is_called": call.args is not None,
        "arguments": arguments,
        "keywords": list(call.kwargs),
        "dynamic_shapes": [marks(value) for value in values[1:]] if dynamic else [],
        "grad": call.grad,
        "file": code.co_filename,
        "lines": [code.co_firstlineno, code.co_firstlineno + len(inspect.getsourcelines(code)[0])],
    }
