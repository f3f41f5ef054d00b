"""What only real torch can show: its count of recompilations, its export, its bisector, and a library's model.

Each program plants its own fault, so that no release can mend it.
"""

import pytest

from reprobisect.intake import read_report
from reprobisect.matrix.layer import find_blame
from reprobisect.minimizer import excerpts
from reprobisect.model import Basis, Kind, Measure, Progress, Status
from reprobisect.render.layers import worded
from reprobisect.reproduce import Reproducer
from reprobisect.rewrite import Parsed, modes
from reprobisect.symptoms.ladder import climb
from tests.test_on_torch import bug_of

pytestmark = pytest.mark.torch

RECOMPILES = b"""\
# torch.compile recompiles on every call

```python
import torch

step = torch.compile(lambda x, label: x + len(label), backend="eager")
for label in ("a", "bb", "ccc", "dddd", "eeeee", "ffffff"):
    step(torch.ones(2), label)
```
"""


def test_recompilations_are_counted_and_asserted(bench, torch_environment):
    found = Reproducer(read_report(RECOMPILES, "report"), bench.runner, torch_environment, Progress()).reproduce()
    assert (found.status, found.basis, found.failure.kind) == (Status.REPRODUCED, Basis.MEASURED, Kind.SLOW)
    effect = found.failure.effect
    assert (effect.measure, effect.size.value) == (Measure.RECOMPILATIONS, 5)
    assert 2 < effect.bound < 5


@pytest.fixture
def layer_of(bench, torch_environment):
    def of(source):
        bug = bug_of(bench, torch_environment, source)
        return worded(find_blame(bug, (), lambda: climb(bug, bench.runner, Progress()), bench.runner, Progress()))

    return of


# The planted fault: the module refuses a size that is a symbol, which strict export shows to it as an `int`.
NEEDS_A_PLAIN_SIZE = """\
import torch

class Halves(torch.nn.Module):
    def forward(self, x):
        if not isinstance(x.shape[0], int):
            raise TypeError("the length of a batch must be plain")
        return x / 2

torch.export.export(Halves(), (torch.ones(4),), dynamic_shapes=({0: torch.export.Dim("batch")},), strict=False)
"""


def test_the_export_layer_says_which_way_of_exporting_fails(layer_of):
    layer = layer_of(NEEDS_A_PLAIN_SIZE)
    assert layer.name == "export"
    assert layer.detail.endswith("non-strict dynamic fails; non-strict static passes")
    assert layer.labels == ("oncall: export", "module: dynamic shapes")


WRONG_DECOMPOSITION = """\
import torch
from torch._inductor.decomposition import decompositions, fast_random_decomps

decompositions[torch.ops.aten.sinh.default] = lambda x: x.exp() / 2
fast_random_decomps.cache_clear()

def f(x):
    return x.cos().sinh()

x = torch.linspace(0, 1, 4)
torch.testing.assert_close(torch.compile(f, backend="aot_eager_decomp_partition")(x), f(x))
"""


def test_torchs_bisector_names_a_wrong_decomposition(layer_of):
    layer = layer_of(WRONG_DECOMPOSITION)
    assert (layer.name, layer.detail) == ("decompositions", "the decomposition of aten.sinh.default")


# A list of the torch calls would lose the branch, which is what export refuses.
USES_A_LIBRARY = """\
import pathlib
import sys

import torch

pathlib.Path("zoo.py").write_text('''
import torch

FLOOR = 0.25

class Gate(torch.nn.Module):
    def forward(self, x):
        if x.abs().sum() > FLOOR:
            return x
        return x * 0

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.gate = torch.nn.Linear(3, 3), Gate()

    def forward(self, x):
        return self.gate(self.stem(x) + 9).relu()
''')
sys.path.insert(0, ".")
import zoo

torch.export.export(zoo.Net(), (torch.ones(2, 3),))
"""


def test_the_part_of_a_library_that_fails_is_copied_and_fails_with_torch_alone(bench, torch_environment):
    def run(source, **options):
        return bench.runner.run(source, torch_environment, warm_for=USES_A_LIBRARY, **options)

    program, failure = Parsed(USES_A_LIBRARY), run(USES_A_LIBRARY).failure
    notes = run(modes.redirect(program, modes.find_sites(program)), probe=excerpts.PROBE).notes
    copy = next(excerpts.programs(program, notes, failure))
    assert not excerpts.libraries_of(copy)
    assert ("class Gate" in copy, "0.25" in copy, "class Net" in copy) == (True, True, False)
    assert run(copy).failure.type == failure.type == "GuardOnDataDependentSymNode"
