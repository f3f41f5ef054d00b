"""fix.diff, the fixer's files, and what a coding agent is given."""

import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from reprobisect.bisect.patches.writing import unified
from reprobisect.case import Case
from reprobisect.cli import cli as commands
from reprobisect.model.handover import Step
from reprobisect.pipeline.stages import STAGES
from reprobisect.render import as_json, schema
from tests.conftest import ROOT, cli, triage
from tests.support.project import Project
from tests.test_verify import BAD, CORE, FIX, GOOD, REPORT, check, publish

pytestmark = pytest.mark.usefixtures("sandboxed")
SCHEMA = ROOT / "docs/result.schema.json"


def bisected(version, *arguments):
    result = triage(REPORT, "--package", f"gadget=={version}", "--out", "out", *arguments, command="bisect")
    jsonschema.validate(result, json.loads(schema.dumps()))
    return result


def applied(diff, files):
    """The files after a plain `git apply`."""
    tree = Path("tree")
    for name, content in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(content)
    subprocess.run(["git", "init", "-q"], cwd=tree, check=True)
    subprocess.run(["git", "apply"], input=diff, text=True, cwd=tree, check=True)
    files_in_it = (path for path in tree.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(tree)): path.read_text() for path in files_in_it}


def test_a_fix_becomes_a_backport_that_git_and_verify_take(index):
    publish(index, "1.0.0", BAD)
    publish(index, "1.1.0", GOOD.replace("2 * x", "twice(x)").replace("/ 2", "* 0.5") + "\n\ntwice = (2).__mul__\n")
    result = bisected("1.0.0")

    assert (result["action"]["name"], result["action"]["fixed_in"]) == ("close_fixed", "1.1.0")
    assert (result["fix"]["kind"], result["fix"]["taken_from"]) == ("backport", "1.1.0")
    core = applied(Path("out/fix.diff").read_text(), {CORE: BAD})[CORE]
    assert "twice = " in core and "x / 2" in core
    assert cli("verify", result["id"], "--patch", "out/fix.diff", "--out", "out").returncode == 0
    assert Path("out/fix.diff").read_text() == result["fix"]["diff"]
    assert check(result["bisect"]["fixed"]["diff"])["verdict"] == "pass"


LONG = "def double(x):\n    x = +x\n" + "    x += 0\n" * 6 + "    return 2 * x\n"


@pytest.mark.parametrize(
    ("start", "mended"),
    [
        ("import os\n" + LONG.replace("2 *", "3 *").replace("+x", "--x"), "import os\n" + LONG.replace("+x", "--x")),
        ("def double(x):\n    return x + x + x\n", LONG),
    ],
    ids=["later changes stay", "rewritten since"],
)
def test_a_regression_becomes_a_revert_for_the_starting_build(index, start, mended):
    for minor, core in enumerate((LONG, LONG.replace("2 *", "3 *"), start)):
        publish(index, f"1.{minor}.0", core)
    result = bisected("1.2.0")

    assert (result["action"]["name"], result["fix"]["kind"]) == ("fix_regression", "revert")
    assert applied(Path("out/fix.diff").read_text(), {CORE: start}) == {CORE: mended}
    comment = Path("out/report.md").read_text()
    assert "is a revert" in comment and "--repo" not in comment
    assert "--repo" in cli("show", result["id"]).stdout


def test_a_cause_that_does_not_mend_the_start_is_not_offered(index):
    publish(index, "1.0.0", GOOD)
    publish(index, "1.1.0", BAD)
    index.add("gadget", "1.2.0", {"gadget/__init__.py": "double = lambda x: 3 * x\n", CORE: BAD})
    result = bisected("1.2.0")

    assert (bool(result["bisect"]["introduced"]["cause"]), result["fix"]) == (True, None)
    assert not Path("out/fix.diff").exists()
    assert "there is no fix.diff" in result["for_the_operator"][0]


def test_a_proven_commit_with_no_cause_in_python_is_reverted_without_its_tests(tmp_path, index):
    project, reader = (
        Project(tmp_path / "repo", index),
        "double = lambda x: x * int(open(__path__[0] + '/n.txt').read())\n",
    )
    project.commit("Start", {"gadget/__init__.py": reader, "gadget/n.txt": "2"})
    project.release(then="1.1")
    project.commit("Tune it", {"gadget/n.txt": "3", "tests/test_n.py": "pass\n"})
    project.release(then="1.2")
    result = bisected("1.1.0", "--repo", project.folder)

    assert result["fix"]["taken_from"] == result["bisect"]["introduced"]["commit"]
    assert result["fix"]["files"] == ["gadget/n.txt"]
    assert applied(result["fix"]["diff"], {"gadget/n.txt": "3"}) == {"gadget/n.txt": "2"}


def test_a_backport_has_the_whole_commit_although_the_program_needs_less(tmp_path, index):
    project = Project(tmp_path / "repo", index)
    opening = {"gadget/__init__.py": "from gadget.core import double\n"}
    project.commit("Start", opening | {CORE: BAD, "gadget/more.py": "triple = double"})
    project.release(then="1.1")
    project.commit("Mend double", {CORE: GOOD, "gadget/more.py": "triple = None"})
    project.release(then="1.2")
    result = bisected("1.0.0", "--repo", project.folder)

    assert [unit["name"] for unit in result["bisect"]["fixed"]["cause"]] == ["double"]
    assert (result["fix"]["is_a_commit"], result["fix"]["files"]) == (True, [CORE, "gadget/more.py"])


def test_git_takes_new_deleted_and_unterminated_files():
    before = {"a.py": "1\n\x0c2", "gone.py": "x\n"}
    after = {"a.py": "1\n\x0c3", "new/__init__.py": "", "new/b.py": "y\n"}
    files = {"gone.py": None} | {name: text.encode() for name, text in after.items()}
    assert applied(unified(lambda name: before[name].encode() if name in before else None, files), before) == after


def test_a_diff_with_colours_is_verified(index):
    publish(index, "1.0.0", BAD)
    applied(FIX, {CORE: BAD})
    Path("before.py").write_text(BAD)
    colours = subprocess.run(["git", "diff", "--no-index", "--color", "before.py", f"tree/{CORE}"], capture_output=True)
    assert b"\x1b[" in colours.stdout
    assert check(colours.stdout.replace(b"before.py", f"tree/{CORE}".encode()))["verdict"] == "pass"


def test_an_api_that_is_newer_than_the_build_leads_to_the_reporters_build(index):
    publish(index, "1.0.0", GOOD)
    lack = "raise AttributeError(\"module 'torch' has no attribute 'foreach'\")"
    text = f"# It fails\n\n```python\nimport gadget\n{lack}\n```\n\n```\nKeyError: 7\n```\n\ngadget==2.0.0\n"
    result = triage(text, "--package", "gadget==1.0.0")
    assert (result["status"], result["action"]["summary"]) == ("cannot_run", "try it on gadget 2.0.0")


def test_a_bad_build_that_passes_says_so_and_asks_for_nothing(index):
    publish(index, "1.0.0", GOOD)
    result = triage(REPORT, "--package", "gadget", "--bad", "1.0.0", command="bisect")
    assert (result["action"]["name"], result["ask"]) == ("look_yourself", None)
    assert "the bad one, gadget 1.0.0, passes" in result["action"]["reason"]


@pytest.mark.parametrize(
    ("program", "frame"),
    [("import json\njson.loads('{')\n", "in raw_decode"), ("import ctypes\nctypes.string_at(0)\n", "in string_at")],
    ids=["an error", "a crash"],
)
def test_the_fixer_gets_the_traceback_the_files_and_commands_that_work(program, frame):
    Path("bug.py").write_text(program)
    done = cli("minimize", "bug.py", "--python", sys.executable, "--out", "out", "--short-json")
    answers = json.loads(done.stdout)

    traceback = Path("out/debug/traceback.txt").read_text()
    assert frame in traceback and 'File "repro.py", line' in traceback
    assert (answers["action"]["name"], f"in {answers['files_to_read'][0]['name']}") == ("fix", frame)
    assert all(Path(answers["folder"], name).exists() for name in answers["files"])
    assert answers["commands"]["run"] in Path("out/fixing.md").read_text()
    assert subprocess.run(answers["commands"]["run"], shell=True, cwd="out", capture_output=True).returncode != 0
    assert len(done.stdout) < len(Path("out/result.json").read_text()) / 2
    assert cli("show", answers["id"], "--out", "out", "--short-json").stdout == done.stdout


@pytest.mark.parametrize(
    ("code", "device"),
    [
        ("device = 'mps'\nassert device", "mps"),
        ("import os\nos.environ.pop('mps')", "mps"),
        ("import os\nraise RuntimeError('Found no NVIDIA driver on your system')", "gpu"),
    ],
    ids=["it passes on the CPU", "it fails otherwise on the CPU", "a library wants a GPU"],
)
def test_the_step_for_other_hardware_names_the_device_and_a_command_that_works(code, device):
    report = f"# It fails\n\n```python\n{code}\n```\n```\nValueError: the kernel has no such argument\n```\n"
    result = triage(report, "--python", sys.executable, "--skip", "matrix,minimize,bisect", "--out", "out")
    jsonschema.validate(result, json.loads(schema.dumps()))

    action, hardware = result["action"], result["hardware"]
    assert (action["name"], action["command"], hardware["device"]) == ("needs_hardware", hardware["command"], device)
    assert device in action["summary"].lower() and action["command"] in action["reason"]
    assert Path("out", action["command"].split()[-1]).read_text().strip() == code
    assert code in Path("out/report.md").read_text().partition("<details>")[0]


def test_the_schema_has_the_answer_of_every_stage():
    answers = {stage.name for stage in STAGES} - set(Case.__struct_fields__)
    assert answers == set(as_json.ANSWERS)
    assert answers <= set(json.loads(schema.dumps())["required"])


def test_the_published_schema_is_that_of_the_results(request):
    if request.config.getoption("--rewrite-golden"):
        SCHEMA.write_text(schema.dumps())
    assert cli("schema").stdout == SCHEMA.read_text()
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
    results = [json.loads(path.read_text()) for path in (ROOT / "tests/golden/views").glob("*.json")]
    for result in results:
        validator.validate(result)
        assert set(result) == set(validator.schema["properties"])
    assert not validator.is_valid(results[0] | {"status": "perhaps"})


def test_the_skill_names_only_what_exists_and_every_action():
    _, head, body = cli("skill").stdout.split("---\n", 2)
    front = yaml.safe_load(head)
    assert front["name"] == "reprobisect" and 0 < len(front["description"]) <= 1024
    options = {name for command in commands.commands.values() for option in command.params for name in option.opts}
    assert set(re.findall(r"--[a-z-]+\b", body)) - {"--parents"} <= options
    assert set(re.findall(r"reprobisect (\w+)", body)) <= set(commands.commands)
    assert all(f"`{step}`" in body for step in Step)
