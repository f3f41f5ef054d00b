import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from reprobisect.environments import inspect_environment
from reprobisect.model import Budget, Containment, Memo, Progress
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.workbench import Workbench
from reprobisect.runner import Limits, Runner, Sandbox, best_containment, bubblewrap, landlock
from tests.support.forked import run_command
from tests.support.github import GitHub
from tests.support.index import Index

ROOT = Path(__file__).parent.parent
TORCH = "2.13.0"
# Outside the checkout and kept between runs, since torch is large.
TORCH_CACHE = Path(os.environ.get("REPROBISECT_TEST_CACHE") or Settings().cache)
TORCH_CACHE_GB = Settings().cache_gb

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--rewrite-golden", action="store_true", help="Write tests/golden's expected files again.")


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GITHUB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("REPROBISECT_INDEX", "none")
    monkeypatch.setenv("REPROBISECT_REPO", "none")
    monkeypatch.setenv("REPROBISECT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("REPROBISECT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("GITHUB_API_URL", "http://127.0.0.1:9")
    monkeypatch.chdir(tmp_path)


def require(containment):
    if problem := (bubblewrap if containment is Containment.BUBBLEWRAP else landlock).problem():
        (pytest.fail if os.environ.get("REPROBISECT_TEST_NEEDS_SANDBOX") else pytest.skip)(problem)


@pytest.fixture
def sandboxed():
    require(Containment.BUBBLEWRAP)


COMMAND = [sys.executable, "-m", "reprobisect"]


def cli(*arguments, **options):
    """Options are those of `subprocess.run`, and need a new interpreter."""
    words = [str(argument) for argument in arguments]
    if options:
        done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, timeout=900, **options)
    else:
        done = run_command(words, timeout=900)
    assert "internal error" not in done.stderr, done.stderr
    return done


def triage(text, *arguments, command="run", name="issue.md"):
    """The result of a triage in the tests' own interpreter, which has no torch, unless the arguments say otherwise."""
    Path(name).write_text(text)
    where = [] if {"--torch", "--package"} & set(arguments) else ["--python", sys.executable]
    done = cli(command, name, "--json", *where, *arguments)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def refusal(done):
    """The one line of an error."""
    lines = [line for line in done.stderr.splitlines() if not line.startswith("[")]
    assert (done.returncode, len(lines)) == (2, 1), done.stderr
    return lines[0]


@pytest.fixture(scope="session")
def plain_python(tmp_path_factory):
    """Not the tests' own environment, of which this checkout is a part."""
    folder = tmp_path_factory.mktemp("plain")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return inspect_environment(folder / "bin/python", Budget())


@pytest.fixture(scope="session")
def gadget_builds(tmp_path_factory):
    """Interpreters with the library before and after its faults were mended."""
    made = []
    for fixed in (False, True):
        folder = tmp_path_factory.mktemp("build")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        site = next(folder.glob("lib/*/site-packages"))
        library = (ROOT / "tests/golden/gadget.py").read_text()
        (site / "gadget.py").write_text(library.replace("FIXED = False", f"FIXED = {fixed}"))
        (site / "tools.pth").write_text(str(Path(pytest.__file__).parent.parent))
        made.append(folder / "bin/python")
    return made


@pytest.fixture
def make_runner(tmp_path):
    made = []

    def make(sandbox=None, budget=None, **limits):
        sandbox = sandbox or Sandbox(best_containment()[0])
        made.append(Runner(tmp_path, sandbox, Limits(**limits), 2, budget or Budget(), Progress(), Memo()))
        return made[-1]

    yield make
    for runner in made:
        runner.__exit__()


@pytest.fixture(scope="session")
def bench():
    with Workbench(Settings(index="none", cache=TORCH_CACHE, cache_gb=TORCH_CACHE_GB), Budget(), Progress()) as made:
        yield made


@pytest.fixture(scope="session")
def torch_environment(bench):
    return bench.lease(bench.environments.catalog.find("torch", TORCH), bench.needs([], "3.11"))


@pytest.fixture
def on_torch(torch_environment, monkeypatch):
    """Arguments that start the command on real torch."""
    monkeypatch.setenv("REPROBISECT_CACHE", str(TORCH_CACHE))
    return ["--torch", TORCH]


@pytest.fixture
def index(monkeypatch):
    with Index() as served:
        monkeypatch.setenv("REPROBISECT_INDEX", served.url)
        yield served


@pytest.fixture
def github(monkeypatch):
    with GitHub() as served:
        monkeypatch.setenv("GITHUB_API_URL", served.url)
        yield served
