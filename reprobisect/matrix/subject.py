"""Finding what to put under test in a program that is written in eager mode."""

import re
from collections.abc import Mapping, Sequence

import libcst as cst

from reprobisect.rewrite import Parsed, checks, names
from reprobisect.rewrite.observe import Seen
from reprobisect.rewrite.parsed import Statement, called, last_name, small

Observed = Mapping[cst.CSTNode, Seen]

# These belong around a subject, not in it: no mode but eager can run them.
_AROUND = re.compile(
    r"print|backward|grad|grad(?:grad)?check|manual_seed|requires_grad_|retain_grad|assert\w*|step|item|tolist|numpy"
)
_TAKES_SUBJECT = re.compile(r"grad(?:grad)?check|jacobian|hessian|v?jp|jvp|checkpoint")


def with_subject(program: Parsed, seen: Observed, failing_lines: Sequence[int]) -> str | None:
    """The program with its subject handed to `torch.compile` for a cell to replace; None if it has none."""
    if callees := _subject_callees(program, seen, failing_lines):
        return program.edited(edit for node in callees for edit in program.surround(node, "torch.compile(", ")"))
    return _with_statements_wrapped(program, seen, failing_lines)


def _kind(seen: Observed, node: cst.CSTNode) -> str:
    return seen[node].first.kind if node in seen else ""


def _subject_callees(program: Parsed, seen: Observed, failing_lines: Sequence[int]) -> list[cst.BaseExpression]:
    """The calls of a module, or of a function of the program's own, that takes tensors."""
    found: list[tuple[cst.Call, cst.BaseExpression]] = []
    for call in program.find(cst.Call):
        if (
            _TAKES_SUBJECT.fullmatch(last_name(call.func))
            and call.args
            and _kind(seen, call.args[0].value) in ("function", "module")
        ):
            found.append((call, call.args[0].value))
        elif call.func in seen and _is_subject_call(program, seen, call):
            found.append((call, call.func))
    on_stack = [(call, callee) for call, callee in found if any(line in program.lines(call) for line in failing_lines)]
    raised_elsewhere = bool(failing_lines) and _computes(program, seen, program.statement_at(failing_lines[-1]))
    if on_stack or raised_elsewhere:
        return [callee for _, callee in on_stack[:1]]
    # Nested calls run inside the outer one, so wrapping them too changes nothing but what can be scripted.
    inner = {last_name(callee) for _, callee in found} | {"forward", "__init__"}
    outer = [
        (c, callee)
        for c, callee in found
        if not (f := program.enclosing(c, cst.FunctionDef)) or f.name.value not in inner
    ]
    modules = [callee for _, callee in outer if _kind(seen, callee) == "module"]
    return modules or [callee for _, callee in outer]


def _is_subject_call(program: Parsed, seen: Observed, call: cst.Call) -> bool:
    callee = seen[call.func].first
    if callee.kind == "module":
        return True
    takes_tensors = any(arg.value in seen and seen[arg.value].first.holds_tensors for arg in call.args)
    takes_tensors = takes_tensors or any(
        _kind(seen, inner) == "tensor" for arg in call.args for inner in program.walk(arg)
    )
    definition = next((node for node in program.find(cst.FunctionDef) if node.name.value == last_name(call.func)), None)
    if callee.kind != "function" or not callee.own or definition is None:
        return False
    is_driver = bool(program.find(cst.Assert, definition)) or any(
        re.fullmatch(r"backward|grad(?:grad)?check|assert\w*|step|item", last_name(inner.func))
        for inner in program.find(cst.Call, definition)
    )
    return takes_tensors and not is_driver


def _computes(program: Parsed, seen: Observed, statement: Statement | None) -> bool:
    """An assignment or a call that works on tensors, and that any mode might run."""
    if (
        statement is None
        or not isinstance(small(statement), cst.Assign | cst.AugAssign | cst.Expr)
        or checks.checked(statement)
    ):
        return False
    work = _work(statement)
    calls = [last_name(call.func) for call in program.find(cst.Call, work)]
    reads_gradient = any(
        node.attr.value in ("grad", "requires_grad") for node in program.find(cst.Attribute, statement)
    )
    operands = [node for node in program.walk(work) if node is not work and _kind(seen, node) == "tensor"]
    makes_tensor = (
        work not in seen or seen[work].first.holds_tensors or isinstance(small(statement), cst.Expr | cst.AugAssign)
    )
    is_mere_look = not calls and isinstance(small(statement), cst.Expr)
    holds_tensors = operands or any(
        node in seen and seen[node].first.tensors for node in program.walk(work) if node is not work
    )
    return (
        bool(holds_tensors)
        and makes_tensor
        and not is_mere_look
        and not reads_gradient
        and not any(map(_AROUND.fullmatch, calls))
    )


def _work(statement: Statement) -> cst.CSTNode:
    """What a statement evaluates, without the `print` around it."""
    call, inner = called(statement), small(statement)
    if call and last_name(call.func) == "print" and call.args:
        return call.args[-1].value
    return (
        inner.value
        if isinstance(inner, cst.Assign) and all(isinstance(t.target, cst.Name | cst.Tuple) for t in inner.targets)
        else inner or statement
    )


def _with_statements_wrapped(program: Parsed, seen: Observed, failing_lines: Sequence[int]) -> str | None:
    failing = program.statement_at(failing_lines[-1]) if failing_lines else None
    if failing is not None and _computes(program, seen, failing):
        work = _work(failing)
        if isinstance(work, cst.BaseExpression):
            inputs = ", ".join(_inputs(program, seen, [work]))
            return program.edited(
                [program.replace(work, f"torch.compile(lambda {inputs}: {program.text(work)})({inputs})")]
            )
    computing = [statement for statement in program.statements if _computes(program, seen, statement)]
    if failing is not None:
        computing = [
            statement for statement in computing if program.span(statement) <= program.span(failing)
        ] or computing
    assigning = [
        statement
        for statement in computing
        if called(statement) is None or program.parent(_work(statement)) is statement
    ]
    if not assigning:
        return _with_expression_wrapped(program, seen, [*computing, *filter(None, [failing])])
    siblings = program.siblings(assigning[-1])
    end = siblings.index(assigning[-1]) + 1
    start = next((index + 1 for index in range(end - 1, -1, -1) if siblings[index] not in assigning), 0)
    window = siblings[start:end]
    body = program.block_text(window)
    inputs = ", ".join(_inputs(program, seen, window))
    outputs = ", ".join(sorted(names.bound_in(body))) or inputs
    indented = "".join(f"    {line}" for line in body.splitlines(keepends=True))
    wrapped = (
        f"def _statements({inputs}):\n{indented}    return {outputs}\n{outputs} = torch.compile(_statements)({inputs})"
    )
    return program.edited(
        [program.rewrite(window[0], wrapped), *(program.rewrite(statement, "") for statement in window[1:])]
    )


def _with_expression_wrapped(program: Parsed, seen: Observed, statements: Sequence[Statement]) -> str | None:
    """The program computes only inside its prints and checks."""
    for statement in reversed(statements):
        for call in program.find(cst.Call, statement):
            if _kind(seen, call) == "tensor" and not any(
                _AROUND.fullmatch(last_name(c.func)) for c in program.find(cst.Call, call)
            ):
                inputs = ", ".join(_inputs(program, seen, [call]))
                return program.edited(
                    [program.replace(call, f"torch.compile(lambda {inputs}: {program.text(call)})({inputs})")]
                )
    return None


def _inputs(program: Parsed, seen: Observed, nodes: Sequence[cst.CSTNode]) -> list[str]:
    """The variables that the nodes read before they set them, and that a mode must know of."""
    inputs: list[str] = []
    own: set[str] = set()
    for node in nodes:
        text = program.text(node)
        changed = names.bound_in(text)
        own |= {name.value for loop in program.find(cst.CompFor, node) for name in program.find(cst.Name, loop.target)}
        for name in program.find(cst.Name, node):
            is_data = name in seen and (seen[name].first.holds_tensors or seen[name].first.kind == "module")
            if name.value not in own and (is_data or name.value in changed & names.read_in(text)):
                inputs.append(name.value)
        own |= changed
    return list(dict.fromkeys(inputs))
