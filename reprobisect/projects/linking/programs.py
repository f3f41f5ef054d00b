"""The single programs that may stand for a project's run. Only a run can tell whether one does."""

import ast
import importlib.util
from collections.abc import Iterator
from functools import cache

from reprobisect.projects.linking import Unlinkable
from reprobisect.projects.linking.calling import TestCall
from reprobisect.projects.linking.linker import Linked, Linker
from reprobisect.projects.linking.shaking import shaken, without_repeated_imports
from reprobisect.projects.linking.without_pytest import WithoutMarks, WithoutPytest
from reprobisect.projects.modules import Modules
from reprobisect.projects.usage import Usage
from reprobisect.rewrite import finish, names, parses
from reprobisect.runner import Project


def single_programs(source: str, project: Project, usage: Usage) -> Iterator[str]:
    """The plainest first. Raises Unlinkable."""
    given = set()
    for shakes, stripper in ((True, WithoutPytest), (True, WithoutMarks), (False, WithoutMarks)):
        try:
            linked = _linked(source, project, usage, stripper)
        except RecursionError:
            raise Unlinkable("its modules are nested too deeply") from None
        text = ast.unparse(without_repeated_imports(shaken(linked) if shakes else linked.tree)) + "\n"
        for module in {"math", "unittest"} & names.free_in(text):
            text = names.prepend(text, f"import {module}")
        if text not in given and parses(text):
            given.add(text)
            yield finish.formatted(text)


def _linked(source: str, project: Project, usage: Usage, stripper: type[WithoutMarks]) -> Linked:
    assert project.launch is not None

    @cache
    def read(place: str) -> ast.Module:
        try:
            return ast.parse(importlib.util.decode_source(project.content(place) or b""))
        except (SyntaxError, ValueError, LookupError):
            raise Unlinkable(f"{place} cannot be read as Python") from None

    def stripped(place: str) -> ast.Module:
        tree = read(place)
        stripper(tree).visit(tree)
        return tree

    call = TestCall(usage, read)
    program = call.program() if project.test else ast.parse(source)
    modules = Modules(project, list(dict.fromkeys([*project.launch.path, *usage.path])))
    return Linker(modules, stripped).link(program, project.launch.script or "", call.imported)
