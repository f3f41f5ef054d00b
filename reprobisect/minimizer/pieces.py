"""Recorded torch calls as a program that checks itself."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from reprobisect.model import Mode
from reprobisect.model.copying import replace
from reprobisect.model.location import Wrong
from reprobisect.model.recording import Example, Piece, Recording, Step
from reprobisect.rewrite import Parsed, modes, names
from reprobisect.rewrite.modes import Site
from reprobisect.rewrite.parsed import argument_text

Ending = Literal[
    "call",
    "backward",
    "outputs",
    "inputs",
    "gradients",
    "uneven gradients",
    "nan",
    "float64",
    "known",
    "known gradients",
]
"""What the program does with the function: only run it, compare one thing with eager, or check it in eager."""
Inputs = Literal["fresh", "recorded"]

SETTING = re.compile(r"(?m)^torch\.(?:[\w.]*config[\w.]* = |set_\w+\(|use_\w+\().*$")
_PLACEHOLDER = re.compile(r"_t(\d+)_")
_IN_A_MODE: Mapping[Wrong, Sequence[Ending]] = {
    Wrong.OUTPUT: ["outputs"],
    Wrong.STATE: ["inputs"],
    Wrong.GRADIENT: ["gradients", "uneven gradients"],
    Wrong.ERROR: ["call", "backward"],
}
_IN_EAGER: Mapping[Wrong, Sequence[Ending]] = {Wrong.OUTPUT: ["float64"], Wrong.NAN: ["nan"], Wrong.ERROR: ["call"]}


def programs_of(piece: Piece, program: Parsed) -> Iterator[str]:
    """Fresh inputs come first, since they are shorter and say that the values do not matter."""
    sites = modes.find_sites(program)
    if piece.is_in_a_mode and (not sites or sites[-1].mode == Mode.TENSORRT):
        return
    writer = Writer(program, sites[-1] if piece.is_in_a_mode else None, piece.recording)
    endings = (_IN_A_MODE if piece.is_in_a_mode else _IN_EAGER).get(piece.wrong, ())
    kinds: tuple[Inputs, ...] = ("fresh", "recorded")
    written = (writer.write(piece.recording.steps, ending, inputs) for inputs in kinds for ending in endings)
    yield from filter(None, dict.fromkeys(written))
    yield from filter(None, (_with_example(piece, example, program) for example in piece.examples))


def _with_example(piece: Piece, example: Example, program: Parsed) -> str | None:
    recording = piece.recording
    values = (replace(value, recorded=source) for value, source in zip(recording.values, example.inputs, strict=False))
    writer = Writer(program, None, replace(recording, values=tuple(values)), example.expected)
    return writer.write(recording.steps, "known gradients" if piece.wrong is Wrong.GRADIENT else "known", "recorded")


class _Function(Struct, frozen=True):
    name: str
    makers: Mapping[str, str]
    """The source of each input, by its name."""
    changed: Sequence[str]
    result_count: int

    @property
    def trained(self) -> list[str]:
        return [name for name, maker in self.makers.items() if "requires_grad" in maker]

    @property
    def arguments(self) -> str:
        return ", ".join(self.makers)

    @property
    def copies(self) -> str:
        return ", ".join(f"{name}.clone()" if name in self.changed else name for name in self.makers)


class Writer(Struct, frozen=True):
    program: Parsed
    """The new one keeps its settings."""
    site: Site | None
    """None for eager."""
    recording: Recording
    expected: str = ""
    """The source of the right result, where that is known."""

    def write(self, steps: Sequence[Step], ending: Ending, inputs: Inputs = "fresh") -> str | None:
        """None where the steps have nothing for that ending to look at."""
        made = [number for step in steps for number in step.makes]
        given = [number for number in dict.fromkeys(n for step in steps for n in step.reads) if number not in made]
        values = {value.number: value for value in self.recording.values}
        if not values.keys() >= set(given):
            return None
        name = self._names([*given, *made])
        changed = [name[number] for number in given if any(number in step.changes for step in steps)]
        makers = {name[number]: getattr(values[number], inputs) for number in given}
        for variable in changed:
            makers[variable] = makers[variable].replace(".requires_grad_()", "")
        results = [] if ending == "inputs" else [name[number] for number in _results(steps)]
        function = _Function(self.recording.function, makers, changed, len(results))
        check = self._ending(ending, function)
        if check is None:
            return None
        body = [_PLACEHOLDER.sub(lambda found: name.get(int(found[1]), "None"), step.code) for step in steps]
        if results:
            body.append(f"return {', '.join(results)}")
        return "\n".join(
            [
                "import torch",
                *SETTING.findall(self.program.source),
                "torch.manual_seed(0)",
                f"def {function.name}({function.arguments}):",
                *(f"    {line}" for line in body),
                *(f"{variable} = {maker}" for variable, maker in makers.items()),
                check,
                "",
            ]
        )

    def _names(self, numbers: Sequence[int]) -> dict[int, str]:
        wishes = {value.number: value.name for value in self.recording.values}
        chosen: dict[int, str] = {}
        taken = {"torch", "slice", "float", self.recording.function}
        for number in numbers:
            wish = wishes.get(number, "x")
            choices = [wish, *(f"{wish}{suffix}" for suffix in range(2, len(taken) + 2))]
            chosen[number] = next(name for name in choices if name not in taken)
            taken.add(chosen[number])
        return chosen

    def _in_mode(self, function: str, arguments: str) -> str:
        """The expression that runs the function in the reported mode."""
        if self.site is None:
            return f"{function}({arguments})"
        if self.site.form == "traces" and self.site.mode != Mode.EXPORT:
            return f"torch.jit.trace({function}, ({arguments}{',' if arguments else ''}))({arguments})"
        options = plain_options(self.program, self.site)
        if self.site.mode == Mode.EXPORT:
            module = f"type('Model', (torch.nn.Module,), {{'forward': staticmethod({function})}})()"
            return f"torch.export.export({module}, ({arguments},){options}).module()({arguments})"
        entry = "torch.jit.script" if self.site.mode == Mode.SCRIPT else "torch.compile"
        return f"{entry}({function}{options})({arguments})"

    def _ending(self, ending: Ending, function: _Function) -> str | None:
        call = self._in_mode(function.name, function.arguments)
        got, want = self._in_mode(function.name, function.copies), f"{function.name}({function.copies})"
        has_one_result, has_gradients = function.result_count == 1, function.result_count and function.trained

        def loss(call: str, reduction: str = "sum()") -> str:
            return f"{call}.{reduction}" if has_one_result else f"sum(out.{reduction} for out in {call})"

        def gradient(call: str, reduction: str = "sum()") -> str:
            return f"torch.autograd.grad({loss(call, reduction)}, [{', '.join(function.trained)}], allow_unused=True)"

        # Each with what it needs.
        endings: Mapping[Ending, tuple[object, Callable[[], str]]] = {
            "call": (True, lambda: call),
            "backward": (has_gradients, lambda: f"{loss(call)}.backward()"),
            "outputs": (function.result_count, lambda: _close(got, want)),
            "inputs": (function.changed, lambda: _comparison_of_inputs(function, call)),
            "gradients": (has_gradients, lambda: _close(gradient(got), gradient(want))),
            "uneven gradients": (
                has_gradients,
                lambda: _close(*(gradient(side, "sin().sum()") for side in (got, want))),
            ),
            "nan": (has_one_result, lambda: f'assert not {call}.isnan().any(), "NaN in the result"'),
            "float64": (has_one_result, lambda: _comparison_with_float64(function)),
            "known": (has_one_result, lambda: _close(call, self.expected)),
            "known gradients": (has_gradients, lambda: _close(gradient(call), self.expected)),
        }
        is_possible, write = endings[ending]
        return write() if is_possible else None


def _results(steps: Sequence[Step]) -> list[int]:
    """What they make and do not use up."""
    is_used: dict[int, bool] = {}
    for step in steps:
        is_used |= dict.fromkeys(step.reads, True) | dict.fromkeys(step.changes, False)
    return [number for step in steps for number in step.makes if not is_used.get(number)]


def _close(got: str, want: str) -> str:
    return f"torch.testing.assert_close({got}, {want})"


def _comparison_of_inputs(function: _Function, call: str) -> str:
    wanted = {name: f"want_{name}" for name in function.changed}
    return "\n".join(
        [
            *(f"{copy} = {name}.clone()" for name, copy in wanted.items()),
            f"{function.name}({', '.join(wanted.get(name, name) for name in function.makers)})",
            call,
            _close(f"({', '.join(wanted)})", f"({', '.join(wanted.values())})"),
        ]
    )


def _comparison_with_float64(function: _Function) -> str:
    is_whole = re.compile(r"dtype=torch\.(?:u?int|bool)")
    doubled = (name if is_whole.search(maker) else f"{name}.double()" for name, maker in function.makers.items())
    precise = f"{function.name}({', '.join(doubled)})"
    return _close(f"{function.name}({function.copies})", f"{precise}, check_dtype=False, atol=1e-2, rtol=1e-2")


def plain_options(program: Parsed, site: Site) -> str:
    """The site's keywords that need nothing from the program, each after a comma."""
    keywords = [arg for arg in site.call.args if arg.keyword] if site.call else []
    plain = (arg for arg in keywords if not names.read_in(program.text(arg.value)))
    return "".join(f", {argument_text(program, arg)}" for arg in plain)
