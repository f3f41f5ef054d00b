"""The folder of environments: who uses which, how large it is, and what to evict."""

import contextlib
import fcntl
import glob
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from reprobisect.environments.errors import InstallFailed
from reprobisect.environments.sizes import UV_FILES_BY_CONTENT, identity, size_of_cache
from reprobisect.model import Budget, Environment, Progress

GB = 10**9
_READY = "ready.json"
_CHANGING = "changing"


class Entry(Struct, frozen=True):
    name: str
    environment: Environment
    last_used: float
    requirements: tuple[str, ...] = ()
    """What was asked for beside the build."""


class Installing(NamedTuple):
    """Descriptors of locks. An installer inherits them, since it may outlive a command that is killed."""

    own: int
    shared: int


class Cache:
    """An environment counts once its marker exists: the marker is written last, and removed first.

    Locks are `flock`s, since leases are shared, and since they end with their process however it dies.
    """

    def __init__(self, root: Path, limit_gb: float, budget: Budget, progress: Progress) -> None:
        self.root = root
        self.limit = limit_gb * GB
        self._budget = budget
        self._progress = progress

    def folder(self, name: str) -> Path:
        return self.root / "envs" / name

    def entry(self, name: str) -> Entry | None:
        marker = self.folder(name) / _READY
        try:
            facts, last_used = json.loads(marker.read_text()), marker.stat().st_mtime
            folders = tuple(map(Path, facts["folders"]))
            executable = self.folder(name) / "bin" / "python"
            found = Environment(
                executable, facts["python"], facts["versions"], folders, self.folder(name), facts["package"]
            )
        except (OSError, ValueError, KeyError):
            return None
        # The cache may have moved, or the Python that it links to may be gone.
        if not executable.exists() or self.folder(name) not in folders:
            return None
        return Entry(name, found, last_used, tuple(facts.get("requirements", ())))

    def entries(self) -> list[Entry]:
        """The least recently used first."""
        found = (self.entry(folder.name) for folder in self.root.glob("envs/*"))
        return sorted((entry for entry in found if entry), key=lambda entry: entry.last_used)

    def mark_ready(self, name: str, environment: Environment, requirements: Sequence[str]) -> None:
        facts = {
            "requirements": list(requirements),
            "python": environment.python,
            "package": environment.package,
            "versions": dict(environment.versions),
            "folders": sorted({str(folder) for folder in (*environment.folders, self.folder(name))}),
        }
        draft = self.folder(name) / f"{_READY}.draft"
        draft.write_text(json.dumps(facts))
        draft.replace(self.folder(name) / _READY)

    def touch(self, name: str) -> None:
        (self.folder(name) / _READY).touch()

    @contextlib.contextmanager
    def lease(self, name: str) -> Iterator[None]:
        """While anybody holds this, the environment is not evicted."""
        with self._lock_file(name) as lock:
            self._wait(lambda: _try_lock(lock, fcntl.LOCK_SH), "waiting for an eviction to end")
            yield

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """The right to evict. It also drops files from uv's cache, so no install may be under way."""
        with self._lock_file(_CHANGING) as lock:
            self._wait(lambda: _try_lock(lock, fcntl.LOCK_EX), "waiting for another install to end")
            yield

    @contextlib.contextmanager
    def installing(self, name: str) -> Iterator["Installing"]:
        """The right to install one environment. Others may be installed meanwhile."""
        with self._lock_file(f"{name}.installing") as own, self._lock_file(_CHANGING) as shared:
            self._wait(lambda: _try_lock(own, fcntl.LOCK_EX), f"waiting for another command to install {name}")
            self._share(shared)
            yield Installing(own, shared)

    def _share(self, lock: int) -> None:
        self._wait(lambda: _try_lock(lock, fcntl.LOCK_SH), "waiting for an eviction to end")

    def in_use(self, name: str) -> bool:
        with self._lock_file(name) as lock:
            return not _try_lock(lock, fcntl.LOCK_EX)

    def size(self) -> int:
        return size_of_cache(self.root, self._budget)

    def make_room(self, needed: float, what: str, held: "Installing") -> None:
        if shutil.disk_usage(self.root).free < needed:
            fcntl.flock(held.shared, fcntl.LOCK_UN)
            with self.changing():
                self.evict_while(lambda: shutil.disk_usage(self.root).free < needed)
            self._share(held.shared)
        if (free := shutil.disk_usage(self.root).free) < needed:
            raise InstallFailed(
                f"{what} needs about {needed / GB:.1f} GB, and the disk of {self.root} has {free / GB:.1f} GB free; "
                "free some space, or point REPROBISECT_CACHE at a larger disk"
            )

    def shrink_to_limit(self) -> None:
        """Where other installs are under way, the last of them to end does this."""
        with self._lock_file(_CHANGING) as lock:
            if _try_lock(lock, fcntl.LOCK_EX):
                # Measuring a new environment takes a moment, and the whole disk no time.
                self.evict_while(lambda: shutil.disk_usage(self.root).used > self.limit and self.size() > self.limit)

    def tidy(self) -> None:
        """Free what a failed install has downloaded, unless other installs are under way."""
        with self._lock_file(_CHANGING) as lock:
            if _try_lock(lock, fcntl.LOCK_EX):
                self._drop_unlinked_files()

    def evict_while(self, too_full: Callable[[], bool]) -> list[str]:
        """Call with `changing` held. What an install left half done always goes."""
        for folder in list(self.root.glob("envs/*")):
            if self.entry(folder.name) is None:
                self._evict(folder.name)
        evicted: list[str] = []
        for entry in self.entries():
            if not too_full():
                return evicted
            if self._evict(entry.name):
                self._progress.doing(f"evicted {entry.name}")
                evicted.append(entry.name)
        if too_full():
            shutil.rmtree(self.root / "compilers", ignore_errors=True)
            self._drop_unlinked_files()
        return evicted

    def discard(self, name: str) -> None:
        (self.folder(name) / _READY).unlink(missing_ok=True)
        shutil.rmtree(self.folder(name), ignore_errors=True)

    def _evict(self, name: str) -> bool:
        with self._lock_file(name) as lock:
            if unused := _try_lock(lock, fcntl.LOCK_EX):
                self.discard(name)
                self._drop_unlinked_files()
            return unused

    def _drop_unlinked_files(self) -> None:
        """uv's cache links every installed file, so deleting an environment alone frees nothing.

        `uv cache clean` goes by name, and would also forget the versions that other environments share.
        """
        # What was built from source is kept as a whole wheel too, and TensorRT's takes gigabytes.
        for spare in (
            *self.root.glob("uv/.tmp*"),
            *self.root.glob("uv/sdists-v*"),
            *self.root.glob(UV_FILES_BY_CONTENT),
        ):
            shutil.rmtree(spare, ignore_errors=True)
        installed = set(map(identity, self.root.glob("envs/*/lib/*/site-packages/*.dist-info")))
        unpacked = self.root.glob("uv/archive-v*/*/*.dist-info")
        linked = {information.parent.name for information in unpacked if identity(information) in installed}
        # The pointers go first: uv trusts them, and would not notice that a wheel's files are gone.
        for parent, folders, files in (step for root in self.root.glob("uv/wheels-v*") for step in os.walk(root)):
            for link in (Path(parent, name) for name in (*folders, *files)):
                if link.is_symlink() and link.readlink().name not in linked:
                    for pointer in (*link.parent.glob(f"{glob.escape(link.name)}.*"), link):
                        pointer.unlink()
        for folder in list(self.root.glob("uv/archive-v*/*")):
            if folder.name not in linked:
                shutil.rmtree(folder, ignore_errors=True)

    @contextlib.contextmanager
    def _lock_file(self, name: str) -> Iterator[int]:
        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.root / "locks" / name, os.O_RDWR | os.O_CREAT, 0o644)
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def _wait(self, acquire: Callable[[], bool], activity: str) -> None:
        if acquire():
            return
        self._progress.doing(activity)
        start = time.monotonic()
        while not acquire():
            self._budget.check()
            time.sleep(0.1)
        self._progress.waited(time.monotonic() - start)


def _try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
