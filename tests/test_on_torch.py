"""The stages on real torch. Where a fault is planted, `is_compiling()` makes only the compiled run wrong."""

import subprocess

import pytest

from reprobisect.intake import read_report
from reprobisect.matrix import Matrix
from reprobisect.minimizer import minimize
from reprobisect.minimizer.trial import Trial
from reprobisect.model import Basis, Kind, Progress, Sign, Status, Verdict
from reprobisect.reproduce import Reproducer
from reprobisect.rewrite import InMode, Parsed, Repro, devices
from reprobisect.symptoms import SYMPTOMS, Bug, ladder, rounding
from tests.conftest import triage

pytestmark = pytest.mark.torch

WRONG_WHEN_COMPILED = "def f(x):\n    return x + torch.compiler.is_compiling()\ng = torch.compile(f, backend='eager')\n"
# A real fault: AOTAutograd cannot replay a write through overlapping windows.
UNFOLD = """\
import torch
from torch import nn

class Smooth(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Sequential(nn.Linear(12, 24), nn.Tanh(), nn.Linear(24, 12))

    def forward(self, signal):
        signal = self.mix(signal).detach() * 2
        signal.unfold(1, 2, 1).zero_()
        return signal.softmax(-1).sum()

model = Smooth().eval()
batch = torch.randn(5, 12)
print(model(batch))
print(torch.compile(model)(batch))
"""


def bug_of(bench, environment, source):
    failure = bench.runner.run(source, environment).failure
    sign = Sign.PRINTS if failure.kind is Kind.MISMATCH else Sign.RAISES
    return Bug(Repro(source), next(s for s in SYMPTOMS if s.sign is sign).keeps, Basis.OWN_CHECK, failure, environment)


@pytest.fixture
def reproduce(bench, torch_environment):
    def run(code, words):
        report = read_report(f"# A title\n```python\nimport torch\n{code}\n```\n{words}".encode(), "report")
        return Reproducer(report, bench.runner, torch_environment, Progress()).reproduce()

    return run


@pytest.mark.parametrize(
    ("code", "words", "check"),
    [
        ("x = torch.ones(2)\nx += 1\nprint(x)  # correct\nx *= 2\nprint(x)  # wrong", "Odd.", "want = x.clone()"),
        (
            "a = torch.ones(2)\nb = a.cumsum(0)\ngap = (a - b).abs()\nprint(gap.max())",
            "They differ.",
            "assert_close(a, b)",
        ),
    ],
    ids=[
        "marked right and wrong",
        "difference in a variable",
    ],
)
def test_a_report_that_only_prints_gets_an_assertion(reproduce, code, words, check):
    """The other ways of printing are among the golden reports."""
    finding = reproduce(code, words)
    assert (finding.status, finding.failure.kind) == (Status.REPRODUCED, Kind.MISMATCH)
    assert check in finding.bug.repro.render()


SUMS = "x = torch.rand(5000) * 100\na, b = x.sum(), sum(x.view(100, 50).sum(1))\nb = b + a.abs() * 2e-7\n"


@pytest.mark.parametrize(
    ("code", "words", "status", "said"),
    [
        (
            "print(torch.ones(2).cuda().sum())",
            "RuntimeError: CUDA error: misaligned address",
            Status.CANNOT_RUN,
            "says nothing",
        ),
        (
            "out_cpu = torch.ones(2)\nassert out_cpu.equal(out_cpu.to('mps'))",
            "Wrong.",
            Status.CANNOT_RUN,
            "compares mps with the CPU",
        ),
    ],
    ids=["gpu only", "two devices"],
)
def test_what_is_not_a_bug_here(reproduce, bench, code, words, status, said):
    if bench.environments.gpu and "cuda" in code:
        pytest.skip("this case needs a machine without a GPU")
    finding = reproduce(code, words)
    assert finding.status is status
    assert said in str(finding.reason)


@pytest.mark.parametrize(
    ("check", "words"), [("print(torch.equal(a, b))", "Wrong: I expected `True`."), ("assert a == b", "They differ.")]
)
def test_rounding_is_measured_in_a_printed_and_in_an_asserted_comparison(reproduce, check, words):
    found = reproduce(SUMS + check, words).rounding
    assert (found.got, found.want) == ("a", "b")
    assert 0 < found.difference < 0.1 and max(found.errors) < 0.1


def test_rounding_in_half_precision_is_neither_the_bug_nor_the_reason_for_a_far_larger_gap(reproduce):
    code = "x = torch.rand(50, 900).half() * 9\nfull = x.float().sum(1)\n"
    code += "print('max |half - full| =', (x.sum(1).float() - full).abs().max().item())"
    finding = reproduce(code, "It is wrong. I get `max |half - full| = 3071.5`.")
    assert (finding.status, finding.rounding) == (Status.NOT_REPRODUCED, None)
    assert "3071.5`, and that is only rounding" in str(finding.reason)


def test_a_rounding_probe_that_could_not_run_is_not_taken_for_more_than_rounding(reproduce, monkeypatch):
    monkeypatch.setattr(rounding, "PROBE", "one_that_cannot_start")
    finding = reproduce(SUMS + "print(torch.equal(a, b))", "Wrong: I expected `True`.")
    assert finding.status is Status.NOT_REPRODUCED


def test_an_error_that_only_the_compiled_call_raises_is_the_bug_not_the_wish(reproduce):
    words = "Eager does not raise.\n```\nRuntimeError: While executing unfold, functionalization\n```"
    assert reproduce(UNFOLD, words).status is Status.REPRODUCED


def test_a_count_that_rounding_moves_is_no_difference_from_eager(reproduce):
    code = (
        "f = torch.compile(lambda x: x * 1, backend=lambda graph, _: lambda x: [x * (1 + 2e-7)])\n"
        "is_over = f(torch.ones(3)) > 1\nprint(is_over.sum().item())"
    )
    assert reproduce(code, "The results differ.").status is Status.NOT_REPRODUCED


def test_a_count_that_a_rounded_float_moves_is_no_difference_from_eager(reproduce):
    code = (
        "f = torch.compile(lambda x: (x + 1, 1 + 2e-7 * torch.compiler.is_compiling()), backend='eager')\n"
        "over = [value for value in f(torch.ones(1))[1:] if value > 1]\nprint(len(over))"
    )
    assert reproduce(code, "The results differ.").status is Status.NOT_REPRODUCED


def test_a_lost_side_effect_behind_a_threshold_is_a_difference_from_eager(reproduce):
    code = (
        "sizes = []\ndef f(x):\n    sizes.append(0 if torch.compiler.is_compiling() else 2)\n    return x + 1\n"
        "torch.compile(f, backend='eager')(torch.ones(2))\n"
        "large = [size for size in sizes if size > 1]\nprint(len(large))"
    )
    assert reproduce(code, "The results differ.").status is Status.REPRODUCED


def test_an_error_that_the_cpu_rightly_raises_is_not_the_bug_of_another_device(reproduce):
    code = (
        "f = torch.compile(lambda x: x.index_select(0, torch.tensor([5], device=x.device)), backend='eager')\n"
        "for device in ('mps', 'cpu'):\n    print(f(torch.ones(2, device=device)))"
    )
    words = "The first prints a number, and the second ends:\n\n```\nIndexError: index out of range in self\n```"
    finding = reproduce(code, words)
    assert (finding.status, finding.needs_device) == (Status.CANNOT_RUN, "mps")


def test_an_error_of_the_compiler_counts_on_two_devices_though_an_earlier_call_rightly_raises(reproduce):
    code = (
        "def f(x, size):\n    if torch.compiler.is_compiling():\n        size += 1\n    return x.view(size)\n"
        "g = torch.compile(f, backend='eager')\nfor device in ('cpu', 'mps'):\n"
        "    try:\n        g(torch.ones(2, device=device), 7)\n    except RuntimeError:\n        pass\n"
        "    g(torch.ones(2, device=device), 2)"
    )
    assert reproduce(code, "```\nRuntimeError: shape '[3]' is invalid for input of size 2\n```").bug


def test_a_program_that_compiles_on_each_device_is_tried_on_the_cpu(reproduce):
    code = f"{WRONG_WHEN_COMPILED}for device in ('mps', 'cpu'):\n    g(torch.ones(2, device=device))"
    assert reproduce(code, "Wrong.").status is Status.REPRODUCED


def test_nothing_is_marked_inside_compiled_code(bench, torch_environment):
    source = (
        "import torch\n@torch.compile(backend='eager')\ndef f(x):\n    torch._dynamo.graph_break()\n"
        "    x.gone\nf(torch.ones(1))\n"
    )
    failure = bench.runner.run(source, torch_environment, warm_for=source).failure
    assert (failure.lines[-1], failure.landmark) == (5, "f(torch.ones(1))")


def test_a_torchrun_launch_runs_on_loopback(reproduce):
    code = (
        "import torch.distributed as dist\ndist.init_process_group('gloo')\n"
        "x = torch.ones(1)\ndist.all_reduce(x)\nassert x == 1, x"
    )
    finding = reproduce(code, "The sum is wrong with `torchrun --nproc-per-node=2 bug.py`.")
    assert (finding.status, finding.failure.message) == (Status.REPRODUCED, "tensor([2.])")


def test_the_matrix_names_the_layer_and_each_cell_runs_again_alone(on_torch, torch_environment):
    result = triage(UNFOLD, *on_torch, "--out", "out", command="matrix", name="bug.py")
    cells = {(cell["mode"], cell["device"]): cell for cell in result["matrix"]}
    assert len(cells) == 9
    assert [cells[mode, "cpu"]["verdict"] for mode in ("eager", "script", "compile")] == ["pass", "pass", "fail"]
    assert result["layer"]["name"] == "aot_autograd"
    assert subprocess.run([torch_environment.executable, f"out/{cells['script', 'cpu']['file']}"]).returncode == 0


def test_a_script_with_no_claim_is_reproduced_where_a_mode_disagrees(on_torch):
    code = "import torch\ndef f(x):\n    return x + torch.jit.is_scripting()\nprint(f(torch.ones(2)))\n"
    result = triage(code, *on_torch, command="matrix", name="bug.py")
    assert (result["status"], result["mode"], result["failure"]["kind"]) == ("reproduced", "script", "mismatch")
    assert "the matrix finds" in result["reason"]


def test_bare_statements_are_wrapped_and_other_rejections_are_not_the_bug(bench, torch_environment):
    source = "import torch\nx = torch.ones(2, 3)\nprint(torch.linalg.cholesky(x[:, :2] * 0))\n"
    bug = bug_of(bench, torch_environment, source)
    matrix = Matrix(bug.repro, bug, bench.runner, torch_environment, Progress(), lambda: torch_environment)
    matrix.run()
    verdicts = {cell.mode: cell.verdict for cell in matrix.cells if cell.device == "cpu"}
    assert verdicts == dict.fromkeys(("eager", "script", "export", "compile"), Verdict.FAIL)


def in_cell(bench, environment, code, mode):
    source = Repro(f"import torch\n{code}", InMode(mode)).render()
    return bench.runner.run(source, environment, warm_for="import torch; torch.compile(backend='eager')")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("y.add_(torch.compiler.is_compiling()); return x", "the mutated input differs"),
        ("return x + (x - x.detach()) * torch.compiler.is_compiling()", "the gradient differs"),
        (
            "return x.to(torch.float64 if torch.compiler.is_compiling() else x.dtype)",
            "torch.float64[2], not torch.float32[2]",
        ),
        ("return len(x.shape)", "captured no graph"),
    ],
)
def test_what_a_cell_compares_and_that_a_pass_needs_a_graph(bench, torch_environment, body, said):
    code = f"def f(x, y):\n    {body}\n"
    code += "torch.compile(f, backend='eager')(torch.ones(2, requires_grad=True), y=torch.ones(2))"
    assert said in in_cell(bench, torch_environment, code, "compile").failure.message


def test_moving_to_another_device_leaves_no_tensor_behind(bench, torch_environment):
    source = """\
import numpy as np
import torch
layer = torch.nn.BatchNorm1d(2)
made = [torch.randn(2), torch.tensor([1.0]), torch.from_numpy(np.ones(2)), torch.Tensor([1, 2]), torch.LongTensor(2),
        torch.ones(2, device="cpu"), torch.arange(3).to("cpu"), torch.as_tensor(np.ones(1)),
        *layer.state_dict().values()]
print({tensor.device.type for tensor in made})
"""
    assert bench.runner.run(devices.to_device(Parsed(source), "meta"), torch_environment).stdout == "{'meta'}\n"


def minimized(bench, environment, source, backend=None):
    steps = []
    minimize(bug_of(bench, environment, source), bench.runner, None, Progress(), steps.append, backend)
    assert steps[-1].figures.complete
    return steps[-1]


def test_the_minimizer_sees_through_modules_and_moves_to_a_cheap_backend(bench, torch_environment):
    rungs = ladder.climb(bug_of(bench, torch_environment, UNFOLD), bench.runner, Progress())
    result = minimized(bench, torch_environment, UNFOLD, ladder.lowest_failing(rungs))
    assert "unfold" in result.repro.source
    assert 'backend="aot_eager"' in result.repro.source
    assert "Linear" not in result.repro.source
    assert result.figures.tokens_after < 60
    assert result.figures.controls == ("in eager",)


def test_without_a_control_the_checked_computation_stays(bench, torch_environment):
    source = (
        "import torch\nunused = torch.ones(9) * 2\nx = torch.arange(6.0)\ntotal = (x * 2).sum()\nassert total == 31\n"
    )
    result = minimized(bench, torch_environment, source)
    assert result.repro.source == "import torch\n\nassert (torch.arange(6.0) * 2).sum() == 31\n"
    assert result.figures.controls == ()


WITH_A_STEP = f"import torch\n{WRONG_WHEN_COMPILED}x = torch.zeros(8)\n{{}}\ntorch.testing.assert_close(g(x), f(x))\n"


@pytest.fixture(scope="module")
def trial(bench, torch_environment):
    original = WITH_A_STEP.format("x.index_put_((torch.arange(4),), torch.arange(4.0))")
    bug = bug_of(bench, torch_environment, original)
    made = Trial(bug.oracle(bench.runner), original, bug.repro, bug.keeps)
    made.find_controls(original, None)
    return made


@pytest.mark.parametrize(
    ("candidate", "is_kept"),
    [
        ("x.index_put_((torch.arange(2),), torch.ones(2))", True),
        ("x.index_put_((torch.ones(4, dtype=torch.long),), torch.ones(4))", False),
        ("x.scatter_(0, torch.zeros(2, dtype=torch.long), torch.ones(2))", False),
        ("x.topk(2)", False),
        ("(x / 0).int()", False),
        ("if x is None: gone()", False),
    ],
)
def test_a_smaller_program_brings_in_nothing_that_maintainers_dismiss(trial, candidate, is_kept):
    assert trial(WITH_A_STEP.format(candidate)) is is_kept
