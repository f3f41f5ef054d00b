"""Nothing is installed, and nothing is waited for, without a reason."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from reprobisect.environments import Cache, Needs
from reprobisect.environments.pythons import Pythons
from reprobisect.environments.uv import Uv
from reprobisect.intake import read_report
from reprobisect.model import Budget, Progress, Stopped
from reprobisect.render import progress
from reprobisect.reproduce import Reproducer
from reprobisect.runner import warm_up_for
from tests.conftest import cli, triage
from tests.test_environments import PYTHON, environments

REPORT = "import gadget\nprint('start')\nassert gadget.two() == 2\n"


@pytest.fixture
def gadget(index):
    for version, two in (("1.0.0", 3), ("1.1.0", 2)):
        index.add("gadget", version, {"gadget/__init__.py": f"def two():\n    return {two}\n"})


def installed():
    return sorted(folder.name.rpartition("-")[0] for folder in Path("cache/envs").iterdir())


def test_the_newest_build_can_be_left_out(gadget):
    found = triage(REPORT, "--package", "gadget==1.0.0", "--skip", "newest,matrix,bisect", name="bug.py")
    assert (found["newest"], found["minimized"]["complete"], len(installed())) == (None, True, 1)


@pytest.mark.parametrize(("asked", "controls"), [([], []), (["--good", "1.1.0"], ["on gadget 1.1.0"])])
def test_minimizing_in_your_own_environment_installs_only_what_you_ask_for(gadget, asked, controls):
    own = cli("env", "get", "1.0.0", "--package", "gadget").stdout.strip()
    found = triage(REPORT, "--package", "gadget", "--python", own, *asked, command="minimize", name="bug.py")
    assert (found["minimized"]["controls"], len(installed())) == (controls, 1 + len(controls))


def test_a_report_that_imports_pytest_shares_the_plain_environment(index):
    index.add("torch", "2.0.0", {"torch/__init__.py": ""})
    manager = environments(index)
    build = manager.catalog.find("torch", "2.0.0")
    with (
        manager.get(build, Needs(frozenset({"pytest"}), PYTHON)) as first,
        manager.get(build, Needs(python=PYTHON)) as second,
    ):
        assert first == second
        subprocess.run([first.executable, "-c", "import pytest"], check=True)


@pytest.mark.parametrize(("only_there", "copies"), [(False, 1), (True, 2)])
def test_the_reported_python_is_installed_only_if_the_cached_one_shows_nothing(index, only_there, copies):
    here = Pythons(Uv(Path("cache").absolute(), Budget()), Progress()).installed
    other = next((minor for minor in ("3.10", "3.12", "3.11") if minor in here and minor != PYTHON), None)
    if other is None:
        pytest.skip("this needs a second Python")
    index.add("gadget", "1.0.0", {"gadget/__init__.py": ""}, tag="py3-none-any")
    cli("env", "get", "1.0.0", "--package", "gadget", "--python-version", PYTHON)
    wrong = f"sys.version.startswith('{other}')" if only_there else "sys.version"
    report = f"Python version: {other}.1\n```python\nimport sys, gadget\nassert not bool({wrong})\n```"

    found = triage(report, "--package", "gadget==1.0.0", "--skip", "matrix,minimize,bisect")

    assert (found["status"], len(installed())) == ("reproduced", copies)


def test_an_install_waits_only_for_the_same_environment(gadget):
    cache = Cache(Path("cache").absolute(), 20, Budget(0.2), Progress())
    with cache.installing("a-large-one"):
        assert "installed gadget" in cli("env", "get", "1.0.0", "--package", "gadget").stderr
        for blocked in (cache.installing("a-large-one"), cache.changing()):
            with pytest.raises(Stopped), blocked:
                pass


def test_a_log_hears_of_a_long_step_and_of_waiting(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_MOST_SILENCE_S", 0.01)
    said = ""
    with progress.TerminalProgress() as log:
        log.doing("installing torch")
        log.waited(42)
        while "still at work (installing torch)" not in said:
            time.sleep(0.01)
            said += capsys.readouterr().err
    assert "42 s of this time went on waiting" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "compiles"),
    [
        ("import torch\n# It is the same under torch.compile.\ntorch.ones(1)\n", False),
        ('"""Wrong without\ntorch.compile too."""\nimport torch\n', False),
        ("import torch\nprint('#'); torch.compile(abs)\n", True),
        ('import torch\ncode = """\ntorch.compile(abs)\n"""\nexec(code)\n', True),
    ],
)
def test_only_code_asks_for_a_warm_compiler(source, compiles):
    assert ("inductor" in warm_up_for(source)) is compiles


@pytest.mark.parametrize("has_optimizer", [True, False])
def test_a_worker_loads_the_compiler_that_an_optimizer_imports_on_first_use(has_optimizer):
    source = "import torch\n" + ("torch.optim.SGD([torch.ones(1)])" if has_optimizer else "optimum = torch.ones(1)")
    assert ("import torch._dynamo" in warm_up_for(source)) is has_optimizer


def test_a_terminal_shows_findings_above_a_live_line(monkeypatch):
    screen, device = os.openpty()
    with open(device, "w", encoding="utf-8") as stderr:
        monkeypatch.setattr("sys.stderr", stderr)
        monkeypatch.setenv("TERM", "xterm")
        with progress.TerminalProgress() as live:
            live.stage("bisect")
            live.say("[red]2.6.0\x1b[2J fails")
        shown = os.read(screen, 10**5).decode()
    os.close(screen)
    assert "\x1b[?25l" in shown, "the live line hides the cursor"
    assert "bisect: " in shown and "[red]2.6.0 fails" in shown


@pytest.mark.parametrize(("only_cold", "interpreters"), [(False, 1), (True, 3)])
def test_forks_repeat_a_failure_and_never_overrule_it(make_runner, plain_python, monkeypatch, only_cold, interpreters):
    runner, cold = make_runner(), []
    run = runner.run
    monkeypatch.setattr(runner, "run", lambda *given, **how: cold.append(not how.get("warm_for")) or run(*given, **how))
    condition = "not getenv('OMP_NUM_THREADS')" if only_cold else "getenv('HOME')"
    report = read_report(f"from os import getenv\nif {condition}:\n    raise OSError('torn')\n".encode(), "bug.py")

    finding = Reproducer(report, runner, plain_python, Progress()).reproduce()

    assert (finding.failed_runs, sum(cold)) == ((3, 3), interpreters)
