"""Tests and scripts inside a project, through the command. None of these projects needs torch."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from reprobisect.minimizer import tokens
from tests.conftest import cli, refusal

SHOP = {
    "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-n 2 --cov shop"\n',
    "shop/__init__.py": "from .prices import spread\n",
    "shop/tables.py": """\
import csv
LIMIT = 1000
def read(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))[:LIMIT]
""",
    "shop/prices.py": """\
import statistics
from . import tables
LIMIT = 0
def spread(rows, kind):
    assert len(rows) <= tables.LIMIT
    return statistics.harmonic_mean([float(row["price"]) for row in rows if row["kind"] == kind]) + LIMIT
""",
    "tests/data/items.csv": "kind,price\n" + "tool,3\nfood,2\n" * 90 + "refund,-7\nrefund,2\n" + "food,5\n" * 40,
    "tests/conftest.py": """\
import pathlib
import pytest
from shop import tables
@pytest.fixture(scope="session")
def rows():
    yield tables.read(pathlib.Path(__file__).parent / "data" / "items.csv")
""",
    "tests/test_prices.py": """\
import pytest
import shop
@pytest.mark.parametrize("kind", ["tool", "refund"])
def test_spread(rows, kind):
    open("left-behind.txt", "w").close()
    assert shop.spread(rows, kind) > 0
async def test_coroutine():
    pass
def test_stops():
    pytest.exit("enough")
def test_leaves():
    __import__("os")._exit(0)
def test_plugin(mocker):
    pass
@pytest.mark.skip("not today")
def test_skipped():
    pass
""",
}
REFUND = "project/tests/test_prices.py::test_spread[refund]"
BY_NAME = {
    "main.py": "import importlib\nimport steps\nprint(importlib.import_module('steps.' + steps.NAME).run(-1))\n",
    "steps/__init__.py": "NAME = 'root'\n",
    "steps/root.py": "import math\ndef unused():\n    return 1\ndef run(x):\n    return math.factorial(x)\n",
    "steps/other.py": "def run(x):\n    return x\n",
}


def make(files):
    for place, text in files.items():
        (path := Path("project", place)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path("project").rglob("*")}


def command(name, report, *arguments):
    return cli(name, report, "--python", sys.executable, "--json", "--out", "out", *arguments)


def minimized(report, *arguments):
    done = command("minimize", report, *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def verdict(report, *arguments):
    return json.loads(command("run", report, "--skip", "matrix,minimize,bisect", *arguments).stdout)


def last_words(script):
    """Of a run away from the project, with no package but the standard library."""
    Path("project").exists() and Path("project").rename("moved")
    done = subprocess.run([sys.executable, "-IS", script], capture_output=True, text=True)
    return done.stderr.strip().rpartition("\n")[2]


def test_a_parametrized_test_over_a_package_and_a_table_becomes_one_short_program():
    make(SHOP)
    before = contents()
    result = minimized(REFUND)
    assert contents() == before
    assert (result["minimized"]["complete"], result["program_folder"]) == (True, None)
    assert tokens(result["program"]) < 30
    assert [file["place"] for file in result["original_borrowed"]] == ["tests/data/items.csv"]
    in_place = subprocess.run([sys.executable, "-IS", "out/original.py"], capture_output=True, text=True).stderr
    for words in (in_place, last_words("out/repro.py")):
        assert "harmonic mean does not support negative values" in words


@pytest.mark.parametrize(
    ("test", "status", "words"),
    [
        ("test_spread[tool]", "not_reproduced", "the test passes"),
        ("test_plugin", "cannot_run", "the fixture `mocker`"),
        ("test_skipped", "cannot_run", "not today"),
        ("test_coroutine", "cannot_run", "needs a plugin"),
        ("test_stops", "cannot_run", "told to stop"),
        ("test_leaves", "cannot_run", "ended early"),
    ],
)
def test_a_test_that_does_not_fail(test, status, words):
    make(SHOP)
    result = verdict(f"project/tests/test_prices.py::{test}")
    assert (result["status"], words in result["reason"]) == (status, True), result["reason"]


@pytest.mark.parametrize(
    ("report", "changes", "words"),
    [
        ("project/tests/test_prices.py::test_none", {}, "--collect-only"),
        ("project/tests/test_none.py::test_none", {}, "does not exist"),
        (REFUND, {"conftest.py": "def pytest_collection_modifyitems(unknown):\n    pass\n"}, "does not start"),
        (REFUND, {"pytest.ini": "[pytest]\naddopts = --no-such-option\n"}, "--no-such-option"),
    ],
)
def test_a_node_that_pytest_cannot_run_is_refused(report, changes, words):
    make(SHOP | changes)
    assert words in refusal(command("run", report))


def test_a_failing_assertion_keeps_the_call_and_the_data_behind_it():
    test = """\
import pytest
import shop
class TestFood:
    @pytest.fixture(params=["tool", "food"])
    def kind(self, request):
        return request.param
    def test_mean(self, rows, kind):
        assert len(rows) > 5
        assert shop.spread(rows, kind) == pytest.approx(3)
"""
    make(SHOP | {"tests/test_food.py": test})
    result = minimized("project/tests/test_food.py::TestFood")
    assert (result["failure"]["kind"], result["program_folder"]) == ("mismatch", None)
    assert "harmonic_mean" in result["program"] and "food,5" in result["program"]
    assert last_words("out/repro.py") == "AssertionError"


@pytest.mark.parametrize("arguments", [[], ["--share", "project/helper.py"], ["--project", "project"]])
def test_a_helper_beside_a_script_is_written_into_it(arguments):
    helper = "import math\nSTEP = 1\ndef count(n):\n    return math.factorial(n - STEP)\n"
    make({"main.py": "import helper\nSTEP = 0\nprint(helper.count(STEP))\n", "helper.py": helper})
    result = minimized("project/main.py", *arguments)
    assert "helper" not in result["program"]
    assert "not defined for negative values" in last_words("out/repro.py")


def test_modules_that_are_loaded_by_name_stay_in_a_small_folder():
    make(BY_NAME)
    result = minimized("project/main.py", "--project", "project")
    folder = result["program_folder"]
    assert "steps/root.py" in folder["files"] and "steps/other.py" not in folder["files"]
    assert folder["why"] in Path("out/report.md").read_text()
    assert "unused" not in Path("out", folder["name"], "steps/root.py").read_text()
    assert "not defined for negative values" in last_words("out/repro.py")
    assert cli("check", "out/repro.py", "--python", sys.executable).returncode == 1
    assert "still fails" in cli("recheck", "--python", sys.executable).stdout
    cli("show", result["id"], "--out", "again")
    assert "not defined for negative values" in last_words("again/original.py")


@pytest.mark.parametrize(("arguments", "readable"), [([], []), (["--project", "project"], ["project/notes.txt"])])
def test_nothing_else_can_be_read_and_the_project_cannot_be_written(sandboxed, arguments, readable):
    paths = {name: str(Path(name).absolute()) for name in ("project/notes.txt", "outside.txt", "project/link.txt")}
    script = f"""\
import os
import helper
assert not os.access({paths["project/notes.txt"]!r}, os.W_OK) and not os.path.exists("link.txt")
raise ValueError([name for name, path in {paths!r}.items() if os.path.exists(path)])
"""
    make({"main.py": script, "helper.py": "", "notes.txt": "private"})
    Path("outside.txt").write_text("private")
    Path("project/link.txt").symlink_to(paths["outside.txt"])
    assert verdict("project/main.py", *arguments)["failure"]["message"] == str(readable)


def test_a_report_from_github_gets_no_project(github):
    make({"helper.py": "raise ValueError('the helper was read')\n"})
    issue = {"number": 1, "title": "A bug", "body": "```python\nimport helper\nhelper.run()\n```"}
    Path("project/event.json").write_text(json.dumps({"issue": issue, "repository": {"full_name": "a/b"}}))
    assert "--project" in refusal(command("run", "project/event.json", "--project", "project"))
    assert verdict("project/event.json", "--allow-unsandboxed")["status"] == "cannot_run"
