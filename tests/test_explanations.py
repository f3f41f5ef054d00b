"""Expected behaviour is explained, and a real fault that resembles it is not."""

import json
from pathlib import Path

import pytest

from reprobisect.case import Case, Explaining, Reproduction
from reprobisect.explain import Explained, Explainer
from reprobisect.explain.catalog import explanations
from reprobisect.model import Basis, Expected, PatchCheck, Probe, Progress, Status, Verdict
from reprobisect.render import markdown
from reprobisect.render.view import result_of
from reprobisect.rewrite import Repro
from reprobisect.symptoms import Bug, Keeps, rounding
from tests.conftest import cli, triage

ONLY_REPRODUCE = ["--skip", "matrix,minimize,bisect,newest"]
CLOSE = "torch.testing.assert_close(got, want)"
TIES = "x = torch.ones(2, 40)\ngot, want = torch.topk(x, 3, dim=1).indices, x.argsort(dim=1, stable=True)[:, :3]\n"
SOLVE = """\
steps = torch.linspace(1, 2, 7)
matrix, want = torch.vander(steps), torch.ones(7)
got = torch.linalg.solve(matrix, matrix.sum(1))
"""
ROOT = """\
x = torch.tensor([4.0, 0.0, {}], requires_grad=True)
root = x.sqrt()
torch.where(x != 0, root, x).sum().backward()
"""
# With M_PERTURB, glibc fills new memory, which could otherwise happen to hold zeros. It passes over small blocks.
LITTER = "import ctypes\nctypes.CDLL(None).mallopt(-6, 0x41)\n"
NO_NAN = "assert not x.grad.isnan().any()"


def planted(operator, kernel):
    """A fault in one of torch's own kernels."""
    return f"library = torch.library.Library('aten', 'IMPL')\nlibrary.impl({operator!r}, {kernel}, 'CPU')\n"


def compiled_as(change):
    """`f` under a backend that has this fault."""
    return f"g = torch.compile(f, backend=lambda graph, _: lambda *args: [{change} for y in graph(*args)])\n"


@pytest.fixture
def explain(bench, torch_environment):
    def of(code):
        source = f"import torch\ntorch.manual_seed(0)\n{code}\n"
        outcome = bench.runner.run(source, torch_environment, warm_for=source)
        assert outcome.failure.kind == "mismatch", outcome
        bug = Bug(Repro(source), Keeps.VALUES, Basis.OWN_CHECK, outcome.failure, torch_environment)
        return Explainer(bug, bench.runner, Progress()).by_mechanism()

    return of


EXPECTED = {
    "ties": (TIES + CLOSE, "torch.topk(x, 3, dim=1)"),
    "duplicate_indices": (
        "got = torch.zeros(2, 3)\ngot[:, torch.tensor([0, 2, 0])] += 1\nwant = torch.tensor([[2.0, 0, 1]] * 2)\n"
        + CLOSE,
        "got[:, torch.tensor([0, 2, 0])] += 1",
    ),
    "undefined_cast": ("x = torch.tensor([3.7, 1e30]).to('cpu').long()\nassert (x > 0).all()", "torch.tensor([3.7"),
    "uninitialized": (
        LITTER + "got = torch.empty(512)\ngot += 1\ngot[0] = 1\nwant = torch.ones(512)\n" + CLOSE,
        "torch.empty(512)",
    ),
    "ill_conditioned": (SOLVE + CLOSE, "torch.linalg.solve("),
    "not_unique": (
        "a = torch.randn(4, 4).double()\ngot, want = torch.linalg.svd(a).U, torch.linalg.eigh(a @ a.T)[1].flip(1)\n"
        + CLOSE,
        "torch.linalg.svd(a)",
    ),
    "unselected_branch": (ROOT.format(9.0) + NO_NAN, "torch.where(x != 0, root, x)"),
}


@pytest.mark.torch
@pytest.mark.parametrize("name", EXPECTED)
def test_expected_behaviour_is_explained_at_its_line_with_a_change_that_passes(explain, name):
    code, statement = EXPECTED[name]
    found = explain(code)
    assert (found.expected.name, found.passes) == (name, True)
    assert found.expected.statement.startswith(statement)
    assert "\n+" in f"\n{found.expected.change}"


@pytest.mark.torch
@pytest.mark.parametrize(
    "code",
    [
        "x = torch.ones(3)\ndef f(x):\n    return x.topk(1).indices\n"
        + compiled_as("(y + ('topk' in graph.code)) % 3")
        + "got, want = g(x), f(x)\n"
        + CLOSE,
        "x = torch.tensor([4.0, 0.0, -9.0], requires_grad=True)\n"
        "torch.where(x < 0, x * 2, torch.where(x > 0, x.sqrt(), x)).sum().backward()\n" + NO_NAN,
    ],
    ids=["another of the equals in compiled code", "one where inside another"],
)
def test_it_is_explained_in_other_shapes_too(explain, code):
    assert isinstance(explain(code), Explained)


FAULTS = {
    "another wrong value beside a tie": TIES + "got[0, 0] = 77\n" + CLOSE,
    "a topk that points at a smaller element": planted(
        "topk", "lambda x, k, *rest: (x.sort(descending=True).values[:k], torch.arange(k))"
    )
    + "x = torch.tensor([1.0, 5, 5])\ngot, want = x.topk(1).indices, torch.tensor([1])\n"
    + CLOSE,
    "a compiled topk that points at a smaller element": "x = torch.tensor([5.0, 1, 5])\n"
    "def f(x):\n    return x.topk(1).indices\n" + compiled_as("y * 0 + 1") + "got, want = g(x), f(x)\n" + CLOSE,
    "a scatter that adds up": planted("scatter.src", "lambda x, dim, index, src: x.scatter_add(dim, index, src)")
    + "got = torch.zeros(2).scatter(0, torch.tensor([1, 1]), torch.tensor([2.0, 3]))\nwant = torch.tensor([0.0, 3])\n"
    + CLOSE,
    "a wrong element in range beside one out of range": "got = (torch.tensor([3.0, 1e30]) + 1).int()\n"
    "want = torch.tensor([3, 2**31 - 1]).int()\n" + CLOSE,
    "an operator that leaves its `out` unwritten": planted("sin.out", "lambda x, out: out")
    + LITTER
    + "got = torch.sin(torch.zeros(512), out=torch.empty(512))\n"
    + "want = torch.zeros(512)\n"
    + CLOSE,
    "a fault of float32 beside a matrix that is a little ill conditioned": SOLVE.replace("7", "5")
    + "got = got + 5 * (got.dtype == torch.float32)\n"
    + CLOSE,
    "signs that are wrong within a vector": "a = torch.randn(4, 4).double()\nwant = torch.linalg.svd(a).U\n"
    "got = want.abs()\n" + CLOSE,
    "a compiled cast that does not wrap round": "def f(x):\n    return x.to(torch.uint8)\n"
    + compiled_as("y * 0")
    + "x = torch.tensor([-2.0])\ngot, want = g(x), f(x)\n"
    + CLOSE,
    "other random numbers in spite of fallback_random": "import torch._inductor.config as config\n"
    "config.fallback_random = True\ndef f(x):\n    return x + torch.rand(3)\n"
    + compiled_as("torch.rand(3)")
    + "x = torch.zeros(3)\nwant = f(x)\ntorch.manual_seed(0)\ngot = g(x)\n"
    + CLOSE,
    "a compiled topk that gives one index twice": "x = torch.tensor([5.0, 5, 5, 1])\n"
    "def f(x):\n    return x.topk(3).indices\n" + compiled_as("y * 0") + "got, want = g(x), f(x)\n" + CLOSE,
    "a NaN that an operator made wrongly, and that is cast": planted("log1p", "lambda x: x / x")
    + "got, want = torch.zeros(2).log1p().long(), torch.zeros(2).long()\n"
    + CLOSE,
    "an indexed write that leaves the memory": planted("index_copy_", "lambda x, *rest: x")
    + LITTER
    + "got, want = torch.empty(512), torch.zeros(512)\n"
    + "got.index_copy_(0, torch.arange(512), want)\n"
    + CLOSE,
    "a NaN where the derivative is finite": planted("sigmoid_backward", "lambda grad, y: grad / grad")
    + ROOT.format(9.0).replace("sqrt", "sigmoid")
    + NO_NAN,
    "a NaN in a selected element too": ROOT.format(-1.0) + NO_NAN,
}


@pytest.mark.torch
@pytest.mark.parametrize("name", FAULTS)
def test_a_real_fault_that_resembles_it_stands(explain, name):
    assert not isinstance(explain(FAULTS[name]), Explained)


@pytest.mark.torch
@pytest.mark.parametrize(
    ("compiled", "accounts"),
    [
        ("x * torch.rand(x.shape).ge(0.3) / 0.7", True),
        ("x", False),
        ("x * torch.rand(x.shape).ge(0.4) / 0.6", False),
        ("x * torch.rand(x.shape[1]).ge(0.3) / 0.7", False),
    ],
    ids=["other numbers", "drops nothing", "another rate", "one mask for every row"],
)
def test_randomness_needs_the_same_distribution(bench, torch_environment, compiled, accounts):
    source = f"""\
import torch
f = lambda x: torch.nn.functional.dropout(x, 0.3)
torch.compile(f, backend=lambda graph, _: lambda x: [{compiled}])(torch.linspace(1, 2, 256).view(4, 64))
"""
    given = {"names": ["randomness"]}
    ran = bench.runner.run(source, torch_environment, warm_for=source, probe="experiments", given=given)
    assert list(ran.notes) == [{"explanation": "randomness", "accounts": accounts}]


@pytest.mark.torch
@pytest.mark.parametrize(
    ("code", "is_real"),
    [
        ("x = torch.randn(200, 64).half()\n_probe_(x.sum(0), x.flip(0).float().sum(0).half())", False),
        ("x = torch.tensor([1e9, 1.0])\n_probe_(x + torch.tensor([0, 7.5]) * (x.dtype == x.float().dtype), x)", True),
        ("x = torch.rand(10**5).bfloat16() + 1\ny = x.clone()\ny[7] += 0.5\n_probe_(y, x)", True),
        ("x = torch.ones(3)\nfor n in range(70):\n    _probe_(x + 1e-7 + 5 * (n > 64), x)", True),
        ("x = torch.full((3,), 1e-8)\n_probe_(x * 2, x)", True),
        ("x = torch.full((3,), 1.6e-3)\n_probe_(((1 + x) / (1 - x)).log() / 2, x.atanh())", True),
        ("x = torch.full((3,), 0.75).half()\n_probe_(x, (x + 4096) - 4096)", False),
    ],
    ids=[
        "another order",
        "a small element beside a huge one",
        "one element among many",
        "late in a loop",
        "small values",
        "hundreds of units in the last place",
        "far closer than its reference",
    ],
)
def test_rounding_excuses_no_element_for_the_size_of_others(bench, torch_environment, code, is_real):
    source = f"import torch\ntorch.manual_seed(0)\n{code}\n"
    notes = bench.runner.run(source, torch_environment, warm_for=source, probe=rounding.PROBE).notes
    assert rounding.judge_closeness(notes, want_is_reference=True).is_real is is_real


def report(code):
    return f"# topk gives other indices\n\nThe results differ.\n\n```python\nimport torch\n{code}\n```\n"


@pytest.mark.torch
def test_a_sweep_files_it_apart_and_bug_overrules_it(on_torch):
    Path("reports").mkdir()
    Path("reports/ties.md").write_text(report(TIES + CLOSE))
    [row] = json.loads(cli("sweep", "reports", "--json", *on_torch, "--skip", "newest").stdout)
    result = json.loads(cli("show", row["id"], "--json").stdout)
    assert (row["group"], result["status"], result["explanation"]) == ("expected behaviour", "not_reproduced", "ties")
    assert (result["expected"]["line"], result["matrix"], result["minimized"]) == (3, None, None)
    shown = cli("show", row["id"]).stdout
    assert "\nExpected behaviour." in shown and "+def stable_topk" in shown

    overruled = triage(report(TIES + CLOSE), *on_torch, *ONLY_REPRODUCE, "--bug", "raises")
    assert (overruled["status"], overruled["explanation"]) == ("reproduced", None)


@pytest.mark.torch
def test_a_second_difference_that_is_real_becomes_the_bug(on_torch):
    second = "assert torch.equal(got, want)\nours, theirs = x.sum(), x.sum() + 1\nassert torch.equal(ours, theirs)"
    result = triage(report(TIES + second), *on_torch, *ONLY_REPRODUCE)
    assert (result["status"], result["explanation"]) == ("reproduced", None)
    assert result["failure"]["statement"] == "assert torch.equal(ours, theirs)"


@pytest.mark.torch
def test_float64_does_not_hide_a_fault_of_float32_from_a_later_check(on_torch):
    code = (
        "x = torch.rand(9)\nassert torch.equal(x * 3 / 3 * 7 / 7, x)\nassert x.sum() + x.element_size() == x.sum() + 8"
    )
    result = triage(report(code), *on_torch, *ONLY_REPRODUCE)
    assert (result["status"], result["explanation"]) == ("reproduced", None)
    assert "element_size" in result["failure"]["statement"]


@pytest.mark.parametrize(
    ("tried", "opening"),
    [
        ({"newest": Probe("2.16.0", Verdict.FAIL)}, "**Expected behaviour.**"),
        ({"newest": Probe("2.16.0", Verdict.OTHER, is_changed=True)}, "**Expected behaviour.**"),
        ({"newest": Probe("2.16.0", Verdict.PASS)}, "**Reproduced.** 2.16.0 gives what the report wants."),
        ({"patch": PatchCheck("fix.diff", Verdict.PASS)}, "**Reproduced.** The patch gives what the report wants."),
    ],
)
def test_what_has_been_mended_is_not_called_expected(tried, opening):
    explaining = Explaining(
        Expected("ties", "They are equal.", "So it was seen.", "https://example.com/x", "x.topk(1)")
    )
    found = Reproduction(Status.REPRODUCED, "It fails.")
    written = markdown.to_markdown(result_of(Case("1", "r", "t", reproduction=found, explaining=explaining, **tried)))
    assert written.split("\n\n")[1].startswith(opening)
    assert "example.com" not in written


def test_each_explanation_has_a_sentence_a_change_and_a_link_to_the_documentation():
    assert len(explanations()) >= 9
    for found in explanations().values():
        assert found.mechanism.endswith(".") and found.experiment.endswith(".") and found.changes
        assert found.link.startswith("https://docs.pytorch.org/")
