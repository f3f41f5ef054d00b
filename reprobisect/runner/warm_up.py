"""What a warm worker does before its first fork. It is our own code: none of a report's runs in the worker."""

import re
from functools import lru_cache

_LIBRARIES = ("numpy", "torch", "torchaudio", "torchvision", "transformers", "timm", "scipy", "pytest")
# Autograd starts a thread for each device at its first pass, and then refuses to work in a fork. Once a compiler has
# made fake tensors, a CUDA build counts a device that is not there. So the first pass comes before that.
_COMPILE = """
import torch
torch.ones((), requires_grad=True).backward()
torch.compile(lambda x: (x.sin() + 1).sum(), backend={backend!r})(torch.ones(4, 4, requires_grad=True)).backward()
torch._dynamo.reset()
torch._dynamo.utils.counters.clear()
"""
_EXPORT = """
import torch
torch.export.export(torch.nn.Linear(2, 2), (torch.ones(2, 2),), strict=True)
torch._dynamo.reset()
"""
# With a GPU, any compilation starts CUDA and any backward pass starts threads, and a fork can then do neither.
# Some imports ask whether there is a GPU, which starts CUDA too, unless torch is told to ask NVML.
_ONLY_IMPORTS = """
import os
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
try:
    {imports}
finally:
    del os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"]
"""
# A fork would wait for ever for the threads that build kernels. Torch 2.0 does not read the variable that limits them.
_NO_THREADS = "import torch._inductor.config\ntorch._inductor.config.compile_threads = 1"
INDUCTOR = _NO_THREADS + _COMPILE.format(backend="inductor")
# Strings are matched too, so that a `#` in one starts no comment. They stay, since a program may run them.
_REMARK = re.compile(
    r"""(?m)#.*|(?:\A|(?<=[^(,=\n]\n))\s*[rR]?(\"\"\"|''')(?s:(?:(?!\1).)*)\1[ \t]*$"""
    r"""|(?P<string>(\"\"\"|''')(?s:.*?)\3|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
)


@lru_cache(maxsize=16)
def _code(source: str) -> str:
    """Without comments and docstrings."""
    return _REMARK.sub(lambda found: found["string"] or "", source)


def compiles(source: str) -> bool:
    words = r"(?<!re)\.compile\b|import .*\bcompile\b|_dynamo|_inductor|\bexport\b|tensorrt|cpp_ext"
    return bool(re.search(words, _code(source)))


def uses_cuda(source: str) -> bool:
    return bool(re.search(r"""\.cuda\b|['"]cuda|torch\.accelerator|tensorrt""", _code(source)))


def has_ranks(source: str) -> bool:
    return bool(re.search(r"""torch\.distributed|import .*\bdistributed\b|['"]RANK['"]""", _code(source)))


def uses_inductor(source: str) -> bool:
    source = _code(source)
    calls = len(re.findall(r"(?<!re)\.compile\b", source))
    return "inductor" in source or calls > len(re.findall(r"backend\s*=\s*['\"](?:aot_)?eager", source))


def warm_up_for(source: str, has_gpu: bool = False) -> str:
    """Loads what the program will: most of a small run is spent on imports that torch makes on first use."""
    source = _code(source)
    steps = [f"import {name}" for name in _LIBRARIES if re.search(rf"(?m)^\s*(?:import|from) .*\b{name}\b", source)]
    if has_gpu:
        return _ONLY_IMPORTS.format(imports="\n    ".join(["pass", *steps, *_torch_imports(source)]))
    if "torch" in source:
        steps.append("import torch.testing\ntorch.testing.assert_close(torch.ones(1), torch.ones(1))")
        if re.search(r"\bexport\b", source):
            steps.append(_EXPORT)
        elif uses_inductor(source):
            steps.append(INDUCTOR)
        elif compiles(source):
            steps.append(_COMPILE.format(backend="aot_eager"))
        steps += [f"try:\n    import {module}\nexcept Exception:\n    pass" for module in _late_imports(source)]
    return "\n".join(["pass", *steps])


def _late_imports(source: str) -> list[str]:
    """Otherwise every fork would make them. An optimizer, like a DTensor's first operator, imports the compiler."""
    if has_ranks(source):
        named = re.findall(r"(?m)^\s*(?:import|from) (torch\.distributed(?:\.[A-Za-z_]\w*)+)", source)
        return ["torch._dynamo", "torch.distributed.tensor", *sorted(set(named))]
    return ["torch._dynamo"] if re.search(r"\boptim\b", source) else []


def _torch_imports(source: str) -> list[str]:
    """The oldest modules first, since the warm-up ends at one that a release lacks."""
    is_needed = {
        "torch.testing": True,
        "torch._dynamo": compiles(source),
        "torch._inductor.compile_fx": uses_inductor(source),
        "torch.export._trace": re.search(r"\bexport\b", source),
    }
    return [f"import {module}" for module, needed in is_needed.items() if needed and "torch" in source]
