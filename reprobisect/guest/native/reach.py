"""A probe that notes which native functions the program calls, once torch is imported."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any, Callable

import torch

from .. import native
from ..program import Note

# What these run is about the result, and has no part in making it.
CHECKS = (
    ("testing", "assert_close assert_allclose"),
    ("Tensor", "__repr__ __format__ allclose equal isclose isnan isinf isfinite"),
    ("", "allclose equal isclose isnan isinf isfinite"),
)


def probe(execute: Callable[[], None], note: Note, offsets: dict[str, list[int]], without_checks: bool) -> None:
    starts = [base + offset for name in offsets for base in [base_of(name)] for offset in offsets[name]]
    notes = os.open(native.notes_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    table, count = (ctypes.c_size_t * len(starts))(*starts), ctypes.c_size_t(len(starts))
    if native.helper and native.helper.watch_functions(table, count, notes) == 0:
        note(is_watching=True)
        if without_checks:
            leave_out_checks()
    execute()


def base_of(library: str) -> int:
    """The handle of a library points to its entry in the loader's list, which starts with its address."""
    loaded = ctypes.CDLL(os.path.join(os.path.dirname(torch.__file__), "lib", library), os.RTLD_NOLOAD)
    return ctypes.c_size_t.from_address(loaded._handle).value


def leave_out_checks() -> None:
    for owner_name, names in CHECKS:
        owner = getattr(torch, owner_name, torch)
        for name in names.split():
            if hasattr(owner, name):
                setattr(owner, name, unwatched(getattr(owner, name)))


def unwatched(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        native.helper.pause_watching()
        try:
            return function(*arguments, **options)
        finally:
            native.helper.resume_watching()

    return call
