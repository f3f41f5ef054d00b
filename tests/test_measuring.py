"""From a report on time or memory to its verdict. The times come from a clock that the library moves."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

from reprobisect.environments import inspect_environment
from reprobisect.intake import read_report
from reprobisect.model import Basis, Budget, Containment, Kind, Measure, Progress, Status, Verdict
from reprobisect.pipeline.settings import read_told
from reprobisect.render.reasons import sentence
from reprobisect.reproduce import Reproducer
from reprobisect.runner import Sandbox
from reprobisect.symptoms import Reference, References
from tests.conftest import cli, refusal, triage
from tests.support import costly
from tests.support.project import Project


def timed(*calls):
    lines = (f"start = time.time()\ngadget.{call}\nprint(time.time() - start)\n" for call in calls)
    return "import time\n" + "".join(lines)


def report(title, code, words=""):
    return f"# {title}\n\n{words}\n\n```python\nimport gadget\n{code}\n```\n"


SORTS = timed("sort()", "sort(stable=True)")
STABLE = report("A stable sort is 20x slower", SORTS)
SCAN = report("scan became 3x slower", timed("scan()"))
LEAK = report("step leaks memory", "while True:\n    gadget.step()")


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    faults = {
        "good": {},
        "bad": {"stable": 20, "scan": 3, "load": 500, "leak": 200_000, "table": 75_000_000},
        "all slow": {"stable": 20, "unstable": 20},
        "drifted": {"stable": 3, "scan": 1.05, "leak": 20_000},
    }
    made = {}
    for name, chosen in faults.items():
        folder = tmp_path_factory.mktemp(name)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        for file, text in costly.files(**chosen).items():
            (path := next(folder.glob("lib/*/site-packages")) / file).parent.mkdir(exist_ok=True)
            path.write_text(text)
        made[name] = inspect_environment(folder / "bin/python", Budget())
    return made


@pytest.fixture
def runner(make_runner):
    return make_runner(Sandbox(Containment.NONE))


@pytest.fixture
def reproduce(builds, runner):
    def reference(name):
        return Reference(name, lambda: contextlib.nullcontext(builds[name]))

    def run(text, on="bad", good=None, older=(), bug=None):
        references = References(lambda: good and reference(good), lambda: map(reference, older))
        read = read_report(text.encode(), "issue.md")
        return Reproducer(read, runner, builds[on], Progress(), bug and read_told(bug), references).reproduce()

    return run


def alone(bug, build):
    Path("repro.py").write_text(bug.repro.render())
    return subprocess.run([build.executable, "repro.py"], capture_output=True, text=True, timeout=60)


def test_one_call_is_held_against_the_other_and_the_script_asserts_their_ratio(reproduce, builds, runner):
    found = reproduce(STABLE)

    assert (found.basis, found.failure.kind, runner.jobs) == (Basis.MEASURED, Kind.SLOW, 1)
    assert "`gadget.sort(stable=True)` takes 20× as long as `gadget.sort()`" in sentence(found.reason, None)
    assert "AssertionError" in alone(found.bug, builds["bad"]).stderr
    assert alone(found.bug, builds["good"]).returncode == 0
    oracle, source = found.bug.oracle(runner), found.bug.repro.render()
    verdicts = [oracle.judge(source, builds[name]).verdict for name in ("good", "all slow")]
    assert verdicts == [Verdict.PASS, Verdict.OTHER]


@pytest.mark.parametrize(
    ("code", "slow"),
    [
        (
            "import timeit\nfor stable in [False, True]:\n    timeit.timeit(lambda: gadget.sort(stable), number=5)",
            "True",
        ),
        (
            "import timeit\ntimeit.timeit(lambda: gadget.sort(), number=100)\n"
            "timeit.repeat(lambda: gadget.sort(stable=True), number=2)",
            "stable=True",
        ),
        (
            "from time import perf_counter as now\ndef bench(f):\n    t = now()\n    f()\n    return now() - t\n"
            "print(bench(lambda: gadget.sort(stable=True)))\nprint(bench(lambda: gadget.sort()))",
            "stable=True",
        ),
        ("%time gadget.sort()\n%timeit -n 5 gadget.sort(stable=True)", "stable=True"),
        (SORTS + "assert gadget.sort() is None", "stable=True"),
    ],
    ids=["cases of a loop", "unequal counts", "a helper", "IPython", "beside a check of values"],
)
def test_ways_of_timing(reproduce, code, slow):
    found = reproduce(report("A stable sort is slow", code))

    assert found.failure.size.value == pytest.approx(20), found.reason
    assert slow in found.failure.message.partition(" takes ")[0]


@pytest.mark.parametrize(
    ("text", "options", "basis", "words"),
    [
        (STABLE, {"on": "good"}, Basis.MEASURED, "the claim needs at least 4.5×"),
        (STABLE, {"on": "drifted"}, Basis.NONE, "where it is smaller"),
        (STABLE, {"bug": "slow:50"}, Basis.NONE, "at least 45×"),
        (STABLE + "It uses only one core.", {"on": "good"}, Basis.NONE, "speaks of threads"),
        (SCAN, {"on": "drifted", "good": "good"}, Basis.MEASURED, "1.05× the time on good"),
        (SCAN, {"older": ["bad"]}, Basis.NONE, "no older release that was tried is clearly better"),
        (SCAN + "It prints 0.0001 s here.", {}, Basis.NONE, "nothing to compare"),
        (report("A large scan is slow", timed("scan(100)", "scan(1000)")), {}, Basis.MEASURED, "takes 10×"),
        (report("load is slower than sort", timed("load()", "sort()")), {}, Basis.NONE, "only before the warm-up"),
        (report("A question about sorting", SORTS), {}, Basis.NONE, "could not read from the report"),
        (report("Memory leak", "for _ in range(99):\n    gadget.tangle()"), {}, Basis.MEASURED, "grows by less than"),
        (report("Memory leak", "for _ in range(99):\n    gadget.lookup()"), {}, Basis.NONE, "as a cache does"),
        (
            report("Memory leak", "results = []\nfor _ in range(99):\n    results.append(gadget.block())"),
            {},
            Basis.NONE,
            "its results in `results`",
        ),
    ],
    ids=[
        "mended",
        "far smaller than claimed",
        "smaller than the user says",
        "about threads",
        "a drift",
        "always as slow",
        "only the reporter's time",
        "more work",
        "a cold start",
        "no claim",
        "garbage",
        "a bounded cache",
        "its own list",
    ],
)
def test_what_is_not_reproduced(reproduce, text, options, basis, words):
    found = reproduce(text, **options)

    assert (found.status, found.basis) == (Status.NOT_REPRODUCED, basis), found.reason
    assert words in sentence(found.reason, None)


def test_a_script_that_asserts_its_own_bound_is_only_run(reproduce):
    text = report("scan is slow", timed("scan()") + "assert time.time() - start < 0.002")

    assert [(f.status, f.basis) for f in (reproduce(text), reproduce(text, on="good"))] == [
        (Status.REPRODUCED, Basis.OWN_CHECK),
        (Status.NOT_REPRODUCED, Basis.OWN_CHECK),
    ]


def test_a_word_for_speed_does_not_overrule_a_wrong_value(reproduce):
    found = reproduce(report("Poor performance of the table", "print(gadget.table())  # expected 25000000"))

    assert found.basis is Basis.STATED_VALUE


@pytest.mark.parametrize(
    ("text", "measure", "size"),
    [
        (report("scan is slow", "gadget.scan()"), Measure.TIME, 3),
        (report("load got slower", timed("load()")), Measure.TIME, 500),
        (report("The first call takes too long", "gadget.load()"), Measure.TIME, 500),
        (report("The peak memory of table has tripled", "gadget.table()"), Measure.PEAK, 3),
    ],
    ids=["untimed", "only when cold", "said to be cold", "peak"],
)
def test_against_another_build(reproduce, builds, runner, text, measure, size):
    found = reproduce(text, good="good")

    effect = found.failure.effect
    assert (effect.measure, effect.reference, effect.size.value) == (measure, "good", pytest.approx(size, rel=0.1))
    assert alone(found.bug, builds["bad"]).returncode == 0
    assert found.bug.oracle(runner).judge(found.bug.repro.render(), builds["drifted"]).verdict is Verdict.PASS


def test_an_endless_loop_that_leaks_is_measured_and_a_far_smaller_leak_is_another(reproduce, builds, runner):
    found = reproduce(LEAK)

    assert (found.failure.kind, found.failure.size.value) == (Kind.LEAK, pytest.approx(200_000, rel=0.1))
    assert "AssertionError: resident memory grows" in alone(found.bug, builds["bad"]).stderr
    assert alone(found.bug, builds["good"]).returncode == 0
    assert found.bug.oracle(runner).judge(found.bug.repro.render(), builds["drifted"]).verdict is Verdict.PASS


def test_a_slowdown_is_shrunk_placed_plotted_and_checked(tmp_path, index, builds):
    project = Project(tmp_path / "repo", index)
    for number, scan in enumerate((1, 1.05, 3)):
        project.commit("Tune scan", {"gadget/__init__.py": costly.library(scan=scan)})
        culprit = project.git("rev-parse", "HEAD")
        project.filler(1)
        project.git("tag", f"v1.{number}")
        index.add("gadget", f"1.{number}", costly.files(scan=scan))
    text = report("scan became 3x slower", "unused = gadget.block()\n" + timed("scan()"))

    result = triage(text, "--package", "gadget==1.2", "--good", "1.0", "--repo", project.folder, "--out", "out")

    introduced = result["bisect"]["introduced"]
    assert (introduced["before"], introduced["after"], introduced["commit"]) == ("1.1", "1.2", culprit)
    assert introduced["cause"] == [{"file": "gadget/__init__.py", "name": "scan"}]
    assert "gadget.scan()" in result["program"]
    assert "unused" not in result["program"]
    assert f"1.0  {'█' * 10:<30}  1×\n" in Path("out/report.md").read_text()
    assert f"1.2  {'█' * 30}  3×" in cli("show", result["id"]).stdout
    assert not Path("out/test_repro.py").exists()

    def check(build):
        return cli("check", "out/repro.py", "--python", builds[build].executable).returncode

    assert (check("bad"), check("drifted")) == (1, 0)
    Path("out/result.json").unlink()
    assert check("bad") == 125


def test_a_ratio_that_is_none_is_refused():
    Path("bug.py").write_text("pass")
    assert "slow:2.5" in refusal(cli("run", "bug.py", "--bug", "slow:0.5"))
