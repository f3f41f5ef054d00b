"""`scripts/test -m gpu` proves these on a machine with an NVIDIA GPU."""

import os

import pytest

from reprobisect.environments import find_gpu
from tests.conftest import TORCH_CACHE, triage

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(find_gpu() is None, reason="needs an NVIDIA GPU")]

# The newest torch that has a Torch-TensorRT, from wherever has a build for this driver.
BUILT = ["--torch", "2.15"]
# A machine that can install nothing names an interpreter that has a CUDA build of torch.
OWN_PYTHON = os.environ.get("REPROBISECT_TEST_GPU_PYTHON")
START = ["--python", OWN_PYTHON] if OWN_PYTHON else BUILT
installs = pytest.mark.skipif(OWN_PYTHON is not None, reason="needs builds that the tool installs")
SOUND = (
    "import torch\nlayer = torch.nn.Sequential(torch.nn.Linear(8, 8), "
    "torch.nn.ReLU()).eval()\nlayer(torch.ones(2, 8))\n"
)
WRONG_ON_CUDA = (
    "import torch\ndef f(x):\n    y = torch.ones(3).to(x.device)\n    return x * 2 + x.is_cuda\nf(torch.ones(2))\n"
)
OUT_OF_RANGE = "import torch\nspare = torch.ones(4).cuda()\ntorch.ones(2).cuda()[torch.tensor([5]).cuda()]\n"


@pytest.fixture(autouse=True)
def _with_real_builds(monkeypatch):
    monkeypatch.setenv("REPROBISECT_CACHE", str(TORCH_CACHE))


def verdicts(result):
    return {cell["mode"]: cell["verdict"] for cell in result["matrix"] if cell["device"] == "cuda"}


def test_every_cuda_cell_of_torch_itself_runs():
    cells = verdicts(triage(SOUND, *START, command="matrix", name="bug.py"))
    assert [cells[mode] for mode in ("eager", "script", "export", "compile")] == ["pass"] * 4


@installs
def test_tensorrt_builds_an_engine():
    assert verdicts(triage(SOUND, *BUILT, command="matrix", name="bug.py"))["tensorrt"] == "pass"


def test_cuda_eager_is_compared_with_the_cpu():
    result = triage(WRONG_ON_CUDA, *START, command="matrix", name="bug.py")
    assert (result["status"], verdicts(result)["eager"]) == ("reproduced", "fail")


def test_an_operator_that_differs_from_the_cpu_is_located():
    source = (
        "import torch\nlibrary = torch.library.Library('aten', 'IMPL')\nlibrary.impl('sin', torch.cos, 'CUDA')\n"
        "def f(x):\n    y = (x * 2).sin()\n    return y + 1\nx = torch.ones(3)\n"
        "torch.testing.assert_close(f(x.cuda()).cpu(), f(x))\n"
    )
    found = triage(source, *START, command="matrix", name="bug.py")["location"]
    assert (found["operator"], found["line"], found["reference"]) == ("aten.sin", 5, "the CPU")


def test_an_asynchronous_error_is_seen_and_minimized():
    result = triage(OUT_OF_RANGE, *START, "--skip", "matrix,bisect,newest", name="bug.py")
    assert "device-side assert" in result["failure"]["message"]
    assert "spare" not in result["program"]


@installs
def test_an_asynchronous_error_is_tried_on_another_cuda_build():
    result = triage(OUT_OF_RANGE, *BUILT, "--oldest", "2.15", command="bisect", name="bug.py")
    assert result["bisect"]["fixed"]["outcome"] == "none"
