"""Passes over whole statements."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

import libcst as cst

from reprobisect.minimizer.engine import Change, Traced, batched
from reprobisect.minimizer.passes.expressions import first_items
from reprobisect.rewrite import Edit, names, observe
from reprobisect.rewrite.parsed import Statement, called, last_name, small

_SEED = re.compile(r"[\w.]*seed\w*\(")

_MENTION = re.compile(r"(?<![\w.])\w+")
_PRINTERS = ("print", "pprint", "print_tabular", "print_readable")
_TEST_CALL = re.compile(r"""(?:\w+\(\)\.)?test\w*\(|\w+\(['"]test\w*['"]\)\.debug\(""")


def _removable(program: Traced) -> Iterator[Statement]:
    """A seed stays: without it a candidate could fail by luck."""
    is_random = re.search(r"rand|nn\.|normal|uniform", re.sub(r"(?m)^.*(?:seed|import).*$", "", program.source))
    return (node for node in program.statements if not (is_random and _SEED.match(program.text(node))))


@batched(1 << 20)
def delete_output(program: Traced) -> Iterator[Change]:
    """Turn `print("label", f(x))` into `f(x)`."""
    for statement, call in _prints(program):
        work = [arg.value for arg in call.args if program.find(cst.Call, arg) and not arg.keyword and not arg.star]
        yield program.rewrite(statement, "\n".join(program.text(value) for value in work))


@batched(1 << 20)
def delete_prints(program: Traced) -> Iterator[Change]:
    """With the calls inside them."""
    return (program.rewrite(statement, "") for statement, _ in _prints(program))


def _prints(program: Traced) -> Iterator[tuple[Statement, cst.Call]]:
    for statement in program.statements:
        call = called(statement)
        if call and last_name(call.func) in _PRINTERS:
            yield statement, call


@batched(1 << 20)
def delete_idle_imports(program: Traced) -> Iterator[Change]:
    """Those that nothing reads, and those that repeat an earlier one at the top level."""
    read, earlier = names.read_in(program.source), set()
    for statement in program.statements:
        if not isinstance(small(statement), cst.Import | cst.ImportFrom):
            continue
        node = ast.parse(program.block_text([statement])).body[0]
        assert isinstance(node, ast.Import | ast.ImportFrom)
        origin, aliases = getattr(node, "module", None), node.names
        node.names = [a for a in aliases if (origin, ast.unparse(a)) not in earlier and names.bound(a) & {*read, "*"}]
        if program.parent(statement) is program.module:
            earlier |= {(origin, ast.unparse(alias)) for alias in aliases}
        if node.names != aliases:
            yield program.rewrite(statement, ast.unparse(node) if node.names else "")


@batched(1 << 20)
def delete_other_tests(program: Traced) -> Iterator[Change]:
    """Tests do not depend on each other, so those that pass can go even where nothing else may."""
    for statement in program.statements:
        if called(statement) and _TEST_CALL.match(program.text(statement)):
            yield program.rewrite(statement, "")


@batched(8)
def delete_statements(program: Traced) -> Iterator[Change]:
    """Outer ones first, and from the end, so that a use goes before its definition."""
    depth = {
        node: sum(isinstance(outer, cst.IndentedBlock) for outer in program.ancestors(node))
        for node in program.statements
    }
    mentions = Counter(_MENTION.findall(program.source))
    bindings = Counter(node.value for node in program.find(cst.Name) if _is_binding(program, node))
    for statement in sorted(_removable(program), key=depth.__getitem__):
        text = program.block_text([statement])
        own = Counter(_MENTION.findall(text))
        # Deleting the only definition of a name that is read cannot work, and would spoil its batch.
        defined = names.bound_in(text) - _only_updated(program, statement)
        if not any(mentions[name] > own[name] and bindings[name] <= 1 for name in defined):
            yield program.rewrite(statement, "")


def _only_updated(program: Traced, statement: cst.CSTNode) -> set[str]:
    """As by `x += 1`, which defines nothing."""
    updated = {program.text(node.target) for node in program.find(cst.AugAssign, statement)}
    if not updated:
        return set()
    return updated - {node.value for node in program.find(cst.Name, statement) if _is_binding(program, node)}


def _is_binding(program: Traced, node: cst.Name) -> bool:
    return not observe.is_read(program, node) and not isinstance(
        program.parent(node), cst.Attribute | cst.Arg | cst.AugAssign
    )


def unwrap_blocks(program: Traced) -> Iterator[Change]:
    """Turn a branch, a `with` or a `try` into its body, and a loop into one of its rounds."""
    for node in program.statements:
        if isinstance(node, cst.For):
            target, body = program.text(node.target), program.body_text(node.body)
            yield program.rewrite(node, body)
            for item in first_items(program, node.iter):
                yield program.rewrite(node, f"{target} = {item}\n{body}")
        elif isinstance(node, cst.Match):
            yield from (program.rewrite(node, program.body_text(case.body)) for case in node.cases)
        elif isinstance(node, cst.If | cst.While | cst.With | cst.Try):
            yield program.rewrite(node, program.body_text(node.body))
            if isinstance(orelse := getattr(node, "orelse", None), cst.Else):
                yield program.rewrite(node, program.body_text(orelse.body))


@batched(1 << 20)
def drop_unused_targets(program: Traced) -> Iterator[Change]:
    """Turn `y = f(x)` into `f(x)`."""
    read = names.read_in(program.source)
    for node in program.find(cst.Assign):
        written = names.bound_in(program.text(node))
        if written and written.isdisjoint(read):
            yield program.replace(node, program.text(node.value))


@batched(1 << 20)
def split_assignments(program: Traced) -> Iterator[Change]:
    """Turn `a, b = x, y` into two statements, which other passes can treat apart."""
    for statement in program.statements:
        node = small(statement)
        if not isinstance(node, cst.Assign) or not isinstance(node.value, cst.Tuple):
            continue
        targets = node.targets[0].target
        if isinstance(targets, cst.Tuple) and len(targets.elements) == len(node.value.elements):
            pairs = zip(targets.elements, node.value.elements, strict=True)
            yield program.rewrite(
                statement, "\n".join(f"{program.text(a.value)} = {program.text(b.value)}" for a, b in pairs)
            )


def drop_decorations(program: Traced) -> Iterator[Change]:
    """Decorators, annotations, and the messages of assertions."""
    yield [
        Edit(
            program.source.rindex(
                "->" if isinstance(program.parent(node), cst.FunctionDef) else ":", 0, program.span(node.annotation)[0]
            ),
            program.span(node.annotation)[1],
            "",
        )
        for node in program.find(cst.Annotation)
        if not isinstance(program.parent(node), cst.AnnAssign)
    ]
    for decorator in program.find(cst.Decorator):
        yield program.rewrite(decorator, "")
    for assertion in program.find(cst.Assert):
        if assertion.msg and not isinstance(assertion.msg, cst.SimpleString):
            yield program.replace(assertion, f"assert {program.text(assertion.test)}")
