"""Runs programs, each in a new interpreter or in a fork of a warm one."""

import contextlib
import copy
import fcntl
import itertools
import json
import os
import shutil
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeVar

from reprobisect.model import Budget, Containment, Environment, Memo, Outcome, Progress, Torchrun, UserError, codec
from reprobisect.model.copying import replace
from reprobisect.runner import landlock, landmarks, warm_up
from reprobisect.runner.compiler_cache import FILL, CompilerCache, Kernels
from reprobisect.runner.limits import COMPILE_TIMEOUT_S, TIMEOUT_S, Limits
from reprobisect.runner.native import helper
from reprobisect.runner.native.frames import Libraries
from reprobisect.runner.project import Project
from reprobisect.runner.reply import Sources, check_disk, read_reply
from reprobisect.runner.sandbox import Sandbox
from reprobisect.runner.secrets import Secrets
from reprobisect.runner.snapshot import layout, take_snapshot
from reprobisect.runner.worker import Request, Worker, WorkerLost, remove_tree

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_ABANDONED_AFTER_S = 60


class Runner:
    """One runner serves one report: its warm workers keep what that report's programs leave behind."""

    def __init__(
        self,
        cache: Path,
        sandbox: Sandbox,
        limits: Limits,
        jobs: int,
        budget: Budget,
        progress: Progress,
        memo: Memo,
        project: Project | None = None,
    ) -> None:
        self.sandbox = self._sandbox_alone = sandbox
        self.project = project
        given = {str(path): path for path in (*sandbox.shared, *sandbox.readable)}
        self.secrets = Secrets.of(replace(project, files={**given, **project.files}) if project else Project(given))
        self.jobs = jobs
        self.cache = cache
        self._limits = limits
        self.budget = budget
        self._progress = progress
        self._memo = memo
        self._repetitions: dict[str, Iterator[int]] = defaultdict(itertools.count)
        self._slots = threading.Semaphore(jobs)
        self._filling = threading.Lock()
        self._idle: dict[tuple[Environment, str], list[Worker]] = defaultdict(list)
        self._has_cuda: dict[Path, bool] = {}
        self._homes: set[Environment] = set()
        self._compiler_caches, scratch_root = cache / "compilers", cache / "scratch"
        scratch_root.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(scratch_root)
        self._scratch = Path(tempfile.mkdtemp(dir=scratch_root))
        self._claim = os.open(self._scratch, os.O_RDONLY)
        fcntl.flock(self._claim, fcntl.LOCK_EX)
        self._kernels = Kernels(self._scratch / "kernels")
        self._snapshot = self._scratch / "project"
        if project:
            take_snapshot(project, self._snapshot, budget)
            # What is shared and has become a part of the project reaches a run only as such.
            self._sandbox_alone = replace(sandbox, shared=tuple(set(sandbox.shared) - set(project.mounts)))
            self.sandbox = replace(self._sandbox_alone, readable=(*sandbox.readable, self._snapshot, *project.mounts))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cool_down()
        remove_tree(self._scratch)
        os.close(self._claim)

    def within(self, part: Project | None) -> Self:
        """The same workers, whose runs get only that part of the project."""
        view = copy.copy(self)
        view.project = part
        return view

    def alone(self, lent: tuple[Path, ...]) -> Self:
        """With no sight of the project but for those files. Only for new interpreters."""
        view = copy.copy(self)
        view.project, view.sandbox = None, replace(self._sandbox_alone, readable=lent)
        return view

    def timeout_for(self, source: str) -> float:
        return self._limits.timeout or (COMPILE_TIMEOUT_S if warm_up.compiles(self.all_of(source)) else TIMEOUT_S)

    def all_of(self, source: str) -> str:
        """With the modules that it may import."""
        return "\n".join([source, *self.project.sources]) if self.project else source

    def run(
        self,
        source: str,
        environment: Environment,
        *,
        warm_for: str | None = None,
        timeout: float | None = None,
        probe: str | None = None,
        given: Mapping[str, Any] | None = None,
        afresh: bool = False,
        landmark: str = "",
        launch: Torchrun | None = None,
    ) -> Outcome:
        """With `warm_for`, in a fork of a worker that has loaded what that program needs.

        `probe` names a module of the guest that runs the program and takes notes, and `given` are its arguments.
        `afresh` is for a measurement, which must gain nothing from earlier runs, nor from an interrupted triage.
        A run that ends without having reached the `landmark` is not clean.
        `launch` is for a probe that needs the lines of a repro's own source, and so cannot run its script.
        """
        steps = warm_up.warm_up_for(self.all_of(warm_for), self.sandbox.gpu) if warm_for else ""
        # Repeats of one request are numbered, so that a resumed triage does not take one run for several.
        request = Memo.key(
            source,
            str(environment.executable),
            dict(environment.versions),
            environment.overlay,
            environment.commit,
            steps,
            probe,
            given,
            landmark,
            launch and launch.processes,
            self.project and (list(self.project.files), self.project.texts),
        )
        key = Memo.key(request, next(self._repetitions[request]))
        if not afresh and (remembered := self._memo.get(key)):
            return codec.decode(Outcome, json.loads(remembered))
        lines = landmarks.lines_of(landmark, source)
        asked = Request(source, timeout or self.timeout_for(source), probe, dict(given or {}), lines)
        if launch or warm_up.has_ranks(self.all_of(source)):
            asked = asked._replace(has_ranks=True, processes=launch.processes if launch else None)
        outcome = self._run(asked, environment, steps, afresh)
        self._memo.put(key, codec.dumps(outcome))
        return outcome

    def _run(self, request: Request, environment: Environment, steps: str, afresh: bool) -> Outcome:
        source, timeout = request.source, request.timeout
        with self._slots:
            self.budget.check()
            try:
                worker = self._idle[environment, steps].pop()
            except IndexError:
                uses_inductor = warm_up.uses_inductor(steps or self.all_of(source))
                worker = self._start(environment, steps, uses_inductor, with_kernels=not afresh)
            reusable = has_ended = False
            try:
                self._prepare(worker, environment)
                start = time.monotonic()
                files = layout(self.project, self._snapshot) if self.project else None
                reply = worker.run(request, files)
                seconds = time.monotonic() - start
                libraries = replace(self.libraries(environment), temporary=worker.scratch / "tmp")
                sources = Sources(source, self.project, request.landmarks, libraries)
                outcome = read_reply(reply, sources, timeout, seconds, self._limits)
                if self.sandbox.containment is Containment.LANDLOCK:
                    outcome = landlock.with_refusal(outcome, self.all_of(source))
                reusable, has_ended = bool(steps), reply.get("limit") is None
            except WorkerLost as lost:
                outcome = Outcome(limit=str(lost))
            finally:
                free = shutil.disk_usage(self._scratch).free
                if reusable:
                    self._idle[environment, steps].append(worker)
                else:
                    worker.stop()
                    if has_ended:  # Otherwise a kernel may be half written.
                        self._kernels.take_from(worker.scratch, environment)
                    remove_tree(worker.scratch)
        check_disk(outcome, free)
        self._progress.ran()
        return self.secrets.masked_in(outcome)

    def libraries(self, environment: Environment) -> Libraries:
        return Libraries(environment, (*self.sandbox.shared, *self.sandbox.readable))

    def has_cuda(self, environment: Environment) -> bool:
        """Whether that build can use this machine's GPU."""
        place = environment.executable
        if self.sandbox.gpu and place not in self._has_cuda:
            self._has_cuda[place] = self.run("import torch\nassert torch.cuda.is_available()\n", environment).clean
        return self._has_cuda.get(place, False)

    def settle_in(self, environment: Environment) -> None:
        """Many runs will follow there, so a head start is worth its price from the first."""
        self._homes.add(environment)

    def warm(self, environment: Environment, warm_for: str, workers: int) -> None:
        """Start that many and do not wait for them. One by one, each would hold up the run that first needs it."""
        steps = warm_up.warm_up_for(self.all_of(warm_for), self.sandbox.gpu)
        idle = self._idle[environment, steps]

        def add(_: int) -> None:
            worker = self._start(environment, steps, warm_up.uses_inductor(steps), with_kernels=True)
            worker.begin()
            idle.insert(0, worker)  # The last is taken first, and has the most in its cache.

        self.each(add, range(len(idle), workers))

    def each(self, work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        """`map`, with as many at once as there are jobs."""
        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(work, items))

    def new_folder(self) -> Path:
        """One that lasts as long as the runner, and that no run can write."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def one_at_a_time(self) -> None:
        """From now on nothing runs side by side, since runs are being measured."""
        self.jobs = 1

    def cool_down(self, environment: Environment | None = None) -> None:
        """End the warm workers: all, or those of one environment."""
        for key in [key for key in self._idle if environment in (None, key[0])]:
            for worker in self._idle.pop(key):
                worker.close()

    def _prepare(self, worker: Worker, environment: Environment) -> None:
        try:
            worker.prepare(COMPILE_TIMEOUT_S)
        except WorkerLost as lost:
            raise UserError(f"{environment.executable} cannot be started: {lost}; see `reprobisect doctor`") from lost

    def _start(self, environment: Environment, steps: str, uses_inductor: bool, with_kernels: bool = False) -> Worker:
        scratch = self.new_folder()
        is_contained = self.sandbox.containment is not Containment.NONE
        if uses_inductor and is_contained and (environment.overlay_covers or not environment.overlay):
            with self._filling:
                cache = CompilerCache(environment, self._compiler_caches)
                if cache.is_worth_filling(environment in self._homes):
                    self._fill(cache, replace(environment, overlay=None, overlay_covers=None))
            cache.copy_to(scratch)
        if with_kernels:
            self._kernels.copy_to(scratch, environment)
        if environment.torch:
            helper.copy_to(scratch, self.cache)
        return Worker(environment, scratch, self.sandbox, self._limits, self.budget, steps)

    def _fill(self, cache: CompilerCache, environment: Environment) -> None:
        scratch = self.new_folder()
        worker = Worker(environment, scratch, Sandbox(self.sandbox.containment), self._limits, self.budget, FILL)
        with contextlib.closing(worker), contextlib.suppress(WorkerLost):
            worker.prepare(COMPILE_TIMEOUT_S)
            worker.stop()
            cache.store(scratch)


def _remove_abandoned(scratch_root: Path) -> None:
    """What a killed command left behind. A live one holds a lock on its folder."""
    for folder in scratch_root.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S:
                claim = os.open(folder, os.O_RDONLY)
                try:
                    fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove_tree(folder)
                finally:
                    os.close(claim)
