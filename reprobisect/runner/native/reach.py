"""The native functions that a program calls, in the order of their first calls."""

import platform
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from reprobisect.model import Environment, Outcome
from reprobisect.runner.native.symbols import Symbol, symbols_of
from reprobisect.runner.runner import Runner

PROBE = "native.reach"
LIBRARIES = ("libtorch_cpu.so", "libc10.so", "libtorch_python.so")
"""Those of torch that hold its own code for the CPU."""


class Reach(Struct, frozen=True):
    functions: tuple[Symbol, ...]
    outcome: Outcome
    is_known: bool
    """Otherwise the run ended before it could be watched, or this machine does not allow that."""


def can_be_watched() -> bool:
    return platform.system() == "Linux" and platform.machine() == "x86_64"


def library_folder(environment: Environment) -> Path | None:
    roots = filter(None, (environment.overlay, *environment.folders))
    folders = (
        folder for root in roots for folder in (root / "torch/lib", root / "lib") if folder.parent.name == "torch"
    )
    return next((folder for folder in folders if (folder / LIBRARIES[0]).is_file()), None)


def reach(
    runner: Runner,
    source: str,
    environment: Environment,
    *,
    watched: Mapping[str, Sequence[int]] | None = None,
    warm_for: str | None = None,
    timeout: float | None = None,
    without_checks: bool = False,
) -> Reach:
    """`watched` are the offsets of functions, by the name of their library. By default, all of torch's are.

    `without_checks` leaves out what only runs to print or compare tensors.
    """
    folder = library_folder(environment)
    if folder is None or not can_be_watched():
        return Reach((), Outcome(), is_known=False)
    tables = {name: symbols for name in watched or LIBRARIES if (symbols := symbols_of(folder / name))}
    offsets = {name: list(watched[name]) if watched else symbols.starts for name, symbols in tables.items()}
    given = {"offsets": offsets, "without_checks": without_checks}
    outcome = runner.run(source, environment, probe=PROBE, given=given, warm_for=warm_for, timeout=timeout)
    places = [(name, offset) for name in offsets for offset in offsets[name]]
    numbers = dict.fromkeys(number for note in outcome.notes if isinstance(number := note.get("reached"), int))
    called = (places[number] for number in numbers if 0 <= number < len(places))
    functions = (tables[name].function_at(offset) for name, offset in called)
    return Reach(tuple(filter(None, functions)), outcome, any(note.get("is_watching") for note in outcome.notes))
