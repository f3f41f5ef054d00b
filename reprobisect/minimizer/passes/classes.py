"""Passes that take away a class which adds nothing to the bug."""

import ast
from collections.abc import Iterator

import libcst as cst

from reprobisect.minimizer.engine import Change, Traced
from reprobisect.minimizer.passes.inlining import bind, body_with, dissolve_classes
from reprobisect.rewrite import Edit, names, observe


def _classes(program: Traced) -> Iterator[tuple[cst.ClassDef, dict[str, cst.FunctionDef], list[cst.Call]]]:
    """Each with its methods and the calls that make it, if nothing else names it."""
    for owner in program.find(cst.ClassDef):
        reads = [read for read in observe.reads_of(program, owner.name.value) if owner not in program.ancestors(read)]
        calls = [call for read in reads if isinstance(call := program.parent(read), cst.Call) and call.func is read]
        if reads and len(calls) == len(reads):
            yield owner, {node.name.value: node for node in owner.body.body if isinstance(node, cst.FunctionDef)}, calls


def _set_up(program: Traced, start: cst.FunctionDef | None, call: cst.Call) -> list[ast.stmt] | None:
    """What `__init__` does for that call, besides calling its base's."""
    if start is None:
        return []
    arguments = bind(program, start, call)
    if arguments is None:
        return None
    return [step for step in body_with(program, start, arguments) if "super(" not in ast.unparse(step)]


def dissolve_wrappers(program: Traced) -> Iterator[Change]:
    """A module that only passes its input on to another becomes that one."""
    for owner, methods, calls in _classes(program):
        part = _part_passed_to(program, methods["forward"]) if "forward" in methods else None
        made = [_value_of(part, _set_up(program, methods.get("__init__"), call)) for call in calls] if part else [None]
        if all(made):
            yield [program.rewrite(owner, ""), *map(program.replace, calls, map(str, made))]


def _part_passed_to(program: Traced, forward: cst.FunctionDef) -> str | None:
    parameters = [parameter.name.value for parameter in forward.params.params[1:]]
    match ast.parse(program.body_text(forward.body)).body:
        case [ast.Return(ast.Call(ast.Attribute(ast.Name("self"), part), arguments, []))]:
            return part if list(map(ast.unparse, arguments)) == parameters else None
    return None


def _value_of(attribute: str, set_up: list[ast.stmt] | None) -> str | None:
    for step in set_up or ():
        if isinstance(step, ast.Assign) and ast.unparse(step.targets[0]) == f"self.{attribute}":
            return ast.unparse(step.value)
    return None


def turn_modules_into_functions(program: Traced) -> Iterator[Change]:
    """One that keeps nothing becomes its `forward`, however many instances it has."""
    for owner, methods, calls in _classes(program):
        forward = methods.get("forward")
        if forward is None or "self" in names.read_in(program.body_text(forward.body)):
            continue
        function = ast.parse(program.block_text([forward])).body[0]
        assert isinstance(function, ast.FunctionDef)
        function.name = names.unused_name(program.source, owner.name.value.lower())
        del function.args.args[:1]
        yield [program.rewrite(owner, ast.unparse(function)), *(program.replace(call, function.name) for call in calls)]


def take_tests_out_of_their_class(program: Traced) -> Iterator[Change]:
    """Its assertions go to a plain instance of its base, and so keep their meaning. The class can then be dissolved."""
    for owner, methods, _ in _classes(program):
        base = program.text(owner.bases[0].value) if owner.bases else ""
        edits: list[Edit] = [
            program.replace(node.value, f"{base}()")
            for node in program.find(cst.Attribute, owner)
            if program.text(node.value) == "self" and node.attr.value.startswith("assert")
            if node.attr.value not in methods
        ]
        if base and edits:
            yield from _dissolved(program, edits)


def _dissolved(program: Traced, edits: list[Edit]) -> Iterator[Change]:
    """In one change, since the first half alone makes the program longer."""
    edited = Traced(program.edited(edits), lambda program: {})
    for change in dissolve_classes(edited):
        yield Edit(0, len(program.source), edited.edited([change] if isinstance(change, Edit) else change))
