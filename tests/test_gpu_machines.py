"""What differs on a machine with a GPU, against stand-ins. test_gpu.py needs a real one."""

import os
import subprocess
from pathlib import Path

import pytest

from reprobisect.environments import find_gpu
from reprobisect.model import Containment
from reprobisect.model.copying import replace
from reprobisect.runner import Sandbox, best_containment, gpu_devices, warm_up
from tests.conftest import cli
from tests.support import nvidia
from tests.support.nvidia import GTX_1080, H100, RTX_5090, T4, V100
from tests.support.registry import Registry

OFFERED = ["cpu", "cu102", "cu117", "cu118", "cu126", "cu128", "cu130", "rocm7.2"]


@pytest.mark.parametrize(
    ("card", "variants"),
    [
        (GTX_1080, "cu126 cu118 cu117 cu102"),
        (V100, "cu126 cu118 cu117 cu102"),
        (T4, "cu130 cu128 cu126 cu118 cu117 cu102"),
        (H100, "cu130 cu128 cu126 cu118"),
        (RTX_5090, "cu130 cu128"),
    ],
)
def test_the_compute_capability_rules_variants_out(monkeypatch, card, variants):
    nvidia.plug_in(monkeypatch, card)
    assert find_gpu().variants(OFFERED) == variants.split()


def test_a_driver_too_old_to_tell_the_capability_still_has_its_gpu(monkeypatch):
    nvidia.plug_in(monkeypatch, T4, cuda="11.4", knows_capability=False)
    assert find_gpu().variants(OFFERED) == ["cu117", "cu118", "cu102"]


@pytest.mark.parametrize(
    ("visible", "card"),
    [
        (None, H100),
        ("0", GTX_1080),
        ("1,0", H100),
        ("GPU-1111", H100),
        ("", None),
        ("-1", None),
        ("2,0", None),
        ("NoDevFiles", None),
    ],
)
def test_cuda_visible_devices_chooses_the_card(monkeypatch, visible, card):
    nvidia.plug_in(monkeypatch, GTX_1080, H100)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    gpu = find_gpu()
    assert (gpu and (gpu.name, "{}.{}".format(*gpu.capability))) == card


def test_a_program_counts_the_cards_as_nvidia_smi_does(make_runner, plain_python, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    source = "from os import environ\nprint(environ['CUDA_VISIBLE_DEVICES'], environ['CUDA_DEVICE_ORDER'])"
    assert make_runner().run(source, plain_python).stdout == "1 PCI_BUS_ID\n"


def test_doctor_says_that_the_gpu_is_hidden(monkeypatch):
    nvidia.plug_in(monkeypatch, T4)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with Registry(monkeypatch):
        assert "none that CUDA_VISIBLE_DEVICES shows" in " ".join(cli("doctor").stdout.split())


@pytest.fixture
def devices(monkeypatch):
    """As after a boot: no CUDA program has run yet."""
    folder = Path("dev").absolute()
    folder.mkdir()
    for name in ("nvidia0", "nvidiactl"):
        (folder / name).touch()
    monkeypatch.setattr(gpu_devices, "DEVICES", folder)
    return folder


@pytest.mark.usefixtures("sandboxed")
def test_the_uvm_device_is_made_before_the_sandbox_starts(devices, make_runner, plain_python, monkeypatch):
    nvidia.put_on_path(monkeypatch, "nvidia-modprobe", f'[ "$*" = "-u -c=0" ] && touch {devices}/nvidia-uvm')
    outcome = make_runner(Sandbox(Containment.BUBBLEWRAP, gpu=True)).run(
        f"import os; print(*os.listdir('{devices}'))", plain_python
    )
    assert sorted(outcome.stdout.split()) == ["nvidia-uvm", "nvidia0", "nvidiactl"]
    assert gpu_devices.gpu_devices_problem() is None


def test_a_uvm_device_that_cannot_be_made_has_a_remedy_and_wsl_needs_none(devices, monkeypatch):
    nvidia.put_on_path(monkeypatch, "nvidia-modprobe", "exit 1")
    assert "run any CUDA program once" in gpu_devices.gpu_devices_problem()
    (devices / "dxg").touch()
    assert gpu_devices.gpu_devices_problem() is None


# As torch on a machine with a GPU: compiling starts CUDA, and so does asking for it, which 2.1 does in an import.
TORCH_WITH_A_GPU = {
    "__init__.py": """
import os
started_in = None
def start_cuda():
    global started_in
    if started_in not in (None, os.getpid()):
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")
    started_in = os.getpid()
def is_available():
    return os.environ.get("PYTORCH_NVML_BASED_CUDA_CHECK") == "1" or start_cuda()
class Anything:
    __getattr__ = __call__ = lambda self, *arguments, **options: self
default_generator = ones = Anything()
def compile(*arguments, **options):
    start_cuda()
    return Anything()
""",
    "testing.py": "def assert_close(*tensors): pass",
    "_dynamo.py": "",
    "_inductor/__init__.py": "",
    "_inductor/compile_fx.py": "import torch\ntorch.is_available()",
}


@pytest.mark.usefixtures("devices")
def test_a_fork_of_a_warm_worker_can_compile(make_runner, plain_python, tmp_path, monkeypatch):
    nvidia.put_on_path(monkeypatch, "nvidia-modprobe", "")
    for name, text in TORCH_WITH_A_GPU.items():
        (tmp_path / "site/torch" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site/torch" / name).write_text(text)
    source = (
        "import os, sys, torch\ntorch.compile(abs)\n"
        "print('torch._inductor.compile_fx' in sys.modules, 'PYTORCH_NVML_BASED_CUDA_CHECK' in os.environ)"
    )
    runner = make_runner(Sandbox(best_containment()[0], gpu=True))
    outcome = runner.run(source, replace(plain_python, overlay=tmp_path / "site"), warm_for=source)
    assert (outcome.failure, outcome.stdout) == (None, "True False\n")


@pytest.mark.torch
def test_on_real_torch_the_warm_up_loads_the_compilers_and_starts_nothing(torch_environment):
    steps = warm_up.warm_up_for("import torch\ntorch.compile(torch.export.export(f))", has_gpu=True)
    watched = (
        "import sys, torch\n"
        "torch.compile = torch.Tensor.backward = torch.cuda._lazy_init = None\n"
        f"{steps}\nprint('torch._inductor.compile_fx' in sys.modules, 'torch.export._trace' in sys.modules)"
    )
    variables = os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
    assert subprocess.check_output([torch_environment.executable, "-Bc", watched], env=variables) == b"True True\n"
