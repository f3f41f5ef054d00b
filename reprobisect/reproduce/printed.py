"""The expressions that a program prints, and how to hold on to their values for an assertion."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst

from reprobisect.rewrite import Edit, Parsed, modes, names
from reprobisect.rewrite.parsed import last_name

_FOR_SHOW = frozenset(["tolist", "item", "numpy", "cpu", "detach", "size", "flatten"])
_TEXT = (cst.SimpleString, cst.ConcatenatedString, cst.FormattedString, cst.GeneratorExp, cst.Integer, cst.Float)


def printed_expressions(program: Parsed) -> list[cst.BaseExpression]:
    """Without those in a subject, where a probe would change what is compiled."""
    subjects = _subject_names(program)
    found = []
    for call in program.find(cst.Call):
        function = program.enclosing(call, cst.FunctionDef)
        in_subject = function is not None and bool(subjects) and function.name.value in subjects
        if last_name(call.func) in ("print", "pprint") and not in_subject:
            found += [
                value for arg in call.args if not arg.keyword and not arg.star for value in _values(program, arg.value)
            ]
    return found


def _subject_names(program: Parsed) -> set[str]:
    found = set()
    for site in modes.find_sites(program):
        decorator = program.enclosing(site.name, cst.Decorator)
        owner = program.parent(decorator) if decorator else None
        found |= {"forward", owner.name.value} if isinstance(owner, cst.FunctionDef) else {"forward"}
        found |= {last_name(arg.value) for arg in site.call.args[:1]} if site.call else set()
    return found


def _values(program: Parsed, node: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
    if isinstance(node, cst.FormattedString | cst.ConcatenatedString):
        yield from (part.expression for part in program.find(cst.FormattedStringExpression, node))
    elif isinstance(node, cst.Call) and last_name(node.func) in ("format", "str", "repr"):
        yield from (arg.value for arg in node.args if not arg.star)
    elif not isinstance(node, _TEXT):
        yield node


def layers(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    """`out[0].tolist()`, `out[0]` and `out`: what is shown, down to the whole value."""
    if isinstance(node, cst.Subscript) or (isinstance(node, cst.Attribute) and node.attr.value in ("dtype", "shape")):
        return [node, *layers(node.value)]
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and node.func.attr.value in _FOR_SHOW:
        return [node, *layers(node.func.value)]
    return [node]


@dataclass(frozen=True)
class Held:
    """An expression's value, made available to the statements after its own."""

    text: str
    edits: tuple[Edit, ...] = ()


def hold(program: Parsed, node: cst.BaseExpression, wish: str, *, used_at_once: bool, is_tensor: bool = False) -> Held:
    """A name of its own, unless evaluating it again is sure to give the same."""
    text = program.text(node)
    does_work = any(last_name(call.func) not in _FOR_SHOW for call in program.find(cst.Call, node))
    changes = (node for node in program.walk() if isinstance(node, cst.AssignTarget | cst.AugAssign))
    assigned = [program.text(change.target).partition("[")[0] for change in changes]
    assigned += [text] * bool(re.search(rf"\b{re.escape(text)}\.\w+_\(", program.source))
    if not does_work and (used_at_once or (isinstance(node, cst.Name) and assigned.count(text) == 1)):
        return Held(text)
    name = names.unused_name(program.source, wish)
    # What is printed twice may be one tensor that changes in between.
    text += ".clone()" * (is_tensor and not does_work and not used_at_once)
    return Held(name, (program.before(program.statement(node), f"{name} = {text}"), program.replace(node, name)))
