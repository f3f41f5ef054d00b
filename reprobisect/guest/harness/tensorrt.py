"""The Torch-TensorRT mode."""

from .basics import NotExercised, _Any
from .modes import _over_tensors
from .reference import _Reference


def _to_tensorrt(subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
    import torch

    try:
        import torch_tensorrt
    except Exception as error:  # Missing TensorRT libraries raise a plain Exception.
        raise NotExercised(f"Torch-TensorRT does not import: {error}") from None
    release = tuple(int(part) for part in torch_tensorrt.__version__.split(".")[:2])

    def convert(module: _Any, inputs: _Any) -> _Any:
        if not inputs:
            raise NotExercised("Torch-TensorRT needs a subject that takes a tensor")
        # By default a graph of fewer than five operators stays in PyTorch, and float32 is rounded to ten bits.
        options = {"inputs": list(inputs), "min_block_size": 1, "disable_tf32": True}
        options["truncate_double" if release >= (2, 3) else "truncate_long_and_double"] = True
        if release < (2, 0):
            return _require_engine(torch_tensorrt.compile(torch.jit.trace(module, inputs), ir="ts", **options))
        if release < (2, 3):
            options["output_format"] = "graph_module"
        # Its own tracer goes by the names of `forward`'s parameters, and cannot export `forward(*tensors)`.
        exported = torch.export.export(module, inputs)
        return _require_engine(torch_tensorrt.dynamo.compile(exported, pass_through_build_failures=True, **options))

    converted = _over_tensors(subject, args, kwargs, convert)

    def call(*args: _Any, **kwargs: _Any) -> _Any:
        result = converted(*args, **kwargs)
        if any(tensor.dtype == torch.float64 for tensor in _Reference.tensors(result)):
            raise NotExercised("TensorRT computes float64 as float32, so its result cannot be held to eager's")
        return result

    return call


def _require_engine(result: _Any = None) -> _Any:
    """Torch-TensorRT falls back to PyTorch in silence, and then a pass says nothing about it."""
    import gc

    engines = ("TorchTensorRTModule", "PythonTorchTensorRTModule", "TRTModule", "TRTModuleNext")
    parts = list(result.modules()) if hasattr(result, "modules") else gc.get_objects()
    # A script module, and the exported program that 2.2 returns, call their engines from the graph.
    is_in_graph = "execute_engine" in str(getattr(result, "graph", ""))
    if not is_in_graph and not any(type(part).__name__ in engines for part in parts):
        raise NotExercised("Torch-TensorRT built no engine")
    return result
