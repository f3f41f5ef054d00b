"""Short keys that two reports of one bug are likely to share."""

import ast
import hashlib
import re

from reprobisect.model import Failure, Kind, Report, Result, Status
from reprobisect.oracle import messages
from reprobisect.rewrite import names, parses

REASONS = {
    "program": "the same minimized program, up to names",
    "signature": "the same failure signature",
    "message": "the same error message",
    "native": "a crash or hang in the same native function",
    "thrower": "an error from the same native function",
    "boundary": "the same boundary between builds",
    "check": "the same kind of wrong value in the same mode",
}
SUFFICIENT = ("program", "signature", "message", "native")
"""The other kinds only add weight."""

# Many different bugs share these.
_GENERIC = re.compile(
    r"size of tensor|shapes cannot be multiplied|is invalid for input of size|out of (?:range|memory|bounds for dim)"
    r"|device-side assert|illegal memory access|not close|same device|expected scalar type"
    r"|unsupported operand|'NoneType' object|not NoneType|in loading state_dict|CUDA error|CUBLAS_STATUS"
    r"|does not require grad|modified by an inplace operation|through the graph a second time|DataLoader worker"
    r"|and weight type|must have the same dtype|cuDNN error|NCCL error",
    re.IGNORECASE,
)


def fingerprints(result: Result, report: Report, issue: str | None) -> dict[str, str]:
    """`source` tells an earlier triage of the very same report, which is no duplicate."""
    claim = report.claim
    found: dict[str, object] = {"source": issue or report.text}
    failure = result.failure if result.status is Status.REPRODUCED else None
    if failure:
        found["signature"] = _signature(failure)
        found["check"] = failure.kind is Kind.MISMATCH and (
            result.mode,
            messages.words(messages.gist(failure.message or "")),
        )
        if (place := failure.native_place) and not failure.wanders:
            found["native"] = failure.kind in (Kind.CRASH, Kind.HANG) and (failure.kind, place.function)
            found["thrower"] = failure.kind is Kind.EXCEPTION and place.function
        found["program"] = result.program and _up_to_names(result.program)
    # From the pasted traceback where nothing ran, so that a report which cannot run still finds its twin.
    errors = (
        [(failure.type, "" if failure.effect else failure.message or "")]
        if failure
        else [(error.type, error.message) for error in claim.errors[-1:]]
    )
    for name, message in errors:
        found["message"] = name != "AssertionError" and _is_distinctive(message) and _message(message)
    if result.bisect and result.bisect.introduced.outcome == "flips":
        found["boundary"] = result.bisect.introduced.commit or (
            result.bisect.introduced.before,
            result.bisect.introduced.after,
        )
    return {kind: hashlib.sha256(repr(value).encode()).hexdigest()[:24] for kind, value in found.items() if value}


def _is_distinctive(message: str) -> bool:
    # An internal assertion has one cause, whichever common words it uses.
    line = messages.gist(message)
    return messages.is_telling(message) and ("INTERNAL ASSERT" in line or not _GENERIC.search(line))


def _message(message: str) -> object:
    line = messages.gist(message)
    return messages.words(line), sorted(messages.operators(line))


def _signature(failure: Failure) -> object:
    place = [failure.place] if failure.place else []  # Stored keys were hashed from a list.
    if failure.kind is Kind.EXCEPTION:
        message = failure.message or ""
        is_telling = _is_distinctive(message) or (place and messages.words(message) and not _GENERIC.search(message))
        return is_telling and (failure.type, _message(message), place)
    if failure.kind is Kind.MISMATCH:
        return None
    calls = set(re.findall(r"\b(?:torch|F|nn)\.(?:\w+\.)*(\w+)\(", failure.statement)) - {
        "tensor",
        "ones",
        "zeros",
        "randn",
        "rand",
    }
    is_dispatcher = bool(place) and place[0][1] in (
        "__call__",
        "_call_impl",
        "_engine_run_backward",
        "backward",
        "forward",
    )
    return not is_dispatcher and (place or calls) and (failure.kind, place or sorted(calls))


def _up_to_names(source: str) -> str | None:
    tree = parses(source)
    if tree is None:
        return None
    imported = {name for node in ast.walk(tree) if isinstance(node, ast.alias) for name in names.bound(node)}
    renamed: dict[str, str] = {}
    for node in ast.walk(tree):
        for field in ("id", "name", "arg"):
            name = getattr(node, field, None)
            is_own = isinstance(node, ast.Name | ast.arg | ast.FunctionDef | ast.ClassDef) and isinstance(name, str)
            if is_own and name and name not in imported and name not in names.BUILTINS:
                setattr(node, field, renamed.setdefault(name, f"v{len(renamed)}"))
        if isinstance(node, ast.Assert):
            node.msg = None
    return ast.unparse(tree)
