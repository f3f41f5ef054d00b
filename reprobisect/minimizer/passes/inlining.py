"""Passes that remove a name by putting what it stands for where it is used."""

import ast
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping

import libcst as cst

from reprobisect.minimizer.engine import Change, Traced, batched
from reprobisect.rewrite import Edit, names, observe
from reprobisect.rewrite.parsed import argument_text, last_name, small


def _shadowed(program: Traced, node: cst.Name, scope: cst.CSTNode | None) -> bool:
    for outer in program.ancestors(node):
        if outer is scope:
            break
        if isinstance(outer, cst.FunctionDef | cst.Lambda) and any(
            p.name.value == node.value for p in outer.params.params
        ):
            return True
    return False


@batched(4)
def inline_variables(program: Traced) -> Iterator[Change]:
    """Each use, up to the next assignment, becomes the value."""
    assignments = defaultdict(list)
    for statement in program.statements:
        if not isinstance(statement, cst.FunctionDef | cst.ClassDef):
            for name in names.bound_in(program.block_text([statement])):
                assignments[program.parent(statement), name].append(program.span(statement))
    for statement in program.statements:
        node = small(statement)
        if not isinstance(node, cst.Assign):
            continue
        target = node.targets[0].target
        if not isinstance(target, cst.Name):
            continue
        scope, end = program.enclosing(statement, cst.FunctionDef), program.span(statement)[1]
        spans = assignments[program.parent(statement), target.value]
        later = bisect_right(spans, (end, end))
        limit = spans[later][1] if later < len(spans) else len(program.source)
        reads = [
            read
            for read in observe.reads_of(program, target.value, scope)
            if not _shadowed(program, read, scope)
            and (end < program.span(read)[0] < limit or program.enclosing(read, cst.FunctionDef) is not scope)
        ]  # fmt: skip
        if reads:
            yield [program.rewrite(statement, ""), *(program.replace(read, program.text(node.value)) for read in reads)]


class _Substitute(ast.NodeTransformer):
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = values

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.parse(self._values[node.id], mode="eval").body if node.id in self._values else node


def bind(program: Traced, function: cst.FunctionDef, call: cst.Call) -> dict[str, str] | None:
    """The text of each parameter's argument."""
    parameters = [parameter for parameter in function.params.params if parameter.name.value != "self"]
    if (
        any(arg.star for arg in call.args)
        or isinstance(function.params.star_arg, cst.Param)
        or function.params.star_kwarg
    ):
        return None
    bound = {p.name.value: program.text(p.default) for p in (*parameters, *function.params.kwonly_params) if p.default}
    bound |= {
        p.name.value: program.text(arg.value) for p, arg in zip(parameters, call.args, strict=False) if not arg.keyword
    }
    return bound | {arg.keyword.value: program.text(arg.value) for arg in call.args if arg.keyword}


def body_with(program: Traced, function: cst.FunctionDef, arguments: Mapping[str, str]) -> list[ast.stmt]:
    """An argument stands in for its parameter where that is safe, and is assigned to it otherwise."""
    body = ast.parse(program.body_text(function.body))
    reads = [node.id for node in ast.walk(body) if isinstance(node, ast.Name)]
    direct = {
        name: value
        for name, value in arguments.items()
        if name not in names.bound(body) and ("(" not in value or reads.count(name) == 1)
    }
    assigned = "\n".join(
        f"{name} = {value}" for name, value in arguments.items() if name not in direct and name != value
    )
    return [*ast.parse(assigned).body, *_Substitute(direct).visit(body).body]


def inline_functions(program: Traced) -> Iterator[Change]:
    """Calls become the body; a function that is only passed on, and only returns, becomes a lambda."""
    for function in program.find(cst.FunctionDef):
        reads = observe.reads_of(program, function.name.value)
        if not reads or program.find(cst.Yield, function) or len(program.find(cst.Return, function)) > 1:
            continue
        parents = {read: program.parent(read) for read in reads}
        calls = [call for read, call in parents.items() if isinstance(call, cst.Call) and call.func is read]
        if len(calls) == len(reads):
            yield [edit for call in calls for edit in _inlined(program, function, call)]
        elif len(function.body.body) == 1 and not function.decorators and len(reads) == 1:
            parameters = ", ".join(parameter.name.value for parameter in function.params.params)
            yield program.replace(
                reads[0], f"lambda {parameters}: {program.body_text(function.body).strip().removeprefix('return ')}"
            )


def _inlined(program: Traced, function: cst.FunctionDef, call: cst.Call) -> list[Edit]:
    arguments = bind(program, function, call)
    if arguments is None:
        return []
    *steps, last = body_with(program, function, arguments)
    result = "None"
    if not isinstance(last, ast.Return):
        steps.append(last)
    elif last.value:
        result = ast.unparse(last.value)
    lines = "\n".join(map(ast.unparse, steps))
    for decorator in function.decorators:
        text = program.text(decorator.decorator)
        if not re.search(r"no_grad|inference_mode|autocast", text):
            return []
        lines, result = f"with {text}:\n    " + f"{lines}\nresult = {result}".strip().replace("\n", "\n    "), "result"
    return [program.before(program.statement(call), lines), program.replace(call, result)]


def dissolve_classes(program: Traced) -> Iterator[Change]:
    """A class with one instance becomes functions and variables: a module its `forward`, a test case its test."""
    for owner in program.module.body:
        if not isinstance(owner, cst.ClassDef):
            continue
        reads = [read for read in observe.reads_of(program, owner.name.value) if owner not in program.ancestors(read)]
        made = program.parent(reads[0]) if len(reads) == 1 else None
        if not isinstance(made, cst.Call):
            continue
        methods = {node.name.value: node for node in owner.body.body if isinstance(node, cst.FunctionDef)}
        start = methods.get("__init__") or methods.get("setUp")
        arguments = bind(program, start, made) if start else {}
        if arguments is None or made.func is not reads[0]:
            continue
        set_up = [ast.unparse(step) for step in body_with(program, start, arguments)] if start else []
        functions = [program.block_text([method]) for method in methods.values() if method is not start]
        edits = [
            program.rewrite(owner, _without_self("".join(functions))),
            program.before(
                program.statement(made), _without_self("\n".join(step for step in set_up if "super(" not in step))
            ),
        ]
        yield [*edits, *_instance_edits(program, made, methods)]


def _without_self(text: str) -> str:
    return re.sub(r"(def \w+\()self(?:, )?", r"\1", text).replace("self.", "").replace("@staticmethod\n", "")


def _instance_edits(program: Traced, made: cst.Call, methods: Mapping[str, cst.FunctionDef]) -> Iterator[Edit]:
    parent = program.parent(made)
    target = parent.targets[0].target if isinstance(parent, cst.Assign) else None
    uses: list[cst.BaseExpression] = [made]
    if isinstance(target, cst.Name):
        uses = [*observe.reads_of(program, target.value)]
        yield program.rewrite(program.statement(made), "")
    for use in uses:
        user = program.parent(use)
        if isinstance(user, cst.Attribute) and last_name(user) == "debug":
            yield program.replace(user, "".join(argument_text(program, arg) for arg in made.args).strip("'\""))
        elif isinstance(user, cst.Attribute):
            yield program.replace(user, last_name(user))
        elif "forward" in methods:
            yield program.replace(use, "forward")


def spell_out_imports(program: Traced) -> Iterator[Change]:
    """Turn `nn.Linear` into `torch.nn.Linear` where that saves its import."""
    for name, meaning in program.imported.items():
        root = meaning.partition(".")[0]
        if name != root:
            edits = [program.replace(read, meaning) for read in observe.reads_of(program, name)]
            yield edits if root in program.imported else [Edit(0, 0, f"import {root}\n"), *edits]
