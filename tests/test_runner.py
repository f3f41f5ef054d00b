import os

import pytest

from reprobisect.model import Budget, Containment, Kind, Stopped
from reprobisect.model.copying import replace
from reprobisect.runner import Sandbox
from reprobisect.runner.compiler_cache import CompilerCache


@pytest.fixture(params=["sandbox", "no sandbox", "warm"])
def run(request, make_runner, plain_python):
    runner = make_runner(Sandbox(Containment.NONE) if request.param == "no sandbox" else None)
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


def test_a_look_at_the_stack_does_not_kill_an_interpreter_that_is_shutting_down(run):
    slow_exit = "import ctypes\nlibc = ctypes.CDLL(None)\nlibc.__cxa_atexit(libc.sleep, 3, None)"
    assert run(slow_exit, timeout=5).clean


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
