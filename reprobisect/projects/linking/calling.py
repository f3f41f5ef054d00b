"""The statements that call a test as pytest was seen to: with its fixtures, in their order, and its parameters."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeGuard

from msgspec import Struct, field

from reprobisect.projects.linking import Unlinkable
from reprobisect.projects.usage import Usage, place_of

_A_FOLDER = "pathlib.Path(tempfile.mkdtemp())"
# pytest's own fixtures. A test that uses any other gets None, and then fails differently, which is noticed.
_STAND_INS = {
    "tmp_path": _A_FOLDER,
    "tmpdir": _A_FOLDER,
    "tmp_path_factory": f"types.SimpleNamespace(mktemp=lambda *names, **options: {_A_FOLDER})",
    "monkeypatch": "pytest.MonkeyPatch()",
    "pytestconfig": "types.SimpleNamespace(rootpath=pathlib.Path.cwd())",
}
_FOR_CLASSES = ("setup_class", "setUpClass", "setup_method")
Note = Mapping[str, Any]


class TestCall(Struct):
    usage: Usage
    read: Callable[[str], ast.Module]
    """Gives the same tree each time, since this edits it."""
    imported: dict[str, str] = field(default_factory=dict)
    _needs: set[str] = field(default_factory=set)

    def program(self) -> ast.Module:
        """For the last test that began, which is the one that failed."""
        starts = [number for number, note in enumerate(self.usage.notes) if "test" in note]
        self.imported.update((f"_module{number}", place) for number, place in enumerate(self.usage.modules))
        if not starts:
            raise Unlinkable("it fails before pytest reaches a test")
        try:
            lines = "\n".join(self._lines(self.usage.notes[: starts[-1]], self.usage.notes[starts[-1] :]))
            modules = self._needs | set(re.findall(r"\b(pathlib|tempfile|types|pytest)\.", lines))
            return ast.parse("".join(f"import {module}\n" for module in sorted(modules)) + lines)
        except (LookupError, TypeError, ValueError, AttributeError, SyntaxError, StopIteration, RuntimeError):
            raise Unlinkable("its fixtures and parameters cannot be written out") from None

    def _module(self, note: Note) -> str:
        return {place: name for name, place in self.imported.items()}[place_of(note["file"])]

    def _lines(self, earlier: Sequence[Note], notes: Sequence[Note]) -> Iterator[str]:
        test, module = notes[0], self._module(notes[0])
        owner = f"{module}.{test['owner']}"
        _drop_other_tests(self.read(place_of(test["file"])), test)
        if test["owner"]:
            yield f"_case = {owner}({test['test']!r})" if test["is_unittest"] else f"_case = {owner}()"
        for name, count in test["set_ups"].items():
            if not test["owner"] or name != "setup_function":
                yield f"{'_case' if name in _FOR_CLASSES else module}.{name}({', '.join(['None'] * count)})"
        own = [note for note in notes if "fixture" in note]
        kept = {note["fixture"]: note for note in earlier if note.get("fixture") in test["fixtures"]}
        fixtures = [*(note for name, note in kept.items() if all(name != other["fixture"] for other in own)), *own]
        known: set[str] = set()
        for note in fixtures:
            if place_of(note["file"]):
                yield from self._set_up(note, test, known)
                known.add(note["fixture"])
        arguments = self._arguments(test, test, known)
        if test["is_unittest"]:
            yield "_case.debug()"
        else:
            yield f"{'_case' if test['owner'] else module}.{test['test']}({arguments})"

    def _arguments(self, note: Note, test: Note, known: set[str]) -> str:
        """In the order of the signature. A value that several take, such as a folder, is made once."""
        return ", ".join(self._value(name, note, test, known) for name in note["arguments"])

    def _value(self, name: str, note: Note, test: Note, known: set[str]) -> str:
        if name == "request":
            fixture = note.get("fixture", "")
            parameter = f"param={self._parameter(fixture, test, note)}, " if fixture in test["parameters"] else ""
            return (
                f"types.SimpleNamespace({parameter}cls=type(_case))"
                if test["owner"]
                else f"types.SimpleNamespace({parameter})"
            )
        if name in known:
            return f"_{name}"
        if name in test["parameters"]:
            return self._parameter(name, test, None)
        if name not in _STAND_INS:
            return "None"
        known.add(name)
        return f"(_{name} := {_STAND_INS[name]})"

    def _set_up(self, note: Note, test: Note, known: set[str]) -> Iterator[str]:
        name, function = note["fixture"], _function(self.read(place_of(note["file"])), note["function"])
        owner = "_case" if note["is_method"] else self._module(note)
        call = f"{owner}.{note['function']}({self._arguments(note, test, known)})"
        if _as_plain_function(function):
            yield f"_{name} = {call}"
        else:
            yield from (f"_{name}_steps = {call}", f"_{name} = next(_{name}_steps)")

    def _parameter(self, name: str, test: Note, fixture: Note | None) -> str:
        """As a literal; else as the expression in its table, which must be evaluated in the module that holds it."""
        value = test["parameters"][name]
        if "code" in value:
            self._needs.update(filter(None, [value.get("needs")]))
            return str(value["code"])
        if "row" in value or fixture is None:
            holder, row, table = test, value["row"], _table(self.read(place_of(test["file"])), test["test"], name)
        else:
            decorators = _function(self.read(place_of(fixture["file"])), fixture["function"]).decorator_list
            keywords = (
                node for decorator in decorators for node in ast.walk(decorator) if isinstance(node, ast.keyword)
            )
            holder, row, table = fixture, fixture["row"], next(node.value for node in keywords if node.arg == "params")
        cell = _item(table, int(row))
        cell = _item(cell, int(value["column"])) if "column" in value else cell
        self.read(place_of(holder["file"])).body += ast.parse(f"{name}_value = {ast.unparse(cell)}").body
        return f"{self._module(holder)}.{name}_value"


def _function(tree: ast.Module, name: str) -> ast.FunctionDef:
    return next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == name)


def _table(tree: ast.Module, test: str, parameter: str) -> ast.expr:
    """The values of the nearest `parametrize` that names the parameter."""
    for node in (*ast.walk(_function(tree, test)), *ast.walk(tree)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("parametrize"):
            given, values = [*node.args, *(keyword.value for keyword in node.keywords)][:2]
            if parameter in re.findall(r"\w+", ast.unparse(given)):
                return values
    raise LookupError(parameter)


def _item(sequence: ast.expr, number: int) -> ast.expr:
    parts = sequence.elts if isinstance(sequence, ast.List | ast.Tuple) else []
    if isinstance(sequence, ast.Call) and ast.unparse(sequence.func).endswith("param"):
        parts = sequence.args
    if parts and not any(isinstance(part, ast.Starred) for part in parts):
        return parts[number]
    return ast.parse(f"list({ast.unparse(sequence)})[{number}]", mode="eval").body


def _as_plain_function(fixture: ast.FunctionDef) -> bool:
    """A fixture loses its tear-down. One that yields inside a `with` must stay a generator, to stay inside it."""
    body = [
        inner for statement in fixture.body for inner in (statement.body if _is_finally(statement) else [statement])
    ]
    for number, statement in enumerate(body):
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Yield):
            fixture.body = [*body[:number], ast.Return(statement.value.value)]
            return True
    return not any(isinstance(node, ast.Yield) for node in ast.walk(fixture))


def _is_finally(statement: ast.stmt) -> TypeGuard[ast.Try]:
    return isinstance(statement, ast.Try) and not statement.handlers


def _drop_other_tests(tree: ast.Module, test: Note) -> None:
    for owner in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and node.name == test["owner"]):
        called = {node.attr for node in ast.walk(owner) if isinstance(node, ast.Attribute)} | {test["test"]}
        tests = [node for node in owner.body if isinstance(node, ast.FunctionDef) and node.name.startswith("test")]
        others = [node for node in tests if node.name not in called and test["test"] in (other.name for other in tests)]
        owner.body = [node for node in owner.body if node not in others]
