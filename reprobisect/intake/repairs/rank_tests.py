"""A test for PyTorch's distributed test classes becomes one that each rank of a launch can run by itself.

Those classes need packages that no wheel brings, skip without GPUs, and take many seconds to start.
"""

import re
from collections.abc import Iterator, Sequence

import libcst as cst

from reprobisect.model import Program
from reprobisect.rewrite import Edit, Parsed, names, ranks
from reprobisect.rewrite.parsed import argument_text, called, last_name

_BASES = re.compile(r"DTensor\w*TestBase|MultiProc\w+|FSDPTest\w*|ShardedTensorTestBase|Distributed\w*TestBase")
_DECORATORS = re.compile(r"@(?:with_comms|with_temp_dir|skip_if_\w+|skip_unless_\w+|requires_\w+|skipIf\w+)\b")
_OF_THE_CLASS = re.compile(r"self\.(?:device_type|world_size|rank|build_device_mesh)\b")
_MEMBERS = {
    "device_type": '"cpu"',
    "backend": '"gloo"',
    "world_size": "dist.get_world_size()",
    "rank": "dist.get_rank()",
    "build_device_mesh()": 'init_device_mesh("cpu", (dist.get_world_size(),))',
    "file_name": '"store"',
}
_WITHOUT_A_GROUP = {"world_size": 'int(os.environ["WORLD_SIZE"])', "rank": 'int(os.environ["RANK"])'}
_IMPORTS = {
    "dist": "import torch.distributed as dist",
    "init_device_mesh": "from torch.distributed.device_mesh import init_device_mesh",
    "os": "import os",
    "torch": "import torch",
    "unittest": "import unittest",
}
_SIZE_OF_THE_SUITE = 4
_COMPARES_TENSORS = re.compile(r"placements|_spec\b|mesh\b|type\(|str\(|['\"]")


def as_plain_test(program: Program) -> tuple[Program, int | None]:
    """With the number of ranks that the test would have had, if it is such a test."""
    parsed = Parsed(program.source)
    classes = [c for c in parsed.find(cst.ClassDef) if any(_BASES.fullmatch(last_name(b.value)) for b in c.bases)]
    pasted = [
        node
        for node in parsed.module.body
        if not isinstance(node, cst.ClassDef)
        and ("@with_comms" in parsed.block_text([node]) or _OF_THE_CLASS.search(parsed.text(node)))
    ]
    if not classes and not (pasted and re.search(r"DTensor|[mM]esh|dist\b|distribute", program.source)):
        return program, None
    owners: Sequence[cst.CSTNode] = classes or parsed.module.body
    joins_by_itself = bool(ranks.calls_of(parsed, "init_process_group"))
    members = _MEMBERS | _WITHOUT_A_GROUP if joins_by_itself else _MEMBERS
    source = parsed.edited(edit for owner in owners for edit in _without_the_suite(parsed, owner, members))
    source = _without_its_imports(_without_idle_selves(Parsed(_with_plain_checks(Parsed(source)))))
    if not joins_by_itself:
        source = names.after_imports(source, '\ndist.init_process_group("gloo")')
    for name in sorted(names.free_in(source) & _IMPORTS.keys(), reverse=True):
        source = names.prepend(source, _IMPORTS[name])
    size = ranks.implied_size(parsed) or _SIZE_OF_THE_SUITE
    return program.mended(source, "took it out of PyTorch's distributed test class"), size


def _without_the_suite(program: Parsed, owner: cst.CSTNode, members: dict[str, str]) -> Iterator[Edit]:
    own = {node.name.value for node in program.find(cst.FunctionDef, owner)} - {"world_size"}
    for node in program.walk(owner):
        if isinstance(node, cst.Arg) and node in getattr(owner, "bases", ()):
            yield program.replace(
                node.value, "unittest.TestCase" if _BASES.fullmatch(last_name(node.value)) else "object"
            )
        elif isinstance(node, cst.Decorator) and _DECORATORS.match(program.text(node)):
            yield program.rewrite(node, "")
        elif isinstance(node, cst.FunctionDef) and node.name.value in ("world_size", "tearDown"):
            yield program.remove(node)
        elif (call := called(node)) and last_name(call.func) in ("_spawn_processes", "_fork_processes"):
            yield program.remove(program.statement(node))
        elif isinstance(node, cst.Attribute | cst.Call) and program.text(node).startswith("self."):
            member = program.text(node).removeprefix("self.")
            if member in members and member.strip("()") not in own:
                yield program.replace(node, members[member])


def _with_plain_checks(program: Parsed) -> str:
    """PyTorch's `assertEqual` compares tensors, and unittest's does not."""
    edits = []
    for call in program.find(cst.Call):
        if program.text(call.func) == "self.assertEqual" and len(call.args) >= 2:
            got, want = (program.text(given.value) for given in call.args[:2])
            options = [
                argument_text(program, a) for a in call.args if a.keyword and a.keyword.value in ("atol", "rtol")
            ]
            if not _COMPARES_TENSORS.search(got + want):
                edits.append(program.replace(call, f"torch.testing.assert_close({', '.join([got, want, *options])})"))
    return program.edited(edits)


def _without_idle_selves(program: Parsed) -> str:
    """A method that was pasted without its class may now be a plain function."""
    functions = (node for node in program.module.body if isinstance(node, cst.FunctionDef))
    idle = (node for node in functions if "self" not in names.read_in(program.block_text([node])))
    return program.edited(
        program.replace(node.params.params[0], "") for node in idle if program.text(node.params) == "self"
    )


def _without_its_imports(source: str) -> str:
    """Of what comes from the suite, only a model or a helper that the test uses stays."""
    program, used = Parsed(source), names.read_in(source) - {"run_tests"}
    edits = []
    for node in program.find(cst.ImportFrom):
        module = program.text(node.module) if node.module else ""
        if module.startswith("torch.testing._internal") and not isinstance(node.names, cst.ImportStar):
            kept = [alias.evaluated_name for alias in node.names if alias.evaluated_name in used]
            edits.append(
                program.rewrite(program.statement(node), f"from {module} import {', '.join(kept)}" if kept else "")
            )
    return program.edited(edits)
