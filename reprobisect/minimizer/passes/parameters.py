"""Passes that take a parameter from a function, and its argument from the calls."""

import ast
from collections.abc import Iterator
from functools import reduce

import libcst as cst

from reprobisect.minimizer.engine import Change, Traced, batched
from reprobisect.rewrite import Edit, modes, names, observe
from reprobisect.rewrite.parsed import argument_text, last_name, string, with_arguments, with_keywords

_FOR_EACH_PARAMETER = ("args", "kwargs", "dynamic_shapes", "example_inputs", "example_kwarg_inputs")


def drop_optional_parameters(program: Traced) -> Iterator[Change]:
    """One that a call need not give goes from the signature alone, and its default takes its place in the body."""
    for function in program.find(cst.FunctionDef):
        given = function.params
        stars = [parameter for parameter in (given.star_arg, given.star_kwarg) if isinstance(parameter, cst.Param)]
        for parameter in (*(p for p in (*given.params, *given.kwonly_params) if p.default), *stars):
            name = parameter.name.value
            reads = observe.reads_of(program, name, function.body)
            edits = [Edit(*program.span(given), _signature_without(program.text(given), name))]
            if parameter.default:
                yield [*edits, *(program.replace(read, program.text(parameter.default)) for read in reads)]
            elif not reads:
                yield edits


@batched(1 << 20)
def drop_unread_options(program: Traced) -> Iterator[Change]:
    """All of a function's unread optional parameters at once, and the keywords of those names from every call."""
    for function in program.find(cst.FunctionDef):
        given, read = function.params, {node.value for node in program.find(cst.Name, function.body)}
        unread = {p.name.value for p in (*given.params, *given.kwonly_params) if p.default} - read
        if unread:
            calls = (c for c in program.find(cst.Call) if any(a.keyword and a.keyword.value in unread for a in c.args))
            yield [
                Edit(*program.span(given), reduce(_signature_without, unread, program.text(given))),
                *(with_keywords(program, call, dict.fromkeys(unread)) for call in calls),
            ]


def _signature_without(parameters: str, name: str) -> str:
    function = ast.parse(f"def f({parameters}): pass").body[0]
    assert isinstance(function, ast.FunctionDef)
    given = function.args
    given.vararg, given.kwarg = (None if star and star.arg == name else star for star in (given.vararg, given.kwarg))
    for parameters_of_a_kind, defaults in ((given.args, given.defaults), (given.kwonlyargs, given.kw_defaults)):
        # Defaults line up with the last parameters.
        for back, parameter in enumerate(parameters_of_a_kind[::-1], start=1):
            if parameter.arg == name:
                del parameters_of_a_kind[-back], defaults[-back]
    return ast.unparse(given)


def drop_parameters(program: Traced) -> Iterator[Change]:
    """A parameter that is never read goes, with its argument in each call that may be one of this function."""
    for function in (node for node in program.walk() if isinstance(node, cst.FunctionDef | cst.Lambda)):
        parameters = [parameter for parameter in function.params.params if parameter.name.value != "self"]
        read = {node.value for node in program.find(cst.Name, function.body)}
        for index, parameter in enumerate(parameters):
            if parameter.name.value not in read:
                kept = ", ".join(
                    program.text(other).rstrip(", ") for other in function.params.params if other is not parameter
                )
                start, end = program.span(function.params.params[0])[0], program.span(function.params.params[-1])[1]
                comma = ", " if program.source[start:end].rstrip().endswith(",") and kept else ""
                for calls in _possible_calls(program, function, len(parameters)):
                    yield [
                        Edit(start, end, kept + comma),
                        *(_without(program, call, index, parameter.name.value) for call in calls),
                    ]


def _possible_calls(program: Traced, function: cst.FunctionDef | cst.Lambda, count: int) -> Iterator[list[cst.CSTNode]]:
    """Its direct calls; then those and the calls of whatever it was wrapped in, with the tuples of example inputs."""
    owner = program.enclosing(function, cst.ClassDef)
    name = function.name.value if isinstance(function, cst.FunctionDef) else "lambda"
    aliases = {owner.name.value if owner and name == "__init__" else name}
    direct: list[cst.CSTNode] = [call for call in program.find(cst.Call) if last_name(call.func) in aliases]
    for assignment in program.find(cst.Assign):
        if aliases & set(
            program.text(assignment.value).replace("(", " ").replace(")", " ").replace(",", " ").split()
        ) and "torch" in program.text(assignment.value):
            aliases |= names.bound_in(program.text(assignment))
    indirect: list[cst.CSTNode] = []
    for call in program.find(cst.Call):
        mentions = bool(aliases & {last_name(node) for node in program.walk(call.func)}) or function in program.walk(
            call.func
        )
        if mentions or (
            name == "forward" and len(call.args) == count and not program.dotted(call.func).startswith("torch")
        ):
            indirect.append(call)
        elif call.args and (last_name(call.args[0].value) in aliases or call.args[0].value is function):
            indirect += [arg.value for arg in call.args[1:2] if isinstance(arg.value, cst.Tuple | cst.List)]
    if examples := list(_examples(program)):
        yield [*(node for node in indirect if node not in examples), *examples]
    yield indirect
    yield direct


def _examples(program: Traced) -> Iterator[cst.CSTNode]:
    """What an export or a trace is given for each parameter: its inputs, and their `dynamic_shapes`."""
    assigned = {program.text(node.targets[0].target): node.value for node in program.find(cst.Assign)}
    for site in modes.find_sites(program):
        if site.call and site.form in ("exports", "traces"):
            for arg in site.call.args:
                if arg.keyword.value in _FOR_EACH_PARAMETER if arg.keyword else arg is not site.call.args[0]:
                    value = assigned.get(program.text(arg.value), arg.value)
                    if isinstance(value, cst.Tuple | cst.List | cst.Dict):
                        yield value


def _without(program: Traced, node: cst.CSTNode, index: int, keyword: str) -> Edit:
    if isinstance(node, cst.Dict):
        items = (item for item in node.elements if string(getattr(item, "key", None)) != keyword)
        return program.replace(node, f"{{{', '.join(program.text(item).rstrip(', ') for item in items)}}}")
    if isinstance(node, cst.Call):
        if any(arg.star == "*" for arg in node.args):
            index = len(node.args)
        kept = (arg for n, arg in enumerate(node.args) if (arg.keyword.value != keyword if arg.keyword else n != index))
        return with_arguments(program, node, (argument_text(program, arg) for arg in kept))
    assert isinstance(node, cst.Tuple | cst.List)
    return program.replace(
        node, f"({''.join(program.text(e.value) + ', ' for n, e in enumerate(node.elements) if n != index)})"
    )
