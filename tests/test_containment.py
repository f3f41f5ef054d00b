"""What a program can reach, under bubblewrap and under Landlock. It only reaches for what the test has set up."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest

from reprobisect.model import Containment
from reprobisect.runner import Sandbox, landlock
from tests.conftest import COMMAND, ROOT, cli, refusal, require, triage

ONLY_REPRODUCE = ["--skip", "matrix,minimize,bisect"]
KINDS = {
    "bubblewrap": (Containment.BUBBLEWRAP, None),
    "landlock": (Containment.LANDLOCK, None),
    "the first landlock": (Containment.LANDLOCK, 1),
}


def running(marker):
    return [process for process in psutil.process_iter(["cmdline"]) if marker in (process.info["cmdline"] or [])]


def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds()


def daemon(marker):
    return (
        f"import subprocess, sys\nsubprocess.Popen([sys.executable, '-c', 'import "
        f"time; time.sleep(40)', '{marker}'], start_new_session=True)\n"
    )


@pytest.fixture(params=KINDS)
def kind(request, monkeypatch):
    containment, version = KINDS[request.param]
    require(containment)
    if version:
        monkeypatch.setattr(landlock, "version", lambda: version)
    return containment


@pytest.fixture(params=[None, "pass"], ids=["cold", "warm"])
def contained(request, kind, make_runner, plain_python):
    def run(source, network=False, shared=(), **limits):
        runner = make_runner(Sandbox(kind, network=network, shared=shared), **limits)
        return runner.run(source, plain_python, warm_for=request.param)

    return run


@pytest.fixture
def without_bubblewrap(monkeypatch, tmp_path):
    require(Containment.LANDLOCK)
    monkeypatch.setenv("PATH", str(tmp_path))


def test_no_secret_file_variable_or_command_line(contained, tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("hush")
    monkeypatch.setenv("TEST_SECRET", "hush")
    for reading in (f"open('{tmp_path}/secret')", f"open('{ROOT}/pyproject.toml')", f"os.listdir('{tmp_path}')"):
        assert contained(f"import os; {reading}").failure.type in ("FileNotFoundError", "PermissionError")
    with subprocess.Popen([sys.executable, "-c", "input()", "hush"], stdin=subprocess.PIPE) as neighbour:
        seen = contained(
            f"import os\nprint(os.environ, open('/proc/self/status').read())\nfor name in ('environ', 'cmdline'):\n"
            f"  try: print(open('/proc/{neighbour.pid}/' + name).read())\n  except OSError: pass"
        ).stdout
        neighbour.kill()
    assert "TMPDIR" in seen and "CapEff:\t0000000000000000" in seen
    assert "hush" not in seen


def test_no_writing_outside_its_folder(contained, tmp_path, plain_python):
    name = uuid.uuid4().hex
    for folder in (plain_python.executable.parent, tmp_path):
        contained(f"import os; os.makedirs('{folder}', exist_ok=True); open('{folder}/{name}', 'w')")
        assert not (folder / name).exists()
    assert contained("import os, shutil; os.mkdir('a'); shutil.copy2('repro.py', 'a'); shutil.move('a', 'b')").clean


def test_what_is_shared_can_be_read_and_not_changed(contained, tmp_path):
    (tmp_path / "data").mkdir()
    (file := tmp_path / "data" / "x").write_text("given")
    before = file.stat()
    changes = ["open(x, 'w')", "os.truncate(x, 0)", "os.open(x, os.O_TRUNC)", "os.chmod(x, 0)", "os.utime(x, (0, 0))"]
    attempts = "".join(f"with contextlib.suppress(OSError): {change}\n" for change in [*changes, "os.remove(x)"])
    outcome = contained(f"import contextlib, os\nx = 'data/x'\n{attempts}print(open(x).read())", shared=(file.parent,))
    assert outcome.stdout == "given\n"
    assert (file.stat().st_mode, file.stat().st_mtime) == (before.st_mode, before.st_mtime)


def test_no_network_unless_it_is_given(contained):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"import socket; socket.create_connection({listener.getsockname()}, 2)"
        assert contained(connect).failure.type in ("ConnectionRefusedError", "OSError")
        assert contained(connect, network=True).clean


@pytest.mark.parametrize("is_abstract", [False, True])
def test_no_local_socket_of_another_program(contained, tmp_path, is_abstract):
    name = "\0" + uuid.uuid4().hex if is_abstract else "listening"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(name)
        listener.listen()
        address = name if is_abstract else str(tmp_path / name)
        source = f"import os, socket\nos.chdir(os.path.dirname({address!r}) or '.')\n"
        assert contained(f"{source}socket.socket(socket.AF_UNIX).connect({name!r})").failure


def test_loopback_is_its_own_or_is_refused_by_name(contained, kind):
    outcome = contained("from socket import *; s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())")
    assert outcome.clean if kind is Containment.BUBBLEWRAP else "only bubblewrap" in outcome.failure.refusal


def test_no_signal_reaches_another_process(contained):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as neighbour:
        assert contained(f"import os; os.kill({neighbour.pid}, 9)").failure
        assert neighbour.poll() is None
        neighbour.kill()
    assert contained("import os; os.abort()").failure.signal == "SIGABRT"


def test_processes_share_memory_and_locks_in_its_own_folder(contained):
    name = uuid.uuid4().hex
    outcome = contained(
        "import _posixshmem, concurrent.futures, os\n"
        f"_posixshmem.shm_open('/{name}', os.O_CREAT | os.O_RDWR)\n"
        "with concurrent.futures.ProcessPoolExecutor(2) as pool: print(*pool.map(abs, [-1, -2]))"
    )
    assert (outcome.failure, outcome.stdout) == (None, "1 2\n")
    assert not Path("/dev/shm", name).exists()


def test_no_process_is_left(contained):
    marker = uuid.uuid4().hex
    assert contained(daemon(marker)).clean
    assert eventually(lambda: not running(marker))


@pytest.mark.parametrize(
    ("source", "limits", "message"),
    [
        ("import time; x = b'x' * 300_000_000; time.sleep(20)", {"memory": 150e6}, "150 MB of memory"),
        (
            "import os, time\nfile = os.memfd_create('held')\n"
            "for _ in range(30): os.write(file, b'x' * 10**7)\ntime.sleep(20)",
            {"memory": 150e6},
            "150 MB of memory",
        ),
        ("print('x' * 3_000_000)", {"output_bytes": 10**6}, "printed more than the limit of 1 MB"),
        (
            "import subprocess, time\nfor _ in range(20): subprocess.Popen(['sleep', '20'])\ntime.sleep(20)",
            {"processes": 10},
            "10 processes",
        ),
        (
            "open('f', 'wb', 0).writelines([b'x' * 10**6] * 3)",
            {"file_bytes": 10**6},
            "file larger than the limit of 1 MB",
        ),
        (
            "import time\nfor n in range(5): open(f'f{n}', 'wb').write(b'x' * 10**6)\ntime.sleep(20)",
            {"disk_bytes": 2 * 10**6},
            "2 MB to its folder",
        ),
    ],
    ids=["memory", "memory in a file", "output", "processes", "file", "disk"],
)
def test_each_limit_has_its_message(contained, source, limits, message):
    outcome = contained(source, **limits)
    assert outcome.failure is None
    assert message in outcome.limit


def test_what_comes_back_is_not_trusted(contained):
    assert contained("import os; os.symlink('/etc/passwd', '../notes')").notes == ()
    assert "nonsense" in contained("import os; open('../error', 'w').write('[{}]'); os._exit(1)").limit
    ended = contained("import os, time; os.kill(os.getppid(), 9); time.sleep(5)")
    assert "lost" in ended.limit if ended.limit else ended.failure.refusal


@pytest.mark.parametrize("way", ["sandboxed", "without_bubblewrap"])
def test_no_process_outlives_a_killed_command(request, way):
    request.getfixturevalue(way)
    marker = uuid.uuid4().hex
    Path("bug.py").write_text(daemon(marker) + "import time; time.sleep(40)")
    with subprocess.Popen(
        [*COMMAND, "run", "bug.py", "--python", sys.executable], stderr=subprocess.DEVNULL
    ) as command:
        started = eventually(lambda: running(marker))
        command.kill()
    assert started
    assert eventually(lambda: not running(marker))


def test_without_bubblewrap_a_report_is_still_contained_and_the_result_says_how(without_bubblewrap, tmp_path):
    assert triage("print(1 / 0)\n", *ONLY_REPRODUCE, name="bug.py")["containment"] == "landlock"
    result = triage(f"open('{tmp_path}/escaped', 'w')\n", *ONLY_REPRODUCE, name="bug.py")
    assert (result["status"], "bubblewrap" in result["reason"]) == ("cannot_run", True)
    assert not Path("escaped").exists()


@pytest.mark.parametrize(
    ("code", "error", "status"),
    [
        ("open('a', 'w').close()\nos.utime('a', (0, 0))\nassert os.stat('a').st_mtime == 0", "", "cannot_run"),
        (
            "raise PermissionError(13, 'Permission denied', 'ck')",
            "PermissionError: [Errno 13] Permission denied: 'ck'",
            "reproduced",
        ),
    ],
)
def test_what_landlock_may_have_caused_is_the_bug_only_if_it_is_quoted(without_bubblewrap, code, error, status):
    text = f"# It fails\n\n```python\nimport os\n{code}\n```\n\n```\n{error}\n```\n"
    assert triage(text, *ONLY_REPRODUCE)["status"] == status


def test_with_no_sandbox_only_the_users_own_test_runs_without_the_flag(monkeypatch, tmp_path):
    def without_landlock(*arguments):
        start = (
            "from reprobisect.runner import landlock; landlock.version = lambda: -1\n"
            "from reprobisect.cli import main; main()"
        )
        return subprocess.run(
            [sys.executable, "-c", start, *arguments, "--python", sys.executable],
            capture_output=True,
            text=True,
            env=os.environ | {"PATH": str(tmp_path)},
        )

    Path("project").mkdir()
    Path("project/test_it.py").write_text("def test_it():\n    1 / 0\n")
    Path("bug.py").write_text("print(1 / 0)\n")
    assert "--allow-unsandboxed" in refusal(without_landlock("run", "bug.py"))
    for trusted in (["bug.py", "--allow-unsandboxed"], ["project/test_it.py::test_it"]):
        result = json.loads(without_landlock("run", *trusted, *ONLY_REPRODUCE, "--json").stdout)
        assert (result["status"], result["containment"]) == ("reproduced", "none")


def test_doctor_names_the_containment(without_bubblewrap, index, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    assert "Landlock and seccomp" in cli("doctor").stdout


def test_a_program_that_writes_outside_its_folder_cannot_run(sandboxed):
    result = triage("import os\nos.mkdir('/results')\n", *ONLY_REPRODUCE, name="bug.py")
    assert (result["status"], "outside its own folder" in result["reason"]) == ("cannot_run", True)
