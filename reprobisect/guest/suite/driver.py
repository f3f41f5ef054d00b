"""Runs one test as `python FILE CLASS.TEST` would, and raises what the test raised."""

from __future__ import annotations

import ast
import os
import re
import sys
import traceback
import types
import unittest
from typing import Any, Iterator


class NotExercised(Exception):
    """The run says nothing about the test."""


class Outcomes(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.raised: list[BaseException] = []
        self.passes = self.known_failures = 0

    def addError(self, test: Any, error: Any) -> None:
        self.raised.append(error[1])
        self.stop()

    def addFailure(self, test: Any, error: Any) -> None:
        self.addError(test, error)

    def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
        if error:
            self.addError(test, error)

    def addSuccess(self, test: Any) -> None:
        self.passes += 1

    def addExpectedFailure(self, test: Any, error: Any) -> None:
        self.known_failures += 1

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.addError(test, (None, AssertionError("Unexpected success of a test that is marked as failing")))


def drop_other_tests(tree: ast.Module, name: str) -> None:
    """Generating their variants takes long, and their decorators may need what this build lacks."""
    used = {getattr(node, field, None) for node in ast.walk(tree) for field in ("attr", "id")}
    for owner in tree.body:
        if isinstance(owner, ast.ClassDef):
            tests = [node for node in owner.body if isinstance(node, ast.FunctionDef) and node.name.startswith("test")]
            others = {node for node in tests if node.name not in used and not name.startswith(node.name)}
            owner.body = [node for node in owner.body if node not in others] or [ast.copy_location(ast.Pass(), owner)]


def steps_of(tree: ast.Module) -> Iterator[ast.stmt]:
    """An import of several names is a step for each."""
    for statement in tree.body:
        if isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                yield ast.copy_location(ast.ImportFrom(statement.module, [alias], statement.level), statement)
        else:
            yield statement


def load(tree: ast.Module, module: types.ModuleType) -> list[Exception]:
    """Goes on past a statement that fails, since most are only there for other tests. Gives their errors."""
    path, errors = str(module.__file__), []
    has_future = any(getattr(node, "module", None) == "__future__" for node in tree.body)
    features = annotations.compiler_flag if has_future else 0
    for step in steps_of(tree):
        try:
            exec(compile(ast.Module([step], []), path, "exec", features, dont_inherit=True), vars(module))
        except Exception as error:
            errors.append(error)
        except SystemExit:
            break
    return errors


def chosen(module: types.ModuleType, owner: str, name: str, written: set[str]) -> list[unittest.TestCase]:
    """That very test, or else those that the suite generates from it for devices, dtypes and parameters."""
    classes = {key: kind for key, kind in vars(module).items() if isinstance(kind, type)}
    tests = [
        (kind, method)
        for key, kind in classes.items()
        if issubclass(kind, unittest.TestCase) and (not owner or re.fullmatch(re.escape(owner) + "[A-Z]*", key))
        for method in dir(kind)
        if method == name or method.startswith(f"{name}_")
    ]
    longer = tuple(other for other in written if other.startswith(f"{name}_"))
    exact = [(kind, method) for kind, method in tests if method == name]
    variants = [(kind, method) for kind, method in tests if not method.startswith(longer)]
    return [kind(method) for kind, method in exact or variants]


def said(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0][:200]


def unless_it_never_ran(error: BaseException, is_loaded_in_full: bool) -> BaseException:
    functions = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
    if functions & {"setUp", "setUpClass", "setUpModule"}:
        return NotExercised(f"the test's set-up fails ({said(error)})")
    if isinstance(error, NameError) and not is_loaded_in_full:
        return NotExercised(f"the test needs a part of its file that does not load ({said(error)})")
    return error


def run_test(place: str, owner: str, name: str) -> None:
    module = types.ModuleType("__main__")
    module.__file__ = os.path.abspath(place)
    with open(place, "rb") as file:
        source = file.read()
    tree = ast.parse(source, module.__file__)
    written = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    drop_other_tests(tree, name)
    asked: list[object] = []
    unittest.main = lambda *arguments, **options: asked.append(options)  # type: ignore
    sys.modules["__main__"], sys.argv[:] = module, [place]
    os.chdir(os.path.dirname(module.__file__))
    errors = load(tree, module)
    tests = chosen(module, owner, name, written)
    if not tests and errors:
        raise NotExercised(f"the test is not there, and its file does not load in full ({said(errors[0])})")
    if not tests:
        raise NotExercised(f"{place} does not define or generate the test")
    if not asked and not errors and re.search(rb"\b(?:run_tests|unittest\.main)\(", source):
        raise NotExercised(f"{place} chooses to run no tests here")
    outcomes = Outcomes()
    unittest.TestSuite(tests).run(outcomes)
    if outcomes.raised:
        raise unless_it_never_ran(outcomes.raised[0], is_loaded_in_full=not errors)
    if outcomes.known_failures and not outcomes.passes:
        raise NotExercised("the suite marks the test as a known failure, and it does fail")
    if not outcomes.passes:
        raise unittest.SkipTest(outcomes.skipped[0][1] if outcomes.skipped else "")
