"""Passes inside statements."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import libcst as cst

from reprobisect.minimizer.engine import Change, Traced
from reprobisect.rewrite import Edit, observe
from reprobisect.rewrite.parsed import argument_text, last_name, with_arguments


def linked(program: Traced, rewrites: Iterable[tuple[cst.CSTNode, Edit]]) -> Iterator[Change]:
    """The same rewrite of equal nodes together, then each alone: a check often spells its inputs twice."""
    groups: dict[tuple[str, str], list[Edit]] = defaultdict(list)
    for node, edit in rewrites:
        groups[program.text(node), edit.text.strip("()") if edit.text else ""].append(edit)
    for edits in groups.values():
        yield edits
        yield from edits if len(edits) > 1 else ()


def hoist_operands(program: Traced) -> Iterator[Change]:
    """Turn `a + b` into `a` or `b`, and bypass a call: `layer(x)` and `x.relu()` become `x`."""
    return linked(
        program,
        (
            (node, program.replace(node, program.text(part)))
            for node in program.walk()
            for part in _operands(program, node)
        ),
    )


def _operands(program: Traced, node: cst.CSTNode) -> list[cst.BaseExpression]:
    if isinstance(node, cst.BinaryOperation | cst.BooleanOperation):
        return [node.left, node.right]
    if isinstance(node, cst.UnaryOperation):
        return [node.expression]
    if isinstance(node, cst.NamedExpr):
        return [node.value]
    if isinstance(node, cst.IfExp):
        return [node.body, node.orelse]
    if isinstance(node, cst.Comparison):
        return [node.left]
    if isinstance(node, cst.Subscript) and observe.is_read(program, node):
        return [node.value]
    if isinstance(node, cst.Attribute) and isinstance(program.parent(node), cst.Expr):
        return [node.value]
    if isinstance(node, cst.Tuple | cst.List) and observe.is_read(program, node):
        return [element.value for element in node.elements[:3] if not _is_literal(element.value)]
    if isinstance(node, cst.Call):
        is_method = (
            isinstance(node.func, cst.Attribute) and program.text(node.func).partition(".")[0] not in program.imported
        )
        is_chained = isinstance(node.func, cst.Attribute) and not program.dotted(node.func)
        owner = [node.func.value] if (is_method or is_chained) and isinstance(node.func, cst.Attribute) else []
        owner += [node.func] if isinstance(node.func, cst.Call) else []
        return [*owner, *(arg.value for arg in node.args if not arg.keyword and not _is_literal(arg.value))]
    return []


def _is_literal(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.BaseNumber | cst.BaseString) or (
        isinstance(node, cst.Name) and node.value in ("True", "False", "None")
    )


def drop_arguments(program: Traced) -> Iterator[Change]:
    """A keyword goes from every call at once, then from each call; then any other argument."""
    by_keyword: dict[str, list[Edit]] = defaultdict(list)
    rewrites: list[tuple[cst.CSTNode, Edit]] = []
    for call in program.find(cst.Call):
        if sum(bool(arg.keyword) for arg in call.args) > 2:
            rewrites.append(
                (call, with_arguments(program, call, (argument_text(program, a) for a in call.args if not a.keyword)))
            )
        for arg in reversed(call.args):
            edit = with_arguments(
                program, call, (argument_text(program, other) for other in call.args if other is not arg)
            )
            # The backend was chosen for its speed, and it tells the reader the layer.
            if (
                len(call.args) > 1 or arg.keyword or last_name(call.func)[:1].isupper()
            ) and "eager" not in program.text(arg):
                rewrites.append((call, edit))
                by_keyword[argument_text(program, arg)] += [edit] if arg.keyword else []
        for arg in call.args:
            if arg.keyword and arg is next(other for other in call.args if other.keyword):
                rewrites.append(
                    (
                        call,
                        with_arguments(
                            program,
                            call,
                            (program.text(a.value) if a is arg else argument_text(program, a) for a in call.args),
                        ),
                    )
                )
    yield from (edits for edits in by_keyword.values() if len(edits) > 1)
    yield from linked(program, rewrites)


def drop_elements(program: Traced) -> Iterator[Change]:
    """Halves of a long list, tuple, dictionary or index; single elements; one position from all of one length."""
    rewrites: list[tuple[cst.CSTNode, Edit]] = []
    by_position: dict[tuple[int, int], list[Edit]] = defaultdict(list)
    for node in program.walk():
        if isinstance(node, cst.List | cst.Tuple | cst.Dict):
            items = [program.text(item).rstrip(", ") for item in node.elements]
            frame = {cst.List: "[{}]", cst.Tuple: "({},)", cst.Dict: "{{{}}}"}[type(node)]
        elif isinstance(node, cst.Subscript):
            items, frame = (
                [program.text(item).rstrip(", ") for item in node.slice],
                program.text(node.value).replace("{", "{{").replace("}", "}}") + "[{}]",
            )
        else:
            continue
        half = len(items) // 2
        halves = [items[:half], items[half:]] if len(items) > 3 else []
        # One element broadcasts, where two of three fit nothing.
        alone = [[item] for item in items] if isinstance(node, cst.List) and 2 < len(items) <= 8 else []
        for kept in (*alone, *halves):
            rewrites.append((node, Edit(*program.span(node), frame.format(", ".join(kept)))))
        for index in range(len(items)) if 1 < len(items) <= 8 else ():
            edit = Edit(*program.span(node), frame.format(", ".join(items[:index] + items[index + 1 :])))
            rewrites.append((node, edit))
            by_position[len(items), index].append(edit)
    yield from (edits for edits in by_position.values() if len(edits) > 1)
    for call in program.find(cst.Call):
        singles = [a.value for a in call.args if isinstance(a.value, cst.Tuple) and len(a.value.elements) == 1]
        yield [program.replace(node, program.text(node.elements[0].value)) for node in singles]
    yield from linked(program, rewrites)


def unroll_comprehensions(program: Traced) -> Iterator[Change]:
    """Turn `[f(x) for x in xs]` into `[f(xs[0])]`, and `g(*[y])` into `g(y)`."""
    for node in program.walk():
        if isinstance(node, cst.Arg) and node.star == "*" and isinstance(node.value, cst.List | cst.Tuple):
            yield Edit(*program.span(node), ", ".join(program.text(item).rstrip(", ") for item in node.value.elements))
        elif isinstance(node, cst.ListComp | cst.GeneratorExp) and isinstance(node.for_in.target, cst.Name):
            reads = observe.reads_of(program, node.for_in.target.value, node.elt)
            (start, end), (inner_start, inner_end) = program.span(node), program.span(node.elt)
            frame = [Edit(start, inner_start, "["), Edit(inner_end, end, "]")]
            for value in first_items(program, node.for_in.iter):
                yield [*frame, *(program.replace(read, value) for read in reads)]


def first_items(program: Traced, iterable: cst.BaseExpression) -> list[str]:
    """Expressions for what a loop over this gets: any element of a literal, else the first."""
    if isinstance(iterable, cst.List | cst.Tuple):
        return [program.text(item.value) for item in iterable.elements]
    return ["0" if program.text(iterable).startswith("range(") else f"({program.text(iterable)})[0]"]
