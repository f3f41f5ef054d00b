"""A program's calls into torch, as it wrote them: seeing each, naming it, and writing it as source."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterable, Iterator

import torch

from .literals import Unwritable, write, write_arguments

_OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "div": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "matmul": "@", "and": "&", "or": "|", "xor": "^",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip
_ATEN_NAMES = {"truediv": "div", "floordiv": "floor_divide"}


class TorchCall:
    def __init__(self, function: Any, args: Any, kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self.reads = list({id(tensor): tensor for tensor in tensors_in((args, kwargs))}.values())

    def run(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    @property
    def _name(self) -> str:
        name = torch.overrides.resolve_name(self.function) or getattr(self.function, "__name__", "?")
        return str(name).replace(".__get__", "")

    @property
    def is_of_autograd(self) -> bool:
        """It computes gradients, or fetches one."""
        return self._name.rpartition(".")[2] in ("grad", "backward")

    @property
    def operator(self) -> str:
        """By its name in ATen where it has one, since maintainers search for that."""
        full = self._name
        if full.startswith("aten."):
            return ".".join(full.split(".")[:2])
        name = full.rpartition(".")[2]
        if name in ("__getitem__", "__setitem__"):
            return f"aten.{_name_of_indexing(*self.args[1:])}"
        guesses = [name, "_".join(full.split(".")[-2:])]
        if name.startswith("__"):
            bare = name.strip("_")
            guesses = [bare, bare[1:] + "_"] if bare.startswith("i") else [bare, bare[1:]]
        known = (_ATEN_NAMES.get(guess, guess) for guess in reversed(guesses) if guess)
        return next(
            (f"aten.{guess}" for guess in known if guess.isidentifier() and hasattr(torch.ops.aten, guess)), full
        )


def _name_of_indexing(index: Any, *written: Any) -> str:
    parts = index if isinstance(index, tuple) else (index,)
    if any(isinstance(part, (torch.Tensor, list)) for part in parts):
        return "index_put_" if written else "index"
    if written:
        return "copy_" if isinstance(written[0], torch.Tensor) else "fill_"
    if any(isinstance(part, int) for part in parts):
        return "select"
    return "unsqueeze" if None in parts else "slice"


def watching(look: Callable[[TorchCall], Any]) -> Any:
    """A context in which `look` gets each call, runs it, and gives its result. Calls within a call are not seen."""

    class Watcher(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            return look(TorchCall(function, args, kwargs or {}))

    return Watcher()


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple, dict)):
        return [
            tensor for item in (value.values() if isinstance(value, dict) else value) for tensor in tensors_in(item)
        ]
    return [value] if isinstance(value, torch.Tensor) else []


def contexts_now() -> list[str]:
    """The source of the `with` items that change what a call does."""
    found = ["torch.enable_grad()" if torch.is_grad_enabled() else "torch.no_grad()"]
    if torch.is_autocast_cpu_enabled():
        found.append(f'torch.autocast("cpu", {torch.get_autocast_cpu_dtype()})')
    if torch.is_autocast_enabled():
        found.append(f'torch.autocast("cuda", {torch.get_autocast_gpu_dtype()})')
    return found


@contextlib.contextmanager
def entered(contexts: Iterable[str]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for context in contexts:
            stack.enter_context(eval(context, {"torch": torch}))
        yield


def random_state() -> list[int]:
    states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]
    return [hash(bytes(state.tolist())) for state in states]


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
