"""A probe that writes the test as plain programs, the plainest first. Only a run can tell whether one has the bug."""

from __future__ import annotations

import ast
import contextlib
import inspect
import os
import unittest
from typing import Any, Callable, Iterator

from ..program import Note
from . import checks
from .failure import Failed
from .sources import decorators_around, function_source, is_of_the_tree, scope_of, unwrapped
from .unbinding import own_names
from .writer import Style, Writer

_STYLES = (
    Style(),
    Style(has_set_up=True, is_in_a_function=True),
    Style(has_set_up=True, is_in_a_function=True, is_lenient=True),
)
_BACKENDS = {
    "PYTORCH_TEST_WITH_INDUCTOR": "inductor",
    "PYTORCH_TEST_WITH_AOT_EAGER": "aot_eager_decomp_partition",
    "PYTORCH_TEST_WITH_DYNAMO": "eager",
}
_SEEDS = {"torch": "torch.manual_seed(1234)", "random": "random.seed(1234)", "np": "np.random.seed(1234)"}
_MOST_CHARACTERS = 60_000


def probe(execute: Callable[[], None], note: Note, before: bool) -> None:
    """With `before`, the programs are written before the test runs, since nothing can be said after a crash."""
    cases: list[Any] = []
    call = unittest.TestCase.__call__

    def watched(case: Any, *arguments: Any, **options: Any) -> Any:
        cases.append(case)
        if before:
            note(programs=list(_programs(case, Failed())))
        return call(case, *arguments, **options)

    unittest.TestCase.__call__ = watched  # type: ignore[assignment,method-assign]
    try:
        execute()
    except Exception as error:
        if cases:
            note(programs=list(_programs(cases[-1], Failed.by(error))))
        raise


def _programs(case: Any, failed: Failed) -> Iterator[str]:
    for style in _STYLES:
        with contextlib.suppress(Exception):
            text = _program(case, failed, style)
            if len(text) <= _MOST_CHARACTERS:
                yield text


def _program(case: Any, failed: Failed, style: Style) -> str:
    method = getattr(type(case), case._testMethodName)
    function = unwrapped(method)
    node, scope = function_source(function), scope_of(function)
    given = {**failed.variables_of(node.name), **_parameters(method)}
    if hasattr(case, "_apply_precision_override_for_test"):
        case._apply_precision_override_for_test(method, given)
    backend = next((name for variable, name in _BACKENDS.items() if os.environ.get(variable) == "1"), None)
    writer = Writer(case, failed, style, own_names(node), is_compiled=backend is not None)
    set_up = [statement for step in _set_ups(case, style) for statement in _body(step, writer)]
    parameters = [*node.args.args[1:], *node.args.kwonlyargs]
    for argument in parameters:
        writer.define(argument.arg, given.get(argument.arg, _default(function, argument.arg)), {})
        scope.pop(argument.arg, None)
    body = _body(function, writer)
    if backend or style.is_in_a_function or any(map(_needs_a_function, body)):
        compiled = f"@torch.compile(backend={backend!r})\n" if backend else ""
        wrapper: Any = checks.parsed(f"{compiled}def main(): pass\nmain()")
        wrapper[0].body, body = body, wrapper
    for context in reversed(list(_contexts(function, scope))):
        body = [ast.With([ast.withitem(writer.unbound(context, scope), None)], body)]
    code = ast.unparse(ast.fix_missing_locations(ast.Module([*set_up, *body], [])))
    return writer.text("\n".join([*_ambience(writer.text(code), style), code]))


def _body(function: Any, writer: Writer) -> list[ast.stmt]:
    """As far as the failure."""
    node, file = function_source(function), function.__code__.co_filename
    last = next((number for number, part in enumerate(node.body) if writer.failed.is_in(file, part)), len(node.body))
    node.body, node.decorator_list, node.returns = node.body[: last + 1], [], None
    node.args = ast.arguments([], [], None, [], [], None, [])
    return list(writer.unbound(node, scope_of(function)).body)


def _parameters(method: Any) -> dict[str, Any]:
    """The suite hands a generated test its device, dtype and parameters through a default of its wrapper."""
    found: dict[str, Any] = {}
    while method is not None:
        for default in getattr(method, "__defaults__", None) or ():
            if isinstance(default, dict) and hasattr(method, "__wrapped__"):
                found.update(default)
        method = getattr(method, "__wrapped__", None)
    return found


def _default(function: Any, name: str) -> Any:
    default = inspect.signature(function).parameters[name].default
    return None if default is inspect.Parameter.empty else default


def _set_ups(case: Any, style: Style) -> Iterator[Any]:
    """The test file's own, from its base classes down."""
    for name in ("setUpClass", "setUp") if style.has_set_up else ():
        for owner in reversed(type(case).__mro__):
            function = unwrapped(vars(owner).get(name))
            if inspect.isfunction(function) and is_of_the_tree(function.__code__.co_filename):
                yield function


def _contexts(function: Any, scope: dict[str, Any]) -> Iterator[ast.expr]:
    """The decorators that `with` can do as well, such as a patch of some settings. Most others only choose tests."""
    for decorator in decorators_around(function):
        with contextlib.suppress(Exception):
            if hasattr(type(eval(ast.unparse(decorator), scope)), "__enter__"):
                yield decorator


def _needs_a_function(node: ast.AST) -> bool:
    if isinstance(node, ast.FunctionDef):
        return any(isinstance(part, ast.Nonlocal) for part in ast.walk(node))
    return isinstance(node, ast.Return) or any(map(_needs_a_function, ast.iter_child_nodes(node)))


def _ambience(program: str, style: Style) -> Iterator[str]:
    """What the suite sets for every test."""
    used = {node.id for node in ast.walk(ast.parse(program)) if isinstance(node, ast.Name)}
    yield from (line for name, line in _SEEDS.items() if name in used)
    if style.has_set_up and "torch" in used and "sparse" in program:
        yield "torch.sparse.check_sparse_tensor_invariants.enable()"
