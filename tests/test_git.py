"""The history under git's coming defaults, and in clones that lack their blobs."""

import json
import time
from pathlib import Path

import pytest

from reprobisect.bisect.history import History, NoHistory
from reprobisect.model import Budget, Progress, Stopped
from tests.test_repositories import BAD, CORE, GOOD, OTHER, bisect, project  # noqa: F401

# ruff: noqa: F811


def configure_git(monkeypatch, settings):
    monkeypatch.setenv("GIT_CONFIG_COUNT", str(len(settings)))
    for number, (key, value) in enumerate(settings.items()):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{number}", key)
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{number}", value)


def blobless(project, *more):
    project.git("clone", "--filter=blob:none", *more, project.folder.as_uri(), Path("clone").absolute())
    return "clone"


def history_of(location, budget=None, offline=False):
    return History(location, Path("cache").absolute(), budget or Budget(), Progress(), offline)


@pytest.fixture
def requests(monkeypatch, tmp_path):
    """Counts the connections that git has made to a repository."""
    trace = tmp_path / "trace"
    trace.touch()
    monkeypatch.setenv("GIT_TRACE2_EVENT", str(trace))
    return lambda: sum(json.loads(line).get("name") == "upload-pack" for line in trace.read_text().splitlines())


@pytest.mark.parametrize("is_ours", [True, False], ids=["our clone", "the user's bare clone"])
def test_the_history_is_read_with_the_defaults_of_git_3(project, monkeypatch, is_ours):
    """A git before 2.47 knows only the first of the two settings."""
    culprit = project.commit("Tune double", {CORE: BAD})
    project.night(published=False)
    configure_git(monkeypatch, {"safe.bareRepository": "explicit", "init.defaultRefFormat": "reftable"})

    history = history_of(project.folder.as_uri() if is_ours else blobless(project, "--bare"))

    assert (history.main, history.nightly_sources) == ("main", {project.day: culprit})
    assert history.changes(history.tagged("1.0.0"), culprit, ["gadget"]) == {"gadget/core.py": BAD.encode()}
    assert (history.checkout(culprit) / CORE).read_text() == BAD


def test_the_versions_of_a_cause_come_in_one_request(project, requests):
    opening = "from gadget.abi import V{}\n".format
    project.commit("Bind to native code", {CORE: opening(1) + GOOD})
    project.tag("1.1.0", abi="V1 = 1\n")
    for number in range(20):
        project.commit("Reword half", {CORE: f"{opening(2)}{GOOD}{OTHER}# {number}\n"})
    culprit = project.commit("Tune double", {CORE: opening(2) + BAD})
    project.tag("1.2.0", abi="V2 = 1\n")
    clone, before = blobless(project, "--bare"), requests()

    found = bisect("--repo", clone)["introduced"]

    assert (found["commit"], found["proof"]) == (culprit, "graft")
    assert 1 <= requests() - before <= 3  # One more for the whole tree of each end.


def test_a_source_file_brings_its_neighbours_along(project, requests):
    files = {f"native/{number}.h": f"int n = {number};" for number in range(5)}
    commit = project.commit("Add headers", files)
    history, before = history_of(blobless(project, "--bare")), requests()
    assert {path: history.file_at(commit, path).decode() for path in files} == files
    assert requests() - before == 1


def test_a_fetch_of_blobs_ends_with_the_budget(project):
    clone, budget = blobless(project, "--bare"), Budget(1)
    project.git("--git-dir", Path(clone).absolute(), "config", "remote.origin.uploadpack", "sleep 30; git-upload-pack")
    start = time.monotonic()
    with pytest.raises(Stopped):
        history_of(clone, budget).read("main", "gadget/core.py", ["gadget"])
    assert time.monotonic() - start < 15


def test_commits_of_a_blobless_clone_are_built(project):
    project.commit("Use a generated file", {CORE: "from gadget.made import double\n", "made.in": GOOD})
    project.tag("1.1.0", made=GOOD)
    project.filler(1)
    culprit = project.commit("Change what is generated", {"made.in": BAD})
    project.commit("Add to it", {"made.in": BAD + OTHER})
    project.tag("1.2.0", made=BAD)
    found = bisect("--repo", blobless(project), "--build", "cp made.in src/gadget/made.py")["introduced"]
    assert (found["commit"], found["proof"]) == (culprit, "build")


def test_offline_a_clone_is_neither_made_nor_updated_nor_filled(project, requests):
    address, first = project.folder.as_uri(), project.git("rev-parse", "main")
    with pytest.raises(NoHistory, match="--offline clones nothing"):
        history_of(address, offline=True)
    second = project.commit("Tune double", {CORE: BAD})
    history_of(address).read(first, "gadget/core.py", ["gadget"])
    later, before = project.commit("Mend double", {CORE: GOOD}), requests()

    history = history_of(address, offline=True)

    assert history.read(first, "gadget/core.py", ["gadget"]) == (GOOD + OTHER).encode()
    with pytest.raises(NoHistory, match="--offline does not fetch"):
        history.read(second, "gadget/core.py", ["gadget"])
    with pytest.raises(NoHistory, match="has no commit"):
        history.resolve(later)
    assert requests() == before
