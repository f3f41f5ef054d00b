"""The repairs that depend on this machine, or that only a run needs."""

import re

import libcst as cst

from reprobisect.model import Claim, Gap, Missing, Mode, Program, Topic
from reprobisect.model.copying import replace
from reprobisect.rewrite import Parsed, devices, modes, names
from reprobisect.rewrite.parsed import string

_RANDOM = re.compile(
    r"\brand\w*\(|random|normal_?\(|uniform_|bernoulli|multinomial|[dD]ropout|make_tensor|shuffle|\bmodels\."
    r"|\b(?:Lazy)?(?:Linear|Bilinear|Conv\w+d|Embedding\w*|LSTM\w*|GRU\w*|RNN\w*|Transformer\w*|MultiheadAttention)\("
)


def hardware_needed(program: Program, claim: Claim, has_gpu: bool) -> Gap | None:
    """Why the program cannot even be tried on this machine's devices."""
    parsed = Parsed(program.source)
    if not has_gpu and ("torch_tensorrt" in program.source or modes.reported_mode(parsed) == Mode.TENSORRT):
        return Gap(Missing.DEVICE, "needs an NVIDIA GPU and Torch-TensorRT", "cuda")
    # One that compiles has eager to compare with, on each of the devices that it names.
    if claim.weight(Topic.TWO_DEVICES) or (devices.names_cpu(parsed) and not modes.find_sites(parsed)):
        return _other_device(parsed, has_gpu)
    return None


def device_beside_the_cpu(program: Program, has_gpu: bool) -> Gap | None:
    """The one that this machine lacks, of a program that names the CPU too."""
    parsed = Parsed(program.source)
    return _other_device(parsed, has_gpu) if devices.names_cpu(parsed) and not _picks_its_device(parsed) else None


def _other_device(program: Parsed, has_gpu: bool) -> Gap | None:
    device = devices.accelerator(program)
    if device is None or (has_gpu and device == "cuda"):
        return None
    return Gap(Missing.DEVICE, f"compares {device} with the CPU, and this machine has no {device} device", device)


def on_this_machine(program: Program, claim: Claim, has_gpu: bool) -> Program:
    parsed = Parsed(program.source)
    device = devices.accelerator(parsed)
    if has_gpu and device in ("cuda", None):
        return program
    if device and _picks_its_device(parsed):
        # It runs as it is. Only the report can tell which device it picked for the reporter.
        device = device if re.search(rf"(?i)\b(?:{device}|gpu)\b|\+cu\d", claim.text) else None
    elif device:
        program = program.mended(devices.to_cpu(parsed), f"moved it from {device} to the CPU")
    if device := device or claim.device:
        lacks = f"was reported on {device}, which this machine lacks, and the CPU says nothing about that"
        return replace(program, gap=program.gap or Gap(Missing.DEVICE, lacks, device))
    return program


def _picks_its_device(program: Parsed) -> bool:
    """It only names an accelerator where it asks whether there is one, and takes the CPU otherwise."""
    choices = [
        choice
        for choice in program.walk()
        if isinstance(choice, cst.If | cst.IfExp)
        and "is_available" in program.text(choice.test)
        and choice.orelse is not None
        and any(string(node) == "cpu" for node in program.walk(choice.orelse))
    ]
    blanked = [program.replace(choice, "None") for choice in choices if isinstance(choice, cst.IfExp)]
    blanked += [program.remove(statement) for statement in program.statements if statement in choices]
    return bool(choices) and devices.accelerator(Parsed(program.edited(blanked))) is None


def needs_seed(program: Program) -> bool:
    return bool(_RANDOM.search(program.source)) and not re.search(r"seed\w*\(", program.source)


def seeded(program: Program, seed: int) -> Program:
    if not needs_seed(program):
        return program
    imported = Parsed(program.source).imported
    calls = {"torch": "manual_seed", "numpy": "random.seed", "random": "seed"}
    source = program.source
    if any(module.startswith("torch") for module in imported.values()) and "torch" not in imported.values():
        source, imported = names.with_import(source, "torch"), imported | {"torch": "torch"}
    opening = names.bound_in("\n".join(line for line in source.split("\n") if line.startswith("import ")))
    lines = [
        f"{name}.{calls[module]}({seed})"
        for name, module in imported.items()
        if module in calls and name in opening and (module != "numpy" or f"{name}.random" in source)
    ]
    return (
        program.mended(names.after_last_import(source, "\n".join(lines)), f"seeded the random input with {seed}")
        if lines
        else program
    )
