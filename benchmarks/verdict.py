"""The time to a verdict against one plain run of the same script: python -m benchmarks.verdict [VERSION]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
COMMAND = [sys.executable, "-m", "reprobisect"]
REPORTS = {
    "an error": "import torch\ntorch.jit.trace(lambda x: torch.full((2,), True), torch.ones(1))\n",
    "a wrong value": '''"""The compiled result is wrong: both lines should be the same."""
import torch
def f(x):
    return x.t().argmax() + torch.compiler.is_compiling()
x = torch.rand(4, 4)
print(f(x))
print(torch.compile(f)(x))
''',
}


def seconds(command: list[str], folder: Path, wanted: tuple[int, ...]) -> float:
    variables = os.environ | {"REPROBISECT_HOME": str(folder / "home"), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    start = time.monotonic()
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode in wanted, done.stdout + done.stderr
    return time.monotonic() - start


def main(version: str, folder: Path) -> None:
    python = subprocess.check_output([*COMMAND, "env", "get", version], text=True).strip()
    print("| bug | `python repro.py` | verdict | ratio |\n|---|---|---|---|")
    for name, source in REPORTS.items():
        (folder / "bug.py").write_text(source)
        triage = [*COMMAND, "run", "bug.py", "--torch", version, "--skip", "matrix,minimize,bisect", "--out", "out"]
        # The first round only fills the caches of both sides.
        rounds = [
            (seconds(triage, folder, (0,)), seconds([python, "out/repro.py"], folder, (1,))) for _ in range(ROUNDS + 1)
        ][1:]
        ours, plain = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {name} | {plain:.1f} s | {ours:.1f} s | {ours / plain:.1f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else "2.13.0", Path(scratch))
