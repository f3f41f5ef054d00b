"""The few files of the suite that one test needs, and the program that runs it among them."""

import ast
import posixpath
from collections.abc import Iterator, Mapping
from pathlib import Path

from reprobisect.model.copying import replace
from reprobisect.model.suite import NamedTest, SuiteTest, Tree
from reprobisect.projects.modules import Modules
from reprobisect.projects.suite import NoTest
from reprobisect.projects.suite.files import FOLDER, Files
from reprobisect.projects.suite.locating import file_of, is_template_of
from reprobisect.rewrite import parses
from reprobisect.runner import Launch, Project

_DRIVER = Path(__file__).parents[2] / "guest" / "suite" / "driver.py"
_DYNAMO, _INDUCTOR = "PYTORCH_TEST_WITH_DYNAMO", "PYTORCH_TEST_WITH_INDUCTOR"
# A test that is asked for by name is never too slow, and the hint on how to run it would change its error's message.
_ALWAYS = {"PYTORCH_TEST_WITH_SLOW": "1", "PYTORCH_PRINT_REPRO_ON_FAILURE": "0"}
_OF_A_PLATFORM = {"dynamo": _DYNAMO, "dynamo_wrapped": _DYNAMO, "inductor": _INDUCTOR}
_COMPILE_BY_THEMSELVES = (f"{FOLDER}/dynamo/", f"{FOLDER}/inductor/")
_KNOWN_FAILURES = {
    _DYNAMO: ("dynamo_expected_failures", "dynamo_skips"),
    _INDUCTOR: ("inductor_expected_failures", "inductor_skips"),
}
_MOST_DATA_FILES = 200


def project_of(named: NamedTest, files: Files, tree: Tree) -> Project:
    """Raises NoTest."""
    place = file_of(named, files)
    named = replace(named, variables={**_of_its_platform(named, place), **named.variables})
    _refuse_a_known_failure(named, files)
    path = tuple(dict.fromkeys([posixpath.dirname(place), FOLDER]))
    modules = _imported(place, files, path)
    functions = [node for module in modules.values() for node in ast.walk(module) if _is_the_test(node, named)]
    data = _data(place, named, functions, files)
    test = SuiteTest(named, place, tree, _code(modules[place], functions, named.variables), bool(functions))
    found = {other: files.on_disk(other) for other in (*modules, *data)}
    return Project(found, Launch(path=path), test=f"{place}::{named}", code=tuple(modules), root=files.root, suite=test)


def program_for(test: SuiteTest) -> str:
    variables, named = {**_ALWAYS, **test.named.variables}, test.named
    call = f"os.environ.update({variables!r})\nrun_test({test.place!r}, {named.owner!r}, {named.name!r})\n"
    return f"{_DRIVER.read_text()}\n\n{call}"


def _of_its_platform(named: NamedTest, place: str) -> dict[str, str]:
    """PyTorch's CI has jobs that run the other tests through a compiler, and calls those platforms."""
    if "linux" in named.platforms or place.startswith(_COMPILE_BY_THEMSELVES):
        return {}
    if not named.variables.keys().isdisjoint(_OF_A_PLATFORM.values()):
        return {}
    return next(({_OF_A_PLATFORM[name]: "1"} for name in named.platforms if name in _OF_A_PLATFORM), {})


def _refuse_a_known_failure(named: NamedTest, files: Files) -> None:
    for variable, folders in _KNOWN_FAILURES.items():
        for folder in folders if named.variables.get(variable) == "1" else ():
            if f"{FOLDER}/{folder}/{named}" in files.places:
                raise NoTest(f"is listed in {FOLDER}/{folder}, so the suite does not count its failure")


def _imported(place: str, files: Files, path: tuple[str, ...]) -> dict[str, ast.Module]:
    """The test's file, and the suite's modules that it may import."""
    modules = Modules(Project({other: files.root / other for other in files.places}), path)
    found: dict[str, ast.Module] = {}
    pending = [place]
    for importer in pending:
        if importer not in found and importer.endswith(".py"):
            found[importer] = tree = parses(files.read(importer).decode(errors="replace")) or ast.Module([], [])
            imports = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
            pending += (module for node in imports for module in modules.run_by(node, importer))
    return found


def _is_the_test(node: ast.AST, named: NamedTest) -> bool:
    return isinstance(node, ast.FunctionDef) and is_template_of(node.name, named.name)


def _data(place: str, named: NamedTest, functions: list[ast.AST], files: Files) -> list[str]:
    """Its files of expected output, and what its function names: a file, or a folder."""
    texts = (node.value for function in functions for node in ast.walk(function) if isinstance(node, ast.Constant))
    words = {part for text in texts if isinstance(text, str) for part in text.split("/")}
    folder = posixpath.dirname(place)

    def is_needed(other: str) -> bool:
        parts = other.removeprefix(f"{folder}/").split("/")
        return (other.endswith(".expect") and f".{named.name}" in parts[-1]) or not words.isdisjoint(parts[-2:])

    return [other for other in files.places if other.startswith(f"{folder}/") and is_needed(other)][:_MOST_DATA_FILES]


def _code(module: ast.Module, functions: list[ast.AST], variables: Mapping[str, str]) -> str:
    imports = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
    return "\n".join([*map(ast.unparse, [*imports, *functions]), *_implied(module, functions, variables)])


def _implied(module: ast.Module, functions: list[ast.AST], variables: Mapping[str, str]) -> Iterator[str]:
    """What a file imports only if it is there counts if the test reads it. A variable may bring a compiler in."""
    read = {node.id for function in functions for node in ast.walk(function) if isinstance(node, ast.Name)}
    for node in ast.walk(module):
        if isinstance(node, ast.Import | ast.ImportFrom):
            bound = {alias.asname or alias.name.partition(".")[0] for alias in node.names}
            if not read.isdisjoint(bound):
                yield ast.unparse(node)
    compilers = {_DYNAMO: "torch._dynamo", _INDUCTOR: "torch._inductor"}
    yield from (f"import {compiler}" for variable, compiler in compilers.items() if variables.get(variable) == "1")
