"""Calling git on one repository, within the budget.

Only git itself reads the repository, whatever format its refs have. It is told where that lies, since from version 3 it
refuses to find a bare one by itself.
"""

import io
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from reprobisect.environments.processes import call_with_bytes
from reprobisect.model import Budget
from reprobisect.model.text import one_line

# A mailmap is one more blob to fetch, and a signature would be printed among the commits.
_SETTINGS = ("-c", "log.mailmap=false", "-c", "log.showSignature=false")
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0"}
_NO_TRANSPORTS = {"GIT_ALLOW_PROTOCOL": "none"}
_ONLY_THESE_OBJECTS = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--no-auto-gc", "--stdin")


class NoHistory(Exception):
    """The message says why."""


class GitFailed(NoHistory):
    pass


class Git(Struct, frozen=True, dict=True):
    name: str
    """For errors."""
    budget: Budget
    offline: bool = False
    folder: Path | None = None
    """The git directory. Without one, only such commands as `clone` work."""

    def __call__(self, *arguments: str | Path, given: Iterable[str] = ()) -> str:
        """`given` are the lines of its standard input. Raises GitFailed."""
        return self._output(arguments, given).decode(errors="surrogateescape").removesuffix("\n")

    def answer(self, *arguments: str) -> str | None:
        """For a question to which git says no by failing."""
        try:
            return self(*arguments)
        except GitFailed:
            return None

    def _output(self, arguments: Iterable[str | Path], given: Iterable[str]) -> bytes:
        command = ["git", *_SETTINGS, *([f"--git-dir={self.folder}"] if self.folder else []), *arguments]
        variables = _NO_PROMPTS | (_NO_TRANSPORTS if self.offline else {})
        done = call_with_bytes(command, self.budget, variables, given="".join(f"{line}\n" for line in given).encode())
        if done.returncode:
            last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise GitFailed(f"git failed on {self.name}: {one_line(last_words or f'status {done.returncode}', 150)}")
        return done.stdout

    @cached_property
    def remotes(self) -> dict[str, str]:
        """Their addresses, by name."""
        return self._of_remotes("url")

    @cached_property
    def promisors(self) -> list[str]:
        """The remotes from which a partial clone gets what it lacks."""
        marked = [name for name, value in self._of_remotes("promisor").items() if value == "true"]
        return marked or (self.answer("config", "extensions.partialClone") or "").split()

    def _of_remotes(self, setting: str) -> dict[str, str]:
        lines = (self.answer("config", "--get-regexp", rf"^remote\..*\.{setting}$") or "").splitlines()
        rows = (line.partition(" ") for line in lines)
        return {key.removeprefix("remote.").removesuffix(f".{setting}"): value for key, _, value in rows}

    def lacking(self, blobs: Collection[str]) -> set[str]:
        if not (self.promisors and blobs):
            return set()
        # With --missing, git fetches nothing by itself.
        here = self("rev-list", "--objects", "--ignore-missing", "--missing=allow-any", "--stdin", given=blobs)
        return set(blobs) - set(here.split())

    def fetch(self, blobs: Collection[str]) -> None:
        """In one request. Left to itself, a partial clone makes one for each blob that is read."""
        problem = None
        for remote in self.promisors:
            if not (blobs := self.lacking(blobs)):
                return
            if self.offline:
                raise NoHistory(f"{self.name} lacks the contents of some files, which --offline does not fetch")
            try:
                fetch = ("fetch", *_ONLY_THESE_OBJECTS, "--filter=blob:none", "--", remote)
                self("-c", "fetch.negotiationAlgorithm=noop", *fetch, given=blobs)
                return
            except GitFailed as error:
                problem = error
        if problem:
            raise NoHistory(f"{self.name} lacks the contents of some files, and cannot fetch them ({problem})")

    def contents(self, blobs: Collection[str]) -> dict[str, bytes]:
        self.fetch(blobs)
        answers, found = io.BytesIO(self._output(["cat-file", "--batch"], blobs)), {}
        for blob in blobs:
            size = answers.readline().split()[-1]
            if not size.isdigit():
                raise NoHistory(f"{self.name} lacks the contents of some files, and cannot fetch them")
            found[blob] = answers.read(int(size) + 1)[:-1]
        return found
