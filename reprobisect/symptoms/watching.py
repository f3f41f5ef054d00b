"""The expressions that a program shows, and the marks that let a probe see them."""

import re
from collections.abc import Iterator
from functools import cached_property

import libcst as cst
from msgspec import Struct

from reprobisect.rewrite import Edit, Parsed, checks, comments, handlers, modes, names, observe
from reprobisect.rewrite.observe import Value
from reprobisect.rewrite.parsed import Statement, called, last_name, small

FOR_SHOW = frozenset(["tolist", "item", "numpy", "cpu", "detach", "size", "flatten"])
MAKES_INPUT = re.compile(r"(?:torch|numpy)\.(?:\w*[tT]ensor|array|rand\w*|ones|zeros|arange|full|linspace|eye|empty)")
_TEXT = (cst.SimpleString, cst.ConcatenatedString, cst.FormattedString, cst.GeneratorExp, cst.Integer, cst.Float)
_PRINTS = ("print", "pprint", "display")
_ABOUT_THE_MACHINE = re.compile(r"__version__|\b(?:torch\.version|sys|platform)\.|is_available\(")


class Watched(Struct, frozen=True, dict=True):
    program: Parsed

    @cached_property
    def printed(self) -> list[cst.BaseExpression]:
        calls = (call for call in self.program.find(cst.Call) if last_name(call.func) in _PRINTS)
        arguments = (arg.value for call in calls for arg in call.args if not arg.keyword and not arg.star)
        return [value for node in arguments for value in _values(self.program, node) if not self._in_subject(value)]

    @cached_property
    def shown(self) -> list[cst.BaseExpression]:
        """What is printed, what has a comment, and the last value of a program that prints nothing."""
        statements = [node for node in self.program.statements if self.remark(node)]
        statements += [] if self.printed else [node for node in self.program.statements if _value_of(node)][-1:]
        values = (value for node in statements if (value := _value_of(node)) and not self._in_subject(value))
        return sorted({*self.printed, *values}, key=self.program.span)

    @cached_property
    def nodes(self) -> list[cst.BaseExpression]:
        """With the whole values behind the shown parts, and both sides of each comparison."""
        pairs = (pair for node in self.shown if (pair := checks.comparison_in(self.program, node)))
        wanted = {layer for node in self.shown for layer in layers(node)}
        wanted |= {side for pair in pairs for side in (pair.got, pair.want)}
        return [node for node in self.program.find(cst.BaseExpression) if node in wanted]  # type: ignore[type-abstract]

    @cached_property
    def attempts(self) -> list[cst.Try]:
        return [attempt for attempt in handlers.attempts(self.program) if not self._in_subject(attempt)]

    @cached_property
    def marked(self) -> str:
        """Python evaluates the type in an `except` just when an error arrives, which is when the probe must look."""
        edits = observe.marks(self.program, self.nodes)
        for number, attempt in enumerate(self.attempts):
            first = attempt.handlers[0]
            if first.type:
                edits += self.program.surround(first.type, f" _handling_({number}, ", ")")
            else:
                end = self.program.span(first)[0] + len("except")
                edits.append(Edit(end, end, f" _handling_({number}, BaseException)"))
        return self.program.edited(edits)

    def remark(self, node: cst.CSTNode) -> str:
        """The comment on its statement."""
        return self._remarks.get(self.program.lines(self.program.statement(node))[-1], "") if self._remarks else ""

    def says_something(self, node: cst.BaseExpression, value: Value) -> bool:
        if node not in self.printed and (value.text == "None" or value.kind in ("module", "function", "object")):
            return False
        return not _ABOUT_THE_MACHINE.search(self.program.text(node))

    def is_input(self, node: cst.BaseExpression) -> bool:
        """A tensor that was just made, where the program goes on to compute with it."""
        program, value = self.program, node
        if isinstance(node, cst.Name):
            uses = [name for name in program.find(cst.Name) if name.value == node.value]
            assignment = program.enclosing(uses[0], cst.Assign)
            if assignment is None or uses.index(node) != 1 or not any(map(self._is_computed_with, uses[2:])):
                return False
            value = assignment.value
        elif node in self.printed or node is self.shown[-1]:
            return False
        return isinstance(value, cst.Call) and bool(MAKES_INPUT.fullmatch(program.dotted(value.func)))

    def _is_computed_with(self, name: cst.Name) -> bool:
        return not any(name in self.program.walk(node) and _only_looks(self.program, node) for node in self.printed)

    @cached_property
    def _remarks(self) -> dict[int, str]:
        return comments.remarks(self.program.source)

    def _in_subject(self, node: cst.CSTNode) -> bool:
        """There a probe would change what is compiled."""
        functions = (outer for outer in self.program.ancestors(node) if isinstance(outer, cst.FunctionDef))
        return any(function.name.value in self._subjects for function in functions)

    @cached_property
    def _subjects(self) -> set[str]:
        program, found = self.program, set()
        for site in modes.find_sites(program):
            decorator = program.enclosing(site.name, cst.Decorator)
            owner = program.parent(decorator) if decorator else None
            found |= {"forward", "backward", *([owner.name.value] if isinstance(owner, cst.FunctionDef) else [])}
            found |= {last_name(arg.value) for arg in site.call.args[:1]} if site.call else set()
        for function in reversed(program.find(cst.FunctionDef)):
            if function.name.value in found:
                found |= {last_name(call.func) for call in program.find(cst.Call, function)}
        return found


def _only_looks(program: Parsed, node: cst.BaseExpression) -> bool:
    return (
        all(last_name(call.func) in {*FOR_SHOW, "sum", "max", "min"} for call in program.find(cst.Call, node))
        and len(names.read_in(program.text(node))) == 1
        and not program.find(cst.BinaryOperation, node)
    )


def _value_of(statement: Statement) -> cst.BaseExpression | None:
    inner, call = small(statement), called(statement)
    if checks.checked(statement) or (call and last_name(call.func) in _PRINTS):
        return None
    has_value = isinstance(inner, cst.Expr | cst.Assign) and not isinstance(inner.value, (*_TEXT, cst.Yield))
    return inner.value if isinstance(inner, cst.Expr | cst.Assign) and has_value else None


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
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and node.func.attr.value in FOR_SHOW:
        return [node, *layers(node.func.value)]
    return [node]


def computed_from(program: Parsed, node: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
    """The expression, and the values of the assignments that lead to it."""
    yield node
    needed = names.read_in(program.text(node))
    for assignment in reversed(program.find(cst.Assign)):
        if names.bound_in(program.text(assignment)) & needed:
            needed = needed | names.read_in(program.text(assignment.value))
            yield assignment.value
