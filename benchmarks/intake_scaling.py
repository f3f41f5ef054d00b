"""How the time to read a report grows with its size: python benchmarks/intake_scaling.py"""

import time

from reprobisect.intake import read_report

PROGRAM = "```python\nimport torch\nprint(torch.ones(2))\n```\n"
SMALL = 20_000
FILLERS = {
    "prose": "When I call it (twice) the result is wrong, and I expected 1.\n",
    "logs": '  File "/site-packages/torch/nn/module.py", line 10, in call\n    return f(*args)\n',
    "one long line": "the value [1.0, 2.0] of x = f( ",
    "one long word": "a",
    "open brackets": "x = f(a, [\n",
    "many fences": "Or this:\n```\nx = torch.ones(3) + 1\n```\n",
    "a transcript": ">>> x = x + 1\n>>> x\ntensor(1)\n",
    "one program": "x = torch.relu(torch.ones(3) + 1)\n",
}


def seconds(filler: str, size: int) -> float:
    data = (PROGRAM + filler * (size // len(filler))).encode()
    start = time.process_time()
    read_report(data, "report")
    return time.process_time() - start


if __name__ == "__main__":
    print(f"| text | {SMALL // 1000} kB | {SMALL // 100} kB | ratio |\n|---|---|---|---|")
    for name, filler in FILLERS.items():
        small, large = seconds(filler, SMALL), seconds(filler, 10 * SMALL)
        print(f"| {name} | {small:.2f} s | {large:.2f} s | {large / small:.1f} |", flush=True)
