"""A probe that lets torch's own `CompilerBisector` look for the pass, decomposition or lowering at fault."""

from __future__ import annotations

from typing import Callable

import torch

from .program import Note


def probe(execute: Callable[[], None], note: Note) -> None:
    try:
        from torch._inductor import compiler_bisector
    except ImportError:
        note(missing=True)
        return
    # This backend only cross-checks metadata; it rejects programs that are fine, and would take the blame.
    compiler_bisector.BACKENDS.pop("aot_eager_decomp_partition_crossref", None)
    bisector = compiler_bisector.CompilerBisector

    def passes() -> bool:
        torch._dynamo.reset()
        try:
            execute()
        except SystemExit as end:
            return end.code in (None, 0)
        except Exception:
            return False
        return True

    found = bisector.do_bisect(passes)
    if found is not None:
        note(backend=found.backend, subsystem=found.subsystem, culprit=found.debug_info)
