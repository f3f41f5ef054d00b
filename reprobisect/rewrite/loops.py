"""The loops of a program: those that go through cases, and those that repeat and so may leak."""

import ast
import re
from collections.abc import Iterator

import libcst as cst

from reprobisect.rewrite import names
from reprobisect.rewrite.parsed import Edit, Parsed, Statement, called, last_name, small

Loop = cst.For | cst.While
READS_MEMORY = re.compile(
    r"memory_info|memory_full_info|virtual_memory|getrusage|memory_allocated|memory_reserved|tracemalloc|get_objects"
    r"|/proc/.{0,30}stat"
)
_COMBINERS = ("items", "values", "keys", "zip", "enumerate", "product", "sorted", "reversed", "list", "dict")
_KEEPERS = ("append", "extend", "add", "insert", "appendleft", "put")
_MOST_ALIASES = 4


def is_over_cases(program: Parsed, loop: cst.For) -> bool:
    """Its items are written out, as dtypes and sizes are, and repeats and batches are not."""
    return _is_written_out(program, loop.iter, _MOST_ALIASES)


def _is_written_out(program: Parsed, node: cst.BaseExpression, aliases: int) -> bool:
    if isinstance(node, cst.Name) and aliases:
        values = [line.value for line in program.find(cst.Assign) if last_name(line.targets[0].target) == node.value]
        return len(values) == 1 and _is_written_out(program, values[0], aliases - 1)
    if isinstance(node, cst.Call) and last_name(node.func) in _COMBINERS:
        owner = [node.func.value] if isinstance(node.func, cst.Attribute) else []
        parts = [*owner, *(arg.value for arg in node.args)]
        return any(arg.keyword for arg in node.args) or any(_is_written_out(program, part, aliases) for part in parts)
    return isinstance(node, cst.List | cst.Tuple | cst.Dict) and bool(node.elements)


def repeating(program: Parsed) -> list[Loop]:
    """Those that may show a leak, the likeliest first. One beside which the program reads its memory is meant."""
    loops = [
        node
        for node in program.statements
        if isinstance(node, Loop)
        and not (isinstance(node, cst.For) and (node.asynchronous or is_over_cases(program, node)))
        and not program.enclosing(node, cst.ClassDef)
    ]
    readers = {node.name.value for node in program.find(cst.FunctionDef) if READS_MEMORY.search(program.text(node))}
    loops = [loop for loop in loops if not _is_part_of_a_reader(program, loop)]
    watched = [
        loop
        for loop in loops
        if READS_MEMORY.search(program.text(loop)) or readers & names.read_in(program.block_text([loop]))
    ]
    inside = [loop for loop in loops if set(program.ancestors(loop)).intersection(watched) and loop not in watched]
    working = [loop for loop in loops if loop is loops[-1] or not _only_fills(program, loop)]
    return sorted(
        [*watched, *inside] or working,
        key=lambda loop: (len(set(program.ancestors(loop)).intersection(loops)), -program.span(loop)[0]),
    )


def _is_part_of_a_reader(program: Parsed, loop: Loop) -> bool:
    """It goes through the lines of a status file, or through the collector's objects."""
    outer = program.enclosing(loop, cst.With)
    heads = [*(outer.items if outer else ()), loop.iter if isinstance(loop, cst.For) else loop.test]
    return any(READS_MEMORY.search(program.text(head)) for head in heads)


def _only_fills(program: Parsed, loop: Loop) -> bool:
    return len(loop.body.body) == 1 and any(_kept(program, loop))


def watching(program: Parsed, loop: Loop, keeps: bool = True) -> str:
    """The harness decides how often it turns. Without `keeps`, what it would store is only computed."""
    edits = [] if keeps else [program.rewrite(line, program.text(value)) for line, _, value in _kept(program, loop)]
    if isinstance(loop, cst.For):
        return program.edited([*edits, Edit(*program.span(loop.iter), f"_watched({program.text(loop.iter)})")])
    # A counter in the test only says when to stop. Anything else may do work, or guard the body.
    is_count = not program.find(cst.Call, loop.test) or "time" in program.text(loop.test)
    turns = "range(1000)" if is_count else f"iter(lambda: bool({program.text(loop.test)}), False)"
    return program.edited(
        [*edits, Edit(program.span(loop)[0], program.span(loop.test)[1], f"for _ in _watched({turns})")]
    )


def watching_whole(program: Parsed) -> str:
    tree = ast.parse(program.source)
    imports: list[ast.stmt] = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    loop = ast.parse("for _ in _watched(range(100)): pass").body[0]
    assert isinstance(loop, ast.For)
    loop.body = [node for node in tree.body if node not in imports] or loop.body
    return ast.unparse(ast.Module([*imports, loop], [])) + "\n"


def stores(program: Parsed, loop: Loop) -> list[str]:
    """The containers from outside the loop that it adds to."""
    return list(dict.fromkeys(name for _, name, _ in _kept(program, loop)))


def _kept(program: Parsed, loop: Loop) -> Iterator[tuple[Statement, str, cst.BaseExpression]]:
    inner = [node for node in program.statements if loop in program.ancestors(node)]
    renewed = {last_name(target.target) for target in program.find(cst.AssignTarget, loop)}
    empty = {
        last_name(line.targets[0].target)
        for line in program.find(cst.Assign)
        if re.fullmatch(r"\[\]|\{\}|[\w.]*(?:list|dict|set|deque|Queue|Dict)\(\w*\)", program.text(line.value))
    }
    for statement in inner:
        call, line = called(statement), small(statement)
        if call and call.args and isinstance(call.func, cst.Attribute) and last_name(call.func) in _KEEPERS:
            owner, value = call.func.value, call.args[-1].value
        elif isinstance(line, cst.Assign) and isinstance(line.targets[0].target, cst.Subscript):
            owner, value = line.targets[0].target.value, line.value
        elif isinstance(line, cst.AugAssign):
            owner, value = line.target, line.value
        else:
            continue
        name = last_name(owner.value if isinstance(owner, cst.Subscript) else owner)
        if name in empty - renewed:
            yield statement, name, value
