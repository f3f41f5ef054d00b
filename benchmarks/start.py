"""The tool's own CPU time up to its first run of the program: python -m benchmarks.start [VERSION]"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 9
REPORT = """\
# Tracing fails on a full tensor of booleans

```python
import torch
torch.jit.trace(lambda x: torch.full((2,), True), torch.ones(1))
```

```
RuntimeError: We don't have an op for aten::full but it isn't a special case.
```
"""
# The command starts as it does for a user, so the worker's class can only be changed once it has been imported.
UP_TO_THE_FIRST_RUN = """\
import subprocess, sys, time

def stop(*_):
    print(time.process_time())
    sys.exit()

class Popen(subprocess.Popen):
    def __init__(self, *arguments, **options):
        if module := sys.modules.get("reprobisect.runner.worker"):
            module.Worker.run = stop
        super().__init__(*arguments, **options)

subprocess.Popen = Popen
from reprobisect.cli import main
main()
"""
BARE_LIBCST = "import libcst, time; print(time.process_time())"


def cpu_seconds(folder: Path, code: str, *arguments: str) -> float:
    variables = os.environ | {
        "REPROBISECT_HOME": tempfile.mkdtemp(dir=folder),
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    done = subprocess.run([sys.executable, "-c", code, *arguments], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return float(done.stdout.split()[0])


def main(version: str, folder: Path) -> None:
    subprocess.run([sys.executable, "-m", "reprobisect", "env", "get", version], check=True, capture_output=True)
    (report := folder / "report.md").write_text(REPORT)
    command = ("run", str(report), "--torch", version)
    # The first round only compiles the bytecode.
    rounds = [
        (cpu_seconds(folder, UP_TO_THE_FIRST_RUN, *command), cpu_seconds(folder, BARE_LIBCST))
        for _ in range(ROUNDS + 1)
    ][1:]
    ours, bare = map(statistics.median, zip(*rounds, strict=True))
    print("| the tool's start | `import libcst` | ratio |\n|---|---|---|")
    print(f"| {ours:.2f} s | {bare:.2f} s | {ours / bare:.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else "2.13.0", Path(scratch))
