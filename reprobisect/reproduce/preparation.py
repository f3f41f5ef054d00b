"""The repairs that depend on this machine, or that only a run needs."""

import re
from dataclasses import replace

import libcst as cst

from reprobisect.model import Claim, Failure, Mode, Program
from reprobisect.rewrite import Parsed, devices, harness, modes, names
from reprobisect.rewrite.parsed import called

_RANDOM = re.compile(
    r"\brand\w*\(|random|normal_?\(|uniform_|bernoulli|multinomial|[dD]ropout|make_tensor|shuffle|\bmodels\."
    r"|\b(?:Lazy)?(?:Linear|Bilinear|Conv\w+d|Embedding\w*|LSTM\w*|GRU\w*|RNN\w*|Transformer\w*|MultiheadAttention)\("
)


def hardware_needed(program: Program, claim: Claim, has_gpu: bool) -> str | None:
    """Why the program cannot even be tried on this machine's devices, to follow "it"."""
    parsed = Parsed(program.source)
    if not has_gpu and ("torch_tensorrt" in program.source or modes.reported_mode(parsed) == Mode.TENSORRT):
        return "needs an NVIDIA GPU and Torch-TensorRT"
    device = devices.accelerator(parsed)
    is_missing = device is not None and not (has_gpu and device == "cuda")
    if is_missing and (claim.compares_devices or devices.names_cpu(parsed)):
        return f"compares {device} with the CPU, and this machine has no {device} device"
    return None


def on_this_machine(program: Program, claim: Claim, has_gpu: bool) -> Program:
    parsed = Parsed(program.source)
    device = devices.accelerator(parsed)
    if has_gpu and device in ("cuda", None):
        return program.mended(harness.requiring_engine(parsed), "made sure that TensorRT builds an engine")
    if device:
        program = program.mended(devices.to_cpu(parsed), f"moved it from {device} to the CPU")
    if device := device or claim.device:
        lacks = f"was reported on {device}, which this machine lacks, and the CPU says nothing about that"
        return replace(program, lacks=program.lacks or lacks, lacks_only_device=not program.lacks)
    return program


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


def exit_as_assertion(program: Program, failure: Failure) -> Program:
    """A program that says "wrong" with its exit status should say it as every other mismatch does."""
    parsed = Parsed(program.source)
    statement = parsed.statement_at(failure.lines[-1]) if failure.type == "SystemExit" and failure.lines else None
    if not isinstance(statement, cst.SimpleStatementLine) or not (call := called(statement)) or len(call.args) != 1:
        return program
    status = parsed.text(call.args[0].value)
    return program.mended(
        parsed.edited([parsed.rewrite(statement, f"assert not ({status})")]), "turned its exit status into an assertion"
    )
