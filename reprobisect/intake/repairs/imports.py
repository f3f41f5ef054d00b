"""The imports that reporters leave out because everybody has them."""

import ast
import re

from reprobisect.model import Program
from reprobisect.rewrite import names

_MODULES = """
    torch torchaudio torchvision torch_tensorrt numpy scipy math os sys io re copy random time itertools functools
    collections contextlib tempfile warnings unittest pytest pickle operator typing dataclasses gc json traceback timeit
"""
_MEMBERS = {
    "torch": "nn optim Tensor autograd fx",
    "torch.nn": "Module Parameter Linear Conv1d Conv2d Sequential ReLU",
    "torch.autograd": "Variable Function gradcheck gradgradcheck",
    "torch.export": "export Dim",
    "torch.func": "vmap jacrev jacfwd functional_call",
    "torch.fx": "symbolic_trace",
    "torch.fx.experimental.proxy_tensor": "make_fx",
    "torch.testing": "assert_close make_tensor",
    "torch.utils.data": "DataLoader Dataset TensorDataset",
    "torch.nn.utils.rnn": "pack_padded_sequence pad_packed_sequence pad_sequence PackedSequence",
    "torch.nn.attention": "SDPBackend sdpa_kernel",
    "torch.nn.attention.flex_attention": "flex_attention create_block_mask",
    "torch.distributed.device_mesh": "DeviceMesh init_device_mesh",
    "torch.distributed.tensor": "DTensor Partial Replicate Shard distribute_module distribute_tensor",
    "torch.distributed.tensor.placement_types": "_StridedShard",
    "typing": "Any Callable Dict List NamedTuple Optional Sequence Tuple Union",
    "collections": "OrderedDict defaultdict namedtuple",
    "dataclasses": "dataclass",
    "functools": "partial",
    "copy": "deepcopy",
    "math": "inf nan",
    "pathlib": "Path",
    "unittest": "TestCase",
    "PIL": "Image",
}
USUAL_IMPORTS = (
    {name: f"import {name}" for name in _MODULES.split()}
    | {name: f"from {module} import {name}" for module, members in _MEMBERS.items() for name in members.split()}
    | {
        "np": "import numpy as np",
        "th": "import torch as th",
        "F": "import torch.nn.functional as F",
        "T": "import torchaudio.transforms as T",
        "transforms": "import torchaudio.transforms as transforms",
        "dist": "import torch.distributed as dist",
        "DDP": "from torch.nn.parallel import DistributedDataParallel as DDP",
        "mp": "import torch.multiprocessing as mp",
        "torchtrt": "import torch_tensorrt as torchtrt",
        "plt": "import matplotlib.pyplot as plt",
    }
)
_AUDIO_WORDS = re.compile(
    r"(?i)spec|mel|mfcc|lfcc|resampl|vad|mu_?law|amplitude|biquad|filt|vocoder|pitch|griffin|masking|fade|stretch"
    r"|deltas|loudness|convolve|rnnt|dither|fbanks"
)


def add_missing_imports(program: Program, mentions_audio: bool) -> Program:
    missing = [name for name in names.undefined(ast.parse(program.source)) if name in USUAL_IMPORTS]
    lines = sorted(
        (_import_for(name, program.source, mentions_audio) for name in missing), key=lambda line: (line[0] == "f", line)
    )
    if not lines:
        return program
    gap = "" if re.match(r"import|from", program.source) else "\n"
    source = names.prepend(program.source, "\n".join(lines) + gap + gap)
    return program.mended(source, f"added {', '.join(f'`{line}`' for line in lines)}")


def _import_for(name: str, source: str, mentions_audio: bool) -> str:
    """`F`, `T` and `transforms` mean different things to different people; what is taken from them tells."""
    if name not in ("F", "T", "transforms"):
        return USUAL_IMPORTS[name]
    is_audio = any(_AUDIO_WORDS.search(member) for member in re.findall(rf"\b{name}\.(\w+)", source))
    if name == "F":
        return "import torchaudio.functional as F" if is_audio else USUAL_IMPORTS[name]
    return USUAL_IMPORTS[name] if is_audio or mentions_audio else f"import torchvision.transforms as {name}"
