"""A package's git history: the user's repository, which is only read, or a partial clone in the cache."""

import contextlib
import fcntl
import hashlib
import os
import posixpath
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import date
from fnmatch import fnmatch
from functools import cached_property, lru_cache
from pathlib import Path

from packaging.version import InvalidVersion, Version

from reprobisect.bisect.git import Git, NoHistory
from reprobisect.bisect.installed import NATIVE
from reprobisect.model import Budget, Commit, Progress, Stopped
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line

__all__ = ["UPSTREAMS", "History", "NoHistory"]

UPSTREAMS = {
    "torch": "https://github.com/pytorch/pytorch",
    "torchaudio": "https://github.com/pytorch/audio",
    "torchvision": "https://github.com/pytorch/vision",
    "torch-tensorrt": "https://github.com/pytorch/TensorRT",
}
_NIGHTLY_SUBJECT = re.compile(r"(\d{4}-\d\d-\d\d) nightly release \(([0-9a-f]{40})\)")
_TAG = re.compile(r"(?:[A-Za-z][\w-]*?[-_/])?v?(\d+(?:[._]\d+)+\S*)")
_LAYOUTS = ("", "src/", "py/", "python/", "lib/")
_BLOBS_OF_CHANGES = ("--raw", "--no-abbrev", "--no-renames", "--no-color")
_RAW_CHANGE = re.compile(r"(?m)^:(\d+) (\d+) (\w+) (\w+) ")
_PATIENCE_S = 15
_MOST_TREES = 8
_MOST_CONTENTS = 500


class History:
    def __init__(self, location: str, cache: Path, budget: Budget, progress: Progress, offline: bool = False) -> None:
        if shutil.which("git") is None:
            raise NoHistory("git is not installed")
        self.name = re.sub(r"//[^/@]*@", "//", location)
        self._cuts: dict[str, str] = {}
        self._files: dict[str, dict[str, str]] = {}
        self._trees: dict[str, dict[str, str]] = {}
        self._since: dict[str, set[str]] = {}
        self._parents: dict[str, list[str]] = {}
        self._is_remote = bool(re.match(r"\w+://|[\w.-]+@[\w.-]+:", location))
        location = location if self._is_remote else os.path.abspath(os.path.expanduser(location))
        self._folder = cache / "repos" / hashlib.sha256(location.encode()).hexdigest()[:12]
        self._folder.mkdir(parents=True, exist_ok=True)
        self._git_outside = Git(self.name, budget, offline)
        top = self._cloned(location, progress) if self._is_remote else Path(location)
        self._git = replace(self._git_outside, folder=top / ".git" if (top / ".git").exists() else top)
        if self._git.answer("rev-parse", "--git-dir") is None:
            raise NoHistory(f"{self.name} is not a git repository")

    def _cloned(self, address: str, progress: Progress) -> Path:
        git, clone, draft = self._git_outside, self._folder / "clone", self._folder / "draft"
        if git.offline or not self._is_in_reach(address):
            if clone.exists():
                return clone
            why = "is not in the cache, and --offline clones nothing" if git.offline else "cannot be reached"
            raise NoHistory(f"{self.name} {why}")
        with self.locked():
            progress.doing(f"{'updating' if clone.exists() else 'cloning'} {self.name}")
            if not clone.exists():
                progress.say(
                    f"cloning the history of {self.name} into the cache, once; PyTorch's is 200 MB or more. "
                    "--repo PATH uses a clone that you have, and --repo none stops before commits"
                )
                shutil.rmtree(draft, ignore_errors=True)
                git("clone", "--bare", "--filter=blob:none", "--single-branch", "--", address, draft)
                draft.rename(clone)
            wanted = [f"+refs/heads/{name}:refs/heads/{name}" for name in ("main*", "master*", "nightly*", "release/*")]
            replace(git, folder=clone)("fetch", "--filter=blob:none", "origin", *wanted, "+refs/tags/v*:refs/tags/v*")
        return clone

    def _is_in_reach(self, address: str) -> bool:
        impatient = replace(self._git_outside, budget=Budget(_PATIENCE_S))
        with contextlib.suppress(Stopped):
            # Without --heads the server sends every pull request's ref too, whatever the pattern: megabytes of them.
            return impatient.answer("ls-remote", "--heads", "--", address, "main") is not None
        return False

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with (self._folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @cached_property
    def _branches(self) -> list[str]:
        return self._git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads", "refs/remotes").split()

    @cached_property
    def main(self) -> str:
        usual = ("upstream/main", "origin/main", "main", "origin/master", "master")
        return next((name for name in usual if name in self._branches), "HEAD")

    def _shown(self, commit: str, placeholders: str) -> str:
        return self._git("log", "--max-count=1", f"--format={placeholders}", "--end-of-options", commit, "--")

    def source_of(self, git_version: str) -> str:
        """A nightly's commit copies a tree from main, and names it. Some older nightlies are on main themselves."""
        try:
            found = _NIGHTLY_SUBJECT.fullmatch(self._shown(git_version, "%s"))
            return self.resolve(found[2] if found else git_version)
        except NoHistory:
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
        for tag in sorted(self._git("tag", "--list").split(), key=len, reverse=True):
            with contextlib.suppress(InvalidVersion):
                if parts := _TAG.fullmatch(tag):
                    found[Version(parts[1].replace("_", "."))] = tag
        return found

    def resolve(self, name: str) -> str:
        if commit := self._git.answer("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"):
            return commit
        raise NoHistory(f"{self.name} has no commit {one_line(name, 60)}")

    def parents(self, commit: str) -> list[str]:
        if commit not in self._parents:
            self._parents[commit] = self._shown(commit, "%P").split()
        return self._parents[commit]

    def common_ancestor(self, first: str, second: str) -> str | None:
        return self._git.answer("merge-base", first, second)

    def distance(self, first: str, second: str) -> int:
        return int(self._git("rev-list", "--count", f"{first}...{second}", "--"))

    def is_later(self, commit: str, other: str) -> bool:
        if (base := self.common_ancestor(commit, other)) in (commit, other):
            return base == other
        return int(self._shown(commit, "%ct")) > int(self._shown(other, "%ct"))

    def branch_cut(self, git_version: str) -> str:
        if git_version not in self._cuts:
            if (cut := self.common_ancestor(self.source_of(git_version), self.main)) is None:
                raise NoHistory(f"{git_version[:12]} shares no history with {self.main} in {self.name}")
            self._cuts[git_version] = cut
        return self._cuts[git_version]

    def day_of(self, commit: str) -> date:
        return date.fromisoformat(self._shown(commit, "%cs"))

    def since(self, commit: str) -> set[str]:
        """The commits of main after this one."""
        if commit not in self._since:
            self._since[commit] = set(self._git("rev-list", self.main, f"^{commit}", "--").split())
        return self._since[commit]

    @cached_property
    def nightly_sources(self) -> dict[date, str]:
        """Which commit of main each night was built from. Commit dates cannot tell: the source trails main."""
        branches = [name for name in self._branches if name.rpartition("/")[2] == "nightly"]
        subjects = self._git("log", "--format=%s", "--max-count=3000", branches[0], "--") if branches else ""
        return {date.fromisoformat(day): source for day, source in _NIGHTLY_SUBJECT.findall(subjects)}

    def chain(self, ancestor: str, commit: str) -> list[str]:
        """From one to the other, each a parent of the next: the first parent wherever that leads to the ancestor."""
        rows = self._git("rev-list", "--ancestry-path", "--parents", commit, f"^{ancestor}").splitlines()
        parents = {row[0]: row[1:] for row in map(str.split, rows)}
        chain = [commit]
        while chain[-1] != ancestor:
            chain.append(next(parent for parent in parents[chain[-1]] if parent in parents or parent == ancestor))
        return chain[::-1]

    def touching(self, older: str, newer: str, files: Collection[str] = ()) -> list[str]:
        """The commits that only `newer` has, parents first. With `files`, those that changed one of them."""
        return self._git("rev-list", "--topo-order", "--reverse", *_range(older, newer, files)).split()

    def fetch_versions(self, older: str, newer: str, files: Collection[str]) -> None:
        """All that some files went through between two commits, in one request, if this is a partial clone."""
        if self._git.promisors and files:
            changes = self._git("log", "-m", "--format=", *_BLOBS_OF_CHANGES, *_range(older, newer, files))
            self._git.fetch(_blobs_in(changes))

    def fetch_ends(self, first: str, second: str, paths: Collection[str]) -> None:
        """The same for only the two commits' own versions."""
        trees = (self._tree(commit) for commit in (first, second))
        self._git.fetch({tree[path] for tree in trees for path in paths if path in tree})

    def changed_files(self, first: str, second: str) -> list[str]:
        return self._git("diff-tree", "-r", "--name-only", "-z", first, second).split("\0")

    def _listed(self, commit: str, *folders: str) -> dict[str, str]:
        """The blobs of plain files, by their paths in the repository."""
        entries = self._git("ls-tree", "-r", "-z", "--full-tree", commit, "--", *folders).split("\0")[:-1]
        fields = (re.split(r"[ \t]", entry, maxsplit=3) for entry in entries)
        return {path: blob for mode, _, blob, path in fields if mode.startswith("100")}

    def _blobs(self, commit: str, names: Sequence[str]) -> dict[str, str]:
        """The package's files, by their paths in a wheel. The layout may change from one commit to the next."""
        if commit not in self._files:
            listed = self._listed(commit, *(f"{layout}{name}" for name in names for layout in _LAYOUTS))
            blobs: dict[str, str] = {}
            for name in names:
                for layout in _LAYOUTS:
                    inside = (path for path in listed if f"{path}/".startswith(f"{layout}{name}/"))
                    own = {path.removeprefix(layout): listed[path] for path in inside}
                    if any(path.endswith(".py") for path in own):
                        blobs |= {p: b for p, b in own.items() if not p.endswith(NATIVE) and ".." not in p.split("/")}
                        break
            self._files[commit] = blobs
        return self._files[commit]

    def read(self, commit: str, file: str, names: Sequence[str]) -> bytes | None:
        return self._content(self._blobs(commit, names).get(file))

    def files_at(self, commit: str) -> list[str]:
        """By their paths in the repository."""
        return list(self._tree(commit))

    def file_at(self, commit: str, path: str) -> bytes | None:
        """A file that must be fetched brings its neighbours along, among which are the headers that it includes."""
        tree = self._tree(commit)
        if path in tree and self._git.lacking([tree[path]]):
            self._git.fetch({tree[other] for other in tree if posixpath.dirname(other) == posixpath.dirname(path)})
        return self._content(tree.get(path))

    def fetch_contents(self, commit: str, pattern: str) -> None:
        """A partial clone would otherwise ask for these files one by one."""
        self._git.fetch({blob for path, blob in self._tree(commit).items() if fnmatch(path, pattern)})

    def _tree(self, commit: str) -> dict[str, str]:
        tree = self._trees.pop(commit, None) or self._listed(commit)
        self._trees = dict([*self._trees.items(), (commit, tree)][-_MOST_TREES:])
        return tree

    @cached_property
    def _content(self) -> Callable[[str | None], bytes | None]:
        """Of a blob. The search for includes asks for the same ones many times."""
        return lru_cache(_MOST_CONTENTS)(lambda blob: self._git.contents([blob])[blob] if blob else None)

    def changes(self, base: str, commit: str, names: Sequence[str]) -> dict[str, bytes | None]:
        """What turns the base's Python and data files into the commit's."""
        ours, theirs = self._blobs(base, names), self._blobs(commit, names)
        changed = {file: blob for file, blob in theirs.items() if ours.get(file) != blob}
        contents = self._git.contents(set(changed.values()))
        return {**dict.fromkeys(ours.keys() - theirs.keys()), **{file: contents[changed[file]] for file in changed}}

    def touched(self, commits: Sequence[str]) -> dict[str, tuple[str, list[str]]]:
        """The subject and files of each."""
        options = ("--no-walk=unsorted", "--no-renames", "--name-only", "--format=%x00%H%n%s", "--stdin")
        log = self._git("log", *options, given=commits) if commits else ""
        entries = (entry.split("\n") for entry in log.split("\0")[1:])
        return {lines[0]: (lines[1] if lines[1:] else "", list(filter(None, lines[2:]))) for lines in entries}

    def compare_url(self, older: str, newer: str) -> str | None:
        return self.web_url and f"{self.web_url}/compare/{older}...{newer}"

    def describe(self, commit: str) -> Commit:
        message = self._shown(commit, "%B").encode(errors="replace").decode()
        subject = message.partition("\n")[0]
        found = re.search(r"Pull Request resolved: \S+/pull/(\d+)", message) or re.search(r"\(#(\d+)\)$", subject)
        reverts = self._git(
            "rev-list", "--fixed-strings", f"--grep=This reverts commit {commit}", f"{commit}..{self.main}"
        ).split()
        url = self.web_url and f"{self.web_url}/{f'pull/{found[1]}' if found else f'commit/{commit}'}"
        return Commit(
            commit, one_line(subject, 200), int(found[1]) if found else None, url, reverts[-1] if reverts else None
        )

    @cached_property
    def web_url(self) -> str | None:
        remotes = self._git.remotes
        addresses = (remotes[name] for name in sorted(remotes, key=lambda name: name != "upstream"))
        found = (re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", address) for address in addresses)
        return next((f"https://github.com/{match[1]}" for match in found if match), None)

    def checkout(self, commit: str) -> Path:
        """A working tree of our own. It keeps its build products, so that later builds are incremental."""
        git, tree = self._git_outside, self._folder / "checkout"
        if not (tree / ".git").exists():
            shutil.rmtree(tree, ignore_errors=True)
            if self._is_remote:
                self._git("worktree", "add", "--force", "--detach", "--no-checkout", tree, commit)
            else:
                git("clone", "--shared", "--no-checkout", "--", self._git("rev-parse", "--git-common-dir"), tree)
        # The tree shares the repository's objects, and does not know where a partial clone gets the rest.
        if self._git.promisors:
            self._git.fetch(set(re.findall(r"(?m)^\d+ blob (\w+)", self._git("ls-tree", "-r", "--full-tree", commit))))
        git("-C", tree, "checkout", "--force", "--detach", commit)
        return tree


def _range(older: str, newer: str, files: Collection[str]) -> list[str]:
    paths = (f":(literal){layout}{file}" for file in files for layout in _LAYOUTS)
    return ["--full-history", newer, f"^{older}", "--", *paths]


def _blobs_in(changes: str) -> set[str]:
    """Those of plain files, before and after each change."""
    sides = (side for found in _RAW_CHANGE.finditer(changes) for side in (found.group(1, 3), found.group(2, 4)))
    return {blob for mode, blob in sides if mode.startswith("100")}
