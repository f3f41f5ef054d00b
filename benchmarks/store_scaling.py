"""Whether reading the store slows as it grows: python benchmarks/store_scaling.py"""

import tempfile
import timeit
from pathlib import Path

from reprobisect.case import Case, Reproduction, Script
from reprobisect.model import Claim, Report, Status
from reprobisect.repro_store import Store

SIZES = (2_000, 20_000)


def prints(number: int) -> dict[str, str]:
    """Three reports of each bug, and a few boundaries and kinds of check that many bugs share."""
    bug = number // 3
    return {
        "source": str(number),
        "signature": f"s{bug}",
        "message": f"m{bug}",
        "program": f"p{bug}",
        "boundary": f"b{bug % 15}",
        "check": "c",
    }


def fill(store: Store, size: int) -> str:
    for number in range(size):
        with store.begin(
            str(number), str(number), Report(f"{number}.md", "A title", "words " * 500, (), Claim())
        ) as record:
            found = Reproduction(Status.REPRODUCED, "It fails.", script=Script("x = 1\n" * 30))
            record.save(Case(record.id, f"{number}.md", "A title", reproduction=found), {}, prints(number))
    return record.id


def measure(size: int, home: Path) -> dict[str, object]:
    with Store(home) as store:
        last = fill(store, size)
    work = {
        "show": lambda store: (store.result(last), store.rechecks(last)),
        "first page of list": lambda store: store.entries(limit=50),
        "search for duplicates": lambda store: store.duplicates(prints(size // 2)),
    }

    def opened(step):
        with Store(home) as store:
            step(store)

    return {name: lambda step=step: opened(step) for name, step in work.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        small, large = (measure(size, Path(folder, str(size))) for size in SIZES)
        print(f"| with the store's opening | {SIZES[0]:,} | {SIZES[1]:,} | ratio |\n|---|---|---|---|")
        for name in small:
            first, second = (min(timeit.repeat(steps[name], number=1, repeat=200)) for steps in (small, large))
            print(f"| {name} | {1000 * first:.2f} ms | {1000 * second:.2f} ms | {second / first:.2f} |")
