"""Eager as the control of one call."""

from .basics import _Any, _tell
from .rounding import _Rounding


class _Reference:
    """What eager makes of a copy of the same call: on the same device or, to judge CUDA's eager, on the CPU."""

    on_cpu = strides = False

    def __init__(self, subject: _Any, args: _Any, kwargs: _Any) -> None:
        import torch

        self.call = self.copied((subject, args, kwargs))
        self.is_random = False
        self.error: _Any = None
        states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]
        try:
            self.result, self.inputs = self.eager(None)[:2]
        except Exception as error:
            self.error = error
        finally:
            for state, owner in zip(states, (torch, torch.cuda)):
                self.is_random = self.is_random or not torch.equal(state, owner.get_rng_state())
                owner.set_rng_state(state)

    @classmethod
    def of(cls, subject: _Any, args: _Any, kwargs: _Any) -> _Any:
        try:
            return cls(subject, args, kwargs)
        except Exception as error:
            _tell(not_compared=f"{type(error).__name__} in copying the call")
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

    def check(self, result: _Any, args: _Any, kwargs: _Any, run: _Any, mode: str, gradients: bool) -> None:
        import torch

        if self.error:
            raise AssertionError(f"eager raises {type(self.error).__name__}, but {mode} returns") from self.error
        if self.is_random:
            _tell(not_compared="the subject draws random numbers")
            return

        def precise() -> _Any:
            # Against unwritten memory, any difference would look like rounding.
            return self.eager(torch.float64)[0] if self.repeats() else None

        try:
            self.same_constants(result, self.result)
            self.same("output", result, self.result, precise)
        except AssertionError:
            if self.repeats():
                raise
            _tell(not_compared="eager itself gives another result each time")
            return
        _tell(compared=True)
        if self.is_seen_in_part(result):
            _tell(may_round=True)
        self.same("mutated input", (args, kwargs), self.inputs, lambda: self.eager(torch.float64)[1])
        if not gradients or not any(tensor.requires_grad for tensor in self.tensors(self.result)):
            return
        try:
            want = self.eager(None, gradients=True)[2]
        except RuntimeError:
            return
        call = self.copied(self.call)
        got = self.gradients(run(*call), *call)
        self.same("gradient", got, want, lambda: self.eager(torch.float64, gradients=True)[2])

    def repeats(self) -> bool:
        """In deterministic mode torch fills new memory with NaN, which shows up a result that was never written."""
        import warnings

        import torch

        switch = getattr(torch, "set_deterministic_debug_mode", lambda mode: None)
        before = getattr(torch, "get_deterministic_debug_mode", int)()
        switch("warn")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                again = self.eager(None)[0]
            self.same("output", again, self.result, lambda: self.result)
        except Exception as error:
            return not isinstance(error, AssertionError)
        finally:
            switch(before)
        return True

    @classmethod
    def is_seen_in_part(cls, value: _Any) -> bool:
        """It holds something of which not every bit is compared, such as a float, an object or a sparse tensor."""
        import torch

        if isinstance(value, (list, tuple, dict)):
            return any(map(cls.is_seen_in_part, value.values() if isinstance(value, dict) else value))
        if isinstance(value, torch.Tensor):
            return value.layout != torch.strided or getattr(value, "is_nested", False)
        return value is not None and type(value) not in (bool, int, str)

    @classmethod
    def constants(cls, value: _Any) -> _Any:
        if isinstance(value, (list, tuple, dict)):
            return [c for item in (value.values() if isinstance(value, dict) else value) for c in cls.constants(item)]
        if type(value) in (int, float):
            return [f"{value:.5g}" if isinstance(value, float) else str(value)]
        return [repr(value)] if value is None or type(value) in (bool, str) else []

    def same_constants(self, got: _Any, want: _Any) -> None:
        got, want = self.constants(got), self.constants(want)
        assert not got or got == want, f"the output differs from eager's: {', '.join(got)}, not {', '.join(want)}"

    def same(self, what: str, got: _Any, want: _Any, precise: _Any) -> None:
        import torch

        problem = f"the {what} differs from eager's"
        got, want = self.tensors(got), self.tensors(want)
        assert len(got) == len(want), f"{problem}: {len(got)} tensors, not {len(want)}"
        for index, (ours, theirs) in enumerate(zip(got, want)):
            if theirs.layout != torch.strided or theirs.device.type == "meta" or getattr(theirs, "is_nested", False):
                continue
            kinds = [f"{tensor.dtype}{list(tensor.shape)}" for tensor in (ours, theirs)]
            assert kinds[0] == kinds[1], f"{problem}: {kinds[0]}, not {kinds[1]}"
            steps = [[s for s, size in zip(t.stride(), t.shape) if size > 1] for t in (ours, theirs)]
            assert not self.strides or steps[0] == steps[1], f"{problem}: strides {steps[0]}, not {steps[1]}"
            if not (theirs.is_floating_point() or theirs.is_complex()):
                ours, theirs = ours.cpu(), theirs.cpu()
                assert torch.equal(ours, theirs), f"{problem} by {float(_Rounding.gaps(ours, theirs).max()):.3g}"
                continue
            rounding = _Rounding(ours, theirs)
            if rounding.difference:
                _tell(may_round=True)
            if not rounding.far.any():
                continue
            try:
                exact = self.tensors(precise())[index]
                is_rounding = rounding.allows(rounding.error(ours, exact), rounding.error(theirs, exact))
            except Exception:  # It does not run in float64.
                is_rounding = rounding.is_roughly_equal()
            assert is_rounding, f"{problem} by {rounding.difference:.3g}, which rounding does not explain"
