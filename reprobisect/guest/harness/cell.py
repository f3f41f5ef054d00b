"""Runs a program's subject in one mode, and compares each call with eager."""

from .basics import NotExercised, _Any, _api_has_gone, _tell
from .reference import _Reference


class _Cell:
    COMPARED_CALLS = 3
    CONVERTED_CALLS = 6

    def __init__(self, mode: str, convert: _Any, has_run: _Any = lambda: True, **options: bool) -> None:
        self.mode, self.convert, self.has_run = mode, convert, has_run
        self.compare, self.as_reported = options.get("compare"), options.get("as_reported")
        self.gradients = options.get("gradients", True)
        _Reference.on_cpu, _Reference.strides = options.get("against_cpu", False), options.get("strides", False)
        self.calls, self.inside, self.ran = 0, False, False
        self.converted: _Any = {}
        self.mismatch: _Any = None
        self.shared_error: _Any = None

    def __enter__(self) -> _Any:
        return self

    def __exit__(self, kind: _Any, error: _Any, trace: _Any) -> bool:
        if self.mismatch is not None and error is not self.mismatch:
            raise self.mismatch  # The program has caught it.
        has_ended = error is None or error is self.shared_error or (kind is SystemExit and not error.code)
        if has_ended and __name__ == "__main__" and not self.ran:
            raise NotExercised(
                f"{self.mode} captured no graph" if self.calls else "the program never calls its subject"
            )
        return error is not None and error is self.shared_error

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
        return self.wraps(None, **dict(zip(["backend"], options)))

    def in_place(self, module: _Any, **named: _Any) -> None:
        module.forward = self.wraps(module.forward, **named)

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
                raise SystemExit(0)  # What follows is about the exported graph, which other modes do not have.

        return Exported()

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
            _tell(entered=True)
        elif self.calls == self.COMPARED_CALLS + 1:
            _tell(may_round=True)
        self.inside = True
        try:
            is_compared = self.compare and self.calls <= self.COMPARED_CALLS
            return self.beside(
                _Reference.of(subject, args, kwargs) if is_compared else None, subject, args, kwargs, own
            )
        finally:
            self.inside = False

    def beside(self, reference: _Any, subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
        try:
            result = self.run(subject, args, kwargs, own)
        except Exception as error:
            is_refusal = isinstance(error, NotExercised) or type(error).__module__.startswith("torch.jit.frontend")
            if reference and reference.error and not is_refusal and not _api_has_gone(reference.error):
                self.shared_error, self.ran = error, True
                _tell(compared=True, ran=True, both_raise=True)
            elif reference and not reference.error:
                _tell(only_mode_raises=True)
            raise
        try:
            if reference:
                reference.check(result, args, kwargs, lambda *call: self.run(*(*call, own)), self.mode, self.gradients)
        except AssertionError as mismatch:
            self.mismatch = self.mismatch or mismatch
            _tell(differs=True)
            raise
        return result

    def run(self, subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
        import torch

        # Exports and traces freeze what they read, by design, so they are made anew while that is affordable.
        key = (
            id(subject),
            getattr(subject, "training", None),
            str([t.shape for t in _Reference.tensors((args, kwargs))]),
        )
        if self.calls <= self.CONVERTED_CALLS or key not in self.converted:
            self.converted[key] = subject, self.convert(subject, args, kwargs, own)
        result = self.converted[key][1](*args, **kwargs)
        if any(tensor.is_cuda for tensor in _Reference.tensors((result, args))):
            torch.cuda.synchronize()
        if not self.ran and self.has_run():
            self.ran = True
            _tell(ran=True)
        return result
