"""The user overrules the reading, and can see what was read."""

import json
import sys
from pathlib import Path

import pytest

from tests.conftest import cli, refusal, triage

TWO_PROGRAMS = """\
# Rounding looks odd
```python
import math
print(math.floor(2.5))
```
And this one:
```python
import json
print(json.loads("[1"))
```
It ends in `ValueError: the bracket is never closed`, and I would expect 2.
"""


def report(code):
    return f"# Have a look\nI am not sure what to make of this program at all.\n```python\nimport os\n{code}\n```\n"


@pytest.mark.parametrize(
    ("bug", "shows", "lacks"),
    [
        ("raises", "import json\njson.loads('{')", "import json\njson.loads('1')"),
        ("raises:Expecting prop", "import json\ntry:\n    json.loads('{')\nexcept ValueError:\n    pass", "print(1)"),
        ("accepts", "import math\nmath.sqrt(True)", "import math\nmath.sqrt(-1)"),
        ("crashes", "import ctypes\nctypes.string_at(1)", "print(1)"),
        ("hangs", "import time\ntime.sleep(30)", "print(1)"),
        ("nan", "import math\nprint(math.inf - math.inf)", "import math\nprint(math.sqrt(2))"),
        ("differs", "print(round(2.5))\nprint(round(3.5) - 1)", "print(round(1.5))\nprint(round(2.5))"),
        (r"prints:^\d$", "print(7)", "print(77)"),
        ("warns:too old", "import warnings\nwarnings.warn('too old')", "import warnings\nwarnings.warn('too new')"),
    ],
)
def test_the_user_says_what_the_bug_is(bug, shows, lacks):
    results = [
        triage(report(code), "--bug", bug, "--timeout=2", "--skip=matrix,minimize,bisect") for code in (shows, lacks)
    ]
    assert [(result["status"], result["basis"]) for result in results] == [
        ("reproduced", "user"),
        ("not_reproduced", "user"),
    ]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--bug", "smells"], "choose from accepts, crashes"),
        (["--bug", "prints"], "choose from accepts, crashes"),
        (["--bug", "prints:("], "regular expression"),
        (["--bug", "nan", "--check-output", "x"], "give one of them"),
        (["--block", "3"], "which has 2 programs"),
        (["--share", "repro.py"], "a second repro.py"),
    ],
)
def test_what_cannot_be_meant_gets_one_line(arguments, said):
    Path("issue.md").write_text(TWO_PROGRAMS)
    Path("repro.py").touch()
    assert said in refusal(cli("run", "issue.md", "--python", sys.executable, *arguments))


def test_extract_shows_every_program_and_the_words_of_each_claim():
    Path("issue.md").write_text(TWO_PROGRAMS)
    reading = json.loads(cli("extract", "issue.md", "--json").stdout)
    assert [(program["number"], program["line"]) for program in reading["programs"]] == [(1, 3), (2, 8)]
    claims = {claim["kind"]: claim for claim in reading["claims"]}
    assert (claims["error"]["message"], claims["expected"]["value"]) == ("the bracket is never closed", "2")
    assert all("It ends in" in claims[kind]["words"] for kind in ("error", "expected"))
    assert ["floor" in cli("extract", "issue.md", "--block", number).stdout for number in (1, 2)] == [True, False]


def test_with_no_evidence_the_answer_has_the_output_and_the_option_that_would_settle_it():
    Path("issue.md").write_text(report("print(6 * 7)"))
    done = cli("run", "issue.md", "--python", sys.executable, "--out", "out")
    written = Path("out/report.md").read_text()
    for text in (done.stdout, written):
        assert all(part in text for part in ("Could not tell", "42", "--bug 'prints:REGEX'"))
    assert "print(6 * 7)" in written
    assert (done.returncode, json.loads(Path("out/result.json").read_text())["status"]) == (1, "not_reproduced")


@pytest.mark.parametrize(("association", "status"), [("MEMBER", "reproduced"), ("NONE", "different_failure")])
def test_only_a_maintainers_comment_overrules(github, sandboxed, association, status):
    github.add_issue(
        1,
        TWO_PROGRAMS.replace("print(math.floor(2.5))", "print(math.log(0))"),
        [r"/reprobisect --block 2 --bug 'raises:column \d'"],
    )
    github.comments[1][0]["author_association"] = association
    done = cli("run", "acme/lib#1", "--json", "--python", sys.executable, "--skip=matrix,minimize,bisect")
    assert json.loads(done.stdout)["status"] == status


def test_a_rare_failure_is_found_with_its_rate():
    code = "import os\nif os.urandom(1)[0] < 80:\n    raise OSError('the buffer was freed while it was in use')\n"
    result = triage(
        f'"""Now and then: OSError: the buffer was freed while it was in use"""\n{code}',
        "--skip=matrix,minimize,bisect",
        name="bug.py",
    )
    assert result["status"] == "reproduced"
    assert 0 < result["failed_runs"][0] <= result["failed_runs"][1]
