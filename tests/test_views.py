"""The terminal, Markdown and JSON views of whole triages. `--rewrite-golden` writes the expected files again."""

import json
import platform
import re
from pathlib import Path

import pytest

from reprobisect.model import Bisection, Boundary, Cause, codec
from reprobisect.model.bisection import Companion, Effort, Fact, Saw
from reprobisect.model.grafting import Hindrance, Untried
from reprobisect.render.bisection import worded
from tests.conftest import cli
from tests.support.project import Project
from tests.test_verify import diff

VIEWS = Path(__file__).parent / "golden/views"
REPORT = "import gadget\nassert gadget.double(2) == 4\n"
SHOWS_ONLY_THE_WRONG_OUTPUT = """# double is wrong
```python
import gadget
print("twice 21 is", gadget.double(21))
```
It prints:
```
twice 21 is 63
```
"""
CORE = "gadget/core.py"
GOOD, BAD, BROKEN = (f"def double(x):\n    return {value}\n" for value in ("2 * x", "3 * x", "oops"))
PACKAGE = {"gadget/__init__.py": "from gadget.core import double\n"}


def normalized(text, result):
    """Without what depends on the machine or the moment. Hashes are numbered, so that they can be told apart."""
    unsteady = {result["debugging"]["sources"]: "SOURCES"} if result["debugging"] else {}
    unsteady |= {
        result["environment"]["executable"]: "PYTHON",
        str(Path.cwd()): "FOLDER",
        result["id"]: "ID",
        platform.python_version(): "3.X.Y",
        result["environment"]["python"]: "3.X.Y",
    }
    for found, name in unsteady.items():
        text = text.replace(found, name)
    hashes = dict.fromkeys(re.findall(r"\b[0-9a-f]{40}\b", json.dumps(result)))
    for number, found in enumerate(hashes, start=1):
        text = text.replace(found, f"HASH{number}").replace(found[:12], f"hash{number}")
    text = re.sub(r"\(\d+ runs, all alike\)", "(N runs, all alike)", text)
    return re.sub(r" +$", "", text, flags=re.MULTILINE)


@pytest.fixture
def holds(request):
    """Compares a text with the file that bears the test's name."""

    def compare(suffix, text):
        expected = VIEWS / f"{request.node.name.removeprefix('test_')}.{suffix}"
        if request.config.getoption("--rewrite-golden"):
            expected.write_text(text)
        assert text == expected.read_text()

    return compare


@pytest.fixture
def views_hold(holds, sandboxed, monkeypatch):
    """Runs a command, and compares its three views. They would say so if the sandbox were not bubblewrap."""
    monkeypatch.setenv("COLUMNS", "1000")  # Where a line wraps would depend on the lengths of what is normalized.

    def compare(command, version, *arguments, report=REPORT, name="bug.py"):
        Path(name).write_text(report)
        done = cli(command, name, "--package", f"gadget=={version}", "--out", "out", *arguments)
        assert done.returncode in (0, 1), done.stderr
        views = {"txt": done.stdout, "md": Path("out/report.md").read_text()}
        views["json"] = Path("out/result.json").read_text()
        result = json.loads(views["json"])
        for suffix, text in views.items():
            holds(suffix, normalized(text, result))
        assert json.loads(cli("show", result["id"], "--json").stdout)["bisect"] == result["bisect"]

    return compare


@pytest.fixture
def project(tmp_path, index):
    return Project(tmp_path / "repo", index)


def publish(index, *cores):
    """As the releases 1.0.0, 1.1.0 and so on."""
    for minor, core in enumerate(cores):
        index.add("gadget", f"1.{minor}.0", PACKAGE | {CORE: core})


def test_regression(project, views_hold):
    project.commit("Start", PACKAGE | {CORE: GOOD})
    project.night()
    project.release(then="1.1")
    project.filler(1)
    project.night()
    project.commit("Speed up double (#41)", {CORE: BAD})
    project.filler(1)
    project.night()
    project.release(then="1.2")
    views_hold("bisect", "1.1.0", "--repo", project.folder)


def test_candidates(project, views_hold):
    project.commit("Start", PACKAGE | {CORE: GOOD})
    project.release(then="1.1")
    project.commit("Break it otherwise", {CORE: BROKEN})
    project.commit("Mend double, wrongly", {CORE: BAD})
    project.release(then="1.2")
    views_hold("bisect", "1.1.0", "--good", "1.0.0", "--repo", project.folder)


def test_fix(index, views_hold):
    publish(index, BAD, GOOD)
    views_hold("bisect", "1.0.0")


def test_changes(index, views_hold):
    publish(index, BROKEN, BAD, BROKEN, GOOD)
    views_hold("bisect", "1.1.0")


def test_another_output(index, views_hold):
    publish(index, BAD, GOOD)
    views_hold("bisect", "1.0.0", report=SHOWS_ONLY_THE_WRONG_OUTPUT, name="bug.md")


def test_no_boundary(index, views_hold):
    publish(index, BAD, BAD, BAD, BAD)
    views_hold("bisect", "1.0.0")


def test_verified_patch(index, views_hold):
    publish(index, BAD)
    Path("fix.diff").write_text(diff(CORE, BAD, GOOD) + diff("tests/test_core.py", "a\n", "b\n"))
    views_hold("verify", "1.0.0", "--patch", "fix.diff")


def test_not_reproduced(index, views_hold):
    publish(index, GOOD)
    views_hold("run", "1.0.0", "--skip", "matrix")  # Its cells would tell whether there is a GPU.


def test_every_fact(holds):
    lines = []
    for saw in Saw:
        companions, untried = (Companion("widget", "0.2", "0.1"),), Untried(Hindrance.NO_COMPILER, (), "9")
        fact = Fact(saw, "FAILING", "OTHER", "DETAIL", 2, companions, Effort(30, 20, 10), untried)
        boundary = Boundary("flips", candidates=("abc",), cause=(Cause(CORE, "double"),), details=(fact,))
        stored = codec.encode(Bisection((), boundary, boundary, "gadget"))
        found = worded(codec.decode(Bisection, stored))
        lines += [f"{saw}: {said}\n" for said in dict.fromkeys((found.introduced.closer, found.fixed.closer))]
    holds("txt", "".join(lines))


def test_a_search_that_was_stored_in_words_keeps_them():
    boundary = Boundary("flips", summary="A regression: 1.0 passes and 1.1 fails.", closer="No nightlies.")
    assert worded(found := Bisection((), boundary, boundary)) == found
