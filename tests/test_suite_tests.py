"""Reports that name a test of the package's own suite. The suite here is a small one, for a package with no torch."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from reprobisect.intake import read_report
from reprobisect.intake.reading.suite_tests import read_test
from tests.conftest import cli, triage
from tests.support.project import Project

COMMON = """\
import functools
import unittest

run_tests = lambda: unittest.main()
LIMIT = 3

class TestCase(unittest.TestCase):
    pass

def widths(*values):
    def mark(function):
        function.widths = values
        return function
    return mark

def doubled(text):
    return text * 2

def for_each_device(generic, scope):
    del scope[generic.__name__]
    members = {name: value for name, value in vars(generic).items() if not name.startswith(("test", "__"))}
    for name, test in vars(generic).items():
        for width in getattr(test, "widths", ()):
            @functools.wraps(test)
            def generated(self, given={"device": "cpu", "width": width}, test=test):
                test(self, **given)
            members[f"{name}_cpu_{width}"] = generated
    scope[generic.__name__ + "CPU"] = type(generic.__name__ + "CPU", generic.__bases__, members)
"""
LABELS = """\
import os
import random
import unittest

import gadget
from gadget import _long_gone
from helpers import LIMIT, TestCase, doubled, for_each_device, run_tests, widths

class TestPadding(TestCase):
    def setUp(self):
        self.filler = "."

    def check(self, text, width):
        self.assertEqual(len(gadget.pad(text, width, self.filler)), max(width, len(text)))

    @unittest.skipIf(LIMIT > 5, "too many")
    @widths(2, 9)
    def test_pad(self, device, width):
        self.assertEqual(device, "cpu")
        with self.assertRaisesRegex(TypeError, "len"):
            gadget.pad(None, width, "")
        self.check(doubled("ab"), width)

    @_long_gone
    @widths(1)
    def test_pad_twice(self, device, width):
        self.fail("another test")

class TestOthers(TestCase):
    def test_refuses(self):
        self.assertRaisesRegex(ValueError, "negative", lambda: gadget.pad("a", -1, "."))

    def test_now_and_then(self):
        self.assertGreater(random.SystemRandom().random(), 0.5)

    def test_variable(self):
        self.assertNotIn("TORCH_STRICT", os.environ)

    def test_sees(self):
        names = sorted(name for _, _, names in os.walk("..") for name in names if not name.endswith(".pyc"))
        raise RuntimeError(f"{names} {os.path.exists(os.environ['TORCH_PLACE'])}")

    def test_old_import(self):
        _long_gone()

    def test_old_signature(self):
        gadget.pad("a", 1, ".", _fast=True)

    @unittest.skip("not today")
    def test_skipped(self):
        pass

    @unittest.expectedFailure
    def test_known(self):
        self.fail()

    def test_fine(self):
        self.assertEqual(gadget.pad("a", 1, "."), "a")

for_each_device(TestPadding, globals())
if __name__ == "__main__":
    run_tests()
"""
RIGHT = """\
def pad(text, width, filler):
    if width < 0:
        raise ValueError("a negative width")
    return text + filler * (width - len(text))
"""
WRONG = "def pad(text, width, filler):\n    return text + filler * min(width - len(text), 4)\n"
PAD = "# DISABLED test_pad_cpu_9 (\\_\\_main\\_\\_.TestPaddingCPU)\n\nPlatforms: linux\n"


def disabled(name, body=""):
    return f"# DISABLED {name} (__main__.TestOthers)\n\n{body}\n"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("suite") / "gadget", None)
    files = {"test/helpers.py": COMMON, "test/test_labels.py": LABELS, "test/test_unrelated.py": "", "secret.txt": "1"}
    project.commit("Start", {**files, "version.txt": "1.0.0a0"})
    (project.folder / "test/untracked.py").write_text("")
    return project


@pytest.fixture(scope="module")
def later_build(tmp_path_factory):
    """An environment whose gadget is from a commit that the repository lacks."""
    folder = tmp_path_factory.mktemp("later")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    site = next(folder.glob("lib/*/site-packages"))
    (site / "gadget.py").write_text(WRONG)
    (site / "gadget-2.0.dist-info").mkdir()
    (site / "gadget-2.0.dist-info/METADATA").write_text("Name: gadget\nVersion: 2.0\n")
    return folder / "bin/python"


@pytest.fixture
def judged(repository, later_build, sandboxed):
    def judge(text, *arguments):
        where = ["--package", "gadget", "--python", later_build, "--repo", repository.folder]
        return triage(text, *where, "--skip", "matrix,minimize,bisect", "--out", "out", *arguments)

    return judge


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PAD, ("TestPaddingCPU.test_pad_cpu_9", (), {}, ("linux",))),
        (
            "DISABLED test_a (__main__.TestB)\nPlatforms: rocm, dynamo\n\nTest file path: `nn/test_c.py`",
            ("TestB.test_a", ("nn/test_c.py",), {}, ("rocm", "dynamo")),
        ),
        (
            "DISABLED test_a (__main__.TestB)\n\nSee [this](https://ci.invalid/f?c=%5B%22fx%2Ftest_c.py%3A%3ATestB%3A%3Atest_a%22%5D).",
            ("TestB.test_a", ("fx/test_c.py",), {}, ()),
        ),
        ("DISABLED test_a (jit.test_c.TestB)", ("TestB.test_a", ("jit/test_c.py",), {}, ())),
        (
            "It fails\n\n```\nLD_PRELOAD=x.so PYTORCH_TEST_WITH_DYNAMO=1 python test/test_c.py TestB.test_a\n```",
            ("TestB.test_a", ("test_c.py",), {"PYTORCH_TEST_WITH_DYNAMO": "1"}, ()),
        ),
        ("It fails\n\n`pytest -v test/nn/test_c.py::TestB::test_a`", ("TestB.test_a", ("nn/test_c.py",), {}, ())),
        ("It fails\n\n`python3 test/test_c.py -v -k test_a`", ("test_a", ("test_c.py",), {}, ())),
        ("It fails\n\n`python test/../../etc/test_c.py TestB.test_a`", None),
        ("Like `python test/test_c.py TestB.test_a`:\n\n```python\nimport torch\ntorch.ones(-1)\n```", None),
    ],
)
def test_the_test_is_read_from_a_title_or_a_command(text, expected):
    test = read_test(read_report(text, "issue.md"))
    assert (test and (str(test), test.files, test.variables, test.platforms)) == expected


def test_a_title_leads_to_a_plain_program_and_a_release(tmp_path, index, sandboxed):
    project = Project(tmp_path / "gadget", index)
    project.commit("Start", {"gadget/__init__.py": RIGHT, "test/helpers.py": COMMON, "test/test_labels.py": LABELS})
    project.release(then="1.1")
    project.commit("Pad less", {"gadget/__init__.py": WRONG})
    project.release(then="1.2")
    built_from = project.git("rev-parse", "release/1.1")
    project.commit("Drop the test", {"test/test_labels.py": None})
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    options = ["--package", "gadget", "--repo", project.folder, "--python-version", python, "--out", "out"]

    result = triage(PAD, *options, "--good", "1.0.0", "--skip", "matrix")

    assert "TestPaddingCPU.test_pad_cpu_9 fails in 5 of 5 runs" in result["reason"]
    assert any(f"at {built_from[:12]}, which is the commit of gadget 1.1.0" in note for note in result["notes"])
    introduced = result["bisect"]["introduced"]
    assert (introduced["outcome"], introduced["before"], introduced["after"]) == ("flips", "1.0.0", "1.1.0")
    assert result["action"]["name"] == "fix_regression"
    program = Path("out/repro.py").read_text()
    assert "gadget.pad(" in program
    assert not [word for word in ("class ", "@", "self", "helpers", "unittest") if word in program]
    again = cli("minimize", result["id"], "--repo", project.folder, "--json")
    assert json.loads(again.stdout)["id"] == result["id"]


def test_a_missing_error_becomes_a_plain_check_and_the_tree_is_named(judged, repository, later_build):
    result = judged(disabled("test_refuses"))
    assert (result["status"], result["failed_runs"]) == ("reproduced", [5, 5])
    tree = f"at {repository.git('rev-parse', 'HEAD')[:12]} (version 1.0.0a0); the repository lacks the commit of"
    assert any(tree in note for note in result["notes"])
    assert result["action"]["summary"] == "judge whether the test or the build is wrong"
    alone = subprocess.run([later_build, "out/repro.py"], capture_output=True, text=True)
    assert alone.stderr.endswith("AssertionError: ValueError not raised\n")
    assert "lambda" not in Path("out/repro.py").read_text()


def test_a_flaky_test_gets_its_rate(judged):
    result = judged(disabled("test_now_and_then"))
    failed, runs = result["failed_runs"]
    # In one triage of 32 the first five runs all fail, and are then all that is made.
    assert result["status"] == "reproduced"
    assert (failed, runs) == (5, 5) or 0 < failed < runs == 30


def test_the_variables_of_the_command_are_set(judged):
    result = judged("It fails\n\n    TORCH_STRICT=1 python test/test_labels.py TestOthers.test_variable\n")
    assert result["status"] == "reproduced"
    assert 'os.environ["TORCH_STRICT"] = "1"' in Path("out/repro.py").read_text()


def test_a_report_reaches_only_the_tracked_files_that_its_test_needs(judged, repository):
    command = f"TORCH_PLACE={repository.folder} python test/test_labels.py TestOthers.test_sees"
    result = judged(
        disabled("test_sees", f"`{command}`\nTest file path: `../secret.txt`"), "--project", repository.folder
    )
    assert result["failure"]["message"] == "['helpers.py', 'test_labels.py'] False"


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (disabled("test_fine"), "not_reproduced", "passes, in each of 30 runs"),
        (disabled("test_fine", "Platforms: rocm"), "cannot_run", "was disabled on rocm"),
        (disabled("test_skipped"), "cannot_run", "skips itself here (not today)"),
        (disabled("test_known"), "cannot_run", "known failure"),
        (disabled("test_absent"), "cannot_run", "the test is not there"),
        (disabled("test_old_import"), "cannot_run", "a part of its file that does not load"),
        (disabled("test_old_signature"), "cannot_run", "no longer fits this build"),
        (disabled("test_refuses", "```\nKeyError: 'the weights are gone'\n```"), "different_failure", "KeyError"),
        ("DISABLED test_a (__main__.TestNowhere)", "cannot_run", "is in no file under test/"),
        ("DISABLED test_pad_cuda_9 (__main__.TestPaddingCUDA)", "cannot_run", "needs a cuda device"),
    ],
)
def test_only_a_run_of_the_test_is_a_verdict(judged, text, status, words):
    result = judged(text)
    assert result["status"] == status
    assert words in result["reason"]


def test_without_a_repository_the_answer_names_the_option():
    result = triage(PAD)
    assert (result["status"], "--repo" in result["reason"]) == ("cannot_run", True)


def test_a_node_in_a_checkout_of_pytorch_runs_without_its_conftest(tmp_path, later_build):
    files = {"test/helpers.py": COMMON, "test/test_labels.py": LABELS, "test/conftest.py": "raise SystemExit"}
    files |= {"test/run_test.py": "", "torch/testing/_internal/__init__.py": ""}
    Project(tmp_path / "pytorch", None).commit("Start", files)
    node = "pytorch/test/test_labels.py::TestPaddingCPU::test_pad_cpu_9"
    done = cli("matrix", node, "--python", later_build, "--package", "gadget", "--json", "--out", "out")
    assert json.loads(done.stdout)["status"] == "reproduced"
    assert "class " not in Path("out/repro.py").read_text()
