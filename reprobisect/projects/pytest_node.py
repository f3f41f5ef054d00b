"""A pytest node as a program: one that runs real pytest, and then raises what the test raised."""

import configparser
import contextlib
import os
import posixpath
import re
import shlex
import tomllib
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from reprobisect.model import Failure, UserError
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line
from reprobisect.projects import finding
from reprobisect.runner import Project

_PROGRAM = """\
import unittest

import pytest


class NoSuchTest(Exception):
    pass


class NoSuchFixture(Exception):
    pass


class Outcomes:
    errors, skips, passes = [], [], []

    def pytest_exception_interact(self, call):
        error = call.excinfo.value
        self.errors.append(NoSuchFixture(error.argname) if type(error).__name__ == "FixtureLookupError" else error)

    def pytest_collectreport(self, report):
        if report.skipped:
            self.skips.append(report.longrepr[-1])

    def pytest_runtest_logreport(self, report):
        self.pytest_collectreport(report)
        if report.passed and report.when == "call":
            self.passes.append(report.nodeid)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self):
        raised = (yield).excinfo
        if raised:
            self.errors.append(NoSuchTest(raised[1]))

    def pytest_keyboard_interrupt(self, excinfo):
        self.skips.append(f"pytest was told to stop: {{excinfo.value}}")
        self.passes.clear()

    def pytest_internalerror(self, excinfo):
        if not self.errors:
            self.errors.append(NoSuchTest(excinfo.value))


try:
    pytest.main({arguments!r}, [Outcomes()])
except Exception as error:
    raise NoSuchTest(error) from None
if Outcomes.errors:
    raise Outcomes.errors[0]
if not Outcomes.passes:
    raise unittest.SkipTest(Outcomes.skips[0]) if Outcomes.skips else NoSuchTest
"""
# A test that is marked as a known failure is just what one would want to triage.
_OPTIONS = ("-xsq", "--tb=line", "--runxfail", "-p", "no:cacheprovider", "-p", "no:faulthandler")
# These only report, or would move the test to a process where its error cannot be seen.
_WITH_A_VALUE = r"-n|--numprocesses|--dist|--cov-(?:report|config|fail-under)|--reruns\S*|--timeout|--junit-?xml|--html"
_PASSED_OVER = re.compile(
    rf"(?<!\S)(?:(?:{_WITH_A_VALUE})(?:[= ]+\S+|auto|\d+)"
    r"|--cov(?:[= ]+[^-\s]\S*)?|--cov-\S+|--forked|--pdb|--[lf]f)(?!\S)"
)
_INI_SECTIONS = {"pytest.ini": "pytest", ".pytest.ini": "pytest", "tox.ini": "pytest", "setup.cfg": "tool:pytest"}


class Node(Struct, frozen=True):
    file: Path
    test: str
    """What follows the file, with its `::`; empty for all its tests."""

    @classmethod
    def named(cls, source: str, has_project: bool) -> "Node | None":
        """A whole file of tests counts too, where it has a `conftest.py` or a project to run in."""
        path, colons, test = source.partition("::")
        if not path.endswith(".py") or (colons and os.path.lexists(source)):
            return None
        file = Path(path).resolve()
        if colons and not file.is_file():
            raise UserError(f"{one_line(path)} does not exist; check the path of the test's file")
        if colons:
            return cls(file, colons + test)
        if not (file.is_file() and re.fullmatch(r"test_.*|.*_test", file.stem)):
            return None
        has_tests = re.search(rb"(?m)^\s*def test", file.read_bytes())
        has_conftest = any((folder / "conftest.py").exists() for folder in file.parents[:2])
        return cls(file, "") if has_tests and (has_project or has_conftest) else None

    def project(self, root: Path, installed: Sequence[str]) -> Project:
        if not self.file.is_relative_to(root):
            raise UserError(f"{self.file} is not in --project {root}; name a folder that holds the test")
        project = finding.under(root, self.file, installed)
        assert project.launch is not None
        place = self.file.relative_to(root).as_posix()
        above = (parent.relative_to(root) for parent in reversed(self.file.parents) if parent.is_relative_to(root))
        conftests = [found for folder in above if (found := (folder / "conftest.py").as_posix()) in project.files]
        path = (*_setting(project, "pythonpath"), *finding.source_folders(root))
        project = replace(project, launch=replace(project.launch, script=None, path=path), test=place + self.test)
        return finding.with_code(project, (), [*conftests, place])


def program_for(project: Project) -> str:
    assert project.launch and project.test
    place, colons, test = project.test.partition("::")
    own = _setting(project, "addopts")
    kept = _PASSED_OVER.sub("", shlex.join(own)).strip()
    changed = ["-o", f"addopts={kept}"] if kept != shlex.join(own) else []
    node = posixpath.relpath(place, project.launch.folder) + colons + test
    return _PROGRAM.format(arguments=[node, *_OPTIONS, *changed])


def _setting(project: Project, name: str) -> list[str]:
    """The words of one of pytest's settings."""
    with contextlib.suppress(ValueError, AttributeError, configparser.Error):
        table = tomllib.loads(project.text("pyproject.toml") or "").get("tool", {}).get("pytest", {})
        value = table.get("ini_options", table).get(name, "")
        for file, section in _INI_SECTIONS.items():
            settings = configparser.ConfigParser(interpolation=None)
            settings.read_string(project.text(file) or "")
            value = settings.get(section, name, fallback=value)
        return shlex.split(value) if isinstance(value, str) else list(map(str, value))
    return []


def refuse_if_missing(project: Project, failure: Failure | None) -> None:
    if failure and failure.type == "NoSuchTest":
        node = one_line(str(project.test), 200)
        if failure.message:
            why = one_line(failure.message.rpartition("error: ")[2].partition("\n")[0], 200)
            raise UserError(f"pytest does not start for {node} ({why}); mend its settings, or add a plugin with --with")
        raise UserError(f"pytest finds no test {node}; `pytest --collect-only -q` lists the names")


def lack_of(failure: Failure) -> str | None:
    """Why pytest could not call the test, to follow "it"."""
    if failure.type == "NoSuchFixture":
        return f"needs the fixture `{one_line(str(failure.message), 80)}`; if a plugin has it, add that with --with"
    if "async def functions are not natively supported" in str(failure.message):
        return "is a coroutine, and needs a plugin such as pytest-asyncio; add that with --with"
    if failure.type in ("SyntaxError", "IndentationError") and any("_pytest/" in f.file for f in failure.frames):
        return f"cannot be read as Python ({one_line(str(failure.message), 100)})"
    return None
