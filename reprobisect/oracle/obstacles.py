"""Failures that say nothing about the bug, because the program could not really be tried."""

import re

from reprobisect.model import Failure, Kind
from reprobisect.model.text import one_line

NOT_EXERCISED = "NotExercised"
"""What a program that the tool wrote raises when the mode under test never ran."""

_NO_API = re.compile(
    r"module '(?:torch|functorch)[\w.]*' has no attribute|No module named '(?:torch|functorch)\w*\."
    r"|cannot import name '\w+' from '(?:torch|functorch)|^torch\.[\w.]+ does not exist"
    r"|'_OpNamespace' (?:'\w+' )?object has no attribute|^'Tensor' object has no attribute '[a-z]"
)
_REFUSED_PYTHON = re.compile(r"not (?:yet )?supported (?:on|for) (?:Python|torch\.compile)|Python [\d.+]+ not yet supp")
_OBSTACLES = {
    "needs a GPU": r"Torch not compiled with (?:CUDA|XPU)|no NVIDIA driver|No (?:CUDA|HIP) GPUs|libcuda\.so"
    r"|NVIDIA driver on your system is too old|CUDA driver version is insufficient|invalid device ordinal"
    r"|not linked with support for \w+ devices|NCCL is only supported with GPUs|doesn't have NCCL built in"
    r"|Cannot access accelerator device|with arguments from the '(?:CUDA|MPS|XPU)' backend|0 active drivers"
    r"|Cannot get CUDA generator|Pinned memory requires CUDA|torch\.cuda\.is_available\(\) is False",
    "needs a download": r"name resolution|Name or service not known|Network is unreachable|urlopen error"
    r"|Max retries exceeded|couldn't connect to|offline mode|nodename nor servname",
    "needs a file that the report does not give": r"No such file or directory|Failed to open the input|Error opening"
    r"|[Ff]ile(?:name)? .{0,200}(?:does not|doesn't) exist|Dataset not found",
    "needs a C++ compiler": r"No working C\+\+ compiler|Python\.h: No such file|Ninja is required",
    "needs more memory": r"can't allocate memory|CUDA out of memory|Cannot allocate memory",
    "needs an audio backend": r"Couldn't find appropriate backend|No audio I/O backend|TorchCodec is required"
    r"|Could not load libtorchcodec",
    "needs a package that is not installed": r"requires? [\w-]+,? but it is not installed|Please install \w+\.",
    "needs a distributed launch": r"environment variable \w+ expected, but not set",
}


def missing_api(failure: Failure) -> str | None:
    """The program itself asked for something that this build lacks."""
    message = failure.message or ""
    asked_by_program = all(frame.function == "__getattr__" or "importlib" in frame.file for frame in failure.frames)
    if failure.kind is Kind.EXCEPTION and (
        (asked_by_program and _NO_API.search(message)) or _REFUSED_PYTHON.search(message)
    ):
        return f"this build lacks what the program uses ({one_line(message, 120)})"
    return None


def obstacle(failure: Failure) -> str | None:
    """What the program lacks, as the end of a sentence that starts with "it"."""
    message = failure.message or ""
    if failure.type == NOT_EXERCISED:
        return message
    if failure.type in ("SkipTest", "Skipped"):
        return f"is a test that skips itself here ({one_line(message, 100)})"
    if failure.kind is not Kind.EXCEPTION:
        return None
    if failure.type == "ModuleNotFoundError" and not missing_api(failure):
        return f"needs a module that is not installed ({one_line(message, 100)})"
    if failure.type == "EOFError" and "input(" in failure.statement:
        return "needs input from a keyboard"
    for need, pattern in reversed(_OBSTACLES.items()):
        if re.search(pattern, message):
            return f"{need} ({one_line(message, 120)})"
    return None
