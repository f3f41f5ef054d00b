"""Reports with what the reader and the judge make of them. `--rewrite-golden` writes the expected files again."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.conftest import cli
from tests.support.forked import run_command, with_few_retries

GOLDEN = Path(__file__).parent / "golden"


def reports(folder):
    found = sorted(path for path in (GOLDEN / folder).iterdir() if path.suffix not in (".expected", ".options"))
    return pytest.mark.parametrize("report", found, ids=lambda path: path.stem)


@pytest.fixture
def holds(request):
    def compare(report, text):
        expected = report.with_suffix(".expected")
        if request.config.getoption("--rewrite-golden"):
            expected.write_text(text)
        assert text == expected.read_text()

    return compare


def judged(report, *where):
    options = report.with_suffix(".options")
    own = shlex.split(options.read_text()) if options.exists() else []
    words = ["run", report, "--json", "--skip", "matrix,minimize,bisect", *where, *own]
    done = run_command(list(map(str, words)), timeout=900, prepare=with_few_retries)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def verdict(result):
    environment = result["environment"] or {"python": "-"}
    reason = result["reason"].replace(f"Python {environment['python']}", "this build")
    # How often a clean program is tried again depends on how long it takes.
    reason = re.sub(r" \(\d+ runs, all alike\)", "", reason)
    # Another processor adds up in another order.
    reason = re.sub(r"(?<=errors are ).*", "…", reason)
    return f"{result['status']} ({result.get('basis')}): {reason}\n"


def described(result):
    lines = [verdict(result), *(f"repair: {repair}\n" for repair in result["repairs"])]
    if result["status"] == "reproduced":
        lines += [
            f"kind: {result['failure']['kind']}\n",
            "---\n",
            *result["program"].splitlines(keepends=True)[3:][-25:],
        ]
    return "".join(lines)


@reports("reading")
def test_reading(report, holds):
    done = cli("extract", report)
    holds(report, done.stderr + done.stdout)


@reports("judging")
def test_judging(report, gadget_builds, holds):
    before, after = (judged(report, "--python", python) for python in gadget_builds)
    text = f"{described(before)}---\nonce fixed: {verdict(after)}"
    if before["status"] == "reproduced":
        Path("repro.py").write_text(before["program"])
        statuses = [
            subprocess.run([python, "repro.py"], capture_output=True, timeout=30).returncode for python in gadget_builds
        ]
        text += f"repro.py exits with {statuses[0]}, and once fixed with {statuses[1]}\n"
    holds(report, text)


@pytest.mark.torch
@reports("on_torch")
def test_judging_on_torch(report, on_torch, bench, holds):
    if bench.environments.gpu and "cuda" in report.read_text():
        pytest.skip("this report is about a machine without a GPU")
    holds(report, described(judged(report, *on_torch)))
