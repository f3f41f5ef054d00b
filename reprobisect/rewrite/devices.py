"""Moving a program between the CPU and an accelerator."""

import re
from collections.abc import Iterator

import libcst as cst

from reprobisect.rewrite import gloo, names
from reprobisect.rewrite.parsed import Edit, Parsed, argument, called, last_name, string

_ACCELERATOR = re.compile(r"(cuda|mps|xpu|hpu|npu|xla)(?::\d*)?")
_JOINED = (cst.FormattedString, cst.BinaryOperation, cst.Call)
_NUMBERED = re.compile(r"""f.cuda:\{[^{}]*\}.|.cuda:(?:%d. % [\w.]+|\{\}.\.format\([\w.]+\)|. \+ str\([\w.]+\))""")
_HOUSEKEEPING = re.compile(
    r"torch\.(?:cuda|mps|xpu|accelerator)\."
    r"(?:synchronize|empty_cache|set_device(?:_index|_idx)?|manual_seed(?:_all)?|init|reset_\w+)"
)
_ALWAYS_ON_CPU = re.compile(
    r"torch\.(?:from_numpy|frombuffer|(?:Float|Double|Half|BFloat16|Long|Int|Short|Byte|Char|Bool)?Tensor)"
)


def accelerator(program: Parsed) -> str | None:
    """The device other than the CPU that the program names."""
    for node in program.walk():
        text = node.value if isinstance(node, cst.FormattedStringText) and ":" in node.value else string(node)
        found = _ACCELERATOR.fullmatch(text or "")
        if found and not _is_only_mentioned(program, node):
            return found[1]
        if isinstance(node, cst.Call) and last_name(node.func) in ("cuda", "xpu"):
            return last_name(node.func)
        if isinstance(node, cst.Call) and re.match(r"torch\.cuda\.(?:amp|\w*Tensor)", program.dotted(node.func)):
            return "cuda"
    return gloo.accelerator(program)


def names_cpu(program: Parsed) -> bool:
    """In a variable such as `out_cpu`, or as a device other than the fallback of a machine without a GPU."""
    variables = (program.text(node.target) for node in program.find(cst.AssignTarget))
    return any(re.search(r"(?i)(?:^|_)cpu(?:_|$)", name) for name in variables) or any(
        string(node) == "cpu" and not any("is_available" in program.text(test) for test in _tests_above(program, node))
        for node in program.find(cst.SimpleString)
    )


def _tests_above(program: Parsed, node: cst.CSTNode) -> Iterator[cst.BaseExpression]:
    return (outer.test for outer in program.ancestors(node) if isinstance(outer, cst.If | cst.IfExp))


def _is_only_mentioned(program: Parsed, node: cst.CSTNode) -> bool:
    """A name that is printed, compared with another or offered as a choice puts nothing on that device."""
    call, given = program.enclosing(node, cst.Call), program.enclosing(node, cst.Arg)
    is_compared = isinstance(program.parent(node), cst.Comparison | cst.ComparisonTarget)
    is_a_choice = given is not None and given.keyword is not None and given.keyword.value == "choices"
    return is_compared or is_a_choice or (call is not None and last_name(call.func) == "print")


def to_cpu(program: Parsed) -> str:
    return program.edited([*_cpu_edits(program), *gloo.edits(program)])


def _cpu_edits(program: Parsed) -> Iterator[Edit]:
    for statement in program.statements:
        call = called(statement)
        is_housekeeping = call and _HOUSEKEEPING.fullmatch(program.dotted(call.func))
        if is_housekeeping or program.text(statement).startswith("assert torch.cuda.is_available()"):
            yield program.remove(statement)
    for branch in program.find(cst.If):  # A guard would skip the very code that was moved.
        calls = program.find(cst.Call, branch.test)
        yield from (program.replace(c, "True") for c in calls if program.dotted(c.func) == "torch.cuda.is_available")
    for node in program.walk():
        text = string(node)
        is_numbered = isinstance(node, _JOINED) and _NUMBERED.fullmatch(program.text(node))
        if is_numbered or (text and _ACCELERATOR.fullmatch(text)):
            yield program.replace(node, '"cpu"')
        elif isinstance(node, cst.Call):
            yield from _cpu_call(program, node)
        elif isinstance(node, cst.Attribute) and re.fullmatch(r"torch\.cuda\.\w+Tensor", program.dotted(node)):
            yield program.replace(node, f"torch.{last_name(node)}")


def _cpu_call(program: Parsed, call: cst.Call) -> Iterator[Edit]:
    name = program.dotted(call.func)
    if last_name(call.func) in ("cuda", "xpu") and isinstance(call.func, cst.Attribute):
        yield Edit(program.span(call.func.value)[1], program.span(call)[1] - len(call.rpar), "")
    elif name == "torch.cuda.amp.autocast":
        yield program.replace(call.func, "torch.cpu.amp.autocast")
    elif name == "torch.device" and len(call.args) == 2:
        yield program.replace(call, 'torch.device("cpu")')
    elif isinstance(index := argument(call, None, "device"), cst.Integer):
        yield program.replace(index, '"cpu"')


def to_device(program: Parsed, device: str) -> str:
    """A program written for the CPU, with all its tensors on another device."""
    edits: list[Edit] = []
    for node in program.walk():
        if string(node) == "cpu":
            edits.append(program.replace(node, f'"{device}"'))
        elif isinstance(node, cst.Call):
            name = program.dotted(node.func)
            if _ALWAYS_ON_CPU.fullmatch(name):  # These ignore the default device.
                edits += program.surround(node, "", f'.to("{device}")')
            elif name == "torch.Generator" and not node.args and device != "meta":
                edits.append(program.replace(node, f'torch.Generator("{device}")'))
            elif last_name(node.func) == "numpy" and isinstance(node.func, cst.Attribute):
                edits += program.surround(node.func.value, "", ".cpu()")
    default = f"""\
if hasattr(torch, "set_default_device"):
    torch.set_default_device("{device}")
else:
    torch.set_default_tensor_type("torch.{device}.FloatTensor")
"""
    return names.after_imports(names.with_import(program.edited(edits), "torch"), default)
