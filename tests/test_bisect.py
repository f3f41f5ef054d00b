"""Through the real command, uv and git, on a small package whose history is built here."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import COMMAND, cli, triage
from tests.support import nvidia
from tests.support.project import Project

REPORT = "import gadget\nassert gadget.double(2) == 4\n"
INIT = "from gadget.core import double\n"
GOOD, BAD, BROKEN = "def double(x): return 2 * x\n", "def double(x): return 3 * x\n", "def double(x): return oops\n"
CORE = "gadget/core.py"


@pytest.fixture
def project(tmp_path, index):
    made = Project(tmp_path / "repo", index)
    made.commit("Start", {"gadget/__init__.py": INIT, CORE: GOOD})
    made.night()
    made.release(then="1.1")
    return made


def bisect(start, *arguments):
    return triage(REPORT, "--package", f"gadget=={start}", *arguments, command="bisect", name="bug.py")["bisect"]


def test_the_exact_commits_are_found_past_every_oddity(project):
    project.filler(2)
    before = project.night()
    project.commit("Break it otherwise", {CORE: BROKEN})
    project.filler(2)
    project.night(published=False)
    project.commit("Mend that", {CORE: GOOD})
    project.filler(1)
    culprit = project.commit("Speed up double (#41)", {CORE: BAD})
    project.night(broken=True)
    project.filler(2)
    after = project.night()
    project.release(then="1.2")
    project.commit("Add a package that hides the module", {"gadget/core/__init__.py": BAD})
    project.night()
    project.commit(f'Revert "Speed up double (#41)"\n\nThis reverts commit {culprit}.', {CORE: GOOD})
    project.filler(2)
    fix = project.commit(
        "Delete the stale package\n\nPull Request resolved: https://github.com/a/b/pull/77",
        {"gadget/core/__init__.py": None},
    )
    project.filler(1)
    project.night()
    project.release(then="1.3")

    found = bisect("1.1.0", "--repo", project.folder.as_uri())

    introduced, fixed = found["introduced"], found["fixed"]
    assert (introduced["before"], introduced["after"], introduced["commit"]) == (before, after, culprit)
    assert introduced["commits"][0]["pull_request"] == 41
    assert introduced["commits"][0]["reverted_by"]
    assert (fixed["commit"], fixed["candidates"], fixed["commits"][0]["pull_request"]) == (fix, [], 77)
    assert "skip" in [build["verdict"] for build in found["builds"]]
    assert {path.read_text() for path in Path("cache/envs").glob(f"gadget-{before}*/lib/*/*/{CORE}")} == {GOOD.strip()}


def test_a_commit_hidden_by_another_failure_is_only_a_candidate(project):
    hider = project.commit("Break it otherwise", {CORE: BROKEN})
    culprit = project.commit("Mend that, wrongly", {CORE: BAD})
    project.filler(3)
    introduced = bisect(project.night(), "--repo", project.folder)["introduced"]
    assert introduced["commit"] is None
    assert set(introduced["candidates"]) == {hider, culprit}


def test_native_code_gives_candidates_and_a_build_gives_the_commit(project):
    reader = (
        "import pathlib\ndef double(x): return x * int(pathlib.Path(__file__).with_name('table.bin').read_text())\n"
    )
    project.commit("Go native", {CORE: reader, "native/table.c": "2"})
    project.night()
    project.filler(3)
    culprit = project.commit("Tune the table", {"native/table.c": "3"})
    project.filler(3)
    start = project.night()

    guessed = bisect(start, "--repo", project.folder)["introduced"]
    assert (guessed["commit"], guessed["candidates"][0], len(guessed["candidates"])) == (None, culprit, 7)

    built = bisect(start, "--repo", project.folder, "--build", "cp native/table.c gadget/table.bin")["introduced"]
    assert built["commit"] == culprit
    assert project.git("status", "--porcelain", "--branch") == "## main"


@pytest.mark.parametrize("still_there", [True, False])
def test_nightlies_older_than_the_list_are_tried_and_else_it_goes_on_from_the_releases(project, still_there):
    project.filler(1)
    before = project.night(published=still_there, listed=False)
    culprit = project.commit("Break it", {CORE: BAD})
    project.night(published=still_there, listed=False)
    project.release(then="1.2")
    project.index.pages.pop("/whl/nightly/cpu/gadget/")
    project.index.files.pop(next(name for name in project.index.files if "1.0.0.dev" in name))
    project.day += 9 * project.day.resolution
    project.night()

    introduced = bisect("1.1.0", "--repo", project.folder)["introduced"]

    assert (introduced["before"], introduced["commit"]) == (before if still_there else "1.0.0", culprit), introduced[
        "closer"
    ]
    assert ("older than the nightlies" in introduced["closer"]) != still_there


def test_unlisted_nightlies_are_found_past_a_frozen_page_and_on_the_first_host(project, monkeypatch):
    index = project.index
    nvidia.plug_in(monkeypatch, nvidia.T4)
    nvidia.put_on_path(monkeypatch, "nvidia-modprobe", "")
    index.pages.pop("/whl/nightly/cpu/gadget/")
    index.add("gadget", "0.7.0.dev20250310", {"gadget/__init__.py": GOOD}, variant="cu124")
    project.filler(1)
    before = project.night(listed=False)
    project.commit("Break it", {CORE: BAD})
    after = project.night(listed=False)
    index.not_on_second_host = {path for path in index.files if before in path or after in path}
    project.release(then="1.2")
    project.night()

    introduced = bisect("1.1.0", "--repo", project.folder)["introduced"]

    assert (introduced["before"], introduced["after"]) == (before, after), introduced["closer"]


def test_the_first_clone_says_what_it_costs_and_no_pull_request_is_listed(project, monkeypatch, tmp_path):
    culprit = project.commit("Break it", {CORE: BAD})
    project.git("update-ref", "refs/pull/1/head", culprit)
    Path("bug.py").write_text(REPORT)
    arguments = ["bisect", "bug.py", "--package", f"gadget=={project.night()}", "--repo", project.folder.as_uri()]
    monkeypatch.setenv("GIT_TRACE_PACKET", str(tmp_path / "packets"))

    first, second = cli(*arguments, "--json"), cli(*arguments)

    assert json.loads(first.stdout)["bisect"]["introduced"]["commit"] == culprit
    assert ("200 MB or more" in first.stderr, "200 MB or more" in second.stderr) == (True, False)
    packets = Path("packets").read_text(errors="replace")
    assert ("refs/heads/main" in packets, "refs/pull/" in packets) == (True, False)


def test_a_fix_that_no_release_has_yet_is_found(project):
    project.commit("Break it", {CORE: BAD})
    project.release(then="1.2")
    project.night()
    fix = project.commit("Mend it", {CORE: GOOD})
    project.night()
    assert bisect("1.1.0", "--repo", project.folder)["fixed"]["commit"] == fix


@pytest.mark.parametrize(
    ("repo", "why"), [("none", "no repository is set"), ("http://127.0.0.1:9/repo", "cannot be reached")]
)
def test_releases_alone_are_searched_with_few_installs_and_it_says_why_it_stops(index, repo, why):
    cores = {"1.0.0": GOOD, "1.0.1": GOOD, "1.1.0": GOOD, "1.1.1": BAD, "1.1.2": BAD, "1.2.0": BAD, "1.2.1": BAD}
    cores |= {"1.3.0": BROKEN, "1.3.1": BROKEN, "1.4.0": GOOD, "1.5.0": GOOD, "1.6.0": GOOD, "1.7.0": GOOD}
    for version, core in cores.items():
        index.add("gadget", version, {"gadget/__init__.py": core})

    found = bisect("1.2.1", "--repo", repo)

    assert [found["introduced"][key] for key in ("outcome", "before", "after")] == ["flips", "1.1.0", "1.1.1"]
    assert [found["fixed"][key] for key in ("outcome", "before", "after", "nearest_pass")] == [
        "changes",
        "1.2.1",
        "1.3.0",
        "1.4.0",
    ]
    assert why in found["introduced"]["closer"]
    assert len(found["builds"]) == len(set(index.downloads)) <= 10


def test_a_companion_that_moved_along_is_blamed(index):
    for version, core in (("9.0.0", GOOD), ("9.1.0", BAD)):
        index.add("torch", version, {"torch/__init__.py": ""})
        index.add("torchaudio", version, {"torchaudio/__init__.py": core}, [f"torch=={version}"])
    python = ["--python-version", f"3.{sys.version_info.minor}"]
    found = triage(REPORT.replace("gadget", "torchaudio"), "--torch", "9.1", *python, command="bisect", name="bug.py")
    assert "The change is in torchaudio" in found["bisect"]["introduced"]["closer"]


def test_an_interrupted_bisection_resumes_without_repeating_runs(index):
    for minor in range(8):
        index.add("gadget", f"1.{minor}.0", {"gadget/__init__.py": GOOD if minor < 2 else BAD})
    Path("bug.py").write_text(REPORT)
    arguments = ["bisect", "bug.py", "--package", "gadget==1.7.0", "--json"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if "gadget 1.4.0: fail" in line)
        first.kill()
    [unfinished] = json.loads(cli("list", "--json", "--status", "unfinished").stdout)

    second = cli(*arguments)

    result = json.loads(second.stdout)
    assert (result["id"], result["bisect"]["introduced"]["after"]) == (unfinished["id"], "1.2.0")
    assert "running on gadget 1.6.0" not in second.stderr
    assert "running on gadget 1.4.0" not in second.stderr


def test_check_serves_git_bisect_run(project):
    good = project.git("rev-parse", "HEAD")
    project.commit("Break it otherwise", {CORE: BROKEN})
    project.commit("Mend that", {CORE: GOOD})
    culprit = project.commit("Break it", {CORE: BAD})
    project.filler(1)
    triage(
        REPORT,
        "--package",
        f"gadget=={project.night()}",
        "--skip",
        "matrix,minimize,bisect",
        "--out",
        "out",
        name="bug.py",
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "own"], check=True)
    next(Path("own").glob("lib/*/site-packages")).joinpath("gadget.pth").write_text(str(project.folder))
    check = ["check", str(Path("out/repro.py").absolute()), "--python", str(Path("own/bin/python").absolute())]

    project.git("bisect", "start", "main", good)
    assert f"{culprit} is the first bad commit" in project.git("bisect", "run", *COMMAND, *check)
    project.git("checkout", f"{culprit}~2")
    assert cli(*check).returncode == 125
    assert cli("check", "missing.py").returncode == 125
