"""Calling what the reporter only defined: a test, or a function that nobody calls."""

import ast
import re
from collections.abc import Iterator

import libcst as cst

from reprobisect.model import Program
from reprobisect.rewrite import Parsed, names
from reprobisect.rewrite.parsed import called, last_name

# These catch every failure and exit, so the failure itself would never be seen.
_TEST_RUNNERS = re.compile(r"unittest\.main|pytest\.main|.*\.run_tests|run_tests")
_KNOWN_FIXTURES = {"tmp_path": '__import__("pathlib").Path(".")', "tmpdir": '"."', "device": '"cpu"'}
# What a test method that was pasted without its class gets as `self`.
_CASE = """

import unittest


class _Case(unittest.TestCase):
    {compare}
"""
_COMPARE_TENSORS = """\
def assertEqual(self, got, want, msg=None, **tolerances):
        import torch

        try:
            torch.testing.assert_close(got, want, **tolerances)
        except TypeError:
            super().assertEqual(got, want, msg)"""


def call_tests(program: Program, logs: str) -> Program:
    program = _with_plain_parameters(program)
    tree = ast.parse(program.source)
    used = names.read(tree)
    tests = list(_tests(tree, used))
    if not tests:
        return program
    failed = set(re.findall(r"(?:ERROR|FAIL(?:ED)?):? +\S{0,200}?(test\w*)\b(?![./])", logs))
    chosen = [test for test in tests if test[0] in failed] or tests
    parsed = Parsed(program.source)
    edits = [parsed.remove(statement) for statement in parsed.statements if _starts_runner(parsed, statement)]
    fixtures = (node for node in parsed.find(cst.Decorator) if "fixture" in parsed.text(node))
    source = parsed.edited([*edits, *(parsed.rewrite(node, "") for node in fixtures)])
    if any("_Case()" in call for _, call in chosen):
        source += _CASE.format(compare=_COMPARE_TENSORS if "torch" in source else "pass")
    calls = "\n".join(call for _, call in chosen)
    return program.mended(
        f"{source.rstrip()}\n\n\n{calls}\n", f"called {', '.join(f'`{name}`' for name, _ in chosen[:5])} directly"
    )


def _with_plain_parameters(program: Program) -> Program:
    """Only pytest can unpack a `pytest.param`."""
    if "param(" not in program.source:
        return program
    parsed = Parsed(program.source)
    edits = []
    for call in parsed.find(cst.Call):
        if parsed.dotted(call.func) == "pytest.param":
            values = [parsed.text(arg.value) for arg in call.args if not arg.keyword]
            edits.append(parsed.replace(call, values[0] if len(values) == 1 else f"({', '.join(values)})"))
    return program.mended(parsed.edited(edits), "wrote each `pytest.param` as its values")


def _starts_runner(parsed: Parsed, statement: cst.CSTNode) -> bool:
    if isinstance(statement, cst.If) and "__name__" in parsed.text(statement.test):
        return all(_starts_runner(parsed, inner) for inner in statement.body.body)
    call = called(statement)
    return bool(call and _TEST_RUNNERS.fullmatch(parsed.dotted(call.func) or last_name(call.func)))


def _tests(tree: ast.Module, used: set[str]) -> Iterator[tuple[str, str]]:
    """The name of each test, and the statements that run it."""
    fixtures = {
        node.name: f"next({node.name}())"
        if any(isinstance(inner, ast.Yield) for inner in ast.walk(node))
        else f"{node.name}()"
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and any("fixture" in ast.unparse(d) for d in node.decorator_list)
    }
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test") and node.name not in used:
            if call := _call(node.name, node, fixtures | {"self": "_Case()"}):
                yield node.name, call
        elif isinstance(node, ast.ClassDef) and node.name not in used:
            methods = {inner.name: inner for inner in node.body if isinstance(inner, ast.FunctionDef)}
            is_unittest = any("TestCase" in ast.unparse(base) for base in node.bases)
            for name, method in methods.items():
                if not name.startswith("test"):
                    continue
                if is_unittest:
                    prepare = f"{node.name}.setUpClass()\n" if "setUpClass" in methods else ""
                    yield name, f'{prepare}{node.name}("{name}").debug()'
                elif node.name.startswith("Test"):
                    set_up = methods.get("setup_method")
                    owner = "case" if set_up else f"{node.name}()"
                    prepare = (
                        f"case = {node.name}()\ncase.setup_method({'None' * (len(set_up.args.args) - 1)})\n"
                        if set_up
                        else ""
                    )
                    if call := _call(f"{owner}.{name}", method, fixtures):
                        yield name, prepare + call


def _call(callee: str, test: ast.FunctionDef, fixtures: dict[str, str]) -> str | None:
    loops, values = [], _KNOWN_FIXTURES | fixtures
    for decorator in test.decorator_list:
        if isinstance(decorator, ast.Call) and "parametrize" in ast.unparse(decorator.func) and len(decorator.args) > 1:
            variables = re.findall(r"\w+", ast.unparse(decorator.args[0]))
            loops.append(f"for {', '.join(variables)} in {ast.unparse(decorator.args[1])}:")
            values |= {variable: variable for variable in variables}
    required = test.args.args[: len(test.args.args) - len(test.args.defaults)]
    wanted = [parameter.arg for parameter in required if parameter.arg != "self" or "self" in fixtures]
    if any(name not in values for name in wanted):
        return None
    lines = [*loops, f"{callee}({', '.join(values[name] for name in wanted)})"]
    return "\n".join("    " * depth + line for depth, line in enumerate(lines))


def call_entry_point(program: Program) -> Program:
    """A function that takes nothing, and that nothing uses, was meant to be run if nothing else is."""
    tree = ast.parse(program.source)
    used = names.read(tree)
    idle = [
        node
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        and node.name not in used
        and len(node.args.args) == len(node.args.defaults)
    ]
    later = [node for node in tree.body if idle and node.lineno > idle[-1].lineno]
    if not idle or any(not isinstance(node, ast.FunctionDef | ast.ClassDef) for node in later):
        return program
    chosen = [node.name for node in idle if node.name == "main"] or [node.name for node in idle]
    calls = "".join(f"{name}()\n" for name in chosen)
    return program.mended(
        f"{program.source.rstrip()}\n\n\n{calls}", f"called `{'`, `'.join(chosen[:5])}`, which nothing did"
    )


def never_called(program: Program) -> str | None:
    """The last definition of a program that has nothing but definitions, so that running it shows nothing."""
    body = [node for node in ast.parse(program.source).body if not isinstance(node, ast.Import | ast.ImportFrom)]
    plain = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.decorator_list]
    return plain[-1] if plain and len(plain) == len(body) else None
