"""A package's git history: the user's repository, which is only read, or a partial clone in the cache."""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path

from packaging.version import InvalidVersion, Version

from reprobisect.bisect.installed import NATIVE
from reprobisect.environments.processes import call, last_line
from reprobisect.model import Budget, Commit, Progress, Stopped
from reprobisect.model.text import one_line

# Without git, GitPython would refuse even to be imported.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")

UPSTREAMS = {
    "torch": "https://github.com/pytorch/pytorch",
    "torchaudio": "https://github.com/pytorch/audio",
    "torchvision": "https://github.com/pytorch/vision",
    "torch-tensorrt": "https://github.com/pytorch/TensorRT",
}
_NIGHTLY_SUBJECT = re.compile(r"(\d{4}-\d\d-\d\d) nightly release \(([0-9a-f]{40})\)")
_TAG = re.compile(r"(?:[A-Za-z][\w-]*?[-_/])?v?(\d+(?:[._]\d+)+\S*)")
_LAYOUTS = ("", "src/", "py/", "python/", "lib/")
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0"}
_PATIENCE_S = 15
_MOST_TREES = 8


class NoHistory(Exception):
    """The message says why."""


class History:
    def __init__(self, location: str, cache: Path, budget: Budget, progress: Progress) -> None:
        if shutil.which("git") is None:
            raise NoHistory("git is not installed")
        self._budget = budget
        self._location = location
        self._cuts: dict[str, str] = {}
        self._files: dict[str, dict[str, str]] = {}
        self._trees: dict[str, dict[str, str]] = {}
        self._since: dict[str, set[str]] = {}
        self._is_remote = bool(re.match(r"\w+://|[\w.-]+@[\w.-]+:", location))
        self._folder = (
            cache
            / "repos"
            / hashlib.sha256((location if self._is_remote else os.path.abspath(location)).encode()).hexdigest()[:12]
        )
        self._folder.mkdir(parents=True, exist_ok=True)
        import git

        try:
            self._repo = git.Repo(self._cloned(progress) if self._is_remote else location)
        except git.GitError:
            raise NoHistory(f"{location} is not a git repository") from None
        # GitPython would run git in the folder above a bare repository that has no config file.
        self._repo.git.update_environment(GIT_DIR=str(self._repo.git_dir))

    def _git(self, *arguments: str | os.PathLike[str], budget: Budget | None = None) -> None:
        """For what may take long: GitPython's calls cannot be stopped by the budget."""
        done = call(["git", *map(str, arguments)], budget or self._budget, _NO_PROMPTS)
        if done.returncode:
            raise NoHistory(f"git failed on {self.name}: {one_line(last_line(done), 150)}")

    @property
    def name(self) -> str:
        return re.sub(r"//[^/@]*@", "//", self._location)

    def _cloned(self, progress: Progress) -> Path:
        clone, draft = self._folder / "clone", self._folder / "draft"
        try:
            # Without --heads the server sends every pull request's ref too, whatever the pattern: megabytes of them.
            self._git("ls-remote", "--heads", "--", self._location, "main", budget=Budget(_PATIENCE_S))
        except (NoHistory, Stopped):
            if clone.exists():
                return clone
            raise NoHistory(f"{self.name} cannot be reached") from None
        with self.locked():
            progress.doing(f"{'updating' if clone.exists() else 'cloning'} {self.name}")
            if not clone.exists():
                progress.say(
                    f"cloning the history of {self.name} into the cache, once; PyTorch's is 200 MB or more. "
                    "--repo PATH uses a clone that you have, and --repo none stops before commits"
                )
                shutil.rmtree(draft, ignore_errors=True)
                self._git("clone", "--bare", "--filter=blob:none", "--single-branch", "--", self._location, draft)
                draft.rename(clone)
            wanted = [f"+refs/heads/{name}:refs/heads/{name}" for name in ("main*", "master*", "nightly*", "release/*")]
            self._git("-C", clone, "fetch", "--filter=blob:none", "origin", *wanted, "+refs/tags/v*:refs/tags/v*")
        return clone

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with (self._folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @cached_property
    def main(self) -> str:
        known = {reference.name for reference in self._repo.references}
        return next(
            (name for name in ("upstream/main", "origin/main", "main", "origin/master", "master") if name in known),
            "HEAD",
        )

    def source_of(self, git_version: str) -> str:
        """A nightly's commit copies a tree from main, and names it. Some older nightlies are on main themselves."""
        import git

        try:
            subject = self._repo.git.show("--no-patch", "--format=%s", git_version)
            found = _NIGHTLY_SUBJECT.fullmatch(subject)
            return str(self._repo.git.rev_parse("--verify", f"{found[2] if found else git_version}^{{commit}}"))
        except git.GitCommandError:
            raise NoHistory(
                f"{self.name} lacks the commit {git_version[:12]}; fetch its nightly and release branches"
            ) from None

    def commit_of(self, version: str, git_version: str | None) -> str:
        """That of a build: the one that its wheel names, else the one with its tag."""
        try:
            if git_version:
                return self.source_of(git_version)
        except NoHistory:
            if not self.tagged(version):
                raise
        if commit := self.tagged(version):
            return commit
        raise NoHistory(f"{version} does not say which commit it was built from, and {self.name} has no tag for it")

    def tagged(self, version: str) -> str | None:
        return self.resolve(f"refs/tags/{self._tags[Version(version)]}") if Version(version) in self._tags else None

    @cached_property
    def _tags(self) -> dict[Version, str]:
        found = {}
        for tag in sorted(self._repo.git.tag("--list").split(), key=len, reverse=True):
            with contextlib.suppress(InvalidVersion):
                if parts := _TAG.fullmatch(tag):
                    found[Version(parts[1].replace("_", "."))] = tag
        return found

    def resolve(self, name: str) -> str:
        import git

        try:
            return str(self._repo.git.rev_parse("--verify", "--end-of-options", f"{name}^{{commit}}"))
        except git.GitCommandError:
            raise NoHistory(f"{self.name} has no commit {one_line(name, 60)}") from None

    def parents(self, commit: str) -> list[str]:
        return [parent.hexsha for parent in self._repo.commit(commit).parents]

    def common_ancestor(self, first: str, second: str) -> str | None:
        return next((base.hexsha for base in self._repo.merge_base(first, second)), None)

    def distance(self, first: str, second: str) -> int:
        return int(self._repo.git.rev_list("--count", f"{first}...{second}"))

    def is_later(self, commit: str, other: str) -> bool:
        if (base := self.common_ancestor(commit, other)) in (commit, other):
            return base == other
        return self._repo.commit(commit).committed_date > self._repo.commit(other).committed_date

    def branch_cut(self, git_version: str) -> str:
        if git_version not in self._cuts:
            if (cut := self.common_ancestor(self.source_of(git_version), self.main)) is None:
                raise NoHistory(f"{git_version[:12]} shares no history with {self.main} in {self.name}")
            self._cuts[git_version] = cut
        return self._cuts[git_version]

    def day_of(self, commit: str) -> date:
        return self._repo.commit(commit).committed_datetime.date()

    def since(self, commit: str) -> set[str]:
        """The commits of main after this one."""
        if commit not in self._since:
            self._since[commit] = set(self._repo.git.rev_list(self.main, f"^{commit}").split())
        return self._since[commit]

    @cached_property
    def nightly_sources(self) -> dict[date, str]:
        """Which commit of main each night was built from. Commit dates cannot tell: the source trails main."""
        branches = [
            reference.name for reference in self._repo.references if reference.name.rpartition("/")[2] == "nightly"
        ]
        subjects = self._repo.git.log("--format=%s", "--max-count=3000", branches[0], "--") if branches else ""
        return {date.fromisoformat(day): source for day, source in _NIGHTLY_SUBJECT.findall(subjects)}

    def chain(self, ancestor: str, commit: str) -> list[str]:
        """From one to the other, each a parent of the next: the first parent wherever that leads to the ancestor."""
        rows = self._repo.git.rev_list("--ancestry-path", "--parents", commit, f"^{ancestor}").splitlines()
        parents = {row[0]: row[1:] for row in map(str.split, rows)}
        chain = [commit]
        while chain[-1] != ancestor:
            chain.append(next(parent for parent in parents[chain[-1]] if parent in parents or parent == ancestor))
        return chain[::-1]

    def touching(self, older: str, newer: str, files: Collection[str] = ()) -> list[str]:
        """The commits that only `newer` has, parents first. With `files`, those that changed one of them."""
        paths = [f":(literal){layout}{file}" for file in files for layout in _LAYOUTS]
        commits: list[str] = self._repo.git.rev_list(
            "--topo-order", "--reverse", "--full-history", newer, f"^{older}", "--", *paths
        ).split()
        return commits

    def changed_files(self, first: str, second: str) -> list[str]:
        return str(self._repo.git.diff("--no-renames", "--name-only", "-z", first, second)).split("\0")

    def _blobs(self, commit: str, names: Sequence[str]) -> dict[str, str]:
        """The package's files, by their paths in a wheel. The layout may change from one commit to the next."""
        if commit not in self._files:
            blobs: dict[str, str] = {}
            for name in names:
                for layout in _LAYOUTS:
                    entries = self._repo.git.ls_tree("-r", "-z", commit, "--", f"{layout}{name}").split("\0")[:-1]
                    fields = (re.split(r"[ \t]", entry, maxsplit=3) for entry in entries)
                    own = {path.removeprefix(layout): blob for mode, _, blob, path in fields if mode.startswith("100")}
                    if any(path.endswith(".py") for path in own):
                        blobs |= {p: b for p, b in own.items() if not p.endswith(NATIVE) and ".." not in p.split("/")}
                        break
            self._files[commit] = blobs
        return self._files[commit]

    def read(self, commit: str, file: str, names: Sequence[str]) -> bytes | None:
        return self._content(self._blobs(commit, names).get(file), file)

    def files_at(self, commit: str) -> list[str]:
        """By their paths in the repository."""
        return list(self._tree(commit))

    def file_at(self, commit: str, path: str) -> bytes | None:
        return self._content(self._tree(commit).get(path), path)

    def _tree(self, commit: str) -> dict[str, str]:
        tree = self._trees.pop(commit, None)
        if tree is None:
            entries = self._repo.git.ls_tree("-r", "-z", commit).split("\0")[:-1]
            fields = (re.split(r"[ \t]", entry, maxsplit=3) for entry in entries)
            tree = {path: blob for mode, _, blob, path in fields if mode.startswith("100")}
        self._trees = dict([*self._trees.items(), (commit, tree)][-_MOST_TREES:])
        return tree

    def _content(self, blob: str | None, file: str) -> bytes | None:
        import git

        if blob is None:
            return None
        try:
            return bytes(self._repo.odb.stream(bytes.fromhex(blob)).read())
        except (ValueError, git.GitError):
            raise NoHistory(f"{self.name} lacks the content of {file}, and cannot fetch it") from None

    def changes(self, base: str, commit: str, names: Sequence[str]) -> dict[str, bytes | None]:
        """What turns the base's Python and data files into the commit's."""
        ours, theirs = self._blobs(base, names), self._blobs(commit, names)
        folders = [f"{layout}{name}" for name in names for layout in _LAYOUTS]
        # In a partial clone, this fetches the contents in one go.
        self._git("-C", self._repo.git_dir, "diff", "--no-renames", "--shortstat", base, commit, "--", *folders)
        return {file: self.read(commit, file, names) for file in {*ours, *theirs} if ours.get(file) != theirs.get(file)}

    def touched(self, commits: Sequence[str]) -> dict[str, tuple[str, list[str]]]:
        """The subject and files of each."""
        options = ("--no-walk=unsorted", "--no-renames", "--name-only", "--format=%x00%H%n%s")
        log = "".join(
            self._repo.git.log(*options, *commits[start : start + 1000]) for start in range(0, len(commits), 1000)
        )
        entries = (entry.split("\n") for entry in log.split("\0")[1:])
        return {lines[0]: (lines[1] if lines[1:] else "", list(filter(None, lines[2:]))) for lines in entries}

    def compare_url(self, older: str, newer: str) -> str | None:
        return self.web_url and f"{self.web_url}/compare/{older}...{newer}"

    def describe(self, commit: str) -> Commit:
        message = str(self._repo.commit(commit).message)
        subject = message.partition("\n")[0]
        found = re.search(r"Pull Request resolved: \S+/pull/(\d+)", message) or re.search(r"\(#(\d+)\)$", subject)
        reverts = self._repo.git.log(
            "--format=%H", "--fixed-strings", f"--grep=This reverts commit {commit}", f"{commit}..{self.main}"
        ).split()
        url = self.web_url and f"{self.web_url}/{f'pull/{found[1]}' if found else f'commit/{commit}'}"
        return Commit(
            commit, one_line(subject, 200), int(found[1]) if found else None, url, reverts[-1] if reverts else None
        )

    @cached_property
    def web_url(self) -> str | None:
        remotes = sorted(self._repo.remotes, key=lambda remote: remote.name != "upstream")
        found = (re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", remote.url) for remote in remotes)
        return next((f"https://github.com/{match[1]}" for match in found if match), None)

    def checkout(self, commit: str) -> Path:
        """A working tree of our own. It keeps its build products, so that later builds are incremental."""
        tree = self._folder / "checkout"
        if not (tree / ".git").exists():
            shutil.rmtree(tree, ignore_errors=True)
            if self._is_remote:
                self._git("-C", self._repo.git_dir, "worktree", "add", "--force", "--detach", tree, commit)
            else:
                self._git("clone", "--shared", "--no-checkout", "--", self._repo.common_dir, tree)
        self._git("-C", tree, "checkout", "--force", "--detach", commit)
        return tree
