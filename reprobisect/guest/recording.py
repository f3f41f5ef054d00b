"""One call of a model as a list of steps, each with its inputs as it found them, so that any of them can run alone."""

from __future__ import annotations

import collections
import keyword
import sys
from typing import Any, Callable, Iterable, NamedTuple, Sequence

import torch

from .literals import SPELLED_ELEMENTS, Unwritable, write_tensor
from .places import Place
from .snapshots import Saved, is_plain
from .torch_calls import TorchCall, contexts_now, random_state, tensors_in, write_call

MOST_STEPS = 4000
MOST_BYTES = 1_500_000_000


class Step(NamedTuple):
    code: str
    """A statement, in which tensor 3 is called `_t3_`."""
    operator: str
    place: Place
    reads: dict[int, Saved]
    makes: list[int]
    changes: list[int]
    random: bool
    branches: bool
    """It gives Python a truth value, on which the model most likely branches."""


class Recorder:
    """Raises Unwritable for a call that has no source, and past its limits."""

    def __init__(self, here: Callable[[], Place] = Place) -> None:
        self.steps: list[Step] = []
        self._here = here
        self._grad_mode = contexts_now()[0]
        self._tensors: list[Any] = []  # Held, so that no id is used twice.
        self._numbers: dict[int, int] = {}
        self._names: dict[int, str | None] = {}
        self._sharing: dict[int, set[int]] = collections.defaultdict(set)
        self._copies: dict[int, int] = {}

    def look(self, call: TorchCall) -> Any:
        reads, state = self._inputs_of(call), random_state()
        result = call.run()
        changed = [saved for saved in reads.values() if not saved.is_like(Saved(saved.tensor))]
        if not changed and _is_meant_to_write(call, result):
            changed = list(reads.values())[:1]
        makes = [self._number(tensor) for tensor in tensors_in(result) if id(tensor) not in self._numbers]
        changes = sorted({number for saved in changed for number in self._sharing[saved.address]})
        branches = isinstance(result, bool) and getattr(call.function, "__name__", "") in ("item", "__bool__")
        if makes or changes or branches:
            code = self._statement(call, result, makes, branches)
            self._add(Step(code, call.operator, self._here(), reads, makes, changes, state != random_state(), branches))
        return result

    def add_without_running(self, call: TorchCall) -> None:
        reads = self._inputs_of(call)
        self._add(
            Step(self._statement(call, None, [], False), call.operator, self._here(), reads, [], [], False, False)
        )

    def _inputs_of(self, call: TorchCall) -> dict[int, Saved]:
        if not all(map(is_plain, call.reads)):
            raise Unwritable
        reads = {self._number(tensor): Saved(tensor) for tensor in call.reads}
        for number, saved in reads.items():
            self._names[number] = self._names.get(number) or _variable_name(saved.tensor)
            self._sharing[saved.address].add(number)
        return reads

    def _add(self, step: Step) -> None:
        self._copies.update((id(saved.content), len(saved.content)) for saved in step.reads.values())
        if len(self.steps) >= MOST_STEPS or sum(self._copies.values()) > MOST_BYTES:
            raise Unwritable
        self.steps.append(step)

    def _number(self, tensor: Any) -> int:
        if id(tensor) not in self._numbers:
            self._numbers[id(tensor)] = len(self._tensors)
            self._tensors.append(tensor)
        return self._numbers[id(tensor)]

    def _placeholder(self, value: Any) -> str:
        if not isinstance(value, torch.Tensor):
            raise Unwritable
        return name_of(self._number(value))

    def _statement(self, call: TorchCall, result: Any, makes: list[int], branches: bool) -> str:
        code = write_call(call.function, call.args, call.kwargs, self._placeholder)
        if branches:
            return f"if {code}: pass"
        if makes and isinstance(result, (list, tuple)):
            targets = (self._numbers.get(id(item)) for item in result)
            code = "".join(f"{name_of(number)}, " if number in makes else "_, " for number in targets) + f"= {code}"
        elif makes:
            code = f"{name_of(makes[0])} = {code}"
        contexts = [context for context in contexts_now() if context != self._grad_mode]
        return f"with {', '.join(contexts)}: {code}" if contexts else code

    def described(self, steps: Sequence[Step], function: str) -> dict[str, Any]:
        """As the host's `Recording`."""
        first_seen = {number: saved for step in reversed(steps) for number, saved in step.reads.items()}
        fields = ("code", "makes", "changes", "random", "branches")
        return {
            "function": function if _is_a_name(function) else "forward",
            "steps": [{"reads": list(step.reads), **{key: getattr(step, key) for key in fields}} for step in steps],
            "values": [self._described_value(number, saved.value()) for number, saved in first_seen.items()],
        }

    def _described_value(self, number: int, value: Any) -> dict[str, Any]:
        recorded = write_tensor(value, exact=True)
        is_spread = value.is_floating_point() and value.numel() > SPELLED_ELEMENTS and value.min() < value.max()
        if is_spread and value.isfinite().all():
            recorded = f"{write_tensor(value.detach(), exact=False)}.uniform_({value.min():.4g}, {value.max():.4g})"
            recorded += ".requires_grad_()" if value.requires_grad and torch.is_grad_enabled() else ""
        fresh = write_tensor(value, exact=False)
        return {"number": number, "name": self._names[number] or "x", "fresh": fresh, "recorded": recorded}


def name_of(number: int | None) -> str:
    return f"_t{number}_"


def inputs_of(steps: Iterable[Step]) -> dict[int, Saved]:
    """What they read and do not make, as the first to read it found it."""
    found: dict[int, Saved] = {}
    made: set[int] = set()
    for step in steps:
        for number in [number for number in step.reads if number not in made]:
            found.setdefault(number, step.reads[number])
        made.update(step.makes)
    return found


def _is_meant_to_write(call: TorchCall, result: Any) -> bool:
    """Such a call is a step even where the values that it writes are already there."""
    name = getattr(call.function, "__name__", "")
    is_named_so = name.startswith("__i") or (name.endswith("_") and not name.endswith("__"))
    gives_its_input = any(result is tensor for tensor in call.reads[:1])
    return name == "__setitem__" or (gives_its_input and (is_named_so or bool(call.kwargs.get("inplace"))))


def _is_a_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text) and text != "self"


def _variable_name(tensor: Any) -> str | None:
    """What the nearest code outside torch calls it, itself or as an attribute of its module."""
    frame: Any = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("torch", __package__):
        frame = frame.f_back
    known = dict(frame.f_locals) if frame else {}
    if isinstance(known.get("self"), torch.nn.Module):
        known.update({**known["self"]._parameters, **known["self"]._buffers})
    return next((name for name, value in known.items() if value is tensor and _is_a_name(name)), None)
