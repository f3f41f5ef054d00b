import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from reprobisect.backlog.cluster import needs_gpu
from reprobisect.intake import read_report
from reprobisect.pipeline.keeping import Request
from reprobisect.pipeline.settings import Settings
from tests.conftest import ROOT, cli, triage

RELEASES = {
    "1.0.0": "A, B, C = 0, 1, 0",
    "1.1.0": "A, B, C = 0, 0, 0",
    "1.2.0": "A, B, C = 1, 0, 0",
}


def publish(index, releases):
    for version, code in releases.items():
        index.add("gadget", version, {"gadget/__init__.py": code})


def groups(done):
    return {Path(row["report"]).name: row["group"] for row in json.loads(done.stdout)}


def test_a_sweep_sorts_the_reports_survives_a_bad_one_and_resumes(index):
    publish(index, RELEASES)
    Path("reports").mkdir()
    reports = {f"{name}.py": f"import gadget\nassert gadget.{name}" for name in "ABC"}
    reports |= {"C2.py": "import gadget\nassert gadget.C, 'again'", "question.md": "How?", "image.png": "\0\0\0"}
    for name, text in reports.items():
        Path("reports", name).write_text(text)
    arguments = [
        "sweep",
        "reports",
        "--package",
        "gadget==1.1.0",
        "--skip",
        "matrix,minimize",
        "--json",
        "--out",
        "out",
    ]

    first = cli(*arguments)

    assert groups(first) == {
        "A.py": "already fixed",
        "B.py": "regressions",
        "C.py": "still failing",
        "C2.py": "duplicates",
        "question.md": "needs more information",
        "image.png": "not triaged",
    }
    assert "| regressions |" in Path("out/sweep.md").read_text()
    again = cli(*arguments)
    assert again.stdout == first.stdout == Path("out/sweep.json").read_text()
    assert "running" not in again.stderr
    assert groups(cli(*arguments, "--again")) == groups(first)


@pytest.mark.usefixtures("sandboxed")
def test_a_sweep_takes_a_repositorys_issues_by_label(github):
    for number in range(1, 5):
        github.add_issue(number, "How?", labels=[{"name": "bug"}] * (number > 1))
    github.issues[4]["pull_request"] = {}
    assert [row["report"] for row in json.loads(cli("sweep", "acme/lib", "--label", "bug", "--json").stdout)] == [
        "acme/lib#2",
        "acme/lib#3",
    ]


def test_recheck_tells_what_changed_and_bisects_it(index):
    publish(index, {"1.1.0": RELEASES["1.1.0"]})
    for name in "ABC":
        triage(
            f"import gadget\nassert gadget.{name}",
            "--package",
            "gadget",
            "--skip",
            "matrix,minimize,bisect",
            name=f"{name}.py",
        )
    publish(index, {"1.2.0": "A, B, C = 1, 0, 0", "1.3.0": "A, C = 1, 0"})

    fixed = cli("recheck", "--package", "gadget", "--bisect", "--json")
    assert groups(fixed) == {"A.py": "fixed", "B.py": "fails differently", "C.py": "still fails"}
    assert "1.1.0 fails and 1.2.0 passes" in fixed.stdout

    publish(index, {"1.4.0": "A, B, C = 0, 0, 0"})
    assert groups(cli("recheck", "--package", "gadget", "--json"))["A.py"] == "came back"


def test_recheck_on_the_users_own_build_stays_out_of_the_history(index):
    publish(index, RELEASES)
    stored = triage("import gadget\nassert gadget.A", "--package", "gadget==1.1.0", "--skip", "matrix,minimize,bisect")
    own = cli("env", "get", "1.2.0", "--package", "gadget").stdout.strip()

    assert groups(cli("recheck", "--python", own, "--json")) == {"issue.md": "passes"}
    assert json.loads(cli("show", stored["id"], "--json").stdout) == stored

    cli("recheck", "--package", "gadget")
    [recheck] = json.loads(cli("show", stored["id"], "--json").stdout)["rechecks"]
    assert (recheck["version"], recheck["verdict"]) == ("1.2.0", "pass")


def test_only_reports_that_use_a_gpu_ask_for_one():
    def asks(code):
        return needs_gpu(Request(read_report(code.encode(), "report"), Settings()))

    assert asks("import torch\ntorch.ones(1).cuda()")
    assert not asks("import torch\nprint('cuda', torch.ones(1))")


RAY_SWEEP = ["sweep", "reports", "--python", sys.executable, "--skip", "matrix,minimize,bisect", "--json"]


def on_ray(script):
    # Ray listens on, and looks for, every interface that it can find. Here there is only loopback.
    only_loopback = "bwrap --dev-bind / / --unshare-net --unshare-pid --proc /proc --die-with-parent".split()
    variables = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "REPROBISECT_HOME": "ray-home",
        "HOME": os.getcwd(),  # Ray keeps files there.
    }
    return subprocess.run(
        [*only_loopback, sys.executable, ROOT / "tests/support" / script, *RAY_SWEEP],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=400,
    )


@pytest.mark.usefixtures("sandboxed")
def test_through_a_ray_client_a_task_for_a_gpu_fits_its_node_and_alone_sees_one(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    Path("reports").mkdir()
    tell = "import os\nraise ValueError(f\"sees {os.environ.get('CUDA_VISIBLE_DEVICES')!r}\")\n"
    Path("reports/cpu.py").write_text(tell)
    Path("reports/gpu.py").write_text(f"if False:\n    print().cuda()\n{tell}")

    spread = on_ray("ray_client_sweep.py")

    assert spread.stdout.startswith("["), spread.stdout + spread.stderr
    seen = {
        Path(row["report"]).name: re.findall(r"sees (None|'.*')", row["detail"]) for row in json.loads(spread.stdout)
    }
    assert seen == {"cpu.py": ["''"], "gpu.py": ["'0'"]}


def test_the_ray_extra_brings_rays_client():
    [ray] = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["ray"]
    assert "client" in Requirement(ray).extras


@pytest.mark.usefixtures("sandboxed")
def test_a_ray_cluster_that_loses_a_worker_gives_the_local_results():
    Path("reports").mkdir()
    # The first two keep both workers busy. The others pass, so they are run many times and must be quick.
    for number, seconds in enumerate([1, 1, 0, 0]):
        Path(f"reports/{number}.py").write_text(f"import time\ntime.sleep({seconds})\nassert {number} > 1, {number}\n")

    spread = on_ray("ray_sweep.py")

    assert "stopped a busy worker" in spread.stderr, spread.stderr
    assert spread.stdout.startswith("["), spread.stdout + spread.stderr
    rows = [[{**row, "id": None} for row in json.loads(done.stdout)] for done in (spread, cli(*RAY_SWEEP))]
    assert rows[0] == rows[1]
    assert sorted(row["status"] for row in rows[0]) == ["not_reproduced"] * 2 + ["reproduced"] * 2
