"""The steps of action.yml and of the workflows, run as a runner would, against stand-ins on loopback."""

import json
import os
import re
import shutil
import subprocess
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


class FakeRunner:
    def __init__(self, folder, event_name, event, own_inputs):
        self.folder, self.event_name, self.own_inputs = folder, event_name, own_inputs
        self.log = ""
        self.outputs = {}
        (folder / "event.json").write_text(json.dumps(event))

    def run(self, jobs):
        for name, job in jobs.items():
            temporary = self.folder / f"runner-{name}"
            shutil.rmtree(temporary, ignore_errors=True)
            temporary.mkdir()
            context = {"runner.temp": str(temporary), "github.token": "t0ken" if job["permissions"] else "no-rights"}
            for step in job["steps"]:
                given = {key: filled(value, context) for key, value in step.get("with", {}).items()}
                if step["uses"] == "./":
                    self.outputs = self._action(given | self.own_inputs, temporary)
                    context |= {f"steps.{step.get('id')}.outputs.{key}": value for key, value in self.outputs.items()}
                elif "upload-artifact" in step["uses"]:
                    shutil.copytree(given["path"], self.folder / given["name"], dirs_exist_ok=True)
                elif "download-artifact" in step["uses"]:
                    shutil.copytree(self.folder / given["name"], given["path"])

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
            if evaluate(step.get("if", "True"), context):
                assert "${{" not in step["run"]
                (temporary / "output").write_text("")
                own = {name: filled(value, context) for name, value in step.get("env", {}).items()}
                done = subprocess.run(
                    ["bash", "-ec", step["run"]], env=os.environ | variables | own, capture_output=True, text=True
                )
                self.log += done.stdout + done.stderr
                assert done.returncode == 0, self.log
                written = dict(line.split("=", 1) for line in (temporary / "output").read_text().splitlines())
                context |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in written.items()}
        return {name: filled(spec["value"], context) for name, spec in ACTION["outputs"].items()}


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
        assert comment["body"].startswith("<!-- reprobisect -->\n**Reproduced.**")
        assert message in comment["body"]
        assert "##[" not in runner.log
        assert runner.log.count("::stop-commands::") == 2
    assert "**Reproduced.**" in Path("summary").read_text()
    assert not list(tmp_path.rglob("pwned"))


def test_the_outputs_and_silence_on_an_issue_with_no_code(github, tmp_path):
    github.add_issue(7, None)
    jobs = workflow("triage.yml")["jobs"]
    runner = FakeRunner(tmp_path, "issues", github.event(7), {})
    runner.run({"triage": jobs["triage"]})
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
        (
            {
                "event_name": "issue_comment",
                "event.comment.body": "/reprobisect",
                "event.comment.author_association": "MEMBER",
            },
            True,
        ),
        (
            {
                "event_name": "issue_comment",
                "event.comment.body": "/reprobisect",
                "event.comment.author_association": "NONE",
            },
            False,
        ),
        (
            {
                "event_name": "issue_comment",
                "event.comment.body": "Thanks",
                "event.comment.author_association": "OWNER",
            },
            False,
        ),
    ],
)
def test_what_starts_a_triage(event, runs):
    assert (
        bool(evaluate(workflow("triage.yml")["jobs"]["triage"]["if"], {f"github.{k}": v for k, v in event.items()}))
        is runs
    )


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
