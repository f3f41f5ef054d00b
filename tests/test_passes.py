"""A pass means that the check ran and held: for `verify`, `bisect`, `recheck` and `check`."""

import difflib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from reprobisect.model import Verdict
from reprobisect.oracle import Oracle, Signature
from tests.conftest import cli, triage
from tests.support import nvidia
from tests.support.project import Project

ONLY_REPRODUCE = ["--skip", "matrix,minimize,bisect"]
CORE = "gadget/core.py"
INIT = {"gadget/__init__.py": "from gadget.core import double\n"}
ASSERTS = "import gadget\nassert gadget.double(2) == 4\n"
SHOWS = "# A wrong result\n\n```python\nimport gadget\nprint(gadget.double(2))\n```\n\nOutput:\n\n```\n6\n```\n"
EXPECTS = (
    "# double raises\n\n```python\nimport gadget\nprint(gadget.double(2))  # expected 4\n```\n\n"
    "```\nZeroDivisionError: division by zero\n```\n"
)


def core(body):
    return f"import ctypes, os, sys\n\n\ndef double(x):\n    {body}\n"


def verify(index, report, before, after, *arguments):
    index.add("gadget", "1.0.0", INIT | {CORE: core(before)})
    sides = (core(body).splitlines(True) for body in (before, after))
    Path("fix.diff").write_text("".join(difflib.unified_diff(*sides, f"a/{CORE}", f"b/{CORE}")))
    return triage(report, "--package", "gadget==1.0.0", "--patch", "fix.diff", *arguments, command="verify")["patch"]


@pytest.mark.parametrize("leaving", ["sys.exit()", "raise SystemExit(0)", "os._exit(0)", "ctypes.CDLL(None).exit(0)"])
def test_a_patch_that_makes_the_library_leave_mends_nothing(index, leaving):
    found = verify(index, ASSERTS, "return 3 * x", leaving)
    assert (found["verdict"], "ended early" in found["detail"]) == ("other", True)


def test_the_repro_alone_notices_such_an_exit():
    Path("gadget.py").write_text(core("return 3 * x"))
    program = triage("import math\nassert math.floor(2.5) == 3\n", *ONLY_REPRODUCE, name="bug.py")["program"]
    for floor, status in (("lambda x: 3", 0), ("lambda x: exit()", 1)):
        done = subprocess.run(
            [sys.executable, "-c", f"import math; math.floor = {floor}\n{program}"], capture_output=True
        )
        assert done.returncode == status


CHECK = "assert os.environ.get('RIGHT', WRONG) != 'wrong'"
TEST = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self):\n        {}\n        {}\n"
TEST += "T('test_it').debug()"
ENDINGS = [
    (f"if WRONG == 'early':\n    sys.exit(0)\n{CHECK}", Verdict.OTHER),
    (f"def main():\n    if WRONG == 'early':\n        return\n    {CHECK}\nmain()", Verdict.OTHER),
    (f"for _ in range(WRONG != 'early'):\n    {CHECK}", Verdict.OTHER),
    (TEST.format("WRONG == 'early' and self.skipTest('no')", CHECK), Verdict.SKIP),
    (TEST.format("pass", CHECK), Verdict.PASS),
    (f"{CHECK}\nsys.exit(0)", Verdict.PASS),
    (f"{CHECK}\nexit()", Verdict.PASS),
    ("r = 1 / (WRONG != 'wrong')\nif r:\n    sys.exit(0)\nassert r == 4", Verdict.OTHER),
    (f"try:\n    WRONG == 'early' and int('x')\n    {CHECK}\nexcept ValueError:\n    pass", Verdict.OTHER),
    (f"def main():\n    {CHECK}\nif __name__ == '__main__':\n    sys.exit(main())", Verdict.PASS),
    ("if WRONG != 'wrong':\n    sys.exit(0)\nprint('bug')\nraise AssertionError", Verdict.PASS),
    ("def fail():\n    raise AssertionError\nif WRONG == 'wrong':\n    fail()", Verdict.PASS),
    ("try:\n    int(WRONG.replace('wrong', '1'))\nexcept ValueError:\n    pass\nelse:\n    assert False", Verdict.PASS),
    (f"import multiprocessing\nmultiprocessing.Process(target=int, args=['x']).start()\n{CHECK}", Verdict.OTHER),
]


@pytest.mark.parametrize("warm_for", [None, "pass"], ids=["cold", "warm"])
@pytest.mark.parametrize(("body", "verdict"), ENDINGS)
def test_a_run_passes_only_if_it_came_to_the_check(make_runner, plain_python, body, verdict, warm_for):
    runner, program = make_runner(), "import os, sys\nWRONG = {!r}\n{}\n"
    failure = runner.run(program.format("wrong", body), plain_python).failure
    oracle = Oracle(runner, Signature(failure), plain_python)
    assert oracle.judge(program.format("wrong", body), warm_for=warm_for).verdict is Verdict.FAIL
    assert oracle.judge(program.format("early", body), warm_for=warm_for).verdict is verdict


@pytest.mark.parametrize(("after", "verdict"), [("return 2 * x", "pass"), ("return 5 * x", "other")])
def test_once_an_error_has_gone_the_value_must_be_the_one_that_the_report_expects(index, after, verdict):
    assert verify(index, EXPECTS, "return x / 0", after)["verdict"] == verdict


@pytest.mark.parametrize(
    ("words", "is_asserted"),
    [
        ("Expected: 4", True),
        ("The result should be 4.", True),
        ("I expected it to print 4.", True),
        ("To reproduce, n should be 8.", False),
        ("Expected: no error, the exit code should be 0.", False),
    ],
)
def test_only_what_is_said_of_the_result_is_asserted(words, is_asserted):
    error = "ZeroDivisionError: integer division or modulo by zero"
    text = f"# It raises\n\n```python\nimport math\nprint(math.floor(8) // 0)\n```\n\n```\n{error}\n```\n\n{words}\n"
    assert ("assert" in triage(text, *ONLY_REPRODUCE)["program"]) is is_asserted


def test_check_holds_a_minimized_error_to_the_value_that_the_report_expects(index):
    for version, body in (("1.0.0", "return x / 0"), ("1.1.0", "return 5 * x")):
        index.add("gadget", version, INIT | {CORE: core(body)})
    triage(EXPECTS, "--package", "gadget==1.0.0", "--out", "out", command="minimize")
    newer = cli("env", "get", "1.1.0", "--package", "gadget").stdout.strip()
    assert cli("check", "out/repro.py", "--python", newer).returncode == 125


@pytest.mark.parametrize("worker", ["threading.Thread", "multiprocessing.Process"])
def test_an_exit_in_a_thread_or_a_child_mends_nothing(index, worker):
    report = "import gadget, multiprocessing, threading\ndef work():\n    assert gadget.double(2) == 4\n"
    report += f"worker = {worker}(target=work)\nworker.start()\nworker.join()\n"
    assert verify(index, report, "return 3 * x", "sys.exit()")["verdict"] == "other"


def test_a_patch_that_gives_another_output_only_changes_it(index):
    found = verify(index, SHOWS, "return 3 * x", "return 5 * x", "--out", "out")
    assert (found["verdict"], found["detail"]) == ("other", "gives `10` in place of `6`")
    assert "The patch changes the output" in Path("out/report.md").read_text()


def test_a_change_of_output_is_followed_to_its_cause_and_commit_and_is_never_a_fix(index, tmp_path):
    project = Project(tmp_path / "repo", index)
    project.commit("Start", INIT | {CORE: core("return 3 * x")})
    project.night()
    project.release(then="1.1")
    project.filler(2)
    change = project.commit("Scale otherwise", {CORE: core("return 5 * x")})
    project.night()
    project.release(then="1.2")

    result = triage(SHOWS, "--package", "gadget==1.0.0", "--repo", project.folder, "--out", "out", "--skip", "matrix")

    boundary = result["bisect"]["fixed"]
    assert (boundary["outcome"], boundary["commit"], boundary["cause"][0]["name"]) == ("changes", change, "double")
    assert "`10` in place of `6`" in boundary["summary"]
    assert {build["verdict"] for build in [*result["bisect"]["builds"], result["newest"]]} == {"fail", "other"}
    assert "Fixed" not in Path("out/report.md").read_text()
    [rechecked] = json.loads(cli("recheck", "--package", "gadget", "--json").stdout)
    assert (rechecked["group"], rechecked["verdict"]) == ("changes", "other")
    newer = cli("env", "get", "1.1.0", "--package", "gadget").stdout.strip()
    assert cli("check", "out/repro.py", "--python", newer).returncode == 125


def test_a_build_that_cannot_use_the_gpu_says_nothing_of_a_bug_on_cuda(index, monkeypatch):
    nvidia.plug_in(monkeypatch, nvidia.T4, cuda="12.6")
    torch = "class cuda:\n    is_available = lambda: {}\nsize = lambda device: 3 if device == 'cuda' else 4\n"
    index.add("torch", "2.14.0", {"torch/__init__.py": torch.format(True)}, variant="cu126")
    index.add("torch", "2.15.0", {"torch/__init__.py": torch.format(False)})
    report = "import torch\nassert torch.size('cuda' if torch.cuda.is_available() else 'cpu') == 4\n"

    result = triage(report, "--torch", "2.14.0", "--out", "out", command="bisect", name="bug.py")

    assert (result["newest"]["verdict"], result["newest"]["variant"]) == ("skip", "cpu")
    assert result["bisect"]["fixed"]["outcome"] == "none"
    assert "2.15.0 (cpu)" in Path("out/report.md").read_text()


def test_not_fixed_says_that_the_releases_between_were_not_tried(index):
    for minor in range(5):
        index.add("gadget", f"1.{minor}.0", INIT | {CORE: core("return 3 * x")})
    fixed = triage(ASSERTS, "--package", "gadget==1.0.0", command="bisect", name="bug.py")["bisect"]["fixed"]
    assert fixed["summary"].startswith(
        "Not fixed: the newest release, 1.4.0, still fails. Those between were not tried"
    )


def test_the_control_for_minimizing_is_the_nearest_cached_build_that_passes(index):
    for version, factor in (("1.0.0", 3), ("1.1.0", 2), ("1.2.0", 2)):
        index.add("gadget", version, INIT | {CORE: core(f"return {factor} * x")})
    cli("env", "get", "1.1.0", "--package", "gadget")
    result = triage(ASSERTS, "--package", "gadget==1.0.0", command="minimize", name="bug.py")
    assert result["minimized"]["controls"] == ["on gadget 1.1.0"]


def test_failing_that_it_is_the_version_in_which_the_report_says_it_worked(index):
    for version, factor in (("1.0.0", 2), ("1.1.0", 3)):
        index.add("gadget", version, INIT | {CORE: core(f"return {factor} * x")})
    result = triage(
        f"It worked in gadget 1.0.0.\n\n```python\n{ASSERTS}```\n", "--package", "gadget==1.1.0", command="minimize"
    )
    assert result["minimized"]["controls"] == ["on gadget 1.0.0"]


def test_with_no_such_build_the_failing_call_keeps_its_arguments_and_its_own_error_is_shown():
    source = "import builtins\nname = 'x' + 'yz'\nprint(builtins.int(name, base=10))\n"
    result = triage(source, "--out", "out", command="minimize", name="bug.py")
    assert 'int("xyz", 2)' in result["program"]
    assert "It fails with `ValueError: invalid literal for int() with base 2" in Path("out/report.md").read_text()
