"""What a file's place in PyTorch's repository says about it."""

import re

from reprobisect.model.grafting import Hindrance

HEADERS = (".h", ".hpp")
_DEVICES = "cuda|hip|cudnn|miopen|mps|metal|vulkan|xpu|kleidiai"
_GRAFTABLE = re.compile(r"(?:aten/src/ATen|c10|torch/csrc|torch/headeronly)/.*\.(?:cpp|h|hpp)")
_NOT_GRAFTABLE = (
    (r"^third_party/", Hindrance.SUBMODULE),
    (r"\.(?:yaml|in)$|^(?:torchgen|tools)/|^aten/src/ATen/templates/", Hindrance.GENERATES_CODE),
    (rf"\.(?:cu|cuh|mm|metal|hip)$|/(?:{_DEVICES})/", Hindrance.FOR_A_DEVICE),
)
_KERNEL = re.compile(r"aten/src/ATen/native/(?:cpu|quantized/cpu/kernels)/[^/]+\.cpp")


def hindrance(path: str) -> Hindrance | None:
    """None for a file that can be grafted."""
    known = next((why for pattern, why in _NOT_GRAFTABLE if re.search(pattern, path)), None)
    return known or (None if _GRAFTABLE.fullmatch(path) else Hindrance.OTHER_FILE)


def is_kernel(path: str) -> bool:
    """It is compiled once for each instruction set, and a `DispatchStub` picks one."""
    return _KERNEL.fullmatch(path) is not None


def is_header(path: str) -> bool:
    return path.endswith(HEADERS)


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def as_included(path: str) -> str:
    """Also its place in a wheel's `include` folder."""
    return path.removeprefix("aten/src/")
