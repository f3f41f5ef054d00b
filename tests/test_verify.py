"""`verify`, on a small package from a loopback index."""

import difflib
import json
from pathlib import Path

import pytest

from reprobisect.bisect.targets.overlay import write_inside
from reprobisect.environments import Unavailable
from tests.conftest import cli, refusal
from tests.support.project import Project

pytestmark = pytest.mark.usefixtures("sandboxed")
REPORT = "import gadget\nassert gadget.double(2) == 4\n"
CORE = "gadget/core.py"
TAIL = "\n\ndef half(x):\n    return x / 2\n"
BAD = '"""Sums."""\n\n\ndef double(x):\n    return 3 * x\n' + TAIL
GOOD = BAD.replace("3 *", "2 *")


def diff(path, old, new, before="a/", after="b/"):
    names = (before + path if old is not None else "/dev/null", after + path if new is not None else "/dev/null")
    return "".join(difflib.unified_diff((old or "").splitlines(True), (new or "").splitlines(True), *names))


FIX = diff(CORE, BAD, GOOD)
NATIVE = diff("native/table.c", "3\n", "2\n")


def publish(index, version, core):
    index.add("gadget", version, {"gadget/__init__.py": "from gadget.core import double\n", CORE: core})


@pytest.fixture
def gadget(index):
    publish(index, "1.0.0", BAD)


def verify(patch, *arguments, report=REPORT, **options):
    Path("bug.py").write_text(report)
    if patch is not None:
        Path("fix.diff").write_bytes(patch if isinstance(patch, bytes) else patch.encode())
    given = ["--patch", "fix.diff"] * (patch is not None)
    return cli("verify", "bug.py", "--package", "gadget==1.0.0", *given, *arguments, **options)


def check(patch, *arguments, **options):
    done = verify(patch, "--json", *arguments, **options)
    assert done.returncode in (0, 1), done.stderr
    found = json.loads(done.stdout)["patch"]
    assert done.returncode == (0 if found and found["verdict"] == "pass" else 1)
    return found


def cached_cores():
    return [file.read_text() for file in Path("cache/envs").rglob("core.py")]


def test_the_right_patch_mends_it_and_the_cached_environment_is_unchanged(gadget):
    done = verify(FIX + diff("tests/test_core.py", "a\n", "b\n") + diff("README.md", None, "Hello\n"), "--out", "out")

    assert done.returncode == 0
    assert "The patch mends it. gadget 1.0.0 fails without fix.diff, and passes with it." in done.stdout
    assert "**The patch mends it.**" in Path("out/report.md").read_text()
    found = json.loads(Path("out/result.json").read_text())["patch"]
    assert (found["applied_to"], found["before"], found["files"]) == ("1.0.0", "fail", [CORE])
    assert found["left_out"] == ["tests/test_core.py", "README.md"]
    assert set(cached_cores()) == {BAD}


MOVED = "def double(x):\n    return 2 * x\n"
SHAPES = {
    "a src layout": diff(f"src/{CORE}", BAD, GOOD),
    "two wheels": diff(CORE, BAD, GOOD, "/one/gadget/site-packages/", "/two/gadget/site-packages/"),
    "lines that moved": diff(CORE, "\n" * 20 + BAD, "\n" * 20 + GOOD),
    "UTF-16 with CRLF": FIX.replace("\n", "\r\n").encode("utf-16"),
    "a series of commits": "Subject: One\n\n---\n"
    + diff(CORE, BAD, BAD.replace("3 *", "5 *"))
    + "-- \n2.39\n\nSubject: Two\n\n---\n"
    + diff(CORE, BAD.replace("3 *", "5 *"), GOOD),
    "a new and a deleted file": diff("gadget/new/sums.py", None, MOVED)
    + diff(CORE, BAD, None)
    + diff("gadget/__init__.py", "from gadget.core import double\n", "from gadget.new.sums import double\n"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_patches_as_people_make_them(gadget, shape):
    assert check(SHAPES[shape])["verdict"] == "pass"


@pytest.mark.parametrize(
    ("core", "verdict"), [(BAD.replace("/ 2", "* 0.5"), "fail"), (BAD.replace("3 * x", "x / 0"), "other")]
)
def test_another_patch_does_not_mend_it(gadget, core, verdict):
    assert check(None, "--patch", "-", input=diff(CORE, BAD, core))["verdict"] == verdict


def test_a_bug_that_is_not_reproduced_is_not_mended(gadget):
    assert check(FIX, report="import gadget\nassert gadget.double(2) == 6\n") is None


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ("", "is empty"),
        ("Just some words.\n", "is empty"),
        (FIX[: FIX.index("+    return")], "is not a whole unified diff"),
        (FIX + diff("../x", None, "x\n"), "names ../x, which lies outside"),
        (diff("gadget/../../x.py", None, "x\n"), "lies outside"),
        (diff("gadget/" + "x" * 300, None, "x\n"), "no file's name"),
        (diff("test/test_core.py", "a\n", "b\n"), "only tests or documentation"),
        (NATIVE, "only native code (native/table.c); give --build"),
    ],
)
def test_what_is_no_usable_patch_is_refused_before_anything_is_installed(patch, cause):
    assert cause in refusal(verify(patch))
    assert not Path("cache/envs").exists()


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (diff(CORE, BAD.replace("3 *", "7 *"), GOOD), "gadget 1.0.0 has other lines in gadget/core.py"),
        (diff(CORE, GOOD, BAD), "gadget 1.0.0 already has the change to gadget/core.py"),
        (diff("gadget/gone.py", "a\n", "b\n"), "gadget 1.0.0 has no gadget/gone.py"),
        (diff("widget/core.py", BAD, GOOD), "changes no file of gadget"),
        (FIX + diff("/nowhere/x.py", None, "x\n", after=""), "names /nowhere/x.py, which lies outside"),
    ],
)
def test_a_patch_that_does_not_apply_is_an_error_that_names_the_file(gadget, patch, cause):
    assert cause in refusal(verify(patch))
    assert set(cached_cores()) == {BAD}


@pytest.mark.parametrize(("newer", "verdicts"), [("x + x + x", ("fail", "pass")), ("x + x", ("pass", "skip"))])
def test_the_newest_build_is_tried_if_the_hunks_do_not_fit_and_must_have_the_bug(gadget, index, newer, verdicts):
    publish(index, "1.1.0", core := BAD.replace("3 * x", newer))
    found = check(diff(CORE, core, GOOD))
    assert (found["applied_to"], found["before"], found["verdict"]) == ("1.1.0", *verdicts)


def test_a_failure_with_the_native_part_left_out_is_no_verdict(gadget):
    found = check(NATIVE + diff(CORE, BAD, BAD.replace("/ 2", "* 0.5")))
    assert (found["verdict"], found["native"], found["is_built"]) == ("skip", ["native/table.c"], False)


def test_native_changes_are_built_in_the_sandbox(tmp_path, index):
    project = Project(tmp_path / "repo", index)
    reader = "double = lambda x: x * int(open(__path__[0] + '/table.bin').read())\n"
    project.commit("Start", {"gadget/__init__.py": reader, "native/table.c": "3\n"})
    project.release("1.1")
    outside = tmp_path / "outside"
    build = f"cp native/table.c gadget/table.bin; touch {outside} || true"

    found = check(NATIVE, "--build", build, "--repo", project.folder)

    assert (found["before"], found["verdict"], found["is_built"]) == ("fail", "pass", True)
    assert not outside.exists()
    assert project.git("status", "--short") == ""


def test_a_pull_request_is_fetched_as_a_diff(gadget, github):
    github.diffs[8] = FIX
    assert check(None, "--pr", "acme/lib#8")["verdict"] == "pass"
    assert "GitHub has no pull request acme/lib#9" in refusal(verify(None, "--pr", "acme/lib#9"))
    assert "write --pr owner/repo#N" in refusal(verify(None, "--pr", "8"))
    assert "either --patch FILE or --pr N" in refusal(verify(None))


def test_nothing_is_written_through_a_link(tmp_path):
    for name in ("copy", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "copy/link").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(Unavailable, match="outside the copy"):
        write_inside(tmp_path / "copy", "link/x.py", b"")
    assert not list((tmp_path / "elsewhere").iterdir())
