"""A small package whose history is shaped like PyTorch's: main, a nightly branch and release branches."""

import os
import subprocess
from datetime import date, timedelta


class Project:
    def __init__(self, folder, index, name="gadget"):
        self.folder, self.index, self.name = folder, index, name
        self.day, self.series = date(2026, 1, 1), "1.0"
        self._nightly = None
        folder.mkdir()
        self.git("init", "--initial-branch=main")
        self.git("config", "uploadpack.allowFilter", "true")

    def git(self, *arguments):
        people = {
            f"GIT_{role}_{field}": value
            for role in ("AUTHOR", "COMMITTER")
            for field, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"), ("DATE", f"{self.day}T12:00:00Z"))
        }
        done = subprocess.run(
            ["git", "-c", "commit.gpgsign=false", *arguments],
            cwd=self.folder,
            env=os.environ | people,
            capture_output=True,
            text=True,
            check=True,
        )
        return done.stdout.strip()

    def commit(self, subject, files=None):
        for name, content in (files or {f"docs/{len(self.git('log', '--oneline').splitlines())}.txt": subject}).items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if content is None else path.write_text(content)
        self.git("add", "--all")
        self.git("commit", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def filler(self, count):
        for _ in range(count):
            self.commit("Tidy the docs")

    def night(self, published=True, listed=True, broken=False):
        """The nightly commit has the source's tree, and the previous nightly as its only parent."""
        self.day += timedelta(days=1)
        source = self.git("rev-parse", "main")
        parent = ["-p", self._nightly] if self._nightly else []
        self._nightly = self.git("commit-tree", "main^{tree}", *parent, "-m", f"{self.day} nightly release ({source})")
        self.git("branch", "--force", "nightly", self._nightly)
        version = f"{self.series}.0.dev{self.day:%Y%m%d}"
        if published:
            files = self._files(self._nightly) | (
                {f"{self.name}/__init__.py": "raise ImportError('bad night')"} if broken else {}
            )
            self.index.add(self.name, version, files, listed=listed)
        return version

    def release(self, then):
        """Cuts a branch, which gets a commit of its own, and moves main on to the next series."""
        self.git("switch", "--create", f"release/{self.series}")
        tip = self.commit(f"Release {self.series}", {"RELEASE": self.series})
        self.index.add(self.name, f"{self.series}.0", self._files(tip))
        self.git("switch", "main")
        self.series = then

    def _files(self, commit):
        """`native/table.c` stands for native code: a wheel holds what it builds, and an overlay cannot change that."""
        names = self.git("ls-tree", "-r", "--name-only", commit).splitlines()
        files = {name: self.git("show", f"{commit}:{name}") for name in names if name.startswith(f"{self.name}/")}
        built = (
            {f"{self.name}/table.bin": self.git("show", f"{commit}:native/table.c")}
            if "native/table.c" in names
            else {}
        )
        return files | built | {f"{self.name}/version.py": f"git_version = '{commit}'\n"}
