"""A probe that writes down the torch calls of the subject's first call, through every module and library above them."""

from __future__ import annotations

import sys
from typing import Any, Callable

import torch

from .literals import Unwritable, write, write_arguments, write_tensor
from .program import Note
from .sites import stand_in

MOST_CALLS = 2000
_OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "div": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "and": "&", "or": "|", "xor": "^",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip


def probe(execute: Callable[[], None], note: Note) -> None:
    def record(subject: Any, args: Any, kwargs: Any, dynamic_shapes: Any = None) -> None:
        recorder = make_recorder(note)
        with recorder:
            result = subject(*args, **kwargs)
        note(name=getattr(subject, "__name__", "forward"), returns=[recorder.number(t) for t in tensors_in(result)])
        raise SystemExit(0)

    stand_in(record)
    execute()


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple, dict)):
        return [
            tensor for item in (value.values() if isinstance(value, dict) else value) for tensor in tensors_in(item)
        ]
    return [value] if isinstance(value, torch.Tensor) else []


def make_recorder(note: Note) -> Any:
    class Recorder(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.tensors: list[Any] = []  # Held, so that no id is used twice.
            self.numbers: dict[int, int] = {}
            self.calls = 0

        def number(self, tensor: Any) -> int:
            if id(tensor) not in self.numbers:
                self.numbers[id(tensor)] = len(self.tensors)
                self.tensors.append(tensor)
                note(tensor=self.numbers[id(tensor)], made=write_tensor(tensor, exact=False))
            return self.numbers[id(tensor)]

        def placeholder(self, value: Any) -> str:
            if not isinstance(value, torch.Tensor):
                raise Unwritable
            return f"_t{self.number(value)}_"

        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs = kwargs or {}
            read = tensors_in((args, kwargs))
            for tensor in read:
                note(tensor=self.number(tensor), name=variable_name(tensor))
            versions, state = [version(tensor) for tensor in self.tensors], torch.get_rng_state()
            result = function(*args, **kwargs)
            changed = [number for number, before in enumerate(versions) if version(self.tensors[number]) != before]
            made = [tensor for tensor in tensors_in(result) if id(tensor) not in self.numbers]
            is_branch = isinstance(result, bool) and getattr(function, "__name__", "") in ("item", "__bool__")
            if made or changed or is_branch:
                self.calls += 1
                if self.calls > MOST_CALLS:
                    raise Unwritable
                note(
                    code=write_call(function, args, kwargs, self.placeholder),
                    reads=[self.number(tensor) for tensor in read],
                    makes=[self.number(tensor) for tensor in made],
                    unpacks=[self.number(t) if isinstance(t, torch.Tensor) else None for t in result]
                    if isinstance(result, (list, tuple))
                    else None,
                    changes=changed,
                    branches=is_branch,
                    random=not torch.equal(state, torch.get_rng_state()),
                )
            return result

    return Recorder()


def version(tensor: Any) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def variable_name(tensor: Any) -> str | None:
    """What the nearest code outside torch calls it."""
    frame: Any = sys._getframe(2)
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "torch":
        frame = frame.f_back
    return next((name for name, value in frame.f_locals.items() if value is tensor), None) if frame else None


def write_call(function: Any, args: Any, kwargs: Any, placeholder: Callable[[Any], str]) -> str:
    name = torch.overrides.resolve_name(function)
    if name is None:
        raise Unwritable
    if not name.startswith("torch.Tensor."):
        name = (
            "torch.ops." + name if name.startswith(("aten.", "prims.")) else name.replace("torch.functional.", "torch.")
        )
        return f"{name}({write_arguments(args, kwargs, placeholder)})"
    method, owner = name[len("torch.Tensor.") :], write(args[0], placeholder)
    if method == "__bool__":
        return owner
    if method.endswith(".__get__"):
        return f"{owner}.{method.partition('.')[0]}"
    if method in ("__getitem__", "__setitem__"):
        indices = args[1] if isinstance(args[1], tuple) and args[1] else (args[1],)
        item = f"{owner}[{', '.join(write_index(index, placeholder) for index in indices)}]"
        return item if method == "__getitem__" else f"{item} = {write(args[2], placeholder)}"
    bare = method.strip("_") if method.startswith("__") or method in _OPERATORS else ""
    if len(args) == 2 and not kwargs and bare:
        other = write(args[1], placeholder)
        if bare in _OPERATORS:
            return f"{owner} {_OPERATORS[bare]} {other}"
        if bare[1:] in _OPERATORS:
            return (
                f"({other}) {_OPERATORS[bare[1:]]} {owner}"
                if bare[0] == "r"
                else f"{owner} {_OPERATORS[bare[1:]]}= {other}"
            )
    return f"{owner}.{method}({write_arguments(args[1:], kwargs, placeholder)})"


def write_index(index: Any, placeholder: Callable[[Any], str]) -> str:
    if not isinstance(index, slice):
        return write(index, placeholder)
    start, stop, step = (
        "" if part is None else write(part, placeholder) for part in (index.start, index.stop, index.step)
    )
    return f"{start}:{stop}" + (f":{step}" if step else "")
