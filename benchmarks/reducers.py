"""Our minimizer beside general reducers: python -m benchmarks.reducers FOLDER --python EXE [--peers BIN]

FOLDER holds self-checking programs (`*.py`) that fail in the environment of EXE. `shrinkray`, `cvise` and `picire` are
looked for in BIN, then on PATH. All get the same cores and the same test, and each peer `--factor` times our time.

With `--scaling` in place of FOLDER, it reduces a 200-line and a 2,000-line program that hold the same bug.
"""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.judge import Judge, Score

CORES = len(os.sched_getaffinity(0))
# Each is told to skip its own check that the start fails, where it can be: we have made that check.
PEERS = {
    "Shrink Ray": f"shrinkray --no-llm --ui=basic --assume-deterministic --parallelism={CORES} ./test repro.py",
    "C-Vise": f"cvise --not-c --skip-interestingness-test-check --skip-key-off --n {CORES} ./test repro.py",
    "picire": f"picire --parallel --jobs {CORES} --atom both --input repro.py --test test",
}
# Its own process namespace, so that all of a peer ends with it; and no network, since one would fetch grammars.
CONTAINED = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]


def ours(program: Path, python: str, work: Path) -> tuple[dict, float, float]:
    """The minimizer's figures, the seconds that the whole command took, and the host's peak memory in MB."""
    command = [sys.executable, "-m", "reprobisect", "minimize", program, "--python", python, "--out", work / "ours"]
    # A registry with no releases: the peers have no second build to check against, so neither do we.
    variables = {
        "REPROBISECT_HOME": str(work / "home"),
        "REPROBISECT_INDEX": "none",
        "UV_DEFAULT_INDEX": work.as_uri(),
        "PIP_CONFIG_FILE": os.devnull,
    }
    start, peak = time.monotonic(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(command, env=os.environ | variables, **quiet) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.1)
    seconds, result = time.monotonic() - start, json.loads((work / "ours/result.json").read_text())
    if not result["minimized"]:
        sys.exit(f"{program} was not minimized: {result['reason']}")
    return result["minimized"], seconds, peak / 1e6


def peer(command: list[str], test: Judge, work: Path, seconds: float) -> tuple[Score, float]:
    """Its score, and the seconds until it ended or was stopped."""
    folder = Path(tempfile.mkdtemp(dir=work))
    (folder / "repro.py").write_text(test.start)
    with test.served(folder / "test") as score:
        start = time.monotonic()
        with contextlib.suppress(subprocess.TimeoutExpired):
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            subprocess.run([*CONTAINED, *command], cwd=folder, timeout=seconds, check=True, **streams)
        return score, time.monotonic() - start


def padded(lines: int) -> str:
    """A real fault in the tracer, amid helpers that all run and all feed the traced function's input."""
    helper = "def stage_{n}(x):\n    scale = {n} % 7 + 1\n    y = torch.tanh(x * scale)\n    return y + x.mean()\n\n"
    count = (lines - 8) // 6
    steps = [f"x = stage_{n}(x)\n" for n in range(count)]
    ending = "def mask(x):\n    return (x > 0) & torch.full((4,), True)\n\ntorch.jit.trace(mask, x)\n"
    return "".join(
        ["import torch\n\n", *(helper.format(n=n) for n in range(count)), "x = torch.ones(4)\n", *steps, ending]
    )


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    programs = parser.add_mutually_exclusive_group(required=True)
    programs.add_argument("folder", nargs="?", type=Path)
    programs.add_argument("--scaling", action="store_true")
    parser.add_argument("--python", required=True)
    parser.add_argument("--peers", default="")
    parser.add_argument("--factor", type=float, default=10)
    given = parser.parse_args()
    row("program (tokens)", "reducer", "tokens left", "tries", "seconds", "host memory")
    row(*["---"] * 6)
    with tempfile.TemporaryDirectory() as scratch:
        for lines in (200, 2000) if given.scaling else ():
            Path(scratch, f"{lines:04}-lines.py").write_text(padded(lines))
        for program in sorted((given.folder or Path(scratch)).glob("*.py")):
            work = Path(tempfile.mkdtemp(dir=scratch))
            # This run also fills the disk's cache and Inductor's, for all the reducers alike.
            test = Judge(program.read_text(), given.python)
            figures, seconds, memory = ours(program, given.python, work)
            name = f"{program.stem} ({figures['tokens_before']:,})"
            row(name, "ours", figures["tokens_after"], figures["runs"], f"{seconds:.0f}", f"{memory:.0f} MB")
            for title, command in {} if given.scaling else PEERS.items():
                tool, *arguments = command.split()
                if found := shutil.which(tool, path=given.peers) or shutil.which(tool):
                    score, took = peer([found, *arguments], test, work, given.factor * seconds)
                    row(name, title, f"{score.tokens_left:,}", f"{score.tries:,}", f"{took:.0f}", "")
                else:
                    row(name, title, "not installed", "", "", "")


if __name__ == "__main__":
    main()
