"""Becomes the package `tensorrt` beside the real Torch-TensorRT's Python files, in a program's own process.

It stands for NVIDIA's library and for the device. All up to the building of an engine is Torch-TensorRT's own code:
reading the options, lowering, choosing converters and partitioning.
"""

import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import torch
from torch.utils._pytree import tree_map

__version__ = "11.0.0"
tensorrt = sys.modules[__name__]


class _Anything(type):
    """A class, so that it serves in annotations and in `isinstance`. Its attributes are more of the kind."""

    MAX_DIMS = 8

    def __getattr__(cls, name):
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(cls, name, _anything(name))
        return getattr(cls, name)


def _anything(name):
    return _Anything(name, (), {"__init__": lambda *_, **__: None, "__getattr__": lambda *_: MagicMock()})


def __getattr__(name):
    if name.startswith("_") or name == "tensorrt_rtx":
        raise AttributeError(name)
    return globals().setdefault(name, _anything(name))


for _name in ("psutil", "dllist"):
    sys.modules[_name] = MagicMock(__spec__=None)
torch._C._CudaDeviceProperties = SimpleNamespace
torch.cuda.current_device = lambda: 0
torch.cuda.mem_get_info = lambda *_: (2**34, 2**34)
torch.cuda.get_device_capability = lambda *_: (7, 5)
torch.cuda.get_device_properties = lambda *_: SimpleNamespace(major=7, minor=5, name="Tesla T4", total_memory=2**34)


def build_engines(change=lambda output: output):
    """From now on an engine is a module of the real class, which runs its part of the graph in PyTorch.

    Returns a list that gets the settings of each.
    """
    from torch_tensorrt import Device
    from torch_tensorrt.dynamo import _compiler
    from torch_tensorrt.dynamo.runtime import TorchTensorRTModule

    built = []

    def convert_module(part, inputs, settings, **_):
        built.append(settings)
        engine = object.__new__(TorchTensorRTModule)
        torch.nn.Module.__init__(engine)
        engine.forward = torch.no_grad()(lambda *tensors: tree_map(change, part(*tensors)))
        vars(engine).update(engine=MagicMock(), _engine=MagicMock())
        return engine

    _compiler.convert_module = convert_module
    Device.to = lambda *_: torch.device("cpu")
    return built
