import os
import socket
import subprocess
import sys
import time
import uuid
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from reprobisect.model import Budget, Kind, Stopped
from reprobisect.runner import Sandbox, sandbox_problem
from reprobisect.runner.compiler_cache import CompilerCache
from tests.conftest import COMMAND, ROOT


@pytest.fixture(params=["sandbox", "no sandbox", "warm"])
def run(request, make_runner, plain_python):
    runner = make_runner(Sandbox(request.param != "no sandbox" and sandbox_problem() is None))
    return lambda source, **options: runner.run(
        source, plain_python, warm_for="pass" if request.param == "warm" else None, **options
    )


def test_endings_are_told_apart_whatever_is_printed(run):
    assert run(
        "import sys; print('Traceback (most recent call last):\\nKeyError: 1\\nSegmentation fault', file=sys.stderr)"
    ).clean
    assert run("raise SystemExit(0)").clean
    assert run("import os; os._exit(139)").failure.type == "SystemExit"
    crash = run("import ctypes\nprint('before')\nctypes.string_at(1)")
    assert (crash.failure.signal, crash.failure.statement, crash.stdout) == (
        "SIGSEGV",
        "ctypes.string_at(1)",
        "before\n",
    )
    assert run("assert 1 == 2").failure.kind is Kind.MISMATCH
    assert run("import json\njson.loads('{')").failure.frames[-1].file == "json/decoder.py"


def test_the_root_cause_is_found_through_cause_but_not_context(run):
    source = "try:\n    {{}}['key']\nexcept KeyError as error:\n    raise ValueError('outer'){}"
    assert run(source.format(" from error")).failure.type == "KeyError"
    assert run(source.format("")).failure.type == "ValueError"


def test_a_hang_is_one_call_that_does_not_return(run):
    stuck = run("import threading\nthreading.Event().wait()", timeout=1)
    assert (stuck.failure.kind, stuck.failure.statement) == (Kind.HANG, "threading.Event().wait()")
    slow = run("import time\n" + "time.sleep(0.1)\n" * 100, timeout=1)
    assert (slow.failure, slow.limit) == (None, "it ran past the limit of 1 s")
    watched = run("import faulthandler, time\nfaulthandler.dump_traceback_later(0.2, exit=True)\ntime.sleep(9)")
    assert (watched.failure.kind, watched.limit) == (Kind.HANG, None)


def test_runs_share_no_folder_and_see_nothing_of_the_host_package(run):
    assert run("open('left', 'w').close()").clean
    assert run(
        "import os, sys, random; assert not os.path.exists('left'); assert not any('guest' in p for p in sys.path)"
    ).clean


def test_terminal_escapes_are_removed(run):
    outcome = run("print('\\x1b]0;title\\x07\\x1b[2Jplain\\x9b'); raise ValueError('\\x1b[31mred')")
    assert (outcome.stdout, outcome.failure.message) == ("plain\n", "red")


def test_the_budget_ends_a_run(make_runner, plain_python):
    with pytest.raises(Stopped):
        make_runner(budget=Budget(0.3)).run("import time; time.sleep(20)", plain_python)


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


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize("warm_for", [None, "pass"], ids=["cold", "warm"])
class TestContainment:
    @pytest.fixture
    def contained(self, make_runner, plain_python, warm_for):
        return lambda source, sandbox=None, **limits: make_runner(sandbox, **limits).run(
            source, plain_python, warm_for=warm_for
        )

    def test_no_secret_file_or_variable(self, contained, tmp_path, monkeypatch):
        (tmp_path / "secret").write_text("hush")
        monkeypatch.setenv("TEST_SECRET", "hush")
        assert contained(f"open('{tmp_path}/secret')").failure.type == "FileNotFoundError"
        assert contained(f"open('{ROOT}/pyproject.toml')").failure.type == "FileNotFoundError"
        everything = (
            "import glob, os\nprint(os.environ)\nfor f in glob.glob('/proc/[0-9]*/environ'):\n"
            "  try: print(open(f).read())\n  except OSError: pass"
        )
        seen = contained(everything).stdout
        assert "TMPDIR" in seen
        assert "hush" not in seen

    def test_no_writing_outside_its_folder(self, contained, tmp_path, plain_python):
        name = uuid.uuid4().hex
        for folder in (plain_python.executable.parent, "", "/dev"):
            assert "Read-only" in contained(f"open('{folder}/{name}', 'w')").failure.message
        contained(f"import os; os.makedirs('{tmp_path}', exist_ok=True); open('{tmp_path}/{name}', 'w')")
        assert not (tmp_path / name).exists()

    def test_no_network_but_its_own_loopback_unless_shared(self, contained):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            connect = f"import socket; socket.create_connection({listener.getsockname()}, 2)"
            assert contained(connect).failure.type == "ConnectionRefusedError"
            assert contained(connect, Sandbox(True, network=True)).clean
        assert contained(
            "import socket; s = socket.create_server(('localhost', 0)); socket.create_connection(s.getsockname())"
        ).clean

    def test_a_shared_folder_is_read_only(self, contained, tmp_path):
        (tmp_path / "data").mkdir()
        (tmp_path / "data" / "x").write_text("given")
        outcome = contained(
            "print(open('data/x').read()); open('data/x', 'w')", Sandbox(True, shared=(tmp_path / "data",))
        )
        assert (outcome.stdout, outcome.failure.type) == ("given\n", "OSError")

    def test_no_process_is_left(self, contained):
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
    def test_each_limit_has_its_message(self, contained, source, limits, message):
        outcome = contained(source, **limits)
        assert outcome.failure is None
        assert message in outcome.limit

    def test_what_comes_back_is_not_trusted(self, contained):
        assert contained("import os; os.remove('../notes'); os.symlink('/etc/passwd', '../notes')").notes == ()
        assert "nonsense" in contained("import os; open('../error', 'w').write('[{}]'); os._exit(1)").limit
        assert "lost" in contained("import os, time; os.kill(os.getppid(), 9); time.sleep(5)").limit


@pytest.mark.usefixtures("sandboxed")
def test_no_process_outlives_a_killed_command():
    marker = uuid.uuid4().hex
    Path("bug.py").write_text(daemon(marker) + "import time; time.sleep(40)")
    with subprocess.Popen(
        [*COMMAND, "run", "bug.py", "--python", sys.executable], stderr=subprocess.DEVNULL
    ) as command:
        started = eventually(lambda: running(marker))
        command.kill()
    assert started
    assert eventually(lambda: not running(marker))


def test_the_compiler_cache_of_a_users_environment_lies_outside_it_and_ages_out(plain_python, tmp_path):
    def cache_for(version):
        return CompilerCache(replace(plain_python, versions={"torch": version}), tmp_path / "compilers")

    first = cache_for("1")
    assert (first.is_worth_filling(False), first.is_worth_filling(False)) == (False, True)
    [oldest] = (tmp_path / "compilers").iterdir()
    os.utime(oldest, (0, 0))
    assert cache_for("2").is_worth_filling(True)
    assert oldest.exists()
    cache_for("3")
    assert not oldest.exists()
