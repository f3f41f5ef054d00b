"""Passes that use the shapes, dtypes and values recorded in a run."""

import re
from collections import defaultdict
from collections.abc import Iterator

import libcst as cst

from reprobisect.minimizer.engine import Change, Traced, batched
from reprobisect.minimizer.passes.expressions import linked
from reprobisect.rewrite import Edit
from reprobisect.rewrite.observe import Value
from reprobisect.rewrite.parsed import argument_text, last_name, with_arguments

_FACTORIES = ("ones", "zeros", "randn", "rand", "empty")
_SMALL_SIZE = 4


def _steady(program: Traced, kinds: tuple[str, ...]) -> Iterator[tuple[cst.BaseExpression, Value]]:
    """Expressions that had one form each time that we looked, outer ones first."""
    for node in program.walk():
        seen = program.seen.get(node)
        if seen and seen.first.kind in kinds and isinstance(node, cst.BaseExpression):
            forms = {(value.shape, value.dtype) if value.kind == "tensor" else value.text for value in seen.values}
            if len(forms) == 1:
                yield node, seen.first


@batched(1 << 20)
def fold_constants(program: Traced) -> Iterator[Change]:
    """Turn `cfg.width // 2` into `8`, which frees the configuration and whatever carried it."""
    covered = 0
    for node, value in _steady(program, ("number", "constant", "text", "tuple", "list")):
        start, end = program.span(node)
        is_outcome = isinstance(node, cst.Comparison) or any(
            last_name(call.func) not in ("len", "size", "int", "sqrt") for call in program.find(cst.Call, node)
        )
        if (
            value.text
            and len(value.text) < 40
            and not value.nan
            and start >= covered
            and not is_outcome
            and not isinstance(node, cst.Name)
        ):
            covered = end
            yield program.replace(node, value.text)


def _fresh(value: Value, factory: str) -> str:
    dims = range(len(value.shape))
    strides = value.strides or ()
    order = sorted(dims, key=lambda dim: -strides[dim]) if len(strides) == len(dims) else list(dims)
    content = value.text if factory == "tensor" else ", ".join(str(value.shape[dim]) for dim in order) or "()"
    is_inferred = factory == "tensor" and value.dtype in ("torch.int64", "torch.bool") and 0 not in value.shape
    options = "" if value.dtype == "torch.float32" or is_inferred else f", dtype={value.dtype}"
    if value.device != "cpu":
        options += f', device="{value.device}"'
    if value.requires_grad:
        options += ", requires_grad=True"
    permuted = (
        f".permute({', '.join(str(order.index(dim)) for dim in dims)})"
        if order != list(dims) and factory != "tensor"
        else ""
    )
    return f"torch.{factory}({content}{options}){permuted}"


def stand_ins(program: Traced, value: Value) -> list[str]:
    is_real = "float" in value.dtype or "complex" in value.dtype
    factories = ["ones", "randn" if is_real and "seed" in program.source else "zeros"]
    if value.text:
        factories.append("tensor")
    return [_fresh(value, factory) for factory in factories]


def replace_with_fresh_tensors(program: Traced) -> Iterator[Change]:
    """A tensor of the same shape, dtype, strides and `requires_grad`, so that everything upstream can go."""
    rewrites = []
    for node, value in _steady(program, ("tensor",)):
        is_factory = isinstance(node, cst.Call) and last_name(node.func) in _FACTORIES
        if (
            value.plain
            and not value.nan
            and not is_factory
            and not isinstance(node, cst.Name)
            and not isinstance(program.parent(node), cst.Expr)
        ):
            rewrites += [(node, program.replace(node, code)) for code in stand_ins(program, value)]
    # The latest first: they have the most behind them.
    return linked(program, sorted(rewrites, key=lambda rewrite: -program.seen[rewrite[0]].order))


def simplify_values(program: Traced) -> Iterator[Change]:
    """Ones in place of random numbers, and no dtype but the default."""
    rewrites: list[tuple[cst.CSTNode, Edit]] = []
    for call in program.find(cst.Call):
        if program.dotted(call.func) in ("torch.randn", "torch.rand", "torch.empty"):
            rewrites.append((call.func, program.replace(call.func, "torch.ones")))
    yield from linked(program, rewrites)
    yield [Edit(*found.span(), "") for found in re.finditer(r", dtype=torch\.\w+", program.source)]


def drop_dimensions(program: Traced) -> Iterator[Change]:
    """One size goes from every shape that has it, as does the first dimension of each."""
    by_size: dict[str, list[Edit]] = defaultdict(list)
    for call in program.find(cst.Call):
        sizes = [arg for arg in call.args if isinstance(arg.value, cst.Integer) and not arg.keyword]
        if last_name(call.func) in (*_FACTORIES, "view", "reshape", "expand") and len(sizes) > 1:
            for key, dropped in ({program.text(arg.value): arg for arg in sizes} | {"first": sizes[0]}).items():
                by_size[key].append(
                    with_arguments(program, call, (argument_text(program, a) for a in call.args if a is not dropped))
                )
    yield from (edits for edits in by_size.values() if len(edits) > 1)


def shrink_sizes(program: Traced) -> Iterator[Change]:
    """Equal numbers shrink together, since sizes must agree in several places; multiples do so in proportion."""
    numbers: dict[int, list[cst.Integer]] = defaultdict(list)
    for node in program.find(cst.Integer):
        if node.evaluated_value > _SMALL_SIZE and "seed" not in program.text(program.statement(node)):
            numbers[node.evaluated_value].append(node)
    yield [program.replace(node, "2") for nodes in numbers.values() for node in nodes]
    for number in sorted(numbers, reverse=True):
        multiples = [other for other in numbers if other % number == 0]
        # Closing in on an exact threshold costs many runs, and tells the reader little.
        for smaller in dict.fromkeys((2, _SMALL_SIZE, *([number // 2] if number >= 16 else []))):
            yield [program.replace(node, str(smaller)) for node in numbers[number]]
            if len(multiples) > 1:
                yield [
                    program.replace(node, str(other // number * smaller))
                    for other in multiples
                    for node in numbers[other]
                ]
