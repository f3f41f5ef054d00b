"""How often, and how fast, grafts name the code of a real fix.

    python -m benchmarks.causes FOLDER [CASE ...]

Each subfolder has a `report.*` and a `truth.json` with `before` and `after`, two neighbouring releases, and `fix`, a
list of `{"file", "name"}`. The time leaves out the installs that a case needed.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def one(case: Path) -> str:
    truth = json.loads((case / "truth.json").read_text())
    ends = ["--bad", truth["before"], "--good", truth["after"], "--repo", "none", "--python-version", "3.11"]
    command = [sys.executable, "-m", "reprobisect", "bisect", str(next(case.glob("report.*"))), "--json", *ends]
    with tempfile.TemporaryDirectory() as home:
        start = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"REPROBISECT_HOME": home})
        seconds = time.monotonic() - start - sum(map(int, re.findall(r"installed .* in (\d+) s", done.stderr)))
    print(done.stderr, file=sys.stderr, flush=True)
    if done.returncode:
        return f"| {case.name} | {done.stderr.strip().splitlines()[-1]} |"
    fixed = json.loads(done.stdout)["bisect"]["fixed"]
    named = [(unit["file"], unit["name"]) for unit in fixed["cause"]]
    real = [(unit["file"], unit["name"]) for unit in truth["fix"]]
    is_right = any(file == other and name.partition("[")[0] == own for file, name in named for other, own in real)
    verdict = "right" if is_right else "elsewhere" if named else "none"
    names = ", ".join(f"`{name}`" for _, name in named) or fixed["closer"][-130:]
    releases = f"{truth['before']} to {truth['after']}"
    return f"| {case.name} | {releases} | {verdict} | {names} | {fixed['reverse_graft']} | {seconds:.0f} s |"


if __name__ == "__main__":
    print("| bug | releases | answer | cause | reverse graft | time |\n|---|---|---|---|---|---|")
    for folder in sorted(Path(sys.argv[1]).iterdir()):
        if folder.name in sys.argv[2:] or not sys.argv[2:]:
            print(one(folder), flush=True)
