"""Making an explanation's change to the reporter's program."""

from collections.abc import Iterator, Mapping, Sequence

import libcst as cst
from msgspec import Struct, field

from reprobisect.rewrite import Edit, Parsed, checks, names, observe
from reprobisect.rewrite.parsed import Statement, apply, argument_text, last_name, small, tight
from reprobisect.symptoms.mechanisms import Sight

_NARROW_DTYPES = frozenset(f"torch.{name}" for name in ("float", "float32", "half", "float16", "bfloat16"))
_NARROWING_METHODS = ("float", "half", "bfloat16")


class Change(Struct, frozen=True):
    """Its texts are templates. Each part applies where the mechanism was seen."""

    setting: str | None = None
    """A line at the top."""
    calls: Mapping[str, str] = field(default_factory=dict)
    """By the names of functions or methods. {x} is the first tensor, and {arguments} are the others, as is {rest}
    with a comma before it. {everything} is all that stands in the brackets, and {call} the whole."""
    assignments: Mapping[str, str] = field(default_factory=dict)
    """By the operator, for `{x}[{index}] = {value}`."""
    before_each: str | None = None
    """A line before each of the outermost statements that lead there."""
    branch_inputs: str | None = None
    """For each variable {x} in a branch of `where` that is taken under {condition}."""
    inlined: int = 0
    """How many levels of variables in those branches first give way to their definitions."""
    compared: str | None = None
    """For each side {x} of the failing comparison."""
    check: str | None = None
    """In place of the failing comparison of {got} and {want}."""
    in_float64: bool = False

    @property
    def is_local(self) -> bool:
        """It touches nothing but the operators that were seen."""
        return not (self.setting or self.compared or self.check or self.in_float64)


def ends_at(program: Parsed, call: cst.Call, sight: Sight) -> bool:
    """Pythons before 3.11 tell only the line, and then any call may be the one."""
    if sight.end is None:
        return True
    line, column = sight.end
    *above, last = program.source.split("\n")[:line]
    end = sum(len(text) + 1 for text in above) + len(last.encode()[:column].decode(errors="ignore"))
    return 0 <= program.span(call)[1] - end <= len(call.rpar)  # A span includes the brackets round a node.


class Editor(Struct, frozen=True):
    program: Parsed
    sights: Sequence[Sight]
    check: Statement | None
    pair: checks.Comparison | None
    functions: Mapping[str, str]
    tolerance: str = ""

    def changed(self, change: Change) -> str | None:
        """None if it does not apply to this program."""
        edits = [*dict.fromkeys(self._edits(change)), *self._masks(change)]
        setting = "torch.set_default_dtype(torch.float64)" if change.in_float64 else change.setting
        if not (edits or setting):
            return None
        source = self.program.edited(edits)
        added = names.free_in(source) - names.free_in(self.program.source)
        top = [f"\n{self.functions[name]}\n" for name in sorted(added) if name in self.functions]
        source = names.with_import(source, "torch")
        source = names.after_imports(source, "\n".join(top)) if top else source
        return names.with_setting(source, setting) if setting else source

    def _edits(self, change: Change) -> Iterator[Edit]:
        program = self.program
        for sight in self.sights:
            yield from self._at(sight, change)
        if change.in_float64:
            yield from self._widened()
        if self.check is None or self.pair is None:
            return
        got, want = program.text(self.pair.got), program.text(self.pair.want)
        if change.compared:
            yield program.replace(self.pair.got, change.compared.format(x=got))
            yield program.replace(self.pair.want, change.compared.format(x=want))
        if change.check:
            yield program.rewrite(self.check, change.check.format(got=got, want=want, tolerance=self.tolerance))

    def _at(self, sight: Sight, change: Change) -> Iterator[Edit]:
        program = self.program
        statement = program.statement_at(sight.lines[-1])
        if statement is None:
            return
        for spellings, template in change.calls.items():
            for call in self._calls(statement, sight, spellings.split()):
                yield program.replace(call, template.format(**self._parts(call), dtype=sight.dtype))
        yield from self._assignment(statement, change.assignments)
        if change.before_each and (outermost := self._outermost(sight)):
            yield program.before(outermost, change.before_each)

    def _masks(self, change: Change) -> Iterator[Edit]:
        """They are insertions where they can be, so that a `where` may stand inside another."""
        statements = ((self.program.statement_at(sight.lines[-1]), sight) for sight in self.sights)
        calls = (call for node, sight in statements if node for call in self._calls(node, sight, ["where"]))
        for call in dict.fromkeys(calls) if change.branch_inputs else ():
            yield from self._branches(call, change)

    def _calls(self, statement: Statement, sight: Sight, spellings: Sequence[str]) -> list[cst.Call]:
        calls = (call for call in self.program.find(cst.Call, statement) if last_name(call.func) in spellings)
        return [call for call in calls if ends_at(self.program, call, sight)]

    def _receiver(self, call: cst.Call) -> cst.BaseExpression | None:
        is_of_torch = self.program.dotted(call.func).startswith("torch.")
        return call.func.value if isinstance(call.func, cst.Attribute) and not is_of_torch else None

    def _parts(self, call: cst.Call) -> dict[str, str]:
        program, receiver = self.program, self._receiver(call)
        written = [argument_text(program, arg) for arg in call.args]
        first, *others = [program.text(receiver), *written] if receiver else written or [""]
        return {
            "x": tight(first.removeprefix("input=")),
            "rest": "".join(f", {other}" for other in others),
            "arguments": ", ".join(others),
            "everything": ", ".join(written),
            "call": program.text(call),
        }

    def _assignment(self, statement: Statement, templates: Mapping[str, str]) -> Iterator[Edit]:
        program, inner = self.program, small(statement)
        if isinstance(inner, cst.Assign):
            target, operator = inner.targets[0].target, "="
        elif isinstance(inner, cst.AugAssign):
            target, operator = inner.target, program.module.code_for_node(inner.operator).strip()
        else:
            return
        if isinstance(target, cst.Subscript) and operator in templates:
            index = ", ".join(self._as_a_value(element.slice) for element in target.slice)
            parts = {"x": program.text(target.value), "index": f"({index},)", "value": program.text(inner.value)}
            yield program.rewrite(statement, templates[operator].format(**parts))

    def _as_a_value(self, index: cst.BaseSlice) -> str:
        if not isinstance(index, cst.Slice):
            return self.program.text(index)
        bounds = (self.program.text(bound) if bound else "None" for bound in (index.lower, index.upper, index.step))
        return f"slice({', '.join(bounds)})"

    def _outermost(self, sight: Sight) -> Statement | None:
        """Below a `main()`, which all the sights have in common, but never in compiled code."""
        stacks = [other.lines[: other.outside] for other in self.sights]
        depth = next((n for n, lines in enumerate(zip(*stacks, strict=False)) if len(set(lines)) > 1), None)
        return None if depth is None else self.program.statement_at(sight.lines[depth])

    def _branches(self, call: cst.Call, change: Change) -> Iterator[Edit]:
        operands = [arg.value for arg in call.args]
        if receiver := self._receiver(call):
            operands.insert(1, receiver)
        if len(operands) == 3:
            condition = self.program.text(operands[0])
            for branch, taken in zip(operands[1:], (condition, f"~{tight(condition)}"), strict=True):
                yield from self._masked(branch, taken, change, change.inlined)

    def _masked(self, node: cst.BaseExpression, condition: str, change: Change, depth: int) -> Iterator[Edit]:
        program = self.program
        opening, _, closing = str(change.branch_inputs).replace("{condition}", condition).rpartition("{x}")
        for variable in self._variables(node):
            definition = checks.behind(program, variable)
            if depth and definition is not variable and self._variables(definition):
                start, end = program.span(definition)
                inner = self._masked(definition, condition, change, depth - 1)
                moved = (Edit(edit.start - start, edit.end - start, edit.text) for edit in inner)
                yield Edit(*program.span(variable), tight(apply(program.source[start:end], moved)))
            else:
                yield from program.surround(variable, opening, closing)

    def _variables(self, within: cst.BaseExpression) -> list[cst.BaseExpression]:
        """Names, with the attributes and subscripts that follow them, and without the functions that are called."""
        program, found = self.program, []
        for name in program.find(cst.Name, within):
            node: cst.BaseExpression = name
            while node is not within and self._leads_on(node):
                node = program.parent(node)  # type: ignore[assignment]
            is_variable = observe.is_read(program, name) and name.value not in (*program.imported, "True", "False")
            if is_variable and not self._is_called(node):
                found.append(node)
        return found

    def _leads_on(self, node: cst.CSTNode) -> bool:
        outer = self.program.parent(node)
        return isinstance(outer, cst.Attribute | cst.Subscript) and outer.value is node and not self._is_called(outer)

    def _is_called(self, node: cst.CSTNode) -> bool:
        return getattr(self.program.parent(node), "func", None) is node

    def _widened(self) -> Iterator[Edit]:
        program = self.program
        for node in program.find(cst.Attribute):
            if program.dotted(node) in _NARROW_DTYPES:
                yield program.replace(node, "torch.float64")
            elif node.attr.value in _NARROWING_METHODS and self._is_called(node):
                yield Edit(*program.span(node.attr), "double")
