"""Where the time of a whole `run` goes, against one plain run of its program.

    python -m benchmarks.whole_runs [--empty-cache] REPORT ... [-- OPTION ...]

The options are handed to `reprobisect run`. Installs are counted, and their time is left in.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

STAGES = ("reproduce", "newest", "matrix", "bisect", "minimize")
PLAIN_LIMIT_S = 120


def seconds_by_stage(progress: str, total: float) -> Counter:
    lines = re.findall(r"(?m)^\[(\d+):(\d+)[^\]]*\] (\w+):", progress)
    marks = [(60 * int(minutes) + int(seconds), stage) for minutes, seconds, stage in lines]
    spent = Counter()
    for (start, stage), (end, _) in pairwise([*marks, (total, None)]):
        spent[stage] += end - start
    return spent


def plain_seconds(result: dict, folder: Path) -> float:
    if not (result["program"] and result["environment"]):
        return 0.0
    (folder / "plain.py").write_text(result["original"] or result["program"])
    variables, start = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor")}, time.monotonic()
    command = ["timeout", str(PLAIN_LIMIT_S), result["environment"]["executable"], "plain.py"]
    subprocess.run(command, cwd=folder, env=variables, capture_output=True)
    return time.monotonic() - start


def one(report: Path, options: list[str], folder: Path, has_empty_cache: bool) -> float:
    variables = os.environ | {"REPROBISECT_HOME": str(folder / "home")}
    variables |= {"REPROBISECT_CACHE": str(folder / "cache")} if has_empty_cache else {}
    command, start = [sys.executable, "-m", "reprobisect", "run", report, "--json", *options], time.monotonic()
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    total = time.monotonic() - start
    print(done.stderr, file=sys.stderr, flush=True)
    spent, installs = seconds_by_stage(done.stderr, total), len(re.findall(r": installed ", done.stderr))
    times = [plain_seconds(json.loads(done.stdout), folder), total, *(spent[stage] for stage in STAGES)]
    name = report.parent.name if report.stem == "report" else report.name
    print(f"| {name} | {' | '.join(f'{seconds:.0f} s' for seconds in times)} | {installs} |", flush=True)
    return total


def main(words: list[str]) -> None:
    split = words.index("--") if "--" in words else len(words)
    print(f"| report | one plain run | `run` | {' | '.join(STAGES)} | installs |\n{'|---' * (len(STAGES) + 4)}|")
    totals = []
    for report in (Path(word) for word in words[:split] if word != "--empty-cache"):
        with tempfile.TemporaryDirectory() as folder:
            totals.append(one(report, words[split + 1 :], Path(folder), "--empty-cache" in words))
    print(f"\nThe median is {statistics.median(totals):.0f} s.")


if __name__ == "__main__":
    main(sys.argv[1:])
