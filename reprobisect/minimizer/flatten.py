"""Seeing through modules and libraries: the subject as its list of torch calls, cut to those that matter."""

import contextlib
import keyword
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from reprobisect.model import Mode
from reprobisect.rewrite import Parsed, modes, names
from reprobisect.rewrite.modes import Site
from reprobisect.rewrite.parsed import argument_text

PROBE = "flatten"
Ending = Literal["call", "backward", "outputs", "inputs", "gradients"]
"""What the new program does with the function: only run it, or compare one thing with eager."""

_PLACEHOLDER = re.compile(r"_t(\d+)_")
SETTING = re.compile(r"(?m)^torch\.(?:[\w.]*config[\w.]* = |set_\w+\(|use_\w+\().*$")


@dataclass(frozen=True)
class Step:
    code: str
    reads: tuple[int, ...]
    makes: tuple[int, ...]
    unpacks: tuple[int | None, ...] | None
    changes: tuple[int, ...]
    random: bool
    branches: bool = False
    """It gives Python a truth value, on which the subject most likely branches."""


@dataclass
class Recording:
    steps: list[Step] = field(default_factory=list)
    makers: dict[int, str] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    function: str = ""
    """Empty unless the call ran to its end."""


def read_recording(notes: Iterable[Mapping[str, Any]]) -> Recording | None:
    found = Recording()
    with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):
        for note in notes:
            if "code" in note:
                numbers = [tuple(map(int, note[key])) for key in ("reads", "makes", "changes")]
                unpacks = note["unpacks"] and tuple(
                    None if number is None else int(number) for number in note["unpacks"]
                )
                is_random, branches = bool(note["random"]), bool(note["branches"])
                found.steps.append(
                    Step(str(note["code"]), numbers[0], numbers[1], unpacks, numbers[2], is_random, branches)
                )
            elif "made" in note:
                found.makers[int(note["tensor"])] = str(note["made"])
            elif "returns" in note:
                found.function = note["name"] if str(note["name"]).isidentifier() else "forward"
            elif (note["name"] or "").isidentifier() and not keyword.iskeyword(note["name"]) and note["name"] != "self":
                found.names.setdefault(int(note["tensor"]), note["name"])
    is_whole = all(number in found.makers for step in found.steps for number in step.reads)
    return found if found.function and found.steps and is_whole else None


def flattened(program: Parsed, recording: Recording, is_mismatch: bool, test: Callable[[str], bool]) -> str | None:
    """The shortest stretch of calls that still fails, found by halving from each end; None if the whole does not."""
    site = modes.find_sites(program)[-1]
    steps = [step for step in recording.steps if not step.branches]
    if is_mismatch and any(step.random for step in steps):
        return None  # Compiled random numbers differ from eager's by design.
    endings: list[Ending] = ["outputs", "inputs", "gradients"] if is_mismatch else ["call", "backward"]

    def fails(ending: Ending, start: int, end: int) -> bool:
        source = _write(program, site, recording, steps[start:end], ending)
        return source is not None and test(source)

    ending = next((ending for ending in endings if fails(ending, 0, len(steps))), None)
    if ending is None and not is_mismatch and steps != recording.steps:
        steps = recording.steps
        ending = "call" if fails("call", 0, len(steps)) else None
    if ending is None:
        return None
    end = _first_true(1, len(steps), lambda count: fails(ending, 0, count))
    start = end - _first_true(1, end, lambda count: fails(ending, end - count, end))
    return _write(program, site, recording, steps[start:end], ending)


def _first_true(low: int, high: int, holds: Callable[[int], bool]) -> int:
    """`high` is known to hold. It gallops up from `low`, since small programs are the cheap ones to try."""
    stride = 2
    while low < high:
        middle = min(low + stride - 1, (low + high) // 2)
        if holds(middle):
            high = middle
        else:
            low, stride = middle + 1, stride * 4
    return high


def _write(program: Parsed, site: Site, recording: Recording, steps: Sequence[Step], ending: Ending) -> str | None:
    made = [number for step in steps for number in step.makes]
    read = list(dict.fromkeys(number for step in steps for number in step.reads))
    inputs = [number for number in read if number not in made]
    name = _names(recording, [*inputs, *made])
    lines = []
    for step in steps:
        code = _PLACEHOLDER.sub(lambda found: name.get(int(found[1]), "None"), step.code)
        targets = [name.get(number, "_") if number is not None else "_" for number in step.unpacks or step.makes]
        code = f"if {code}: pass" if step.branches else code
        comma = "," if step.unpacks else ""
        lines.append(f"{', '.join(targets)}{comma} = {code}" if step.makes else code)
    results = [name[number] for number in made if number not in read]
    changed = [name[number] for number in inputs if any(number in step.changes for step in steps)]
    makers = {name[number]: recording.makers[number] for number in inputs}
    trained = [variable for variable, maker in makers.items() if "requires_grad" in maker]
    if not {"outputs": results, "inputs": changed, "call": True}.get(ending, results and trained):
        return None
    lines.append(f"return {', '.join(results)}" if results and ending != "inputs" else "")
    for variable in changed:
        makers[variable] = makers[variable].replace(".requires_grad_()", "")
    function, parameters = recording.function, ", ".join(makers)
    return "\n".join(
        [
            "import torch",
            *SETTING.findall(program.source),
            "torch.manual_seed(0)",
            f"def {function}({parameters}):",
            *(f"    {line}" for line in lines),
            *(f"{variable} = {maker}" for variable, maker in makers.items()),
            _ending(ending, _in_mode(program, site, function), function, list(makers), changed, trained, len(results)),
            "",
        ]
    )


def _names(recording: Recording, numbers: Sequence[int]) -> dict[int, str]:
    chosen: dict[int, str] = {}
    taken = {"torch", "slice", "float", recording.function}
    for number in numbers:
        wish = recording.names.get(number, "x")
        choices = [wish, *(f"{wish}{suffix}" for suffix in range(2, len(taken) + 2))]
        chosen[number] = next(name for name in choices if name not in taken)
        taken.add(chosen[number])
    return chosen


def _in_mode(program: Parsed, site: Site, function: str) -> Callable[[str], str]:
    """From the arguments' text, the expression that runs the function in the reported mode."""
    if site.mode == Mode.EXPORT:
        module = f"type('Model', (torch.nn.Module,), {{'forward': staticmethod({function})}})()"
        options = plain_options(program, site)
        return lambda arguments: f"torch.export.export({module}, ({arguments},){options}).module()({arguments})"
    if site.form == "traces":
        return lambda arguments: f"torch.jit.trace({function}, ({arguments}{',' if arguments else ''}))({arguments})"
    options = plain_options(program, site)
    entry = "torch.jit.script" if site.mode == Mode.SCRIPT else "torch.compile"
    return lambda arguments: f"{entry}({function}{options})({arguments})"


def plain_options(program: Parsed, site: Site) -> str:
    """The site's keywords that need nothing from the program, each after a comma."""
    keywords = [arg for arg in site.call.args if arg.keyword] if site.call else []
    plain = (arg for arg in keywords if not names.read_in(program.text(arg.value)))
    return "".join(f", {argument_text(program, arg)}" for arg in plain)


def _ending(
    ending: Ending,
    in_mode: Callable[[str], str],
    function: str,
    inputs: Sequence[str],
    changed: Sequence[str],
    trained: Sequence[str],
    result_count: int,
) -> str:
    plain = ", ".join(inputs)
    copies = ", ".join(f"{name}.clone()" if name in changed else name for name in inputs)

    def loss(call: str) -> str:
        return f"{call}.sum()" if result_count == 1 else f"sum(out.sum() for out in {call})"

    if ending in ("call", "backward"):
        return in_mode(plain) if ending == "call" else f"{loss(in_mode(plain))}.backward()"
    if ending == "outputs":
        return f"torch.testing.assert_close({in_mode(copies)}, {function}({copies}))"
    if ending == "gradients":
        got, want = (
            f"torch.autograd.grad({loss(call)}, [{', '.join(trained)}], allow_unused=True)"
            for call in (in_mode(copies), f"{function}({copies})")
        )
        return f"torch.testing.assert_close({got}, {want})"
    wanted = ", ".join(f"want_{name}" if name in changed else name for name in inputs)
    comparison = f"({', '.join(changed)}), ({', '.join(f'want_{name}' for name in changed)})"
    return "\n".join(
        [
            *(f"want_{name} = {name}.clone()" for name in changed),
            f"{function}({wanted})",
            in_mode(plain),
            f"torch.testing.assert_close({comparison})",
        ]
    )
