"""Giving an assertion to a program that only shows its values."""

import ast
import re
from collections.abc import Callable

import libcst as cst
from msgspec import Struct

from reprobisect.model import Basis, Topic
from reprobisect.model.copying import replace
from reprobisect.rewrite import Edit, Parsed, Repro, checks, cuts, handlers, names
from reprobisect.rewrite.observe import Value
from reprobisect.rewrite.parsed import last_name, tight
from reprobisect.symptoms import rounding
from reprobisect.symptoms.record import Record
from reprobisect.symptoms.symptom import Evidence, Sighting
from reprobisect.symptoms.watching import FOR_SHOW

Assertion = Callable[[str], str]
"""From the source of a value to a statement about it."""
_WIDENS = re.compile(r"\.(?:float\(|double\(|to\((?:dtype=)?torch\.(?:float|float32|float64|double))\)$")


class _Held(Struct, frozen=True):
    """An expression's value, made available to the statements after its own."""

    text: str
    edits: tuple[Edit, ...] = ()


def _hold(
    program: Parsed, node: cst.BaseExpression, wish: str, *, used_at_once: bool, is_tensor: bool = False
) -> _Held:
    """A name of its own, unless evaluating it again is sure to give the same."""
    text, parent = program.text(node), program.parent(node)
    if used_at_once and isinstance(parent, cst.Assign) and isinstance(target := parent.targets[0].target, cst.Name):
        return _Held(target.value)
    does_work = any(last_name(call.func) not in FOR_SHOW for call in program.find(cst.Call, node))
    changes = (node for node in program.walk() if isinstance(node, cst.AssignTarget | cst.AugAssign))
    assigned = [program.text(change.target).partition("[")[0] for change in changes]
    if re.search(rf"\b{re.escape(text)}\.\w+_\(", program.source):  # Changed in place.
        assigned.append(text)
    if not does_work and (used_at_once or (isinstance(node, cst.Name) and assigned.count(text) == 1)):
        return _Held(text)
    name = names.unused_name(program.source, wish)
    # What is printed twice may be one tensor that changes in between.
    if is_tensor and not does_work and not used_at_once:
        text += ".clone()"
    return _Held(name, (program.before(program.statement(node), f"{name} = {text}"), program.replace(node, name)))


def _with_line(record: Record, edits: list[Edit], after: cst.CSTNode, line: str) -> Repro:
    """No `try` may swallow the check. Later checks go, since they may well assert that the bug is there."""
    above = Edit(record.parsed.after(after, line).start, len(record.parsed.source), "")
    number = record.parsed.edited([*edits, above]).count("\n") + 1 + line.count("\n")
    program = Parsed(record.parsed.edited([*edits, record.parsed.after(after, line)]))
    if any(program.lines(check)[0] > number for check in checks.all_checks(program)):
        program = Parsed(cuts.up_to(program, number))
    around = [attempt for attempt in handlers.attempts(program) if number in program.lines(attempt.body)]
    source = handlers.without(program, around if not any(record.caught().values()) else [])
    return record.repro.with_source(names.with_import(source, "torch") if "torch." in line else source)


def asserting(record: Record, node: cst.BaseExpression, assertion: Assertion) -> Repro:
    held = _hold(record.parsed, node, "got", used_at_once=True)
    return _with_line(record, [*held.edits], record.parsed.statement(node), assertion(tight(held.text)))


def agreement(record: Record, got: cst.BaseExpression, want: cst.BaseExpression, basis: Basis, check: str) -> Evidence:
    """That two values are the same, unless only rounding parts them."""
    parsed = record.parsed
    last = max((parsed.statement(got), parsed.statement(want)), key=parsed.span)
    values = [record.seen()[node].first for node in (got, want)]
    got, want = (_as_computed(parsed, node) for node in (got, want))
    first, second = (
        _hold(parsed, node, wish, used_at_once=parsed.statement(node) is last, is_tensor=value.kind == "tensor")
        for node, wish, value in zip((got, want), ("got", "want"), values, strict=True)
    )
    edits = [edit for held in sorted((first, second), key=lambda held: held.edits[-1:]) for edit in held.edits]

    def sighting(line: str) -> Sighting:
        return Sighting.added(record, basis, _with_line(record, edits, last, line), check)

    if not record.environment.torch or not all(map(_is_numeric, values)):
        yield sighting(f"assert {tight(first.text)} == {tight(second.text)}, {tight(first.text)}")
        return
    probing = _with_line(record, edits, last, f"_probe_({first.text}, {second.text})")
    notes = record.fork(probing.source, rounding.PROBE).notes
    closeness = rounding.judge_closeness(notes, want_is_reference=basis is Basis.CONTROL)
    if closeness is None:
        return  # What could not be measured is never taken for more than rounding.
    only_rounding = closeness.as_rounding(parsed.text(got), parsed.text(want))
    if closeness.is_real or only_rounding or values[0].dtype != values[1].dtype:
        found = sighting(checks.assert_close(first.text, second.text, closeness.options, record.environment.torch))
        is_excused = only_rounding and not record.claim.weight(Topic.EXACT)
        yield replace(found, rounding=only_rounding) if is_excused else replace(found, is_beyond_rounding=True)
    elif _signed_zeros(values[0]) != _signed_zeros(values[1]):
        yield sighting(f"assert str({first.text}) == str({second.text}), {tight(first.text)}")


def _as_computed(program: Parsed, node: cst.BaseExpression) -> cst.BaseExpression:
    """Without a last cast to a wider float, which would hide how coarsely the value was rounded."""
    if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) and _WIDENS.search(program.text(node)):
        return node.func.value
    return node


def _is_numeric(value: Value) -> bool:
    is_inexact = "." in (value.text or "").replace("torch.", "")
    return value.kind != "text" and (value.holds_tensors or value.numpy or is_inexact)


def _signed_zeros(value: Value) -> int:
    return len(re.findall(r"-0\.0*(?!\d)", value.shown))


def equality(record: Record, value: Value, wanted: str) -> Assertion:
    """`wanted` is a Python literal, a dtype, `inf` or `nan`."""
    is_float = "float" in value.dtype or "complex" in value.dtype or bool(re.search(r"\d\.|nan|inf", value.text or ""))
    if wanted in ("True", "False"):
        return lambda got: f'assert {"" if wanted == "True" else "not "}{got}, "it should be {wanted}"'
    if is_float and not wanted.startswith("torch."):
        # A report shows a few digits, so that is all that can be held against it.
        digits = max((len(part) for part in re.findall(r"\.(\d*)", wanted)), default=0)
        literal = re.sub(r"\b(inf|nan)\b", r'float("\1")', wanted)
        margin = "0" if "e-" in wanted else f"1e-{min(digits, 4) if digits > 1 else 4}"
        if not record.environment.torch:
            return lambda got: f"assert abs({got} - {literal}) <= {margin}, {got}"
        options = f"rtol=1e-3, atol={margin}{', equal_nan=True' if 'nan' in wanted else ''}"
        wide = "torch.complex128" if "j" in wanted + (value.text or "") else "torch.float64"
        return lambda got: (
            f"assert torch.allclose(torch.as_tensor({got}, dtype={wide}).cpu(), torch.tensor({literal}, dtype={wide}), "
            f"{options}), {got}"
        )
    convert = ".tolist()" if (value.kind == "tensor" or value.numpy) and wanted[0] in "[(" else ""
    if value.kind in ("tuple", "list") or convert:
        return lambda got: f"assert list({got}{convert}) == {list(ast.literal_eval(wanted))}, {got}"
    return lambda got: f"assert {got} == {wanted}, {got}"
