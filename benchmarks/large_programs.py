"""How the time to shrink grows with a program, and whether --budget holds: python -m benchmarks.large_programs"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time

BUDGET_S = 10


def statements(count: int) -> str:
    steps = "".join(f"x{n + 1} = torch.tanh(x{n} * {n % 7 + 1})\n" for n in range(count))
    mask = "def mask(x):\n    return (x > 0) & torch.full((4,), True)\n"
    return f"import torch\nx0 = torch.ones(4)\n{steps}{mask}torch.jit.trace(mask, x{count})\n"


def literal(count: int) -> str:
    """One number in the middle is needed, so that no random tensor can take the literal's place."""
    draw = random.Random(0)
    numbers = [draw.randrange(9) for _ in range(count)]
    numbers[count // 3] = -1
    return f"import torch\nlabels = torch.tensor({numbers})\nprint(torch.bincount(labels))\n"


def minimized(source: str, *options: str) -> tuple[str, float]:
    command = [sys.executable, "-m", "reprobisect", "run", "-", "--torch", "2.13.0", "--skip", "newest,matrix,bisect"]
    with tempfile.TemporaryDirectory() as home:
        start = time.monotonic()
        variables = os.environ | {"REPROBISECT_HOME": home}
        done = subprocess.run(
            [*command, "--json", *options], input=source, env=variables, capture_output=True, text=True
        )
    return done.stdout, time.monotonic() - start


if __name__ == "__main__":
    print("| program | tokens | tokens left | runs | time |\n|---|---|---|---|---|")
    for make, count in ((statements, 250), (statements, 1000), (literal, 5000), (literal, 20000)):
        answer, seconds = minimized(make(count))
        found = json.loads(answer)["minimized"]
        figures = " | ".join(f"{found[key]:,}" for key in ("tokens_before", "tokens_after", "runs"))
        print(f"| {make.__name__}, {count:,} | {figures} | {seconds:.0f} s |", flush=True)
    for make, count in ((statements, 5000), (literal, 200000)):
        _, seconds = minimized(make(count), "--budget", str(BUDGET_S))
        print(f"With --budget {BUDGET_S}, {make.__name__} of {count:,} ended after {seconds:.1f} s.", flush=True)
