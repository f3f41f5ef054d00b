"""The test of the package's own suite that a report names: in a "DISABLED" title, or in a command."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from reprobisect.model import Report
from reprobisect.model.suite import NamedTest

_MOST_READ = 200_000
_MOST_FILES = 20
_NAME = r"(?P<name>test[\w-]{0,300})"
_OWNER = r"(?P<owner>[A-Za-z_][\w-]{0,200})"
_FILE = r"(?P<file>(?:[\w-]{1,100}/){0,12}[\w-]{1,100}\.py)"
_FLAGS = r"(?: +--?[a-z][\w-]{0,40}){0,6}"
_TITLE = re.compile(rf"DISABLED +{_NAME} +\((?:(?P<module>[\w.<>]{{1,200}})\.)?{_OWNER}(?:\.(?P=name))?\)")
_COMMANDS = [
    re.compile(rf"\b(?:python[\d.]*(?: -m pytest)?|pytest){_FLAGS} +(?:\./|/)?{_FILE}{choice}")
    for choice in (
        rf"{_FLAGS} +(?:-k +)?['\"]?{_OWNER}\.{_NAME}",
        rf"::{_OWNER}::{_NAME}",
        rf"{_FLAGS} +-k +['\"]?{_NAME}(?P<owner>)",
    )
]
_FILE_OF_THE_TEST = re.compile(rf"Test file path: *`?{_FILE}")
_NODE = re.compile(rf"{_FILE}::{_OWNER}::{_NAME}")
_PLATFORMS = re.compile(r"(?im)^platforms:(.{0,200})$")


def read_test(report: Report) -> NamedTest | None:
    """A command counts only where the report has no whole program, which would be the better repro."""
    if report.is_script:
        return None
    text, variables = report.text[:_MOST_READ], report.claim.variables
    commands = sorted((found for pattern in _COMMANDS for found in pattern.finditer(text)), key=re.Match.start)
    if title := _TITLE.search(report.title.replace("\\", "").replace("**main**", "__main__")):
        files = dict.fromkeys(_files_of(title, text, commands))
        return NamedTest(title["owner"], title["name"], tuple(files)[:_MOST_FILES], variables, _platforms(text))
    command = next((found for found in commands if re.search(r"(?:^|/)test/", found["file"])), None)
    if command is None or any(program.is_whole for program in report.programs):
        return None
    return NamedTest(command["owner"], command["name"], (_in_the_suite(command["file"]),), variables)


def _files_of(title: re.Match[str], text: str, commands: list[re.Match[str]]) -> Iterator[str]:
    """The link to recent failures has the test's node in it."""
    yield from (_in_the_suite(found["file"]) for found in _FILE_OF_THE_TEST.finditer(text))
    mentions = [*commands, *_NODE.finditer(unquote(text))]
    yield from (_in_the_suite(found["file"]) for found in mentions if found["name"].startswith(title["name"]))
    if title["module"] not in (None, "__main__"):
        yield title["module"].replace(".", "/") + ".py"


def _in_the_suite(path: str) -> str:
    return f"/{path}".partition("/test/")[2] or path


def _platforms(text: str) -> tuple[str, ...]:
    found = _PLATFORMS.search(text)
    return tuple(dict.fromkeys(re.findall(r"[a-z_]{2,20}", found[1].lower()))) if found else ()
