"""The Torch-TensorRT mode."""

from .basics import NotExercised, _Any
from .modes import _over_tensors


def _to_tensorrt(subject: _Any, args: _Any, kwargs: _Any, own: _Any) -> _Any:
    import torch

    try:
        import torch_tensorrt
    except Exception as error:  # Missing TensorRT libraries raise a plain Exception.
        raise NotExercised(f"Torch-TensorRT does not import: {error}") from None
    release = tuple(int(part) for part in torch_tensorrt.__version__.split(".")[:2])

    def convert(module: _Any, inputs: _Any) -> _Any:
        if release < (2, 0):
            module, options = torch.jit.trace(module, inputs), {"ir": "ts", "truncate_long_and_double": True}
        else:
            truncate = "truncate_double" if release >= (2, 4) else "truncate_long_and_double"
            options = {"ir": "dynamo", "pass_through_build_failures": True, truncate: True}
        # By default a graph of fewer than five operators silently stays in PyTorch.
        return _require_engine(torch_tensorrt.compile(module, inputs=list(inputs), min_block_size=1, **options))

    return _over_tensors(subject, args, kwargs, convert)


def _require_engine(result: _Any = None) -> _Any:
    """Torch-TensorRT falls back to PyTorch in silence, and then a pass says nothing about it."""
    import gc

    parts = list(result.modules()) if hasattr(result, "modules") else gc.get_objects()
    has_engine = any(type(part).__name__ in ("TorchTensorRTModule", "PythonTorchTensorRTModule") for part in parts)
    if not has_engine and "tensorrt::execute_engine" not in str(getattr(result, "graph", "")):
        raise NotExercised("Torch-TensorRT built no engine")
    return result
