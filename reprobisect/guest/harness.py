"""Runs a program's subject in one mode, and compares that with eager.

This file is never imported: its text is pasted above a program. So it keeps to a few odd names, and imports late,
since the program may set variables before it imports torch.
"""

import typing as _typing

_Any = _typing.Any


class NotExercised(Exception):
    """The mode under test never ran, so there is no verdict."""


class _Cell:
    COMPARED_CALLS = 3
    CONVERTED_CALLS = 6

    def __init__(self, mode: str, compare: bool, as_reported: bool, against_cpu: bool) -> None:
        self.mode, self.compare, self.as_reported = mode, compare, as_reported
        _Reference.on_cpu = against_cpu
        self.calls, self.inside, self.ran = 0, False, False
        self.converted: _Any = {}

    def wraps(self, subject: _Any = None, *options: _Any, **named: _Any) -> _Any:
        import functools

        import torch

        if subject is None:
            return lambda later: self.wraps(later, *options, **named)
        if isinstance(subject, type):
            return subject
        own = named if self.as_reported else {}
        cell = self

        class InMode(torch.nn.Module):  # type: ignore[misc]
            def forward(self, *args: _Any, **kwargs: _Any) -> _Any:
                return cell.call(self._modules["subject"], args, kwargs, own)

            def __getattr__(self, name: str) -> _Any:
                return getattr(self.__dict__["_modules"]["subject"], name)

        if isinstance(subject, torch.nn.Module):
            module = InMode()
            module._modules["subject"] = subject
            return module
        return functools.wraps(subject)(lambda *args, **kwargs: self.call(subject, args, kwargs, own))

    def configures(self, *options: _Any, **named: _Any) -> _Any:
        return self.wraps

    def in_place(self, module: _Any) -> None:
        module.forward = self.wraps(module.forward)

    def traces(self, subject: _Any, example_inputs: _Any = None, *options: _Any, **named: _Any) -> _Any:
        keywords = named.get("example_kwarg_inputs")
        if example_inputs is not None or keywords:
            self.call(subject, self.as_tuple(example_inputs), keywords or {}, {})
        return self.wraps(subject)

    def exports(self, mod: _Any, args: _Any = (), kwargs: _Any = None, *options: _Any, **named: _Any) -> _Any:
        own = named if self.as_reported else {}
        self.call(mod, self.as_tuple(args), kwargs if isinstance(kwargs, dict) else {}, own)
        cell = self

        class Exported:
            def module(self, **options: _Any) -> _Any:
                return cell.wraps(mod, **own)

            def __getattr__(self, name: str) -> _Any:
                cell.finish()  # What follows is about the exported graph, which other modes do not have.
                raise SystemExit(0)

        return Exported()

    def finish(self) -> None:
        if not self.calls:
            raise NotExercised("the program never calls its subject")
        if not self.ran:
            raise NotExercised("torch.compile captured no graph")

    @staticmethod
    def as_tuple(inputs: _Any) -> _Any:
        return tuple(inputs) if isinstance(inputs, (tuple, list)) else () if inputs is None else (inputs,)

    def call(self, subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
        while type(subject).__name__ == "InMode":  # One site's result, handed to the next.
            subject = subject._modules["subject"]
        if self.inside:
            return subject(*args, **kwargs)
        self.calls += 1
        if self.calls == 1:
            print("[cell] entered", flush=True)
        self.inside = True
        try:
            reference = (
                _Reference.of(subject, args, kwargs) if self.compare and self.calls <= self.COMPARED_CALLS else None
            )
            result = self.run(subject, args, kwargs, own)
            if reference:
                reference.check(result, args, kwargs, lambda *call: self.run(call[0], call[1], call[2], own), self.mode)
            return result
        finally:
            self.inside = False

    def run(self, subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
        import torch

        # Exports and traces freeze what they read, by design, so they are made anew while that is affordable.
        key = (
            id(subject),
            getattr(subject, "training", None),
            str([t.shape for t in _Reference.tensors((args, kwargs))]),
        )
        if self.calls <= self.CONVERTED_CALLS or key not in self.converted:
            self.converted[key] = subject, getattr(self, "to_" + self.mode)(subject, args, kwargs, own)
        result = self.converted[key][1](*args, **kwargs)
        if any(tensor.is_cuda for tensor in _Reference.tensors((result, args))):
            torch.cuda.synchronize()
        if not self.ran and (self.mode != "compile" or torch._dynamo.utils.counters["stats"]["unique_graphs"]):
            self.ran = True
            print("[cell] ran", flush=True)
        return result

    def to_eager(self, subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
        return subject

    def to_compile(self, subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
        import torch

        if not hasattr(torch, "compile"):
            raise NotExercised("torch.compile needs torch 2.0")
        try:
            return torch.compile(subject, **own)
        except RuntimeError as error:  # Nothing is compiled yet: it refuses this Python.
            raise NotExercised(str(error)) from None

    def to_script(self, subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
        import inspect

        import torch

        is_written = inspect.isfunction(subject) and subject.__name__ not in ("<lambda>", "_statements")
        if is_written or isinstance(subject, torch.nn.Module):
            return (getattr(torch.jit, "script", None) or torch.jit._script.script)(subject)
        trace = getattr(torch.jit, "trace", None) or torch.jit._trace.trace
        return self.over_tensors(subject, args, kwargs, lambda module, inputs: trace(module, inputs, check_trace=False))

    def to_export(self, subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
        import torch

        if not hasattr(getattr(torch, "export", None), "export"):
            raise NotExercised("torch.export needs torch 2.1")
        if isinstance(subject, torch.nn.Module):
            exported = torch.export.export(subject, *_Reference.copied((args, kwargs)), **own)
            return exported.module()
        return self.over_tensors(
            subject, args, kwargs, lambda module, inputs: torch.export.export(module, inputs).module()
        )

    def to_tensorrt(self, subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
        import torch

        try:
            import torch_tensorrt
        except Exception as error:  # Missing TensorRT libraries raise a plain Exception.
            raise NotExercised(f"Torch-TensorRT does not import: {error}") from None
        release = tuple(int(part) for part in torch_tensorrt.__version__.split(".")[:2])

        def convert(module: _Any, inputs: _Any) -> _Any:
            if release < (2, 0):
                module, options = torch.jit.trace(module, inputs), {"ir": "ts", "truncate_long_and_double": True}
            else:
                truncate = "truncate_double" if release >= (2, 4) else "truncate_long_and_double"
                options = {"ir": "dynamo", "pass_through_build_failures": True, truncate: True}
            # By default a graph of fewer than five operators silently stays in PyTorch.
            return _require_engine(torch_tensorrt.compile(module, inputs=list(inputs), min_block_size=1, **options))

        return self.over_tensors(subject, args, kwargs, convert)

    @staticmethod
    def over_tensors(subject: _Any, args: _Any, kwargs: _Any, convert: _Any) -> _Any:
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


class _Reference:
    """What eager makes of a copy of the same call: on the same device or, to judge CUDA's eager, on the CPU."""

    on_cpu = False

    def __init__(self, subject: _Any, args: _Any, kwargs: _Any) -> None:
        import torch

        self.call = self.copied((subject, args, kwargs))
        self.is_random = False
        states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]
        try:
            self.result, self.inputs = self.eager(None)[:2]
        finally:
            for state, owner in zip(states, (torch, torch.cuda)):
                self.is_random = self.is_random or not torch.equal(state, owner.get_rng_state())
                owner.set_rng_state(state)

    @classmethod
    def of(cls, subject: _Any, args: _Any, kwargs: _Any) -> _Any:
        try:
            return cls(subject, args, kwargs)
        except Exception as error:
            print(f"[cell] not compared: {type(error).__name__} in the reference", flush=True)
            return None

    @classmethod
    def mapped(cls, value: _Any, change: _Any) -> _Any:
        import torch

        if isinstance(value, torch.Tensor):
            return change(value)
        if type(value) in (list, tuple):
            return type(value)([cls.mapped(item, change) for item in value])
        return {key: cls.mapped(item, change) for key, item in value.items()} if type(value) is dict else value

    @classmethod
    def tensors(cls, value: _Any) -> _Any:
        import torch

        if isinstance(value, (list, tuple, dict)):
            return [t for item in (value.values() if isinstance(value, dict) else value) for t in cls.tensors(item)]
        return [value] if isinstance(value, torch.Tensor) else []

    @classmethod
    def copied(cls, value: _Any) -> _Any:
        """Strides and shared storage survive, since bugs hide in both."""
        import copy

        memo: _Any = {}
        cut = [(tensor, tensor.detach()) for tensor in cls.tensors(value) if not tensor.is_leaf]
        for tensor, leaf in cut:
            memo[id(tensor)] = copy.deepcopy(leaf, memo).requires_grad_().clone()
        return copy.deepcopy(value, memo)

    def eager(self, dtype: _Any, gradients: bool = False) -> _Any:
        import contextlib

        import torch

        def moved(value: _Any) -> _Any:
            if isinstance(value, torch.nn.Module):
                return (value.cpu() if self.on_cpu else value).to(dtype=dtype)
            changed = value.cpu() if self.on_cpu else value
            return changed.to(dtype) if dtype and changed.is_floating_point() else changed

        subject, args, kwargs = self.copied(self.call)
        for owner in (subject, getattr(subject, "__self__", None), *args):
            if isinstance(owner, torch.nn.Module):
                moved(owner)
        args, kwargs = self.mapped((args, kwargs), moved)
        is_scoped = self.on_cpu and hasattr(torch, "set_default_device")
        with torch.device("cpu") if is_scoped else contextlib.nullcontext():
            result = subject(*args, **kwargs)
        return result, (args, kwargs), self.gradients(result, subject, args, kwargs) if gradients else []

    def gradients(self, result: _Any, subject: _Any, args: _Any, kwargs: _Any) -> _Any:
        import torch

        weights = list(subject.parameters()) if isinstance(subject, torch.nn.Module) else []
        inputs = [tensor for tensor in (*self.tensors((args, kwargs)), *weights) if tensor.requires_grad]
        outputs = [tensor for tensor in self.tensors(result) if tensor.requires_grad]
        if not inputs or not outputs:
            return []
        # Not all ones: the gradient of a softmax's sum is zero, and would hide an error.
        seeds = [torch.arange(1, t.numel() + 1).float().cos().reshape(t.shape).to(t.device, t.dtype) for t in outputs]
        found = torch.autograd.grad(outputs, inputs, seeds, allow_unused=True)
        return [torch.zeros_like(tensor) if gradient is None else gradient for tensor, gradient in zip(inputs, found)]

    def check(self, result: _Any, args: _Any, kwargs: _Any, run: _Any, mode: str) -> None:
        import torch

        if self.is_random:
            print("[cell] not compared: the subject draws random numbers", flush=True)
            return
        self.same("output", result, self.result, lambda: self.eager(torch.float64)[0])
        self.same("mutated input", (args, kwargs), self.inputs, lambda: self.eager(torch.float64)[1])
        if mode == "tensorrt" or not any(tensor.requires_grad for tensor in self.tensors(self.result)):
            return
        try:
            want = self.eager(None, gradients=True)[2]
        except RuntimeError:
            return
        call = self.copied(self.call)
        got = self.gradients(run(*call), *call)
        self.same("gradient", got, want, lambda: self.eager(torch.float64, gradients=True)[2])

    def same(self, what: str, got: _Any, want: _Any, precise: _Any) -> None:
        import torch

        def gap(first: _Any, second: _Any) -> float:
            first, second = first.detach().cpu(), second.detach().cpu()
            differs = (first != second) & ((first == first) | (second == second))
            wide = torch.complex128 if first.is_complex() else torch.float64
            gaps = (first[differs].to(wide) - second[differs].to(wide)).abs()
            return float("inf") if (gaps != gaps).any() else float(gaps.max()) if gaps.numel() else 0.0

        problem = f"the {what} differs from eager's"
        if type(want) in (bool, int, str):
            assert got == want, f"{problem}: {got!r}, not {want!r}"
        got, want = self.tensors(got), self.tensors(want)
        assert len(got) == len(want), f"{problem}: {len(got)} tensors, not {len(want)}"
        for index, (ours, theirs) in enumerate(zip(got, want)):
            if theirs.layout != torch.strided or theirs.device.type == "meta" or getattr(theirs, "is_nested", False):
                continue
            kinds = [f"{tensor.dtype}{list(tensor.shape)}" for tensor in (ours, theirs)]
            assert kinds[0] == kinds[1], f"{problem}: {kinds[0]}, not {kinds[1]}"
            difference, noise = gap(ours, theirs), 0.0
            if difference and (theirs.is_floating_point() or theirs.is_complex()):
                finite = theirs.detach()[torch.isfinite(theirs)].abs()
                noise = torch.finfo(theirs.dtype).eps ** (2 / 3) * (float(finite.max()) if finite.numel() else 0)
                if difference > noise:
                    # Rounding is no bug: allow ten times eager's own error against float64.
                    try:
                        noise += min(10 * gap(theirs, self.tensors(precise())[index]), 1e30)
                    except Exception:
                        noise *= 4
            assert difference <= noise, f"{problem} by {difference:.3g}, where rounding explains {noise:.3g}"


def _require_engine(result: _Any = None) -> _Any:
    """Torch-TensorRT falls back to PyTorch in silence, and then a pass says nothing about it."""
    import gc

    parts = list(result.modules()) if hasattr(result, "modules") else gc.get_objects()
    has_engine = any(type(part).__name__ in ("TorchTensorRTModule", "PythonTorchTensorRTModule") for part in parts)
    if not has_engine and "tensorrt::execute_engine" not in str(getattr(result, "graph", "")):
        raise NotExercised("Torch-TensorRT built no engine")
    return result
