"""Each `_to_<mode>` gives the callable that runs a subject in that mode."""

from .basics import NotExercised, _Any
from .reference import _Reference


def _to_eager(subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
    return subject


def _to_compile(subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
    import torch

    if not hasattr(torch, "compile"):
        raise NotExercised("torch.compile needs torch 2.0")
    try:
        return torch.compile(subject, **own)
    except RuntimeError as error:  # Nothing is compiled yet: it refuses this Python.
        raise NotExercised(str(error)) from None


def _captured_a_graph() -> bool:
    import torch

    return bool(torch._dynamo.utils.counters["stats"]["unique_graphs"])


def _to_script(subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
    import inspect

    import torch

    is_written = inspect.isfunction(subject) and subject.__name__ not in ("<lambda>", "_statements")
    if is_written or isinstance(subject, torch.nn.Module):
        return (getattr(torch.jit, "script", None) or torch.jit._script.script)(subject)
    trace = getattr(torch.jit, "trace", None) or torch.jit._trace.trace
    return _over_tensors(subject, args, kwargs, lambda module, inputs: trace(module, inputs, check_trace=False))


def _to_export(subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
    import torch

    if not hasattr(getattr(torch, "export", None), "export"):
        raise NotExercised("torch.export needs torch 2.1")
    if isinstance(subject, torch.nn.Module):
        exported = torch.export.export(subject, *_Reference.copied((args, kwargs)), **own)
        return exported.module()
    return _over_tensors(subject, args, kwargs, lambda module, inputs: torch.export.export(module, inputs).module())


def _over_tensors(subject: _Any, args: _Any, kwargs: _Any, convert: _Any) -> _Any:
    """Convert a module that takes only the call's tensors, and holds its other arguments."""
    import torch

    class Call(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            held = [subject, getattr(subject, "__self__", None), *args, *kwargs.values()]
            self.held = torch.nn.ModuleList(value for value in held if isinstance(value, torch.nn.Module))

        def forward(self, *tensors: _Any) -> _Any:
            given = iter(tensors)
            positional, named = _Reference.mapped((args, kwargs), lambda tensor: next(given))
            return subject(*positional, **named)

    converted = convert(Call(), tuple(_Reference.copied(_Reference.tensors((args, kwargs)))))
    return lambda *args, **kwargs: converted(*_Reference.tensors((args, kwargs)))
