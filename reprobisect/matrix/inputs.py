"""The tensors that a program starts from, and the same program with other ones."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import libcst as cst
from msgspec import Struct

from reprobisect.rewrite import Edit, Parsed, checks, modes, names
from reprobisect.rewrite.observe import Seen, Value
from reprobisect.rewrite.parsed import last_name

_SIZED_FACTORIES = frozenset("rand randn ones zeros empty full randint".split())
_FACTORIES = _SIZED_FACTORIES | frozenset("tensor as_tensor arange linspace eye randperm from_numpy".split())
_PREPARATIONS = frozenset(
    """
    to type float double half bfloat16 int long cuda cpu clone detach contiguous requires_grad_
    t T mT transpose permute movedim expand view reshape unsqueeze squeeze narrow as_strided
    """.split()
)


class Inputs(Struct, frozen=True, dict=True):
    program: Parsed
    seen: Mapping[cst.CSTNode, Seen]

    @cached_property
    def tensors(self) -> dict[cst.BaseExpression, Value]:
        """Each with the casts and views that follow it. What a check compares with, or a subject makes, is none."""
        found = {}
        for call in self._factories:
            node = self._prepared(call)
            if node in self.seen and self.seen[node].first.plain:
                found[node] = self.seen[node].first
        return found

    @cached_property
    def views(self) -> dict[cst.BaseExpression, Value]:
        """The inputs, and the slices and other views that the program takes of any tensor to hand them on."""
        steps = (node for node in self.program.walk() if isinstance(node, cst.Subscript | cst.Attribute))
        wholes = (self._prepared(step.value) for step in steps if self._prepared(step.value) is not step.value)
        handed_on = (node for node in wholes if isinstance(self.program.parent(node), cst.Arg | cst.Assign))
        usable = (node for node in handed_on if node in self.seen and self._is_preparation(node))
        return self.tensors | {node: self.seen[node].first for node in usable}

    @cached_property
    def modules(self) -> list[cst.BaseExpression]:
        calls = (call for call in self.program.find(cst.Call) if self._is_preparation(call) and call in self.seen)
        built = [call for call in calls if self.seen[call].first.kind == "module"]
        made = [call for call in built if last_name(call.func)[:1].isupper()]
        return [call for call in made if set(made).isdisjoint(self.program.ancestors(call))]

    def each(self, nodes: Iterable[cst.BaseExpression], template: str) -> str:
        """The template's `{}` is a node. One that required a gradient as a leaf does so again."""
        edits: list[Edit] = []
        for node in nodes:
            opening, _, closing = template.partition("{}")
            value = self.seen[node].first
            if value.requires_grad and value.leaf and "detach" not in template:
                closing += ".detach().requires_grad_()"
            edits += self.program.surround(node, opening, closing)
        return names.with_import(self.program.edited(edits), "torch")

    def with_first_size(self, size: int) -> str | None:
        """Wherever an input is made with the first input's first size, so that shapes that matched still do."""
        sizes = [list(self._sizes(call)) for call in self._factories if last_name(call.func) in _SIZED_FACTORIES]
        first = next((self.program.text(found[0]) for found in sizes if found), None)
        if first in (None, str(size)):
            return None
        same = (node for found in sizes for node in found if self.program.text(node) == first)
        return self.program.edited(self.program.replace(node, str(size)) for node in same)

    def _sizes(self, call: cst.Call) -> Iterator[cst.BaseExpression]:
        given = [arg.value for arg in call.args if not arg.keyword and not arg.star]
        shapes = [value for value in given if isinstance(value, cst.Tuple | cst.List)]
        if shapes:
            yield from (element.value for element in shapes[0].elements)
        elif last_name(call.func) not in ("full", "randint"):
            yield from given

    @cached_property
    def _factories(self) -> list[cst.Call]:
        calls = (call for call in self.program.find(cst.Call) if self.program.dotted(call.func).startswith("torch."))
        return [call for call in calls if last_name(call.func) in _FACTORIES and self._is_preparation(call)]

    def _is_preparation(self, node: cst.CSTNode) -> bool:
        program = self.program
        function = program.enclosing(node, cst.FunctionDef)
        in_subject = function is not None and (function.name.value in self._subjects or bool(function.decorators))
        is_checked = checks.checked(program.statement(node)) is not None
        return not (in_subject or is_checked or program.enclosing(node, cst.ClassDef))

    @cached_property
    def _subjects(self) -> set[str]:
        calls = (site.call for site in modes.find_sites(self.program) if site.call)
        return {name for call in calls for name in names.read_in(self.program.text(call))}

    def _prepared(self, node: cst.BaseExpression) -> cst.BaseExpression:
        outer = self.program.parent(node)
        if isinstance(outer, cst.Attribute) and outer.value is node and outer.attr.value in _PREPARATIONS:
            call = self.program.parent(outer)
            return self._prepared(call if isinstance(call, cst.Call) and call.func is outer else outer)
        return self._prepared(outer) if isinstance(outer, cst.Subscript) and outer.value is node else node
