"""(program, environment) -> verdict."""

from reprobisect.oracle import messages
from reprobisect.oracle.obstacles import (
    NOT_EXERCISED,
    is_of_the_sandbox,
    lacks_memory,
    missing_api,
    missing_module,
    obstacle,
)
from reprobisect.oracle.oracle import Oracle, repeats_for
from reprobisect.oracle.severity import as_severe
from reprobisect.oracle.signature import MEMORY_FAULTS, Signature, same_signal

__all__ = [
    "MEMORY_FAULTS",
    "NOT_EXERCISED",
    "Oracle",
    "Signature",
    "as_severe",
    "is_of_the_sandbox",
    "lacks_memory",
    "messages",
    "missing_api",
    "missing_module",
    "obstacle",
    "repeats_for",
    "same_signal",
]
