"""From two real torch releases to a commit in a made-up history of 3,000 between their Python files.

    python -m benchmarks.long_history REPORT BEFORE AFTER FILE FUNCTION

The report fails on BEFORE, and FUNCTION in FILE mends it for AFTER. Each other file changes in one commit, at a random
place. FILE changes a function at a time, so that many commits touch it.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from reprobisect.bisect.grafts.graft import grafted
from reprobisect.bisect.grafts.units import Key, Tree
from reprobisect.bisect.installed import Installed

COMMITS = 3000
COMMAND = [sys.executable, "-m", "reprobisect"]


def installed(version: str) -> Installed:
    python = subprocess.check_output([*COMMAND, "env", "get", version, "--python-version", "3.11"], text=True)
    return Installed(next(Path(python.strip()).parent.parent.glob("lib/*/site-packages")), ("torch", "torchgen"))


def steps(old: Installed, new: Installed, fix: Key) -> tuple[dict[int, dict[str, bytes | None]], int]:
    """What each commit writes, and the number of the one that mends."""
    chance, written = random.Random(0), defaultdict(dict)
    written[0] = {file: old.read(file) for file in old.python_files}
    for file in sorted({*old.python_files, *new.python_files} - {fix.file}):
        if old.read(file) != new.read(file):
            written[chance.randint(1, COMMITS)][file] = new.read(file)
    base, donor = Tree(old.read), Tree(new.read)
    functions = [key for key, unit in donor.source(fix.file).units.items() if hasattr(unit.node, "returns")]
    changed = [key for key in functions if base.text(key) != donor.text(key)]
    chance.shuffle(changed)
    numbers = sorted(chance.sample(range(1, COMMITS), len(changed)))
    for done, number in enumerate(numbers, start=1):
        written[number][fix.file] = grafted(base, donor, changed[:done])[fix.file]
    written[COMMITS][fix.file] = new.read(fix.file)
    return written, numbers[changed.index(fix)]


def make_history(folder: Path, written: dict[int, dict[str, bytes | None]], before: str, after: str) -> None:
    stream = []
    for number in range(COMMITS + 1):
        stream.append(b"commit refs/heads/main\ncommitter Test <test@example.invalid> %d +0000\n" % (10**9 + number))
        stream.append(b"data <<END\nChange %d\nEND\n" % number)
        for file, content in {f"docs/{number % 50}": b"%d" % number, **written.get(number, {})}.items():
            change = b"M 100644 inline %s\ndata %d\n%s\n" % (file.encode(), len(content or b""), content or b"")
            stream.append(b"D %s\n" % file.encode() if content is None else change)
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", folder], check=True)
    subprocess.run(["git", "-C", folder, "fast-import", "--quiet"], input=b"".join(stream), check=True)
    for version, commit in ((before, f"main~{COMMITS}"), (after, "main")):
        subprocess.run(["git", "-C", folder, "tag", f"v{version}", commit], check=True)


def main(report: str, before: str, after: str, file: str, function: str, scratch: Path) -> int:
    written, number = steps(installed(before), installed(after), Key(file, function))
    make_history(scratch / "repo", written, before, after)
    options = ["--bad", before, "--good", after, "--python-version", "3.11", "--repo", str(scratch / "repo"), "--json"]
    start, variables = time.monotonic(), os.environ | {"REPROBISECT_HOME": str(scratch / "home")}
    found = json.loads(subprocess.check_output([*COMMAND, "bisect", report, *options], env=variables))["bisect"]
    fixed = found["fixed"]
    named = fixed["commit"] and fixed["commits"][0]["subject"]
    print(f"{fixed['closer']}\nplanted Change {number}, named {named}, by {fixed['proof']}")
    print(f"{found['commit_probes']} commit probes; {time.monotonic() - start:.0f} s in all")
    return 0 if named == f"Change {number}" else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(*sys.argv[1:6], Path(folder)))
