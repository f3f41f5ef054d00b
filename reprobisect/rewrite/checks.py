"""Recognizing the comparisons that programs make, and writing assertions."""

import re

import libcst as cst
from msgspec import Struct

from reprobisect.rewrite.parsed import Parsed, Statement, argument, called, last_name, small

_COMPARERS = re.compile(
    r"allclose|equal|isclose|assert_close|assert_allclose|assert_array_equal|assert_equal|assert(?:Almost)?Equal"
)
_REDUCERS = frozenset(
    """
    abs max amax mean sum norm item all any float detach cpu numpy absolute
    """.split()
)
_LIBRARIES = ("torch", "numpy", "self")


class Comparison(Struct, frozen=True):
    got: cst.BaseExpression
    want: cst.BaseExpression


def comparison_in(program: Parsed, node: cst.BaseExpression) -> Comparison | None:
    """`allclose(a, b)`, `a.equal(b)`, `(a == b).all()` or `(a - b).abs().max()`, and their like."""
    reduced = False
    while isinstance(node := behind(program, node), cst.Call):
        name = last_name(node.func)
        is_method = isinstance(node.func, cst.Attribute) and not program.dotted(node.func).startswith(_LIBRARIES)
        owner = [node.func.value] if is_method and isinstance(node.func, cst.Attribute) else []
        operands = [*owner, *filter(None, (argument(node, 0, "actual"), argument(node, 1, "expected")))]
        if _COMPARERS.fullmatch(name) and len(operands) >= 2:
            return Comparison(operands[0], operands[1])
        if name not in _REDUCERS or not operands:
            return None
        node, reduced = operands[0], reduced or name in ("abs", "absolute", "norm")
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.Subtract) and reduced:
        return Comparison(node.left, node.right)
    if isinstance(node, cst.Comparison) and len(node.comparisons) == 1:
        target = node.comparisons[0]
        if isinstance(target.operator, cst.Equal):
            return Comparison(node.left, target.comparator)
        if isinstance(target.operator, cst.LessThan | cst.LessThanEqual) and isinstance(node.left, cst.Call):
            return comparison_in(program, node.left)
    return None


def behind(program: Parsed, node: cst.BaseExpression) -> cst.BaseExpression:
    """What a variable stands for, if it is set once, by an earlier statement."""
    if not isinstance(node, cst.Name):
        return node
    assigned = [line for line in program.find(cst.Assign) if last_name(line.targets[0].target) == node.value]
    is_settled = len(assigned) == 1 and program.span(assigned[0])[1] <= program.span(node)[0]
    return assigned[0].value if is_settled else node


def checked(statement: Statement) -> cst.BaseExpression | None:
    """What an `assert`, or a call such as `assert_close`, tests."""
    if isinstance(inner := small(statement), cst.Assert):
        return inner.test
    call = called(statement)
    return call if call and last_name(call.func).startswith("assert") else None


def all_checks(program: Parsed) -> list[Statement]:
    return [node for node in program.statements if checked(node) or isinstance(small(node), cst.Raise)]


def unless_an_api_has_gone(error: str) -> str:
    """For an `except` that takes an error for the fix."""
    gone = f'isinstance({error}, (AttributeError, ImportError, NameError)) or "keyword argument" in str({error})'
    return f"if {gone}:\n    raise  # An API that has gone is no fix."


def has_assert_close(torch_version: str | None) -> bool:
    return tuple(map(int, re.findall(r"\d+", torch_version or "0")[:2])) >= (1, 10)


def assert_close(got: str, want: str, options: str, torch_version: str | None) -> str:
    if has_assert_close(torch_version):
        return f"torch.testing.assert_close({got}, {want}{options})"
    options = options.replace(", check_dtype=False", "")
    tolerance = "" if "atol" in options else ", atol=1e-5"
    return f"assert torch.allclose(torch.as_tensor({got}), torch.as_tensor({want}){options}{tolerance})"
