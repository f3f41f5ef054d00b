"""Our minimizer beside general reducers: python benchmarks/reducers.py FOLDER --python EXE [--peers BIN]

FOLDER holds self-checking programs (`*.py`) that fail in the environment of EXE. BIN holds `shrinkray`, `cvise` and
`picire`; a peer that is missing is left out. All get the same cores, and each peer gets `--factor` times our time.
The peers' test is ours: the same signature, and the eager control where we had it.

With `--scaling` in place of FOLDER, it reduces a 200-line and a 2,000-line program that hold the same bug.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from reprobisect.minimizer.size import tokens

CORES = len(os.sched_getaffinity(0))
PEERS = {
    "Shrink Ray": [
        "shrinkray",
        "--no-llm",
        "--ui=basic",
        "--timeout=300",
        f"--parallelism={CORES}",
        "./test.sh",
        "repro.py",
    ],
    "C-Vise": ["cvise", "--not-c", "--timeout", "300", "--n", str(CORES), "./test.sh", "repro.py"],
    "picire": ["picire", "--parallel", "--jobs", str(CORES), "--input", "repro.py", "--test", "test.sh"],
}
# Each accepted candidate is kept, since a peer that is stopped may not have saved its best.
TEST = """\
#!/bin/sh
echo >>{work}/tries
file=${{1:-repro.py}}
{host} {script} --judge "$file" --python {python} --signature {signature} || exit 1
cp "$file" "$(mktemp -p {work}/accepted)"
"""


def ours(program: Path, python: str, work: Path) -> tuple[dict, float, float]:
    """The result, the seconds that the whole command took, and the host's peak memory in MB."""
    command = [sys.executable, "-m", "reprobisect", "minimize", program, "--python", python, "--out", work / "ours"]
    # A registry with no releases: the peers have no second build to check against, so neither do we.
    variables = {
        "REPROBISECT_HOME": str(work / "home"),
        "REPROBISECT_INDEX": "none",
        "UV_DEFAULT_INDEX": work.as_uri(),
        "PIP_CONFIG_FILE": os.devnull,
    }
    start, peak = time.monotonic(), 0
    with psutil.Popen(
        command, env=os.environ | variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.1)
    return json.loads((work / "ours/result.json").read_text()), time.monotonic() - start, peak / 1e6


def judge(file: Path, python: str, result_file: Path) -> bool:
    """The same signature and the same eager control as ours, in new interpreters, as a peer's test script must."""
    from reprobisect.environments import inspect_environment
    from reprobisect.minimizer.trial import Trial
    from reprobisect.model import Budget, Progress
    from reprobisect.oracle import Oracle, Signature
    from reprobisect.render.as_json import from_json
    from reprobisect.rewrite import parses
    from reprobisect.settings import Settings
    from reprobisect.workbench import Workbench

    result, source = from_json(json.loads(result_file.read_text())), file.read_text(errors="replace")
    if not parses(source):
        return False
    with Workbench(Settings(index="none"), Budget(), Progress()) as bench:
        oracle = Oracle(bench.runner, Signature(result.failure), inspect_environment(python, bench.budget))
        trial = Trial(oracle, None)
        return trial.fails(source) and ("in eager" not in result.minimized.controls or trial.passes_in_eager(source))


def peer(command: list[str], python: str, work: Path, seconds: float) -> tuple[int, int]:
    """The tokens left, and the tries."""
    folder = Path(tempfile.mkdtemp(dir=work))
    (folder / "accepted").mkdir()
    for copy in ("repro.py", "accepted/original"):
        shutil.copy(work / "ours/original.py", folder / copy)
    names = {"work": folder, "host": sys.executable, "script": Path(__file__).resolve(), "python": python}
    (folder / "test.sh").write_text(TEST.format(signature=work / "ours/result.json", **names))
    (folder / "test.sh").chmod(0o755)
    (folder / "tries").touch()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL, start_new_session=True
    ) as process:
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            for member in psutil.Process(process.pid).children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    member.kill()
            os.killpg(process.pid, signal.SIGKILL)
    accepted = [text for path in (folder / "accepted").iterdir() if (text := path.read_text(errors="replace"))]
    return min(map(tokens, accepted)), len((folder / "tries").read_text())


def padded(lines: int) -> str:
    """A real fault in the tracer, amid helpers that all run and all feed the traced function's input."""
    helper = "def stage_{n}(x):\n    scale = {n} % 7 + 1\n    y = torch.tanh(x * scale)\n    return y + x.mean()\n\n"
    count = (lines - 8) // 6
    steps = [f"x = stage_{n}(x)\n" for n in range(count)]
    ending = "def mask(x):\n    return (x > 0) & torch.full((4,), True)\n\ntorch.jit.trace(mask, x)\n"
    return "".join(
        ["import torch\n\n", *(helper.format(n=n) for n in range(count)), "x = torch.ones(4)\n", *steps, ending]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--python", required=True)
    parser.add_argument("--peers", default=os.environ["PATH"])
    parser.add_argument("--factor", type=float, default=10)
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--judge", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--signature", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.judge:
        return 0 if judge(given.judge, given.python, given.signature) else 1
    print("| program | reducer | tokens left | tries | seconds | host memory |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for lines in (200, 2000) if given.scaling else ():
            Path(scratch, f"{lines:04}-lines.py").write_text(padded(lines))
        for program in sorted((Path(scratch) if given.scaling else given.folder).glob("*.py")):
            work = Path(tempfile.mkdtemp(dir=scratch))
            result, seconds, memory = ours(program, given.python, work)
            figures = result["minimized"]
            name = f"{program.stem} ({figures['tokens_before']:,})"
            print(
                f"| {name} | ours | {figures['tokens_after']} | {figures['runs']} | {seconds:.0f} | {memory:.0f} MB |",
                flush=True,
            )
            for title, (tool, *arguments) in () if given.scaling else PEERS.items():
                if found := shutil.which(tool, path=given.peers):
                    left, tries = peer([found, *arguments], given.python, work, given.factor * seconds)
                    print(f"| {name} | {title} | {left:,} | {tries} | {given.factor * seconds:.0f} | |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
