"""A probe that lets torch's own `CompilerBisector` look for the pass, decomposition or lowering at fault."""

from __future__ import annotations

import importlib
import re
from typing import Any, Callable

import torch

from .program import Note

# For older releases, and for a rewrite that two passes both apply, so that disabling either one changes nothing.
SWITCHES = ("pattern_matcher", "inplace_buffers")


def probe(execute: Callable[[], None], note: Note) -> None:
    def passes() -> bool:
        torch._dynamo.reset()
        try:
            execute()
        except SystemExit as end:
            return end.code in (None, 0)
        except Exception:
            return False
        return True

    found = bisect(passes)
    if found is not None and found.subsystem:
        note(subsystem=found.subsystem, culprit=plain_name(found.debug_info))
        return
    config = importlib.import_module("torch._inductor.config")
    for switch in SWITCHES:
        if getattr(config, switch, False):
            with config.patch({switch: False}):
                if passes():
                    note(switch=switch)
                    return


def plain_name(culprit: Any) -> str:
    """The bisector gives the `repr` of an operator."""
    return re.sub(r"<OpOverload\(op='([\w.]+)', overload='(\w+)'\)>", r"\1.\2", str(culprit or ""))


def bisect(passes: Callable[[], bool]) -> Any:
    try:
        from torch._inductor import compiler_bisector
    except ImportError:
        return None
    # This backend only cross-checks metadata; it rejects programs that are fine, and would take the blame.
    compiler_bisector.BACKENDS.pop("aot_eager_decomp_partition_crossref", None)
    bisector = compiler_bisector.CompilerBisector
    innocent: set[tuple[str, str]] = set()

    def passes_once_each() -> bool:
        """When no subsystem is at fault, the bisector goes through them again from each one."""
        step = bisector.get_backend(), bisector.get_subsystem()
        is_disabling = bool(step[1]) and bisector.get_run_state(*step) == "test_disable"
        if is_disabling and step in innocent:
            return False
        result = passes()
        if is_disabling and not result:
            innocent.add(step)
        return result

    try:
        return bisector.do_bisect(passes_once_each)
    finally:
        bisector.bisection_enabled = False
        bisector.delete_bisect_status()
