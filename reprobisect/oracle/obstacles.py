"""Failures that say nothing about the bug, because the program could not really be tried."""

import re

from reprobisect.model import Failure, Kind
from reprobisect.model.run import REFUSED
from reprobisect.model.text import one_line

NOT_EXERCISED = "NotExercised"
"""What a program that the tool wrote raises when the mode under test never ran."""

_NO_API = re.compile(
    r"module '(?:torch|functorch)[\w.]*' has no attribute|No module named '(?:torch|functorch)\w*\."
    r"|cannot import name '\w+' from '(?:torch|functorch)|^torch\.[\w.]+ does not exist"
    r"|'_OpNamespace' (?:'\w+' )?object has no attribute|^'Tensor' object has no attribute '[a-z]"
)
_REFUSED_PYTHON = re.compile(r"not (?:yet )?supported (?:on|for) (?:Python|torch\.compile)|Python [\d.+]+ not yet supp")
_NEEDS_ARGUMENTS = "needs command-line arguments that the report does not give"
_GIVES_UP = re.compile(r"(?i)\b(?:requires?|required|needs?|not (?:available|installed|found)|skip\w*)\b")
_GPU, _DOWNLOAD, _MEMORY = "needs a GPU", "needs a download", "needs more memory"
_WRITING = "needs to write outside its own folder, which the sandbox forbids"
_OBSTACLES = {
    _GPU: r"Torch not compiled with (?:CUDA|XPU)|no NVIDIA driver|No (?:CUDA|HIP) GPUs|libcuda\.so"
    r"|NVIDIA driver on your system is too old|CUDA driver version is insufficient|invalid device ordinal"
    r"|not linked with support for \w+ devices|NCCL is only supported with GPUs|doesn't have NCCL built in"
    r"|Cannot access accelerator device|with arguments from the '(?:CUDA|MPS|XPU)' backend|0 active drivers"
    r"|Cannot get CUDA generator|Pinned memory requires CUDA|torch\.cuda\.is_available\(\) is False"
    r"|Error 304: OS call failed",
    "needs a build for this GPU": r"no kernel image is available|is not compatible with the current PyTorch",
    _DOWNLOAD: r"name resolution|Name or service not known|Network is unreachable|urlopen error"
    r"|Max retries exceeded|couldn't connect to|offline mode|nodename nor servname",
    "needs a file that the report does not give": r"No such file or directory|Failed to open the input|Error opening"
    r"|[Ff]ile(?:name)? .{0,200}(?:does not|doesn't) exist|Dataset not found",
    _WRITING: r"Read-only file system",
    "needs a C++ compiler": r"No working C\+\+ compiler|Python\.h: No such file|Ninja is required",
    # g++ and clang on a standard that they do not know, and torch's headers on one that they only begin to know.
    "needs a newer C++ compiler, which CXX can name": r"unrecognized command.line option .--?std="
    r"|invalid value '\S+' in '-std=|error: (?:#error )?\"?"
    r"(?:C\+\+\d\d or later compatible compiler|You're trying to build PyTorch with a too old)",
    "needs an executable stack, which GLIBC_TUNABLES=glibc.rtld.execstack=2 allows": r"cannot enable executable stack",
    _MEMORY: r"can't allocate memory|CUDA out of memory|Cannot allocate memory",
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


def missing_module(failure: Failure) -> str | None:
    if failure.type != "ModuleNotFoundError" or missing_api(failure):
        return None
    return (failure.message or "").partition("'")[2].partition("'")[0] or "?"


def _why_it_gave_up(failure: Failure) -> str | None:
    """An exit status is the program's verdict, unless it left before it had tried anything."""
    message = failure.message or ""
    if failure.place[:1] == ("argparse.py",):
        return _NEEDS_ARGUMENTS
    if lack := next((text for kind, text in failure.wrappers if kind in ("ModuleNotFoundError", "ImportError")), None):
        return f"gives up for want of a module ({one_line(lack, 100)})"
    return f"gives up ({one_line(message, 100)})" if _GIVES_UP.search(message) else None


def _gives_up(failure: Failure) -> bool:
    return failure.type != "AssertionError" and (failure.type == "SystemExit" or failure.statement.startswith("raise "))


def _wants_arguments(failure: Failure, source: str) -> bool:
    """The program itself gave up, where it looked at its command line."""
    if failure.frames:
        return False
    if failure.type in ("IndexError", "ValueError") and re.search(r"argv\[\d+\]|= (?:sys\.)?argv\b", failure.statement):
        return True
    gives_up = failure.type == "AssertionError" or _gives_up(failure)
    names = "|".join(["sys\\.argv", "argv", *re.findall(r"(?m)^\s*(\w+) = sys\.argv(?:\[\d*:\])?$", source)])
    is_a_test_of_it = re.match(rf"(?:if|assert) (?:not )?(?:len\()?(?:{names})\b", failure.landmark)
    says_usage = (failure.message or "").lower().startswith("usage")
    return gives_up and bool(is_a_test_of_it or says_usage)


def obstacle(failure: Failure, source: str = "") -> str | None:
    """What the program lacks, as the end of a sentence that starts with "it"."""
    message = failure.message or ""
    if failure.refusal:
        return failure.refusal
    if failure.type == NOT_EXERCISED:
        return message
    if failure.type in ("SkipTest", "Skipped"):
        return f"is a test that skips itself here ({one_line(message, 100)})"
    if _wants_arguments(failure, source):
        return _NEEDS_ARGUMENTS
    if (
        _gives_up(failure)
        and re.match(r"if (?:not os\.(?:environ|getenv)|\S+ not in os\.environ|os\.\S+ is None)", failure.landmark)
        and not failure.frames
    ):
        return f"needs a variable that the report does not give ({one_line(message, 100)})"
    if failure.type == "SystemExit":
        return _why_it_gave_up(failure)
    if failure.kind is not Kind.EXCEPTION:
        return None
    if failure.type == "SyntaxError" and not failure.lines:
        return f"needs another version of Python ({one_line(message, 100)})"
    if missing_module(failure):
        return f"needs a module that is not installed ({one_line(message, 100)})"
    if failure.type == "EOFError" and "input(" in failure.statement:
        return "needs input from a keyboard"
    need = _need_of(failure)
    return f"{need} ({one_line(message, 120)})" if need else None


def _need_of(failure: Failure) -> str | None:
    need = next((need for need, sign in reversed(_OBSTACLES.items()) if re.search(sign, failure.message or "")), None)
    # In an error that the program words itself, only the type can say that a file or the network is missing.
    is_own_words = not failure.frames and failure.statement.startswith("raise ") and "OSError" not in failure.bases
    return None if is_own_words and need != _GPU else need


def is_of_the_sandbox(failure: Failure) -> bool:
    """It would come of any such program here, so a report that quotes it proves nothing."""
    return failure.type in (NOT_EXERCISED, REFUSED) or _need_of(failure) in (_DOWNLOAD, _WRITING)


def lacks_a_gpu(failure: Failure) -> bool:
    return _need_of(failure) == _GPU


def lacks_memory(failure: Failure) -> bool:
    return _need_of(failure) == _MEMORY
