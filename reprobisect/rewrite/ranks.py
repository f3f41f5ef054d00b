"""What a program says about its ranks: whether it has any, who starts them, and how many there are."""

import ast
import math
import re
import sys
from collections.abc import Iterator

import libcst as cst

from reprobisect.rewrite import names
from reprobisect.rewrite.parsed import Edit, Parsed, argument, last_name, string

KNOWN_PACKAGES = frozenset({"torch", "numpy", *sys.stdlib_module_names})
"""These do nothing about ranks unless the program tells them to."""
MESHES = ("init_device_mesh", "DeviceMesh")
JOINS = ("init_process_group", "init_rpc", *MESHES)
_NEEDS_A_GROUP = re.compile(
    r"torch\.distributed\.(?:\w+\.)*(?:all_\w+|reduce\w*|broadcast\w*|gather\w*|scatter\w*|i?send\w*|i?recv\w*"
    r"|\w*barrier|batch_isend_irecv|get_rank|get_world_size|new_group|distribute_\w+|fully_shard)"
    r"|torch\.nn\.parallel\.(?:\w+\.)?DistributedDataParallel"
)
_STARTS_RANKS = ("spawn", "start_processes", "Process", "Pool", "ProcessPoolExecutor", "fork", "elastic_launch")
_FEIGNS_RANKS = ("FakeStore", "HashStore", "LocalTensorMode", "spawn_threads_and_init_comms", "MultiThreadedTestCase")
_SIZE = re.compile(r"(?i)(?:\w+_)?(?:world(?:_?size)?|ws|n(?:um)?_?(?:proc\w*|ranks|gpus)|nprocs)")
_MAKES_DTENSORS = re.compile(r"DTensor|distribute_(?:tensor|module)|parallelize_module|distributed\._?tensor")
_PEERS = ("src", "dst", "peer", "group_src", "group_dst")
_RENDEZVOUS = r"MASTER_ADDR|MASTER_PORT|(?:LOCAL_)?(?:RANK|WORLD_SIZE)"


def calls_of(program: Parsed, *functions: str) -> list[cst.Call]:
    return [call for call in program.find(cst.Call) if last_name(call.func) in functions]


def first_use_of_a_group(program: Parsed) -> cst.Call | None:
    calls = program.find(cst.Call)
    return next(
        (c for c in calls if last_name(c.func) in JOINS or _NEEDS_A_GROUP.fullmatch(program.dotted(c.func))), None
    )


def starts_its_ranks(program: Parsed) -> bool:
    starts_commands = "subprocess" in program.imported and not re.search(r"RANK['\"] (?:not )?in ", program.source)
    return starts_commands or bool(calls_of(program, *_STARTS_RANKS))


def feigns_its_ranks(program: Parsed) -> bool:
    """With a fake group or with threads, so that one process is all that it needs."""
    has_fake_backend = any(string(argument(call, 0, "backend")) == "fake" for call in calls_of(program, JOINS[0]))
    return has_fake_backend or any(name in program.names for name in _FEIGNS_RANKS)


def makes_dtensors(program: Parsed) -> bool:
    """With real data, which a fake group would not move."""
    return bool(_MAKES_DTENSORS.search(program.source)) and not feigns_its_ranks(program)


def sets_variables(source: str) -> bool:
    """Other than those by which ranks find each other, which nothing reads at import."""
    return bool(re.search(rf"""os\.environ(?!(?:\[|\.\w+\()['"](?:{_RENDEZVOUS})['"])""", source))


def end_of_shared_imports(source: str) -> int:
    """The last line of the opening imports that can be made once, before the ranks part. Others may read `RANK`."""
    end = 0
    for node in ast.parse(source).body:
        packages = {module.partition(".")[0] for module in names.modules(ast.unparse(node))}
        is_import = isinstance(node, ast.Import | ast.ImportFrom) and packages <= KNOWN_PACKAGES
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not (is_import or is_docstring):
            return end if node.lineno > end else 0
        end = node.end_lineno or end
    return end


def integer(program: Parsed, node: cst.CSTNode | None) -> cst.Integer | None:
    """The literal itself, or the one that is all that a name is ever given."""
    node = _value_of(program, node)
    return node if isinstance(node, cst.Integer) else None


def _value_of(program: Parsed, node: cst.CSTNode | None) -> cst.CSTNode | None:
    if not isinstance(node, cst.Name):
        return node
    targets = (program.parent(name) for name in program.names[node.value])
    given = [program.parent(target) for target in targets if isinstance(target, cst.AssignTarget)]
    return given[0].value if len(given) == 1 and isinstance(given[0], cst.Assign) else None


def mesh_shapes(program: Parsed) -> Iterator[list[cst.Integer]]:
    """Those that are written out."""
    for call in calls_of(program, *MESHES):
        given = _value_of(program, argument(call, 1, "mesh_shape", "mesh"))
        if given is None:
            continue
        counts = (c for c in program.find(cst.Call, given) if last_name(c.func) in ("arange", "range") and c.args)
        parts = [count.args[-1].value for count in counts][:1]
        if last_name(call.func) == "init_device_mesh" and isinstance(given, cst.Tuple | cst.List):
            parts = [element.value for element in given.elements]
        sizes = [size for part in parts if (size := integer(program, part))]
        if sizes and len(sizes) == len(parts):
            yield sizes


def stated_sizes(program: Parsed) -> Iterator[cst.Integer]:
    """The literals that are given to the number of ranks, or compared with it."""
    for number in program.find(cst.Integer):
        parent = program.parent(number)
        about: cst.CSTNode | None = None
        if isinstance(parent, cst.Assign):
            about = parent.targets[0].target
        elif isinstance(parent, cst.Arg):
            about = parent.keyword
        elif isinstance(parent, cst.Return) and (function := program.enclosing(parent, cst.FunctionDef)):
            about = function.name
        elif isinstance(parent, cst.ComparisonTarget) and _is_demanded(program, parent):
            about = getattr(program.parent(parent), "left", None)
        about = about.func if isinstance(about, cst.Call) else about
        if about and _SIZE.fullmatch(last_name(about)):
            yield number


def _is_demanded(program: Parsed, side: cst.ComparisonTarget) -> bool:
    if program.enclosing(side, cst.Assert):
        return isinstance(side.operator, cst.Equal | cst.GreaterThanEqual)
    return isinstance(side.operator, cst.NotEqual | cst.LessThan)


def implied_size(program: Parsed) -> int | None:
    """By its meshes, or by what it says of the number of ranks."""
    sizes = [math.prod(size.evaluated_value for size in shape) for shape in mesh_shapes(program)]
    for call in calls_of(program, "DeviceMesh"):
        listed = _value_of(program, argument(call, 1, "mesh"))
        if listed and not re.search(r"range|world", program.text(listed)):
            sizes += [rank.evaluated_value + 1 for rank in program.find(cst.Integer, listed)]
    return max(sizes or [number.evaluated_value for number in stated_sizes(program)], default=None)


def highest_rank(program: Parsed) -> int:
    """Of those that it sends to, or singles out."""
    ranks = [0]
    for node in program.walk():
        if isinstance(node, cst.Arg) and node.keyword and node.keyword.value in _PEERS:
            named: list[cst.CSTNode] = [node.value]
        elif isinstance(node, cst.Comparison) and re.search(r"(?i)rank\W*$", program.text(node.left)):
            named = [side.comparator for side in node.comparisons if isinstance(side.operator, cst.Equal)]
        elif isinstance(node, cst.Call) and last_name(node.func) == "new_group":
            named = [element.value for element in getattr(argument(node, 0, "ranks"), "elements", ())]
        else:
            continue
        ranks += [number.evaluated_value for number in named if isinstance(number, cst.Integer)]
    return max(ranks)


def resized(program: Parsed, old: int, new: int) -> Iterator[str]:
    """The program for another number of ranks. A mesh of several dimensions can shrink in more than one way."""
    spawns = calls_of(program, "spawn", "start_processes")
    handed = [integer(program, e.value) for call in spawns for e in program.find(cst.Element, call)]
    counted = [integer(program, argument(call, 2, "nprocs")) for call in spawns]
    shapes = [shape for shape in mesh_shapes(program) if math.prod(size.evaluated_value for size in shape) == old]
    literals = {*stated_sizes(program), *handed, *counted}
    edits = [program.replace(number, str(new)) for number in literals if number and number.evaluated_value == old]
    for dimension in range(max(map(len, shapes), default=1)):
        sizes = [shape[min(dimension, len(shape) - 1)] for shape in shapes]
        if all(size.evaluated_value * new % old == 0 for size in sizes):
            scaled: list[Edit] = [program.replace(size, str(size.evaluated_value * new // old)) for size in sizes]
            yield program.edited([*edits, *scaled])


def spawned_size(program: Parsed) -> int | None:
    """How many ranks a program starts by itself, if it says so."""
    counts = (integer(program, argument(call, 2, "nprocs")) for call in calls_of(program, "spawn", "start_processes"))
    return next((count.evaluated_value for count in counts if count), None) or implied_size(program)
