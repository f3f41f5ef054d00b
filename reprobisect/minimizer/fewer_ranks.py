"""The same program for fewer ranks. Each one less makes every later run cheaper, too."""

from collections.abc import Iterator

from reprobisect.model import Torchrun
from reprobisect.model.copying import replace
from reprobisect.rewrite import Parsed, Repro, ranks

_SIZES = (1, 2, 3, 4)


def with_fewer_ranks(repro: Repro) -> Iterator[Repro]:
    """The fewest first."""
    program = Parsed(repro.source)
    if repro.launch and not ranks.first_use_of_a_group(program) and "RANK" not in repro.source:
        yield replace(repro, launch=None)
    now = repro.launch.processes if repro.launch else _spawned(program)
    for fewer in (size for size in _SIZES if size < now):
        for source in dict.fromkeys(ranks.resized(program, now, fewer)):
            if repro.launch or source != program.source:
                yield replace(repro, source=source, launch=repro.launch and Torchrun(fewer))


def _spawned(program: Parsed) -> int:
    has_ranks = ranks.starts_its_ranks(program) and ranks.first_use_of_a_group(program)
    return (ranks.spawned_size(program) if has_ranks else None) or 0
