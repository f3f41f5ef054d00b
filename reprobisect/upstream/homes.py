"""Which file of PyTorch's test suite a test probably belongs in."""

import re

from msgspec import Struct


class Home(Struct, frozen=True):
    file: str
    owner: str
    layer: str | None = None
    """The layer at fault, as the matrix names it."""
    uses: str = ""
    """A pattern that the program must hold."""


_DYNAMIC = r"dynamic=True|mark_dynamic|mark_unbacked"
# The first row that fits wins, so a narrow one stands above a wide one.
_HOMES = (
    Home("test/transforms or test/functional of torchaudio", "module: unknown", uses=r"\btorchaudio\b"),
    Home("test/test_transforms_v2.py or test/test_ops.py of torchvision", "module: vision", uses=r"\btorchvision\b"),
    Home("tests/py/dynamo of Torch-TensorRT", "module: unknown", "tensorrt"),
    Home("test/onnx/exporter/test_small_models_e2e.py", "module: onnx", "onnx"),
    Home("test/inductor/test_aot_inductor.py", "module: inductor", "aotinductor"),
    Home("test/inductor/test_torchinductor_dynamic_shapes.py", "module: inductor", "inductor", _DYNAMIC),
    Home("test/inductor/test_torchinductor.py", "module: inductor", "inductor"),
    Home("test/test_decomp.py", "module: decompositions", "decompositions"),
    Home("test/functorch/test_aotdispatch.py", "oncall: pt2", "aot_autograd"),
    Home("test/dynamo/test_subclasses.py", "module: dynamo", "dynamo", r"class \w+\((?:torch\.)?Tensor\)"),
    Home("test/dynamo/test_repros.py", "module: dynamo", "dynamo"),
    Home("test/export/test_unflatten.py", "oncall: export", "export", r"unflatten"),
    Home("test/export/test_export.py", "oncall: export", "export"),
    Home("test/jit/test_tracer.py", "oncall: jit", "script", r"jit\.trace"),
    Home("test/test_jit.py", "oncall: jit", "script"),
    Home("test/distributed/tensor/test_dtensor.py", "oncall: distributed", uses=r"distributed\._?tensor"),
    Home("test/distributed/test_c10d_gloo.py", "oncall: distributed", uses=r"init_process_group"),
    Home("test/test_fx.py", "module: fx", uses=r"\bfx\b"),
    Home("test/distributions/test_distributions.py", "module: distributions", uses=r"\bdistributions\b"),
    Home("test/optim/test_lrscheduler.py", "module: LrScheduler", uses=r"lr_scheduler"),
    Home("test/test_optim.py", "module: optimizer", uses=r"\boptim\b"),
    Home("test/test_dataloader.py", "module: dataloader", uses=r"DataLoader"),
    Home("test/test_serialization.py", "module: serialization", uses=r"torch\.(?:save|load)\b"),
    Home("test/test_sparse.py", "module: sparse", uses=r"sparse"),
    Home("test/test_nestedtensor.py", "module: nestedtensor", uses=r"\bnested\b"),
    Home("test/test_linalg.py", "module: linear algebra", uses=r"\blinalg\b"),
    Home("test/test_spectral_ops.py", "module: fft", uses=r"\b(?:fft|i?stft)\b"),
    Home("test/functorch/test_eager_transforms.py", "module: functorch", uses=r"torch\.(?:func|vmap)\b"),
    Home("test/test_transformers.py", "module: sdpa", uses=r"Transformer|MultiheadAttention|scaled_dot_product"),
    Home("test/test_nn.py", "module: nn", uses=r"\bnn\.(?!Module|Parameter)|\bF\."),
    Home("test/test_autograd.py", "module: autograd", uses=r"autograd|\.backward\("),
    Home("test/test_torch.py", "module: tests"),
)
# Where the matrix did not run, the mode in which the program is written stands for the layer.
_LAYER_OF_MODE = {"compile": "inductor"}
_LAYER_OF_BACKEND = {"eager": "dynamo", "aot_eager": "aot_autograd", "aot_eager_decomp_partition": "decompositions"}


def home_of(source: str, layer: str | None, mode: str | None) -> Home:
    backend = re.search(r"""backend\s*=\s*['"](\w+)""", source)
    layer = layer or _LAYER_OF_BACKEND.get(backend[1] if backend else "") or _LAYER_OF_MODE.get(mode or "", mode)
    return next(home for home in _HOMES if home.layer in (None, layer) and re.search(home.uses, source))
