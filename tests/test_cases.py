"""Commands on one report and one starting build add to one case."""

import difflib
import json
import sys
from pathlib import Path

import pytest
from msgspec.structs import fields

from reprobisect.case import Answer, Case
from reprobisect.intake import read_report
from reprobisect.model import Budget, Progress, Result, Sign
from reprobisect.pipeline import keeping
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.stages import STAGES, Stage
from reprobisect.symptoms import SYMPTOMS
from tests.conftest import cli, triage

ONLY_REPRODUCE = ["--skip", "matrix,minimize,bisect"]
REPORT = "import gadget\nspare = 1\nassert gadget.double(2) == 4\n"
GOOD, BAD = "def double(x):\n    return 2 * x\n", "def double(x):\n    return 3 * x\n"
START = ["--package", "gadget==1.1.0"]


@pytest.fixture
def gadget(index):
    for version, code in (("1.0.0", GOOD), ("1.1.0", BAD)):
        index.add("gadget", version, {"gadget/__init__.py": code})
    Path("bug.py").write_text(REPORT)
    for name, code in (("fix.diff", GOOD), ("other.diff", BAD + "# Nothing.\n")):
        sides = BAD.splitlines(True), code.splitlines(True), "a/gadget/__init__.py", "b/gadget/__init__.py"
        Path(name).write_text("".join(difflib.unified_diff(*sides)))


def command(*arguments):
    done = cli(*arguments, "--json")
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout), done.stderr


def test_three_commands_give_one_report_with_three_answers_and_reproduce_once(gadget):
    small, _ = command("minimize", "bug.py", *START)
    searched, second = command("bisect", Path("bug.py").absolute(), *START)
    verified, third = command("verify", small["id"][:5], "--patch", "fix.diff", "--out", "out")

    assert small["id"] == searched["id"] == verified["id"]
    assert len(json.loads(cli("list", "--json").stdout)) == 1
    assert "spare" not in verified["program"]
    assert (verified["bisect"]["introduced"]["after"], verified["patch"]["verdict"]) == ("1.1.0", "pass")
    assert all(words in Path("out/report.md").read_text() for words in ("Minimized", "A regression", "mends it"))
    assert "running program" not in second + third and "has reproduced it" in third


def test_what_is_known_is_not_run_again_but_every_patch_is(gadget):
    first, _ = command("run", "bug.py", *START, "--out", "out")
    again, progress = command("run", "out/repro.py", "--out", "out")
    assert (again, " run]" in progress or " runs]" in progress) == (first, False)
    verdicts = [
        command("verify", first["id"], "--patch", name)[0]["patch"]["verdict"] for name in ("fix.diff", "other.diff")
    ]
    assert verdicts == ["pass", "fail"]


def test_the_same_build_under_another_name_is_the_same_case_and_a_newer_one_is_not(gadget, index):
    named, _ = command("run", "bug.py", *START, *ONLY_REPRODUCE)
    latest = ["run", "bug.py", "--package", "gadget==latest", *ONLY_REPRODUCE]
    assert command(*latest)[0]["id"] == named["id"]
    index.add("gadget", "1.2.0", {"gadget/__init__.py": GOOD})
    assert command(*latest)[0]["status"] == "not_reproduced"
    assert command("matrix", named["id"])[0]["id"] == named["id"]


def test_a_new_release_or_other_bounds_are_searched_again(gadget, index):
    assert command("bisect", "bug.py", *START)[0]["bisect"]["fixed"]["outcome"] == "none"
    index.add("gadget", "1.2.0", {"gadget/__init__.py": GOOD})
    assert command("bisect", "bug.py", *START)[0]["bisect"]["fixed"]["after"] == "1.2.0"
    assert command("bisect", "bug.py", *START, "--oldest", "1.1")[0]["bisect"]["introduced"]["outcome"] == "none"


@pytest.mark.parametrize(
    ("text", "arguments"), [("print(2 / 0)\n", []), (None, ["--again"]), (None, ["--bug", "crashes"])]
)
def test_an_edit_another_question_or_again_makes_another_case(text, arguments):
    first = triage("print(1 / 0)\n", *ONLY_REPRODUCE, name="bug.py")
    assert triage(text or "print(1 / 0)\n", *ONLY_REPRODUCE, *arguments, name="bug.py")["id"] != first["id"]
    assert json.loads(cli("show", first["id"], "--json").stdout)["status"] == "reproduced"


def test_a_project_is_found_again_by_its_id_and_an_edit_to_it_is_noticed(monkeypatch, tmp_path):
    Path("project").mkdir()
    Path("project/helper.py").write_text("def run():\n    return 1 / 0\n")
    Path("project/main.py").write_text("import helper\nprint(helper.run())\n")
    first, _ = command("run", "project/main.py", "--python", sys.executable, *ONLY_REPRODUCE)
    monkeypatch.chdir("project")
    small, _ = command("minimize", first["id"])
    assert (small["id"], small["minimized"]["complete"]) == (first["id"], True)
    Path("helper.py").write_text("def run():\n    return 1\n")
    assert command("minimize", first["id"])[0]["status"] == "not_reproduced"


@pytest.mark.parametrize(("options", "expected"), [({}, "ahead"), ({"budget": 600}, "own"), ({"jobs": 1}, "own")])
def test_a_head_start_needs_a_spare_core_and_no_budget_and_its_error_is_let_be(monkeypatch, options, expected):
    heard = []

    def head_start(case, work):
        heard.append("ahead")
        raise ValueError

    host = Stage("host", lambda case, work, keep: Answer(1), "host", spares_a_core=True)
    later = Stage("later", lambda case, work, keep: Answer([*heard, "own"]), "later", head_start=head_start)
    monkeypatch.setattr("reprobisect.pipeline.triage.STAGES", (host, later))
    settings = Settings(**{"python": sys.executable, "jobs": 2, **options})
    case = keeping.triage(Request(read_report(b"assert 1 == 2\n", "bug.py"), settings), Budget(), Progress())
    assert case.answers["later"].value[0] == expected


def test_no_stage_takes_the_name_of_another_key_of_the_result():
    findings = {field.name for field in fields(Case) if field.default is None} - {"claimed", "start", "stopped"}
    taken = {"schema", *(field.name for kind in (Case, Result) for field in fields(kind))}
    assert {stage.name for stage in STAGES} & taken <= findings


def test_bug_can_select_every_kind():
    assert {symptom.sign for symptom in SYMPTOMS if symptom.told or symptom.measurements} == set(Sign)
