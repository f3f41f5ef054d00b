"""`scripts/test -m gpu` proves these on a machine with an NVIDIA GPU."""

import pytest

from reprobisect.environments import find_gpu
from tests.conftest import TORCH_CACHE, triage

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(find_gpu() is None, reason="needs an NVIDIA GPU")]

# The newest torch that has a Torch-TensorRT, from wherever has a build for this driver.
START = ["--torch", "2.15"]
SOUND = (
    "import torch\nlayer = torch.nn.Sequential(torch.nn.Linear(8, 8), "
    "torch.nn.ReLU()).eval()\nlayer(torch.ones(2, 8))\n"
)
WRONG_ON_CUDA = (
    "import torch\ndef f(x):\n    y = torch.ones(3).to(x.device)\n    return x * 2 + x.is_cuda\nf(torch.ones(2))\n"
)


@pytest.fixture(autouse=True)
def _with_real_builds(monkeypatch):
    monkeypatch.setenv("REPROBISECT_CACHE", str(TORCH_CACHE))


def verdicts(result):
    return {cell["mode"]: cell["verdict"] for cell in result["matrix"] if cell["device"] == "cuda"}


def test_every_cuda_cell_runs_and_tensorrt_builds_an_engine():
    result = triage(SOUND, *START, command="matrix", name="bug.py")
    assert verdicts(result) == dict.fromkeys(("eager", "script", "export", "compile", "tensorrt"), "pass")


def test_cuda_eager_is_compared_with_the_cpu():
    result = triage(WRONG_ON_CUDA, *START, command="matrix", name="bug.py")
    assert (result["status"], verdicts(result)["eager"]) == ("reproduced", "fail")


def test_an_asynchronous_error_is_seen_minimized_and_tried_on_another_cuda_build():
    code = "import torch\nspare = torch.ones(4).cuda()\ntorch.ones(2).cuda()[torch.tensor([5]).cuda()]\n"
    result = triage(code, *START, "--skip", "matrix", "--oldest", "2.15", name="bug.py")
    assert "device-side assert" in result["failure"]["message"]
    assert "spare" not in result["program"]
    assert result["bisect"]["fixed"]["outcome"] == "none"
