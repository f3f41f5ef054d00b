import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.conftest import COMMAND, cli, refusal, triage

OWN = ["--python", sys.executable]
ONLY_REPRODUCE = ["--skip", "matrix,minimize,bisect"]
FAILING = "import json\nlimit = 3\ntext = '{' * limit\nprint('reading')\njson.loads(text)\n"
ERROR = "JSONDecodeError: Expecting property name enclosed in double quotes: line 1 column 2 (char 1)"


def report(code, words):
    return f"# A title\n\n```python\n{code}```\n\n{words}\n"


def test_help_loads_nothing_heavy():
    probe = "import sys, reprobisect.cli; print({'torch', 'libcst', 'httpx', 'rich', 'git'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", probe]) == b"set()\n"


def test_a_triage_starts_without_what_only_later_stages_need():
    later = {"httpx", "git", "rich", "reprobisect.bisect", "reprobisect.minimizer"}
    probe = f"import sys, reprobisect.commands.triaging; print({later} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", probe]) == b"set()\n"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["run", "absent.md"], "does not exist"),
        (["run", "empty.md"], "is empty"),
        (["run", "image.png"], "binary"),
        (["run", "."], "is a folder"),
        (["run", "bug.py", "--torch", "banana"], "not a version"),
        (["run", "bug.py", "--package", "gadget==7"], "there is no gadget 7"),
        (["run", "bug.py", "--out", "bug.py/out"], "cannot write"),
        (["run", "repro.py", "--out", "."], "would overwrite"),
        (["run", "bug.py", "--python", "nowhere"], "not an executable"),
        (["run", "bug.py", "--skip", "everything"], "no stage"),
        (["run", "bug.py", "--with", "--index-url=x"], "not a package"),
        (["run", "bug.py", "--check-output", "("], "regular expression"),
        (["run", "bug.py", "--jobs", "0"], "--jobs"),
        (["run", "https://example.invalid/a/b/issues/1"], "not the address of an issue"),
        (["run", "bug.py", "--timeout", "nan"], "not a limit"),
        (["extract", "cut.ipynb"], "damaged notebook"),
        (["show", "nothing"], "no triage"),
        (["list", "--limit", "9" * 20], "--limit"),
        (["sweep", ".", "--python", "nowhere"], "not an executable"),
        (["recheck", "--python", sys.executable, "--bisect"], "published builds"),
        (["sweep", "bug.py"], "neither a folder"),
    ],
)
def test_bad_input_gets_one_line(arguments, named, index):
    index.add("gadget", "1.0.0", {})
    for name, content in {
        "empty.md": b"",
        "cut.ipynb": b'{"cells": [',
        "image.png": b"\x89PNG\0\0",
        "bug.py": b"abs(None)",
        "repro.py": b"abs(None)",
    }.items():
        Path(name).write_bytes(content)
    assert named in refusal(cli(*arguments))


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize("full", ["out", "cache"])
def test_a_full_disk_gets_one_line(full, index, tmp_path):
    index.add("gadget", "1.0.0", {"gadget/__init__.py": ""})
    Path("bug.py").write_text(FAILING)
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "65536", "--tmpfs", str(tmp_path / full)]
    fill = ["sh", "-c", f'cat /dev/zero >{full}/filler 2>/dev/null; exec "$@"', "sh"]
    arguments = ["run", "bug.py", "--package", "gadget", "--out", "out"]
    assert "space" in refusal(
        subprocess.run([*small_disk, *fill, *COMMAND, *arguments], capture_output=True, text=True)
    )


def test_a_triage_leaves_its_files_and_its_json_has_the_contracts_keys():
    result = triage(report(FAILING, ERROR), "--out", "out")
    assert result.keys() >= {
        "schema",
        "id",
        "status",
        "reason",
        "environment",
        "failure",
        "matrix",
        "layer",
        "minimized",
        "bisect",
    }
    assert result["environment"].keys() >= {"torch", "python", "executable"}
    assert (result["status"], result["failure"]["type"], result["failure"]["signal"]) == (
        "reproduced",
        "JSONDecodeError",
        None,
    )
    assert result["minimized"]["complete"]
    assert (
        json.loads(Path("out/result.json").read_text())
        == result
        == json.loads(cli("show", result["id"], "--json").stdout)
    )
    assert "reading" not in Path("out/repro.py").read_text()
    tested = subprocess.run([sys.executable, "-m", "pytest", "out/test_repro.py"], capture_output=True, text=True)
    assert "1 failed" in tested.stdout
    assert "JSONDecodeError" in tested.stdout


@pytest.mark.parametrize(
    ("text", "status", "said"),
    [
        (
            report(FAILING, "KeyError: 'the weights are not in this table'"),
            "different_failure",
            "but the report claims KeyError",
        ),
        (report(FAILING, "The result is wrong."), "different_failure", "a wrong value"),
        (report("import json\njson.loads('1')\n", ERROR), "not_reproduced", "ran to the end"),
        (report("import our_models\nour_models.build()\n", ERROR), "cannot_run", "our_models"),
        (report("import json\njson.loads(payload)\n", ERROR), "cannot_run", "`payload`"),
        (report("import json\ndef read(x):\n    json.loads(x)\n", ERROR), "cannot_run", "never calls it"),
        (report("import json\njson.loads(...)\n", ERROR), "cannot_run", "left out"),
        (report("import json\njson.load(open('config.json'))\n", ERROR), "cannot_run", "needs a file"),
        (report("import time\ntime.sleep(30)\n", ERROR), "cannot_run", "limit of 2 s"),
        (report("import json\njson.loads('1')\n", "ASAN reports a heap overflow"), "cannot_run", "sanitizer"),
        ("# Parsing is 5x slower\n```\nimport json\njson.loads('1')\n```", "not_reproduced", "nothing to compare"),
        ("How do I install it?", "no_code", "No Python program"),
        (
            report("import ctypes\nctypes.string_at(1)\n", "Segmentation fault"),
            "reproduced",
            "SIGSEGV in `ctypes.string_at(1)`",
        ),
        (report("import time\ntime.sleep(30)\n", "It hangs."), "reproduced", "no return from `time.sleep(30)`"),
        (report("import json\njson.loads('NaN')\n", "This should raise."), "reproduced", "no error was raised"),
        (report("import sys\nsys.exit(1 if abs(-1) else 0)\n", "The sign is wrong."), "reproduced", "AssertionError"),
        (FAILING, "reproduced", "fails by itself"),
        (FAILING + "# A different limit would avoid NaN.\n", "reproduced", "fails by itself"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_statuses(text, status, said):
    result = triage(text, *ONLY_REPRODUCE, "--timeout", "2")
    assert (result["status"], result["matrix"], result["minimized"], result["bisect"]) == (status, None, None, None)
    assert said in result["reason"]


def test_the_repro_of_a_hang_ends_by_itself():
    triage(report("import time\ntime.sleep(30)\n", "It hangs."), *ONLY_REPRODUCE, "--timeout", "1", "--out", "out")
    assert "Timeout (" in subprocess.run([sys.executable, "out/repro.py"], capture_output=True, text=True).stderr


def test_a_flaky_failure_gets_a_rate():
    # Three runs in a row fail once in eight tries, and then it rightly looks certain.
    results = (
        triage(report("import os\nassert os.urandom(1)[0] < 128\n", "It is wrong."), "--again", *ONLY_REPRODUCE)
        for _ in range(8)
    )
    failed, runs = next(result["failed_runs"] for result in results if result["failed_runs"] not in (None, [3, 3]))
    assert 0 < failed < runs == 15


@pytest.mark.parametrize(
    ("check", "status"),
    [
        (["--check-output", r"^total 7$"], "reproduced"),
        (["--check-output", "total 8"], "not_reproduced"),
        (["--check-command", "grep -q 'total 8'"], "reproduced"),
        (["--check-command", "no-such-command"], "cannot_run"),
    ],
)
def test_the_users_own_check(check, status):
    assert triage(report("import os\nos.system('echo total 7')\n", "Odd."), *ONLY_REPRODUCE, *check)["status"] == status


def test_extract_prints_the_program_and_runs_nothing():
    done = cli("extract", "-", input=report("x = torch.randn(2)\nopen('ran', 'w')\n", "Wrong."))
    assert done.stdout == "import torch\n\nx = torch.randn(2)\nopen('ran', 'w')\n"
    assert "added `import torch`" in done.stderr
    assert not Path("ran").exists()


def test_the_screen_shows_a_reports_text_as_text():
    Path("bug.py").write_text("raise ValueError('[bold]x[/] \\x1b[2J :smile:')")
    done = cli("run", "bug.py", *OWN, *ONLY_REPRODUCE)
    assert (done.returncode, done.stdout[:10], "\nReproduced." in done.stdout) == (0, "Next step:", True)
    assert "ValueError: [bold]x[/]  :smile:" in done.stdout


SLOW_TO_MINIMIZE = "import time\n" + "".join(f"time.sleep(0.{n + 1})\n" for n in range(3)) + FAILING


def test_ctrl_c_keeps_what_is_known():
    Path("bug.py").write_text(SLOW_TO_MINIMIZE)
    with subprocess.Popen(
        [*COMMAND, "minimize", "bug.py", *OWN, "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as command:
        next(line for line in command.stderr if "tokens, from" in line)
        command.send_signal(signal.SIGINT)
        result = json.loads(command.stdout.read())
    assert (command.returncode, result["stopped"], result["minimized"]["complete"]) == (0, "interrupted", False)


def test_a_budget_that_ends_before_a_verdict_gives_none():
    result = triage("import time\ntime.sleep(30)\n", "--budget", "1")
    assert (result["status"], result["stopped"]) == ("cannot_run", "the budget ran out")
    assert "\nUnfinished." in cli("show", result["id"][:4]).stdout


def test_the_users_environment_is_not_changed():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "own"], check=True)
    next(Path("own").glob("lib/*/site-packages")).joinpath("mine.py").write_text("")
    before = sorted(Path("own").rglob("*"))
    Path("bug.py").write_text("import mine\nabs(None)")
    assert cli("run", "bug.py", "--python", "own/bin/python").returncode == 0
    assert sorted(Path("own").rglob("*")) == before


def test_doctor_gives_the_remedy(index, monkeypatch):
    index.add("torch", "2.0.0", {})
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setenv("COLUMNS", "300")
    done = cli("doctor")
    assert done.returncode == 1
    assert "apt-get install bubblewrap" in done.stdout
    assert "torch 2.0.0 to 2.0.0" in done.stdout


def test_the_budget_and_sigterm_hold_while_nothing_runs(monkeypatch):
    """A pass that never ends stands for any long computation."""
    Path("bug.py").write_text("x = 1\nprint(x / 0)\n")
    start = (
        "import itertools, pathlib; from reprobisect.minimizer import passes; from reprobisect.cli import main\n"
        "def endless(program):\n    pathlib.Path('busy').touch()\n    for _ in itertools.count(): pass\n"
        "passes.SCHEDULE.insert(0, endless); main()"
    )
    command = [sys.executable, "-c", start, "minimize", "bug.py", "--python", sys.executable, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
        while not Path("busy").exists() and running.poll() is None:
            time.sleep(0.05)
        running.terminate()
        assert json.loads(running.communicate(timeout=120)[0])["stopped"] == "interrupted"
    done = subprocess.run([*command, "--budget", "6"], capture_output=True, timeout=120)
    assert json.loads(done.stdout)["stopped"] == "the budget ran out"


def test_a_missing_torch_is_not_blamed_on_the_reporter():
    result = triage("import torch\ntorch.ones(1)\n")
    assert (result["status"], result["ask"]) == ("cannot_run", None)
    assert result["for_the_operator"][-1].endswith("install it in your environment")


def test_the_header_quotes_the_minimized_programs_own_failure():
    result = triage("import ctypes\naddress = 1\nprint('text:', ctypes.string_at(address))\n", command="minimize")
    assert "# SIGSEGV in `ctypes.string_at(1)`" in result["program"]


def test_without_a_control_other_tests_go_and_the_checked_call_stays():
    code = """\
import math, unittest
def check(x):
    unittest.TestCase().assertEqual(math.trunc(x), math.floor(x))
def test_positive():
    check(1.5)
def test_negative():
    check(-1.5)
"""
    program = triage(code, command="minimize")["program"]
    assert "assertEqual(math.trunc(-1.5), math.floor(-1.5))" in program
    assert program.count("1.5") == 2
