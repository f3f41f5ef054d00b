"""Repositories that are not shaped like PyTorch's: tags, merges, a `src/` layout, and no nightlies."""

import json
from pathlib import Path

import pytest

from tests.conftest import cli, refusal, triage
from tests.support.project import Project

REPORT = "import gadget\nassert gadget.double(2) == 4\n"
CORE = "src/gadget/core.py"
GOOD, BAD = "def double(x):\n    return 2 * x\n", "def double(x):\n    return 3 * x\n"
OTHER = "def half(x):\n    return x / 2\n"


class Tagged(Project):
    def tag(self, version, **built):
        """`built` are files that only the wheel has."""
        self.git("tag", f"v{version}")
        names = self.git("ls-files", "src").splitlines()
        files = {name.removeprefix("src/"): (self.folder / name).read_text() for name in names}
        self.index.add(self.name, version, files | {f"gadget/{name}.py": text for name, text in built.items()})


@pytest.fixture
def project(tmp_path, index):
    made = Tagged(tmp_path / "repo", index)
    made.commit("Start", {"src/gadget/__init__.py": "from gadget.core import double\n", CORE: GOOD + OTHER})
    made.tag("1.0.0")
    return made


def bisect(*arguments, report=REPORT):
    where = [] if "--package" in arguments else ["--package", "gadget"]
    return triage(report, *where, *arguments, command="bisect", name="bug.py")["bisect"]


@pytest.mark.parametrize("clone", [[], ["--bare", "--filter=blob:none"]], ids=["plain", "bare and partial"])
def test_the_commit_inside_a_merged_branch_is_named_with_its_cause(project, clone):
    project.git("switch", "--create", "topic")
    project.filler(1)
    culprit = project.commit("Tune double", {CORE: BAD + OTHER.replace("/ 2", "* 0.5")})
    project.filler(2)
    project.git("switch", "main")
    project.commit("Add a module", {"src/gadget/more.py": ""})
    project.git("merge", "topic", "--message", "Merge topic")
    project.tag("1.1.0")
    project.git("clone", *clone, project.folder.as_uri(), Path("clone").absolute())

    found = bisect("--repo", "clone", "--out", "out")["introduced"]

    assert (found["commit"], found["proof"]) == (culprit, "tree")
    assert (found["cause"], found["reverse_graft"]) == ([{"file": "gadget/core.py", "name": "double"}], "fail")
    assert "-    return 3 * x\n+    return 2 * x" in Path("out/report.md").read_text()


@pytest.mark.parametrize(("old_factor", "reverse"), [("3", "fail"), ("2", "pass"), ("two", "other")])
def test_a_cause_is_stated_as_certain_only_if_the_reverse_graft_brings_the_bug_back(project, old_factor, reverse):
    reading = "def double(x):\n    with open(__file__ + '.txt') as factor:\n        return int(factor.read()) * x\n"
    project.commit("Add a factor", {f"{CORE}.txt": old_factor})
    project.tag("1.1.0")
    project.commit("Read the factor", {CORE: reading + OTHER, f"{CORE}.txt": "3"})
    project.tag("1.2.0")

    found = bisect("--out", "out")["introduced"]

    units = [{"file": "gadget/core.py", "name": "double"}]
    assert (found["cause"], found["suspects"]) == ((units, []) if reverse == "fail" else ([], units))
    assert found["reverse_graft"] == reverse
    assert ("The cause is in" if reverse == "fail" else "No cause is proven") in found["closer"]
    assert ("The suspected change with which it appeared" in Path("out/report.md").read_text()) == (reverse != "fail")


def test_a_bare_repository_with_no_config_file_is_read(project):
    culprit = project.commit("Tune double", {CORE: BAD + OTHER})
    project.tag("1.1.0")
    project.git("clone", "--bare", project.folder, Path("mirror").absolute())
    Path("mirror/config").unlink()

    assert bisect("--repo", "mirror")["introduced"]["commit"] == culprit


def test_a_change_in_a_data_file_is_found_and_no_cause_is_made_up(project):
    reader = (
        "import pathlib\ndef double(x):\n    return x * int(pathlib.Path(__file__).with_name('n.jinja').read_text())\n"
    )
    project.commit("Use a template", {CORE: reader, "src/gadget/n.jinja": "2"})
    project.tag("1.1.0")
    project.commit("Tidy", {CORE: reader.replace("x * int", "1 * x * int")})
    culprit = project.commit("Tune the template", {"src/gadget/n.jinja": "3"})
    project.filler(1)
    project.tag("1.2.0")
    found = bisect("--repo", project.folder)["introduced"]
    assert (found["commit"], found["cause"]) == (culprit, [])
    assert "Nothing in Python was seen to flip it" in found["closer"]


def test_where_no_tree_imports_on_another_wheel_grafts_find_the_commit(project):
    opening = "from gadget.abi import V{}\n".format
    project.commit("Bind to native code", {CORE: opening(1) + GOOD + OTHER})
    project.tag("1.1.0", abi="V1 = 1\n")
    project.commit("Change the binding", {CORE: opening(2) + GOOD + OTHER})
    project.commit("Reword double", {CORE: opening(2) + GOOD.replace("2 * x", "x + x") + OTHER})
    culprit = project.commit("Tune double", {CORE: opening(2) + BAD + OTHER})
    project.commit("Reword it again", {CORE: opening(2) + BAD.replace("3 * x", "x * 3") + OTHER})
    project.tag("1.2.0", abi="V2 = 1\n")
    found = bisect("--repo", project.folder)["introduced"]
    assert (found["commit"], found["proof"]) == (culprit, "graft")


def test_native_code_is_not_blamed_where_none_differs(project):
    project.commit("Use a generated file", {CORE: "from gadget.made import double\n"})
    project.tag("1.1.0", made=GOOD)
    project.filler(2)
    project.tag("1.2.0", made=BAD)
    found = bisect("--repo", project.folder)["introduced"]
    assert (found["commit"], len(found["candidates"])) == (None, 2)
    assert "no native code differs" in found["closer"]


@pytest.fixture
def releases(project):
    """The commits that break it for 1.3 and mend it for 1.6."""
    commits = []
    for minor in range(1, 8):
        project.filler(1)
        if minor in (3, 6):
            commits.append(project.commit("Change double", {CORE: BAD if minor == 3 else GOOD}))
        project.filler(1)
        project.tag(f"1.{minor}.0")
    return commits


def tried(found):
    return [build["version"] for build in found["builds"]]


def test_nothing_outside_good_and_bad_is_installed(project, releases):
    found = bisect("--good", "v1.2.0", "--bad", "1.4.0", "--repo", project.folder)
    assert (found["introduced"]["commit"], found["fixed"]["outcome"]) == (releases[0], "none")
    assert tried(found) == ["1.2.0", "1.3.0", "1.4.0"]
    assert len(set(project.index.downloads)) == 3
    assert bisect("--good", "1.7", "--bad", "1.4.0", "--repo", project.folder)["fixed"]["commit"] == releases[1]


def test_both_ends_are_checked(project, releases):
    found = bisect("--good", "1.3.0", "--bad", "1.5.0")["introduced"]
    assert (found["outcome"], found["summary"]) == ("unknown", "Unknown: --good 1.3.0 fails too.")
    assert bisect("--good", "1.0.0", "--bad", "1.1.0") is None


def test_the_ends_may_be_commits(project, releases):
    broke, mended = releases
    assert (
        bisect("--good", "v1.1.0~1", "--bad", f"{mended}~1", "--repo", project.folder)["introduced"]["commit"] == broke
    )
    assert bisect("--good", "main", "--bad", "1.4.0", "--repo", project.folder)["fixed"]["commit"] == mended
    asked = ["bisect", "bug.py", "--package", "gadget", "--good", "nowhere", "--repo", project.folder]
    assert "has no commit nowhere" in refusal(cli(*asked))


def test_the_version_in_which_it_worked_is_tried_first(project, releases):
    Path("bug.md").write_text(f"# double is wrong\nIt worked in 1.2.0.\n```python\n{REPORT}```\n")
    done = cli("bisect", "bug.md", "--package", "gadget==1.5.0", "--json")
    assert min(tried(json.loads(done.stdout)["bisect"])) == "1.2.0"
    assert done.stderr.index("gadget 1.2.0: pass") < done.stderr.index("gadget 1.3.0: fail")
