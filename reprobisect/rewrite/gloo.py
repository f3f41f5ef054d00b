"""What a distributed program needs, beyond any other, to move from accelerators to the CPU."""

import re
from collections.abc import Iterator

import libcst as cst

from reprobisect.rewrite import ranks
from reprobisect.rewrite.parsed import Edit, Parsed, argument, last_name, string, with_keywords

_BACKEND = re.compile(r"(?i)(?:\w+:gloo,\s*)?(?:\w+:)?([nx]ccl)(?:,\s*\w+:gloo)?")
_DEVICE_OF = {"nccl": "cuda", "xccl": "xpu"}
_ONLY_FOR_ACCELERATORS = ("device_id", "device_ids", "output_device", "pg_options")
_AN_INDEX = re.compile(r"(?i)(?:\w+\.)?(?:\w*rank|\w*(?:gpu|dev|device)_?(?:id|idx|index)|gpu)(?:\(\))?(?: % .*)?")


def _backend(program: Parsed, node: cst.CSTNode) -> str | None:
    if isinstance(node, cst.Attribute) and program.dotted(node).endswith(("Backend.NCCL", "Backend.XCCL")):
        return node.attr.value.lower()
    found = _BACKEND.fullmatch(string(node) or "")
    return found[1].lower() if found else None


def accelerator(program: Parsed) -> str | None:
    """The one that its backend needs, unless it falls back on gloo by itself."""
    backends = [name for node in program.walk() if (name := _backend(program, node))]
    has_a_choice = any(string(node) == "gloo" for node in program.find(cst.SimpleString))
    return _DEVICE_OF[backends[0]] if backends and not has_a_choice else None


def edits(program: Parsed) -> Iterator[Edit]:
    yield from (program.replace(node, '"gloo"') for node in program.walk() if _backend(program, node))
    if ranks.first_use_of_a_group(program) is None:
        return
    for call in program.find(cst.Call):
        name = program.dotted(call.func)
        yield from _without_devices(program, call)
        if name in ("torch.cuda.device_count", "torch.accelerator.device_count"):
            yield program.replace(call, str(ranks.implied_size(program) or max(2, ranks.highest_rank(program) + 1)))
        elif name == "torch.cuda.current_device":
            yield program.replace(call, '"cpu"')
        index = argument(call, 0 if last_name(call.func) == "to" or name == "torch.device" else None, "device")
        if index and (isinstance(index, cst.Integer) or _AN_INDEX.fullmatch(program.text(index))):
            yield program.replace(index, '"cpu"')


def _without_devices(program: Parsed, call: cst.Call) -> Iterator[Edit]:
    """Argument by argument, so that the others can be edited too."""
    for number, given in enumerate(call.args):
        if given.keyword and given.keyword.value in _ONLY_FOR_ACCELERATORS:
            if len(call.args) == 1:
                yield with_keywords(program, call, {given.keyword.value: None})
            elif number:
                yield Edit(program.span(call.args[number - 1].value)[1], program.span(given.value)[1], "")
            else:
                yield program.replace(given.value, "None")
