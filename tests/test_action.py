"""The steps of action.yml and of the workflows, run as a runner would, against stand-ins on loopback."""

import json
import os
import re
import shutil
import subprocess
from itertools import takewhile
from pathlib import Path

import pytest
import yaml

from tests.conftest import ROOT

pytestmark = [
    pytest.mark.usefixtures("sandboxed"),
    pytest.mark.skipif(not (ROOT / ".venv/installed-base").exists(), reason="the Action runs .venv; use scripts/test"),
]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
BUG = "It fails: `ValueError: {}`\n```python\nimport gadget\nprint('::error::a')\nraise ValueError('{}')\n```"


def workflow(name):
    return yaml.safe_load((ROOT / ".github/workflows" / name).read_text())


def evaluate(expression, context):
    """As much of GitHub's expression language as these files use."""

    def value(name):
        return repr(context.get(name[0], "")) if "." in name[0] else name[0]

    parts = re.split(r"('[^']*')", " ".join(expression.split()))
    for index in range(0, len(parts), 2):
        parts[index] = re.sub(r"!(?!=)", " not ", parts[index]).replace("&&", " and ").replace("||", " or ")
        parts[index] = re.sub(r"[a-z][\w.-]*", value, parts[index])
    return eval(
        "".join(parts).strip(), {"startsWith": str.startswith, "contains": list.__contains__, "fromJSON": json.loads}
    )


def filled(text, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(evaluate(found[1], context)), str(text))


class StepFailed(Exception):
    pass


class FakeRunner:
    def __init__(self, folder, event_name, event, own_inputs, variables=None):
        self.folder, self.event_name, self.own_inputs = folder, event_name, own_inputs
        self.variables = {f"vars.{name}": value for name, value in (variables or {}).items()}
        self.log = ""
        self.outputs = {}
        self.of_jobs = {}
        (folder / "event.json").write_text(json.dumps(event))

    def run(self, jobs):
        for name, job in jobs.items():
            is_about_a_job = job.get("if", "").startswith("needs.")
            if is_about_a_job and not evaluate(job["if"], self.of_jobs):
                return  # Each later job needs this one.
            temporary = self.folder / f"runner-{name}"
            shutil.rmtree(temporary, ignore_errors=True)
            temporary.mkdir()
            context = {"runner.temp": str(temporary), "github.token": "t0ken" if job["permissions"] else "no-rights"}
            context |= self.variables
            for step in job["steps"]:
                given = {key: filled(value, context) for key, value in step.get("with", {}).items()}
                if "run" in step:
                    self._shell(step, context, {})
                elif step["uses"] == "./":
                    self.outputs = self._action(given | self.own_inputs, temporary)
                    context |= {f"steps.{step.get('id')}.outputs.{key}": value for key, value in self.outputs.items()}
                elif "upload-artifact" in step["uses"]:
                    # An artifact holds files alone, so an empty folder is lost.
                    for file in filter(Path.is_file, Path(given["path"]).rglob("*")):
                        copy = self.folder / given["name"] / file.relative_to(given["path"])
                        copy.parent.mkdir(parents=True, exist_ok=True)
                        shutil.copy(file, copy)
                elif "download-artifact" in step["uses"]:
                    shutil.copytree(self.folder / given["name"], given["path"])
            for key, value in job.get("outputs", {}).items():
                self.of_jobs[f"needs.{name}.outputs.{key}"] = filled(value, context)

    def _action(self, given, temporary):
        context = {f"inputs.{name}": given.get(name, spec["default"]) for name, spec in ACTION["inputs"].items()}
        variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_EVENT_NAME": self.event_name,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_REPOSITORY": "acme/lib",
            "GITHUB_OUTPUT": str(temporary / "output"),
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary"),
            "RUNNER_TEMP": str(temporary),
        }
        for step in ACTION["runs"]["steps"]:
            (temporary / "output").write_text("")
            self._shell(step, context, variables)
            written = dict(line.split("=", 1) for line in (temporary / "output").read_text().splitlines())
            context |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in written.items()}
        return {name: filled(spec["value"], context) for name, spec in ACTION["outputs"].items()}

    def _shell(self, step, context, variables):
        if evaluate(step.get("if", "True"), context):
            assert "${{" not in step["run"]
            own = {name: filled(value, context) for name, value in step.get("env", {}).items()}
            done = subprocess.run(
                ["bash", "-ec", step["run"]], env=os.environ | variables | own, capture_output=True, text=True
            )
            self.log += done.stdout + done.stderr
            if done.returncode:
                raise StepFailed(self.log)


def test_an_event_goes_in_one_comment_comes_out_and_a_second_run_edits_it(github, index, tmp_path):
    index.add("gadget", "1.0.0", {"gadget/__init__.py": ""})
    jobs = workflow("triage.yml")["jobs"]
    assert jobs["triage"]["permissions"] == {}
    for message in ("the first ##[error]trouble", "the second $(touch pwned) trouble"):
        github.issues.setdefault(7, None) or github.add_issue(7, "")
        github.issues[7]["body"] = BUG.format(message, message)
        runner = FakeRunner(tmp_path, "issues", github.event(7), {"package": "gadget"})
        runner.run(jobs)
        [comment] = github.comments[7]
        assert comment["body"].startswith("<!-- reprobisect -->\n**Next step: fix this bug")
        assert message in comment["body"]
        assert "##[" not in runner.log
        assert runner.log.count("::stop-commands::") == 3
    assert "**Reproduced.**" in Path("summary").read_text()
    assert not list(tmp_path.rglob("pwned"))


@pytest.mark.parametrize(
    ("login", "number", "said"),
    [
        ("hidden", 8, "**The patch mends it.**"),
        ("hidden", 9, "**The patch could not be judged.** GitHub has no pull request"),
        ("stranger", 8, None),
    ],
)
def test_a_private_member_has_a_pull_request_verified_though_anonymous_requests_fail(
    github, index, tmp_path, login, number, said
):
    index.add("gadget", "1.0.0", {"gadget/__init__.py": "TWO = 3\n"})
    github.add_issue(7, "```python\nimport gadget\nassert gadget.TWO == 2\n```")
    github.diffs[8] = "--- a/gadget/__init__.py\n+++ b/gadget/__init__.py\n@@ -1 +1 @@\n-TWO = 3\n+TWO = 2\n"
    github.roles["hidden"], github.anonymous_requests_left = "write", 0
    event = github.comment_event(7, f"/reprobisect verify {number}", login)
    runner = FakeRunner(tmp_path, "issue_comment", event, {"package": "gadget", "stages": ""})
    runner.run(workflow("triage.yml")["jobs"])
    ours = [comment["body"] for comment in github.comments[7][1:]]
    assert [("**Reproduced.**" in body, said in body) for body in ours] == ([(True, True)] if said else [])
    assert set(github.tokens) == {"Bearer t0ken"}


def test_a_triage_that_reads_for_itself_fails_rather_than_lose_a_correction(github, tmp_path):
    github.add_issue(7, "How?", ["/reprobisect --block 2"])
    job = {"permissions": {}, "steps": [{"uses": "./"}]}
    runner = FakeRunner(tmp_path, "issues", github.event(7), {})
    runner.run({"triage": job})
    assert runner.outputs["status"] == "no_code"
    github.anonymous_requests_left = 0
    with pytest.raises(StepFailed, match="limits requests"):
        runner.run({"triage": job})


def test_the_outputs_and_silence_on_an_issue_with_no_code(github, tmp_path):
    github.add_issue(7, None)
    jobs = workflow("triage.yml")["jobs"]
    runner = FakeRunner(tmp_path, "issues", github.event(7), {})
    runner.run({name: jobs[name] for name in ("read", "triage")})
    assert runner.outputs["status"] == json.loads(Path(runner.outputs["result"]).read_text())["status"] == "no_code"
    runner.run({"comment": jobs["comment"]})
    assert github.comments[7] == []


@pytest.mark.parametrize(
    ("event", "runs"),
    [
        ({"event_name": "issues", "event.action": "opened"}, True),
        ({"event_name": "issues", "event.action": "edited"}, True),
        ({"event_name": "issues", "event.action": "labeled", "event.label.name": "reprobisect"}, True),
        ({"event_name": "issues", "event.action": "labeled", "event.label.name": "docs"}, False),
        ({"event_name": "issue_comment", "event.comment.body": "/reprobisect"}, True),
        ({"event_name": "issue_comment", "event.comment.body": "Thanks"}, False),
    ],
)
def test_what_starts_the_workflow(event, runs):
    condition = workflow("triage.yml")["jobs"]["read"]["if"]
    assert bool(evaluate(condition, {f"github.{name}": value for name, value in event.items()})) is runs


def test_the_scheduled_recheck_comments_where_a_nightly_has_the_fix(github, index, tmp_path):
    index.add("gadget", "1.0.0", {"gadget/__init__.py": "ONE = 2"})
    index.add("gadget", "1.1.0.dev20260101", {"gadget/__init__.py": "ONE = 1"})
    for number, value in ((1, 1), (2, 3)):
        github.add_issue(
            number,
            f"Wrong.\n```\nimport gadget\nassert abs(gadget.ONE) == {value}\n```",
            labels=[{"name": "reprobisect"}],
        )
    FakeRunner(tmp_path, "schedule", {}, {"package": "gadget"}).run(workflow("recheck.yml")["jobs"])
    assert "1.1.0.dev20260101, it passes" in github.comments[1][0]["body"]
    assert github.comments[2] == []


def add_labelled(github, count):
    for number in range(1, count + 1):
        github.add_issue(number, f"How do I do thing {number}?", ["Me too"], labels=[{"name": "reprobisect"}])


def test_the_recheck_reads_more_issues_than_the_anonymous_limit_allows_and_runs_none_with_the_token(github, index):
    index.add("gadget", "1.1.0.dev20260101", {"gadget/__init__.py": ""})
    add_labelled(github, 35)
    jobs = workflow("recheck.yml")["jobs"]
    assert (jobs["fetch"]["permissions"], jobs["recheck"]["permissions"]) == ({"issues": "read"}, {})
    runner = FakeRunner(Path.cwd(), "schedule", {}, {"package": "gadget"})

    runner.run({"fetch": jobs["fetch"]})
    assert set(github.tokens) == {"Bearer t0ken"}
    assert not Path("home").exists()

    github.tokens.clear()
    runner.run({"recheck": jobs["recheck"]})
    rows = json.loads(Path("recheck/sweep.json").read_text())
    assert {(row["report"], row["status"]) for row in rows} == {(f"acme/lib#{n}", "no_code") for n in range(1, 36)}
    assert github.tokens == []
    assert "::warning::" not in runner.log


def test_a_recheck_that_fetches_for_itself_fails_at_the_anonymous_limit(github, index):
    index.add("gadget", "1.1.0.dev20260101", {"gadget/__init__.py": ""})
    job = {"permissions": {}, "steps": [{"uses": "./", "with": {"step": "recheck", "version": "nightly"}}]}
    runner = FakeRunner(Path.cwd(), "schedule", {}, {"package": "gadget"})
    add_labelled(github, 2)
    runner.run({"recheck": job})
    assert len(json.loads(Path(runner.outputs["folder"], "sweep.json").read_text())) == 2
    add_labelled(github, 35)
    with pytest.raises(StepFailed, match="limits requests"):
        runner.run({"recheck": job})


def test_a_recheck_with_no_labelled_issue_is_no_error(github, index):
    index.add("gadget", "1.1.0.dev20260101", {"gadget/__init__.py": ""})
    FakeRunner(Path.cwd(), "schedule", {}, {"package": "gadget"}).run(workflow("recheck.yml")["jobs"])
    assert json.loads(Path("recheck/recheck.json").read_text()) == []


def test_a_recheck_warns_of_issues_that_it_could_not_triage(github, index):
    index.add("gadget", "1.1.0.dev20260101", {"gadget/__init__.py": ""})
    github.add_issue(1, "\0" * 50, labels=[{"name": "reprobisect"}])
    runner = FakeRunner(Path.cwd(), "schedule", {}, {"package": "gadget"})
    runner.run(workflow("recheck.yml")["jobs"])
    assert "::warning::Some issues were not triaged" in runner.log


@pytest.mark.parametrize("name", ["triage.yml", "recheck.yml"])
def test_reprobisect_is_checked_out_only_at_a_full_hash(name):
    job = next(iter(workflow(name)["jobs"].values()))
    steps = list(takewhile(lambda step: "actions/checkout" not in step.get("uses", ""), job["steps"]))

    def start(ref):
        variables = {"REPROBISECT_REPOSITORY": "acme/reprobisect", "REPROBISECT_REF": ref}
        FakeRunner(Path.cwd(), "issues", {}, {}, variables).run({"first": job | {"steps": steps}})

    start("41bc0ce" + "0" * 33)
    for ref in ("41bc0ce", "main", ""):
        with pytest.raises(StepFailed, match="not a full commit hash"):
            start(ref)
