"""Programs of several processes. Those that need no torch stand for ranks by their variables alone."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from reprobisect.intake import read_report
from reprobisect.intake.reading.launch import read_processes
from reprobisect.intake.repairs.launch import with_processes
from reprobisect.minimizer.fewer_ranks import with_fewer_ranks
from reprobisect.model import Fate, Kind, Mark, Missing, Outcome, Place, Shown, Torchrun, UserError
from reprobisect.oracle import Signature
from reprobisect.rewrite import OutputCheck, Parsed, Repro, devices
from reprobisect.symptoms.interleaving import in_the_order_shown
from tests.conftest import cli, triage

ONLY_REPRODUCE = ("--skip", "matrix,minimize,bisect,newest")
DIST = "import os, torch\nimport torch.distributed as dist\n"
JOIN = DIST + "dist.init_process_group('gloo')\n"
RANK = "import os, sys, time\nrank = int(os.environ['RANK'])\n"


def report(code, words="It goes wrong.", output=""):
    return f"# A title\n\n{words}\n\n```python\n{code}\n```\n" + (f"\n```\n{output}\n```\n" if output else "")


def program_of(code, words="It goes wrong."):
    return read_report(report(code, words), "issue.md").programs[0]


def spawning(body, method="spawn", count=2):
    """As `torch.multiprocessing.spawn` does, it hands each rank's error on as a mere status."""
    return f"""\
import multiprocessing, os, sys, time

def work(rank):
    os.environ["RANK"] = str(rank)
{textwrap.indent(body, "    ")}

def guarded(rank):
    try:
        work(rank)
    except Exception:
        sys.exit(1)

if __name__ == "__main__":
    ranks = [multiprocessing.get_context({method!r}).Process(target=guarded, args=[r]) for r in range({count})]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    sys.exit(any(process.exitcode for process in ranks))
"""


def launched(body, count=2):
    return Repro(RANK + body, launch=Torchrun(count)).render()


STARTS = {
    "launch": (launched, None),
    "spawn": (spawning, None),
    "spawn, warm": (spawning, "import os"),
    "fork": (lambda body, count=2: spawning(body, "fork", count), None),
}


@pytest.fixture(params=STARTS)
def run_ranks(request, make_runner, plain_python):
    write, warm_for = STARTS[request.param]
    return lambda body, count=2, **options: make_runner().run(
        write(body, count=count), plain_python, warm_for=warm_for, **options
    )


@pytest.mark.parametrize(
    ("code", "words", "processes"),
    [
        (JOIN, "", 2),
        (JOIN, "Run `torchrun --nproc-per-node 3 a.py`.", 3),
        (JOIN, "Run `torchrun --nnodes=16 --nproc_per_node=8 a.py`.", 2),
        (JOIN, "Run `torchrun --nproc_per_node=1 a.py`.", 1),
        ('"""Run with: torchrun --nproc_per_node=4 a.py"""\n' + JOIN, "", 4),
        (DIST + "mesh = dist.init_device_mesh('cpu', (2, 3))", "", 6),
        (JOIN + "mesh = DeviceMesh('cpu', torch.arange(4).view(2, 2))", "", 4),
        (JOIN + "mesh = DeviceMesh('cpu', [0, 1, 2])", "", 3),
        (JOIN + "assert dist.get_world_size() == 3", "", 3),
        (JOIN + "if dist.get_rank() == 3:\n    dist.send(torch.ones(1), dst=0)", "", 4),
        (DIST + "dist.all_reduce(torch.ones(1))", "", 2),
        (DIST + "dist.init_process_group('gloo', rank=0, world_size=1)", "", None),
        (DIST + "os.environ.update(RANK='0', WORLD_SIZE='1')\ndist.init_process_group('gloo')", "", None),
        (DIST + "dist.init_process_group('fake', rank=0, world_size=8, store=None)", "", None),
        (
            DIST + "def f(rank):\n    dist.init_process_group('gloo')\ntorch.multiprocessing.spawn(f, nprocs=2)",
            "",
            None,
        ),
        ("import torch\nprint(torch.ones(1))", "I ran `torchrun --nproc-per-node 2 a.py`.", None),
    ],
)
def test_the_number_of_processes_is_implied(code, words, processes):
    assert program_of(code, words).launch == (processes and Torchrun(processes))


def test_a_command_may_go_on_in_the_next_lines():
    assert read_processes(["torchrun \\", "  --nnodes 2 \\", "  --nproc-per-node 2 a.py"]) == 4


@pytest.mark.parametrize(
    ("code", "made"),
    [
        (DIST + "dist.barrier()", 'torch.distributed.init_process_group("gloo")'),
        (DIST + "os.environ['MASTER_ADDR'] = 'node7'\ndist.init_process_group()", '] = "127.0.0.1"'),
        (DIST + "dist.init_process_group(init_method='tcp://node7:99')", "'tcp://127.0.0.1:99'"),
        (DIST + "def f(rank, world_size):\n    dist.init_process_group()", 'f(int(os.environ["RANK"]), int(os.'),
        (JOIN + "import sys\nrank = int(sys.argv[1])", 'rank = int(os.environ["RANK"])'),
        (
            JOIN + "import argparse\nargparse.ArgumentParser().add_argument('--local_rank', required=True)",
            "('--local_rank', default=int(os.environ[\"LOCAL_RANK\"]))",
        ),
    ],
)
def test_what_the_reporters_launch_gave_is_supplied(code, made):
    program = program_of(code)
    assert made in program.source
    assert (program.launch, program.gap) == (Torchrun(2), None)


def test_one_program_for_each_rank_is_one_program():
    parts = [f"{DIST}dist.init_process_group('gloo', rank={rank}, world_size=2)\nprint({rank})" for rank in (0, 1)]
    [whole] = read_report(report(parts[0]) + report(parts[1]), "issue.md").programs
    assert (whole.launch, whole.gap, whole.source.count('if os.environ["RANK"] ==')) == (Torchrun(2), None, 2)
    alone = program_of(parts[0])
    assert (alone.launch, alone.gap.words) == (None, "is the program of rank 0 alone")


def test_a_test_of_the_distributed_classes_needs_none_of_them():
    program = program_of("""\
import torch
from torch.testing._internal.common_utils import run_tests
from torch.testing._internal.distributed._tensor.common_dtensor import DTensorTestBase, with_comms

class Sums(DTensorTestBase):
    @property
    def world_size(self):
        return 3

    @with_comms
    def test_sum(self):
        x = distribute_tensor(torch.ones(3, device=self.device_type), self.build_device_mesh())
        self.assertEqual(x.full_tensor(), torch.ones(3))

if __name__ == "__main__":
    run_tests()""")
    assert (program.launch, program.gap) == (Torchrun(3), None)
    assert "_internal" not in program.source and "self." not in program.source
    assert program.source.endswith('Sums("test_sum").debug()\n')


def test_nproc_overrules():
    def overruled(code):
        return with_processes(read_report(report(code), "issue.md"), 12).programs[0]

    large = DIST + "dist.init_device_mesh('cpu', (3, 4))"
    assert (program_of(large).launch, program_of(large).gap.what) == (None, Missing.PROCESSES)
    assert (overruled(large).launch, overruled(large).gap) == (Torchrun(12), None)
    assert overruled(JOIN).repairs == ("started 12 processes on loopback, as `torchrun` would",)
    worker = DIST + "def f(rank, size):\n    dist.init_process_group(rank=rank, world_size=size)\n"
    assert "args=(12,), nprocs=12" in overruled(worker + "torch.multiprocessing.spawn(f, args=(2,), nprocs=2)").source
    with pytest.raises(UserError, match="starts its ranks itself"):
        overruled(worker + "torch.multiprocessing.spawn(f, nprocs=os.cpu_count())")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("dist.init_process_group('cpu:gloo,cuda:nccl')", 'dist.init_process_group("gloo")'),
        ("dist.init_process_group(dist.Backend.NCCL, device_id=d)", 'dist.init_process_group("gloo")'),
        ("DDP(net.to(local_rank), device_ids=[local_rank])", 'DDP(net.to("cpu"))'),
        ("torch.ones(1, device=rank).to(dtype)", 'torch.ones(1, device="cpu").to(dtype)'),
        ("dist.barrier(device_ids=[0])", "dist.barrier()"),
        ("torch.device('cuda:%d' % rank)", 'torch.device("cpu")'),
        ("size = torch.cuda.device_count()", "size = 2"),
    ],
)
def test_nccl_moves_to_gloo(before, after):
    program = Parsed(f"{DIST}dist.init_process_group('nccl')\n{before}\n")
    assert devices.accelerator(program) == "cuda"
    assert devices.to_cpu(program).splitlines()[-1] == after


def test_the_root_cause_is_the_real_error_although_a_lost_connection_comes_first(run_ranks):
    failure = run_ranks(
        "if rank == 0:\n    raise RuntimeError('Connection closed by peer')\n"
        "if rank == 1:\n    time.sleep(0.1)\n    int('one')\n",
        count=3,
    ).failure
    assert (failure.type, failure.rank, failure.statement) == ("ValueError", 1, "int('one')")
    assert [rank.fate for rank in failure.ranks] == [Fate.LOST_A_PEER, Fate.FAILED, Fate.ENDED]
    assert str(failure).startswith("[rank1]: ValueError")


def test_a_rank_that_crashes_is_the_root_cause(run_ranks):
    failure = run_ranks(
        "if rank == 1:\n    os.kill(os.getpid(), 11)\nraise OSError('Connection reset by peer')"
    ).failure
    assert (failure.kind, failure.signal, failure.rank) == (Kind.CRASH, "SIGSEGV", 1)
    assert failure.statement == "os.kill(os.getpid(), 11)"


@pytest.mark.parametrize("run_ranks", ["launch"], indirect=True)
def test_a_rank_that_crashes_as_it_shuts_down_has_failed_no_check(run_ranks):
    failure = run_ranks("import ctypes\nlibc = ctypes.CDLL(None)\nlibc.__cxa_atexit(libc.abort, None, None)").failure
    assert (failure.kind, failure.signal) == (Kind.CRASH, "SIGABRT")


def test_the_output_of_the_ranks_comes_in_their_order(run_ranks):
    outcome = run_ranks("time.sleep(0.1 - rank / 10)\nprint('rank', rank)")
    assert (outcome.clean, outcome.stdout) == (True, "rank 0\nrank 1\n")


def test_a_check_that_only_a_rank_reaches_counts(run_ranks):
    assert run_ranks("assert rank < 2", landmark="assert rank < 2").clean
    assert "without reaching" in run_ranks("if rank > 5:\n    assert rank < 2", landmark="assert rank < 2").limit


@pytest.mark.parametrize("run_ranks", ["launch", "spawn, warm"], indirect=True)
def test_a_hang_names_the_call_of_each_rank(run_ranks):
    body = "import select\nif rank == 0:\n    select.select([], [], [])\nelif rank < 3:\n    time.sleep(99)\n"
    failure = run_ranks(body, count=4, timeout=2).failure
    assert str(failure) == (
        "rank 0: no return from `select.select([], [], [])`; ranks 1, 2: no return from `time.sleep(99)`; rank 3: ended"
    )
    elsewhere = run_ranks(body.replace("time.sleep(99)", "select.poll().poll()"), timeout=2).failure
    assert elsewhere.kind is Kind.HANG and not Signature(failure).matches(elsewhere, same_build=True)


def test_a_hang_after_a_slow_start_is_not_taken_for_a_rare_one():
    text = report(RANK + "time.sleep(1.2)\ntime.sleep(99)", "With `torchrun --nproc-per-node 2 a.py` it hangs.")
    failed, runs = triage(text, *ONLY_REPRODUCE, "--timeout", 4)["failed_runs"]
    assert failed == runs


def test_a_fork_refuses_what_spawn_refuses(make_runner, plain_python):
    unguarded = spawning("pass").replace('__name__ == "__main__"', "True")
    assert "bootstrapping phase" in make_runner().run(unguarded, plain_python, warm_for="import os").failure.message


def test_one_check_listens_to_all_ranks(make_runner, plain_python):
    def fails(*patterns):
        repro = Repro(RANK + "print('rank', rank)\n", output=OutputCheck(patterns), launch=Torchrun(2))
        return not make_runner().run(repro.render(), plain_python).clean

    assert fails("^rank 1$", "^rank 0$") and not fails("^rank 1$", "^rank 2$")


def test_our_output_takes_the_order_that_the_report_shows():
    printed = ("rank 0: [1]\nrank 0: [2]\n", "rank 1: [3]\nrank 1: [4]\n")
    shown = Shown("rank 1: [3]\nrank 0: [1]\nrank 1: [9]", Place.BLOCK, Mark.WRONG)
    ordered = in_the_order_shown(Outcome(stdout="".join(printed), printed_by_ranks=printed), [shown])
    assert ordered.splitlines() == ["rank 1: [3]", "rank 0: [1]", "rank 1: [4]", "rank 0: [2]"]


@pytest.mark.parametrize(("second", "status"), [("[0, 0]", "reproduced"), ("[0, 7]", "not_reproduced")])
def test_shown_output_matches_in_any_order(second, status):
    words = "With `torchrun --nproc-per-node 2 a.py` the result is wrong:"
    text = report(
        RANK + "print('rank', rank, 'has', [rank, rank * 5])", words, f"rank 1 has [1, 5]\nrank 0 has {second}"
    )
    result = triage(text, *ONLY_REPRODUCE)
    assert (result["status"], result["basis"]) == (status, "shown_output")


@pytest.mark.parametrize(
    ("got", "ending", "status"),
    [("step", "", "not_reproduced"), ("step % 5", "", "reproduced"), ("step + 1", "os._exit(0)", "reproduced")],
)
def test_the_values_of_a_spawned_rank_are_compared(got, ending, status):
    body = f"for step in range(6):\n    print('got', {got}, 'expected', step * 1, flush=True)\n{ending}"
    result = triage(report(spawning(body), "The result is wrong."), *ONLY_REPRODUCE)
    assert (result["status"], result["basis"]) == (status, "stated_value")


@pytest.mark.parametrize("rank_zero", ["sys.exit(0)", "time.sleep(50)"])
def test_an_error_on_another_rank_is_the_programs(rank_zero):
    error = "[rank1]: ValueError: invalid literal for int() with base 10: 'one'"
    text = report(f"{RANK}if rank == 1:\n    int('one')\n{rank_zero}", "Run `torchrun --nproc-per-node 2 a.py`.", error)
    result = triage(text, *ONLY_REPRODUCE)
    assert (result["status"], result["failure"]["statement"]) == ("reproduced", "int('one')")


def test_minimizing_tries_fewer_ranks_and_the_result_launches_itself():
    Path("bug.py").write_text(RANK + "idle = [1, 2, 3]\nb'ab'[rank]\n")
    done = cli("minimize", "bug.py", "--python", sys.executable, "--nproc", 4, "--json", "--out", "out")
    assert "_launch(4)" in json.loads(done.stdout)["original"]
    alone = subprocess.run([sys.executable, "out/repro.py"], capture_output=True, text=True)
    assert alone.returncode == 1 and "IndexError" in alone.stderr
    shown = cli("show", json.loads(done.stdout)["id"]).stdout
    assert "_launch(3)" in shown and "def _launch" not in shown
    assert "idle" not in Path("out/repro.py").read_text() and "_launch(3)" in Path("out/repro.py").read_text()


def test_the_minimizer_hears_all_ranks_too():
    code = RANK + "print('rank', rank, 'has', [rank, rank * 5])"
    words = "With `torchrun --nproc-per-node 2 a.py` the result is wrong:"
    result = triage(report(code, words, "rank 1 has [1, 5]\nrank 0 has [0, 0]"), "--skip", "matrix,bisect,newest")
    assert result["minimized"]["complete"]


def test_fewer_ranks_take_the_mesh_and_the_spawn_along():
    meshed = Repro("init_device_mesh('cpu', (2, 2))\ntorch.ones(4)\n", launch=Torchrun(4))
    assert [(repro.launch.processes, repro.source[24:30]) for repro in with_fewer_ranks(meshed)] == [
        (2, "(1, 2)"),
        (2, "(2, 1)"),
    ]
    spawned = Repro("def f(rank, n):\n    init_process_group()\nsize = 3\nspawn(f, (size,), nprocs=size)\n")
    assert [repro.source.splitlines()[2] for repro in with_fewer_ranks(spawned)] == ["size = 1", "size = 2"]
