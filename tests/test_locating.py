"""The place where a program first goes wrong. The faults are planted in a backend, or in one of torch's kernels."""

import json
from pathlib import Path

import pytest

from reprobisect.intake import read_report
from reprobisect.locate import Locator
from reprobisect.locate.findings import Line
from reprobisect.locate.lines import Lines
from reprobisect.minimizer import minimize
from reprobisect.model import Basis, Claim, Progress, Report
from reprobisect.model.copying import replace
from reprobisect.model.location import Gap, Location, ModuleRow, Operator, Wrong
from reprobisect.render import location as words
from reprobisect.rewrite import Repro
from reprobisect.symptoms import Bug, Keeps
from tests.conftest import cli

FAULTY_BACKEND = """\
import torch
from torch import nn
from torch._dynamo import register_backend
@register_backend
def faulty(graph, inputs):
    for node in graph.graph.nodes:
        if {when}:
            node.op, node.target = "call_function", {instead}
    graph.recompile()
    return graph
"""
MODEL = """\
class Inner(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("count", torch.zeros(4))
    def forward(self, x):
{body}
class Block(nn.Module):
    def __init__(self, mixer):
        super().__init__()
        self.layer, self.mixer = nn.Linear(4, 4), mixer
    def forward(self, x):
        return x + self.mixer(self.layer(x))
def make():
    torch.manual_seed(0)
    return nn.Sequential(Block(nn.Tanh()), Block(Inner()), Block(nn.Tanh()))
model, twin = make(), make()
"""
COMPARED = """\
compiled = torch.compile(twin, backend="faulty")
with torch.no_grad():
    for x in torch.randn(4, 2, 4):
        torch.testing.assert_close(compiled(x), model(x))
"""
TRAINED = """\
x = torch.randn(2, 4)
model(x).sum().backward()
torch.compile(twin, backend="faulty")(x).sum().backward()
torch.testing.assert_close(twin[0].layer.weight.grad, model[0].layer.weight.grad)
"""
THREE_STEPS = ["y = x * 2", "y = y.sin()", "return y - 1"]
IS_SIN = "node.target == 'sin'"


def model_with(body):
    return MODEL.format(body="\n".join(f"        {line}" for line in body))


def compiled(body, when=IS_SIN, instead="torch.cos", ending=COMPARED):
    return FAULTY_BACKEND.format(when=when, instead=instead) + model_with(body) + ending


def in_eager(body, ending, start=""):
    return f"import torch\nfrom torch import nn\n{start}{model_with(body)}{ending}"


@pytest.fixture
def bug_in(bench, torch_environment):
    def of(source):
        failure = bench.runner.run(source, torch_environment, warm_for="import torch\ntorch._dynamo").failure
        assert failure is not None
        return Bug(Repro(source), Keeps.VALUES, Basis.OWN_CHECK, failure, torch_environment)

    return of


@pytest.fixture
def locate(bench, bug_in):
    def of(source, passing_build=None):
        report = Report("folder/model.py", "", source, (), Claim())
        return Locator(bug_in(source), bench.runner, report, Progress(), lambda: None, lambda: passing_build).run()

    return of


def summary(located):
    found = located.location
    return found.module, found.operator, found.code, found.gap.what


@pytest.mark.torch
def test_it_goes_down_by_modules_and_then_by_operators(locate):
    source = compiled(THREE_STEPS)
    located = locate(source)
    found = located.location
    assert summary(located) == ("1.mixer", "aten.sin", "y = y.sin()", Wrong.OUTPUT)
    assert (found.file, source.split("\n")[found.line - 1].strip()) == ("model.py", found.code)
    assert (found.direction, found.call, found.reference) == ("forward", 1, "eager")
    assert found.gap.errors[1] < 1e-6 < 0.1 < found.gap.errors[0]
    rows = [(row.module, row.is_wrong) for row in found.modules]
    assert rows == [("Sequential", True), ("0", False), ("1", True), ("1.layer", False), ("1.mixer", True)]


@pytest.mark.torch
def test_a_fault_that_needs_the_state_of_a_later_call(locate):
    body = ["self.count.add_(1)", "return x * self.count.clamp(max=9)"]
    found = locate(compiled(body, "node.target == 'clamp'", "lambda x, max: x.clamp(max=2)")).location
    assert (found.operator, found.call, found.gap.size) == ("aten.clamp", 3, 1)


@pytest.mark.torch
def test_a_fault_that_goes_when_the_value_between_two_operators_is_looked_at(locate):
    is_fused = f"{IS_SIN} and [user.target for user in node.users] == ['abs']"
    found = locate(compiled(["y = (x * 2).sin()", "y = y.abs()", "return y + 1"], is_fused)).location
    assert [operator.name for operator in found.operators] == ["aten.sin", "aten.abs"]


@pytest.mark.torch
def test_a_wrong_gradient(locate):
    located = locate(compiled(THREE_STEPS, instead="lambda x: x.sin().detach() + (x - x.detach())", ending=TRAINED))
    assert summary(located) == ("1.mixer", "aten.sin", "y = y.sin()", Wrong.GRADIENT)
    assert located.location.direction == "backward"


@pytest.mark.torch
def test_random_numbers_are_not_taken_for_the_fault(locate):
    source = compiled(["y = x + 0 * torch.rand(4)", "return y.sin()"])
    assert summary(locate(source))[:2] == ("1.mixer", "aten.sin")


@pytest.mark.torch
def test_an_error_of_the_compiler(locate):
    source = compiled(THREE_STEPS, instead="{}['no lowering']")
    assert summary(locate(source)) == ("1.mixer", "aten.sin", "y = y.sin()", Wrong.ERROR)


@pytest.mark.torch
def test_a_fault_in_the_python_between_operators_gets_a_module_and_no_line(locate):
    body = ["return x + torch.compiler.is_compiling()"]
    assert summary(locate(compiled(body))) == ("1.mixer", None, None, Wrong.OUTPUT)


@pytest.mark.torch
def test_a_check_that_fails_in_eager_too_gets_no_place_from_the_compiler(locate):
    ending = 'assert torch.compile(twin, backend="faulty")(torch.ones(4)).sum() == 7\n'
    assert locate(compiled(THREE_STEPS, ending=ending)) is None


NO_NAN = "assert not model(torch.ones(4)).isnan().any()\n"
BACKWARD = "model(torch.ones(4)).sum().backward()\n"
IN_EAGER = {
    "an error": (["y = x * 2", "return y.view(3)"], BACKWARD, "aten.view", Wrong.ERROR),
    "an error in backward": (["y = x.exp()", "return y.add_(1)"], BACKWARD, "aten.exp", Wrong.BACKWARD_ERROR),
    "a NaN, after one that is masked": (
        ["y = (-x.abs()).log().nan_to_num()", "return (y - 1).sqrt() * 2"],
        NO_NAN,
        "aten.sqrt",
        Wrong.NAN,
    ),
    "a NaN in backward": (
        ["y = (x * 0).sqrt()", "return y * 0"],
        BACKWARD + "assert not model[0].layer.weight.grad.isnan().any()\n",
        "aten.sqrt",
        Wrong.BACKWARD_NAN,
    ),
}


@pytest.mark.torch
@pytest.mark.parametrize("name", IN_EAGER)
def test_in_eager(locate, name):
    body, ending, operator, what = IN_EAGER[name]
    module, found_operator, code, found_what = summary(locate(in_eager(body, ending)))
    assert (module, found_operator, found_what) == ("1.mixer", operator, what)
    assert f".{operator.removeprefix('aten.')}(" in code


@pytest.mark.torch
def test_watching_does_not_turn_a_layer_away_from_its_fused_kernel(locate):
    source = (
        "import torch\nlibrary = torch.library.Library('aten', 'IMPL')\n"
        "library.impl('_transformer_encoder_layer_fwd', lambda x, *rest: x * torch.nan, 'CPU')\n"
        "layer = torch.nn.TransformerEncoderLayer(8, 2, batch_first=True).eval().requires_grad_(False)\n"
        "assert not layer(torch.ones(1, 3, 8)).isnan().any()\n"
    )
    assert locate(source).location.operator == "aten._transformer_encoder_layer_fwd"


@pytest.mark.torch
def test_a_crash_in_eager(locate):
    start = "import os\nlibrary = torch.library.Library('aten', 'IMPL')\n"
    start += "library.impl('sin', lambda x: os.abort(), 'CPU')\n"
    assert summary(locate(in_eager(THREE_STEPS, BACKWARD, start)))[:2] == ("1.mixer", "aten.sin")


@pytest.mark.torch
def test_a_masked_nan_is_not_blamed_for_another_wrong_value(locate):
    assert (
        locate(in_eager(["return (-x.abs()).log().nan_to_num()"], "assert model(torch.ones(4)).sum() == 7\n")) is None
    )


@pytest.mark.torch
def test_nor_is_a_nan_that_both_sides_have(locate):
    ending = "y = torch.tensor([-1.0, 1]).log()\ntorch.testing.assert_close(y, y + 1, equal_nan=True)\n"
    assert locate(in_eager(THREE_STEPS, ending)) is None


@pytest.mark.torch
def test_between_two_builds_and_from_there_to_one_element(locate, torch_environment):
    """The other build is the same interpreter under another name, for which the fault is not planted."""
    start = (
        "import sys\nlibrary = torch.library.Library('aten', 'IMPL')\nif sys.executable.endswith('python'):\n"
        "    library.impl('sin', lambda x: (x - torch.pi / 2).cos() + (x == x.max()), 'CPU')\n"
    )
    ending = (
        "x = torch.randn(500, 4)\ntwin[1].mixer.forward = lambda x: (x * 2 - torch.pi / 2).cos() - 1\n"
        "torch.testing.assert_close(model(x), twin(x))\n"
    )
    other = replace(torch_environment, executable=torch_environment.executable.with_name("python3"))
    located = locate(in_eager(THREE_STEPS, ending, start), other)
    assert summary(located) == ("1.mixer", "aten.sin", "y = y.sin()", Wrong.OUTPUT)
    assert located.location.gap.size == pytest.approx(1, abs=1e-4)
    (spelled,) = located.piece.examples[0].inputs
    assert spelled.count(".") == 2, "one number"


PROJECTS_MODEL = """\
import torch
class Wave(torch.nn.Module):
    def forward(self, x):
        y = x * 2
        return y.sin() + 1
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.wave = torch.nn.Linear(4, 4), Wave()
    def forward(self, x):
        return self.wave(self.layer(x))
"""
PROJECTS_TEST = """\
from net import Net
def test_net(request):
    model, x = Net(), torch.ones(4) * len(request.node.name)
    torch.testing.assert_close(torch.compile(model, backend="faulty")(x), model(x))
"""


@pytest.mark.torch
def test_a_projects_test_gets_its_place_in_every_view(on_torch):
    Path("pytest.ini").touch()
    Path("net.py").write_text(PROJECTS_MODEL)
    Path("test_net.py").write_text(FAULTY_BACKEND.format(when=IS_SIN, instead="torch.cos") + PROJECTS_TEST)
    done = cli("matrix", "test_net.py::test_net", *on_torch, "--out", "out")
    found = json.loads(Path("out/result.json").read_text())["location"]
    assert [found[key] for key in ("operator", "module", "file", "line")] == ["aten.sin", "wave", "net.py", 5]
    assert "`wave`, at net.py:5, first differs from eager" in " ".join(done.stdout.split())
    assert "| module, run alone | difference |" in Path("out/report.md").read_text()


@pytest.mark.torch
def test_the_piece_is_the_minimizers_first_candidate(bench, locate, bug_in):
    """A real error of AOTAutograd's."""
    body = ["y = x * 2", "y.unfold(0, 2, 1).zero_()", "return y"]
    ending = 'with torch.no_grad():\n    torch.compile(twin, backend="aot_eager")(torch.ones(3, 4))\n'
    source = in_eager(body, ending)
    steps = []
    minimize(bug_in(source), bench.runner, None, Progress(), steps.append, piece=locate(source).piece)
    assert "Linear" in steps[0].repro.source
    assert "Linear" not in steps[1].repro.source
    assert "unfold" in steps[1].repro.source


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("# Title\n\n```python\nimport torch\nx = torch.ones(2)\ny = x.sin()\n```\n", 6),
        ("# Title\n```python\n>>> import torch\n>>> x = torch.ones(2)\n>>> y = x.sin()\ntensor([1., 1.])\n```\n", 5),
        ("```python\nimport torch\nx = torch.ones(2)\ny = x.cuda().sin()\n```\n", 4),
        ("```python\nimport torch\nx = torch.ones(2)\n```\n", None),
    ],
)
def test_a_line_is_that_of_the_report_or_none(text, line):
    lines = Lines(
        "import torch\ntorch.manual_seed(0)\nx = torch.ones(2)\ny = x.sin()\n", read_report(text, "a.md"), None
    )
    found = lines.of(Line(None, 4))
    assert (found.line, found.code) == (line, "y = x.sin()")


def test_the_sentence_and_the_table():
    gap = Gap(Wrong.STATE, 0.312, errors=(0.312, 5e-8))
    operators = (Operator("aten.flip", "m.py", 26), Operator("aten.add_", "m.py", 27))
    rows = (
        ModuleRow("a", 1, False, Gap(Wrong.OUTPUT, 2e-7)),
        ModuleRow("b", 1, False, None),
        ModuleRow("c", 1, True, gap),
    )
    found = Location(gap, "forward", "eager", "", "c", "m.py", 27, call=2, operators=operators, modules=rows)
    assert words.sentence(found) == (
        "`c`, at m.py:27, first leaves another state than eager in the second call, by 0.31. "
        "It takes `aten.flip` (line 26) and `aten.add_` (line 27) together. "
        "Against float64 it is off by 0.31, and eager by 5e-08."
    )
    assert list(words.table_rows(found)) == [
        ("a", "2e-07, which is rounding"),
        ("b", "cannot be judged alone"),
        ("c", "0.31 in its state"),
    ]
