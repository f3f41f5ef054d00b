"""How soon a real bug inside a model is placed and shrunk: python -m benchmarks.locating [NAME ...]

Times count from the start of the command, in plain runs of the model with an empty compiler cache.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from reprobisect.minimizer import tokens

MODELS = Path(__file__).parent / "models"
COMMAND = [sys.executable, "-m", "reprobisect"]
SMALL_TOKENS = 130
MINIFIER_LIMIT_S = 60


@dataclass(frozen=True)
class Model:
    name: str
    at_fault: str
    """Text that only the right line has."""
    torch: str = "2.13.0"
    good: str | None = None
    """For a bug in eager, a release without it."""
    extra: str | None = None


ALL = [
    Model("pooled_gradient", "F.avg_pool2d("),
    Model("delay_line", "self.previous[0:, :] ="),
    Model("packed_words", "return halves.view("),
    Model("sampled_rows", "torch.randperm("),
    Model("deep_counter", "present.cumsum("),
    Model("timm_outlooker", "self.pool(x.permute(", extra="timm"),
    Model("rounded_activations", "F.hardswish(", "2.6.0", good="2.13.0"),
    Model("phase_of_silence", "torch.atan2(", "2.6.0", good="2.13.0"),
]


def python_for(model: Model) -> str:
    extras = ["--with", model.extra] if model.extra else []
    return subprocess.check_output([*COMMAND, "env", "get", model.torch, *extras], text=True).strip()


def timed(command: list[str], folder: Path, limit: float, **variables: str) -> float:
    variables |= {"TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"), "TMPDIR": str(folder)}
    start = time.monotonic()
    subprocess.run(["timeout", str(limit), *command], cwd=folder, env=os.environ | variables, capture_output=True)
    return time.monotonic() - start


def minifier(python: str, script: Path, folder: Path) -> tuple[float, str]:
    """Torch's accuracy minifier first writes a launcher, which then writes the small program."""
    level = {"TORCHDYNAMO_REPRO_AFTER": "aot", "TORCHDYNAMO_REPRO_LEVEL": "4"}
    seconds = timed([python, str(script)], folder, 10 * MINIFIER_LIMIT_S, **level)
    launcher = next(folder.rglob("minifier_launcher.py"), None)
    if launcher is None:
        return seconds, "noticed nothing"
    seconds += timed([python, str(launcher)], folder, MINIFIER_LIMIT_S)
    small = folder / "repro.py"
    return seconds, f"{tokens(small.read_text())} tokens" if small.exists() else "no program"


def triage(model: Model, python: str, script: Path, folder: Path) -> tuple[dict, dict[str, float]]:
    """The result, and the seconds at which each stage began and at which the program was small."""
    options = ["--python", python, *(["--good", model.good] if model.good else [])]
    variables, start = os.environ | {"REPROBISECT_HOME": str(folder)}, time.monotonic()
    command = [*COMMAND, "minimize", str(script), "--json", *options]
    process = subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    marks = {}
    for line in process.stderr:
        print(line, end="", file=sys.stderr)
        if stage := re.search(r"\] (\w+):", line):
            marks.setdefault(stage[1], time.monotonic() - start)
        if (size := re.search(r"minimize: (\d+) tokens", line)) and int(size[1]) <= SMALL_TOKENS:
            marks["small"] = time.monotonic() - start
            process.send_signal(signal.SIGTERM)
            break
    return json.loads(process.communicate()[0]), marks


def line_named(location: dict | None, python: str) -> str | None:
    if location and location["library_file"]:
        file = next(Path(python).parent.parent.glob(f"lib/*/site-packages/{location['library_file']}"))
        return file.read_text().splitlines()[location["library_line"] - 1]
    if location and location["line"]:
        return (MODELS / location["file"]).read_text().splitlines()[location["line"] - 1]
    return None


def row(model: Model, scratch: Path) -> list[str]:
    python, script = python_for(model), MODELS / f"{model.name}.py"
    plain_folder, our_folder, their_folder = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
    plain = timed([python, str(script)], plain_folder, 10 * MINIFIER_LIMIT_S)
    result, marks = triage(model, python, script, our_folder)
    line = line_named(result["location"], python)
    verdict = "none" if line is None else {True: "right", False: "**wrong**"}[model.at_fault in line]
    cells = [f"`{model.name}`", verdict, f"{plain:.0f} s"]
    cells += [f"{marks[mark] / plain:.1f}" if mark in marks else "never" for mark in ("locate", "minimize", "small")]
    if model.good:
        return [*cells, "does not apply"]
    seconds, outcome = minifier(python, script, their_folder)
    return [*cells, f"{seconds / plain:.1f}, {outcome}"]


if __name__ == "__main__":
    print(f"| model | line | one plain run | reproduced | placed | {SMALL_TOKENS} tokens | torch's minifier |")
    print("|---" * 7 + "|")
    for chosen in (model for model in ALL if model.name in sys.argv[1:] or not sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"| {' | '.join(row(chosen, Path(scratch)))} |", flush=True)
