"""What a triager would vary, one thing at a time."""

import re
from collections.abc import Iterator

import libcst as cst
from msgspec import Struct

from reprobisect.matrix.inputs import Inputs
from reprobisect.model import Mode
from reprobisect.model.conditions import STATIC_SHAPES, Aspect
from reprobisect.rewrite import Parsed, modes, names
from reprobisect.rewrite.parsed import argument, with_keywords

_SETTINGS = {
    "torch.set_num_threads(1)": "with more than one thread",
    "torch.backends.mkldnn.enabled = False": "with mkldnn",
}
_OF_INDUCTOR = {
    "torch._inductor.config.pattern_matcher = False": "with Inductor's pattern matcher",
    "torch._inductor.config.max_fusion_size = 1": "with Inductor's fusion",
    "torch._inductor.config.inplace_buffers = False": "where Inductor updates buffers in place",
    "torch._inductor.config.cpp.simdlen = 1": "in Inductor's vectorized code",
}
_CAPABILITY = "ATEN_CPU_CAPABILITY=default"
_OTHER_DTYPES = {
    "float32": ("float64",),
    "float64": ("float32",),
    "float16": ("float32", "bfloat16"),
    "bfloat16": ("float32", "float16"),
    "complex64": ("complex128",),
    "complex128": ("complex64",),
    "uint8": ("int64",),
    "int8": ("int64",),
    "int16": ("int64",),
    "int32": ("int64",),
    "int64": ("int32",),
}
_USUAL_DTYPES = ("float32", "int64")


class Variation(Struct, frozen=True):
    change: str
    aspect: Aspect
    original: str
    source: str
    needs_a_new_interpreter: bool = False


def of_settings(program: Parsed, is_in_inductor: bool) -> Iterator[Variation]:
    source = program.source
    if static := _static(program):
        yield Variation(STATIC_SHAPES, Aspect.SETTING, "with dynamic shapes", static)
    for setting, original in (_SETTINGS | _OF_INDUCTOR if is_in_inductor else _SETTINGS).items():
        yield Variation(setting, Aspect.SETTING, original, names.with_setting(_without_own(program, setting), setting))
    name, _, value = _CAPABILITY.partition("=")
    plain = names.prepend(source, f"import os\nos.environ[{name!r}] = {value!r}")
    yield Variation(_CAPABILITY, Aspect.SETTING, "with the CPU's vector instructions", plain, True)


def _without_own(program: Parsed, setting: str) -> str:
    """The program's own line for the same setting would undo ours."""
    name = re.split(r"\(| =", setting)[0].rpartition(".")[2]
    own = (node for node in program.statements if re.match(rf"[\w.]*\b{name}(?:\(| *=)", program.text(node)))
    return program.edited(program.remove(node) for node in own if "." in program.text(node).partition(name)[0])


def _static(program: Parsed) -> str | None:
    edits = []
    for site in modes.find_sites(program):
        if site.mode != Mode.COMPILE:
            continue
        if site.call is None and isinstance(program.parent(site.name), cst.Decorator):
            edits += program.surround(site.name, "", "(dynamic=False)")
        elif site.call and getattr(argument(site.call, None, "dynamic"), "value", None) != "False":
            edits.append(with_keywords(program, site.call, {"dynamic": "False"}))
    return program.edited(edits) if edits else None


def of_inputs(inputs: Inputs) -> Iterator[Variation]:
    if inputs.tensors:
        yield from _dtypes(inputs)
        yield from _gradients(inputs)
    yield from _layouts(inputs)


def of_sizes(inputs: Inputs) -> Iterator[Variation]:
    for size in (0, 1):
        if source := inputs.with_first_size(size):
            yield Variation(f"a first size of {size}", Aspect.SIZE, "at other sizes", source)


def _dtypes(inputs: Inputs) -> Iterator[Variation]:
    """An unusual dtype is the likeliest to matter."""
    dtypes = {node: value.dtype.removeprefix("torch.") for node, value in inputs.tensors.items()}
    known = [dtype for dtype in _OTHER_DTYPES if dtype in dtypes.values()]
    for own in sorted(known, key=lambda dtype: dtype in _USUAL_DTYPES)[:1]:
        nodes = [node for node, dtype in dtypes.items() if dtype == own]
        weights = inputs.modules if "float" in own else []
        for other in _OTHER_DTYPES[own]:
            source = inputs.each([*nodes, *weights], f"{{}}.to(torch.{other})")
            yield Variation(f"{other} inputs", Aspect.DTYPE, f"in {own}", source)


def _layouts(inputs: Inputs) -> Iterator[Variation]:
    if strided := [node for node, value in inputs.views.items() if value.strides]:
        source = inputs.each(strided, "{}.contiguous()")
        yield Variation("contiguous inputs", Aspect.LAYOUT, "with an input that is not contiguous", source)
    elif dense := [node for node, value in inputs.tensors.items() if value.shape and value.shape[-1] > 1]:
        source = inputs.each(dense, "{}.repeat_interleave(2, -1)[..., ::2]")
        yield Variation("inputs that are not contiguous", Aspect.LAYOUT, "with contiguous inputs", source)


def _gradients(inputs: Inputs) -> Iterator[Variation]:
    floats = {node: value for node, value in inputs.tensors.items() if "float" in value.dtype}
    if tracked := [node for node, value in floats.items() if value.requires_grad]:
        source = inputs.each(tracked, "{}.detach()")
        yield Variation("requires_grad=False", Aspect.GRADIENTS, "with `requires_grad`", source)
    elif floats:
        source = inputs.each(floats, "{}.requires_grad_()")
        yield Variation("requires_grad=True", Aspect.GRADIENTS, "without `requires_grad`", source)
