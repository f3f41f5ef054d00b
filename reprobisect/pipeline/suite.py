"""From the test that a report names to a request that runs it, out of the tree that fits the starting build."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reprobisect.intake.reading.launch import read_variables
from reprobisect.intake.reading.suite_tests import read_test
from reprobisect.model import Budget, Claim, Environment, Program, Progress, Report
from reprobisect.model.copying import replace
from reprobisect.model.suite import NamedTest, Tree
from reprobisect.model.text import one_line
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.start import Start
from reprobisect.pipeline.workbench import Workbench, refuse_without_sandbox
from reprobisect.projects.pytest_node import Node
from reprobisect.projects.suite import NoTest
from reprobisect.projects.suite.files import FOLDER, CheckedOut, Files, Tracked, in_the_suite
from reprobisect.runner import Project

if TYPE_CHECKING:
    from reprobisect.bisect.history import History

_SIGNS_OF_PYTORCH = (f"{FOLDER}/run_test.py", "torch/testing/_internal")
# Nearly every test file needs these, so the environment in which the build's commit is read will also run the test.
_USUAL_IMPORTS = {"torch": "import torch.testing._internal.common_utils\n"}


def with_its_test(request: Request) -> Request:
    """A report that names a test gets that test and nothing else: no program of its own, and no `--project`."""
    settings = request.settings
    named = None if settings.block or settings.program else read_test(request.report)
    if named is None:
        return request
    return replace(request, report=replace(request.report, programs=()), project=None, named_test=named)


def of_a_checkout(node: Node, root: Path, source: str, settings: Settings) -> Request | None:
    """None unless the node is one test in the user's own checkout of PyTorch."""
    parts = re.fullmatch(r"::(\w+)::(test\w*)", node.test)
    is_of_pytorch = all((root / sign).exists() for sign in _SIGNS_OF_PYTORCH)
    if not (parts and is_of_pytorch and node.file.is_relative_to(root / FOLDER)):
        return None
    exports = [f"export {name}={value}" for name, value in os.environ.items() if name.startswith("PYTORCH_")]
    file, variables = node.file.relative_to(root / FOLDER).as_posix(), read_variables(sorted(exports))
    named = NamedTest(parts[1], parts[2], (file,), variables, checkout=root)
    title = one_line(f"{FOLDER}/{file}{node.test}", 200)
    return Request(
        Report(source, title, f"# {root}\n# {title}\n# {variables}\n", (), Claim()), settings, named_test=named
    )


def fetched(request: Request, budget: Budget, progress: Progress) -> Request:
    """With the test's files as its project. Which those are depends on the build, so that is installed here."""
    named = request.named_test
    if named is None:
        return request
    from reprobisect.bisect.history import NoHistory
    from reprobisect.projects.suite.gathering import program_for

    if named.checkout is None:
        refuse_without_sandbox(request.settings)
    progress.stage("reproduce")
    usual = Program(_USUAL_IMPORTS.get(request.settings.package, ""))
    with Workbench(request.settings, budget, progress) as bench, budget.cuttable():
        start = Start(replace(request.report, programs=(usual,)), bench)
        try:
            project = _in_the_checkout(named, named.checkout, start) if named.checkout else _tracked(named, start)
        except NoHistory as why:
            return replace(request, named_test=replace(named, lack=f"cannot be fetched, since {why}"))
        except NoTest as why:
            return replace(request, named_test=replace(named, lack=str(why)))
    assert project.suite is not None
    program = Program(program_for(project.suite))
    return replace(request, report=replace(request.report, programs=(program,)), project=project)


def _tracked(named: NamedTest, start: Start) -> Project:
    """At the build's own commit. A test that is newer than the build is still worth a run, from the main branch."""
    from reprobisect.projects.suite.gathering import project_of

    history = start.history()
    own = _commit_of(start.home(), history)
    start.bench.progress.doing(f"looking for {named} in {history.name}")
    problems, unwritten = [], []
    for commit in _commits(own, history):
        tree = Tree(history.name, commit, _version(history.file_at(commit, "version.txt")), commit == own)
        try:
            project = project_of(
                named, _files_at(commit, history, start), replace(tree, has_the_builds_commit=bool(own))
            )
        except NoTest as why:
            problems.append(f"{why} (at {commit[:12]} of {history.name})")
            continue
        if project.suite and project.suite.is_written_out:
            return project
        unwritten.append(project)
    if unwritten:
        return unwritten[0]
    raise NoTest(problems[0])


def _commits(own: str | None, history: History) -> Iterator[str]:
    if own:
        yield own
    if (newest := history.resolve(history.main)) != own:
        yield newest


def _files_at(commit: str, history: History, start: Start) -> Files:
    return Tracked(
        start.bench.settings.cache / "suites" / commit,
        in_the_suite(history.files_at(commit)),
        partial(history.file_at, commit),
        partial(history.fetch_contents, commit, f"{FOLDER}/*.py"),
    )


def _in_the_checkout(named: NamedTest, root: Path, start: Start) -> Project:
    from reprobisect.bisect.history import History, NoHistory
    from reprobisect.projects.suite.gathering import project_of

    bench, head, own = start.bench, None, None
    with contextlib.suppress(NoHistory):
        history = History(str(root), bench.settings.cache, bench.budget, bench.progress)
        head, own = history.resolve("HEAD"), _commit_of(start.home(), history)
    version = _version((root / "version.txt").read_bytes()) if (root / "version.txt").is_file() else None
    tree = Tree(str(root), head, version, head is not None and head == own, is_working_tree=True)
    return project_of(named, CheckedOut.at(root), tree)


def _commit_of(build: Environment, history: History) -> str | None:
    from reprobisect.bisect.history import NoHistory
    from reprobisect.bisect.installed import git_version

    with contextlib.suppress(NoHistory):
        return build.commit or (history.commit_of(build.version, git_version(build)) if build.version else None)
    return None


def _version(content: bytes | None) -> str | None:
    return one_line(content.decode(errors="replace"), 30) if content else None
