"""How often a planted slowdown and a planted leak are placed, and how often a false claim is believed.

    python -m benchmarks.costs [TRIES]

Each try builds a package with five releases and a change at a random commit, and runs the real command on it, while
another process keeps a core busy.
"""

import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.index import Index
from tests.support.project import Project

RELEASES, COMMITS_IN_EACH = 5, 8
CORE = """KEPT = []


def digest(count):
    total = 0
    for number in range({steps}):
        total += number * number % 7
    {keep}
    return total


def revision():
    return {revision}
"""
SLOW_REPORT = """# digest became 2x slower

This is a regression.

```python
import time
import gadget

start = time.perf_counter()
for _ in range(20):
    gadget.digest(20_000)
print(time.perf_counter() - start)
```
"""
LEAK_REPORT = """# digest leaks memory

```python
import gadget

for _ in range(1000):
    gadget.digest(100)
```
"""
RATIO_REPORT = """# digest is 2x slower with a keyword than without

```python
import timeit
import gadget

print(timeit.timeit(lambda: gadget.digest(20_000), number=20))
print(timeit.timeit(lambda: gadget.digest(count=20_000), number=20))
```
"""


@dataclass(frozen=True)
class Case:
    name: str
    report: str
    steps: str = "count"
    keep: str = "pass"
    is_planted: bool = False


CASES = (
    Case("a 2× slowdown", SLOW_REPORT, steps="2 * count", is_planted=True),
    Case("a leak of 4 kB a call", LEAK_REPORT, keep="KEPT.append(bytes([total % 251]) * 4000)", is_planted=True),
    Case("2× claimed against a release, 5% there", SLOW_REPORT, steps="count * 21 // 20"),
    Case("2× claimed against another call, none there", RATIO_REPORT),
    Case("a leak claimed, none there", LEAK_REPORT),
)


def plant(project: Project, case: Case, place: int) -> str:
    """Every commit changes the same file. Gives the one from which the case's code is there."""
    commits = []
    for number in range((RELEASES - 1) * COMMITS_IN_EACH + 1):
        code = case if number >= place else Case("as it was", "")
        core = CORE.format(steps=code.steps, keep=code.keep, revision=number)
        files = {"gadget/__init__.py": "from gadget.core import digest\n", "gadget/core.py": core}
        commits.append(project.commit(f"Change {number}", files))
        if number % COMMITS_IN_EACH == 0:
            project.release(then=f"1.{number // COMMITS_IN_EACH + 1}")
    return commits[place]


def triage(folder: Path, report: str, *options: str) -> Any:
    (folder / "report.md").write_text(report)
    own = {"REPROBISECT_HOME": str(folder / "home"), "REPROBISECT_CACHE": str(folder / "cache")}
    command = [sys.executable, "-m", "reprobisect", "bisect", "report.md", "--json", *options]
    done = subprocess.run(command, cwd=folder, env=os.environ | own, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def attempt(case: Case, place: int) -> tuple[str, float]:
    """The answer, and the seconds that the command took."""
    with tempfile.TemporaryDirectory() as scratch, Index() as index:
        project = Project(Path(scratch) / "repo", index)
        culprit = plant(project, case, place)
        options = ["--package", f"gadget==1.{RELEASES - 1}.0", "--index", index.url, "--repo", str(project.folder)]
        start = time.monotonic()
        result = triage(Path(scratch), case.report, *options, *["--good", "1.0.0"] * is_refutable(case))
        seconds = time.monotonic() - start
    if result["status"] != "reproduced":
        return f"{result['status']} ({result['basis']})", seconds
    if not case.is_planted:
        return "reproduced", seconds
    found, release = result["bisect"]["introduced"], (place - 1) // COMMITS_IN_EACH
    is_right = (found["before"], found["after"], found["commit"]) == (f"1.{release}.0", f"1.{release + 1}.0", culprit)
    return "placed" if is_right else f"not placed: {found['summary']} {found['closer']}", seconds


def is_refutable(case: Case) -> bool:
    """A false claim of a regression gets its good release. A true one has to find its own."""
    return case.report is SLOW_REPORT and not case.is_planted


@contextlib.contextmanager
def busy_core() -> Iterator[None]:
    """Arithmetic and copying, so that it competes for the memory's bandwidth too."""
    work = "block = bytearray(50_000_000)\nwhile True: bytes(block), sum(range(500_000))"
    with subprocess.Popen([sys.executable, "-c", work]) as process:
        try:
            yield
        finally:
            process.kill()


def main(tries: int) -> int:
    chance, all_right = random.Random(0), True
    with busy_core():
        for case in CASES:
            results = [attempt(case, chance.randint(1, (RELEASES - 1) * COMMITS_IN_EACH)) for _ in range(tries)]
            answers = Counter(answer for answer, _ in results)
            seconds = statistics.median(seconds for _, seconds in results)
            print(f"{case.name}: {dict(answers)}; median {seconds:.0f} s; load {os.getloadavg()[0]:.1f}", flush=True)
            all_right &= answers["placed"] == tries if case.is_planted else not answers["reproduced"]
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 20))
