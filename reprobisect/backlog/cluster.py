"""The same triages on a Ray cluster. Workers only compute; the driver alone writes to the store."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from reprobisect.backlog.errors import explain
from reprobisect.case import Case
from reprobisect.model import Budget, Progress, Result, UserError
from reprobisect.model.copying import replace
from reprobisect.model.text import one_line
from reprobisect.pipeline.keeping import conclude, triage
from reprobisect.pipeline.request import Request
from reprobisect.pipeline.settings import Settings
from reprobisect.render.out_folder import OutFolder
from reprobisect.render.view import result_of
from reprobisect.repro_store import Store
from reprobisect.rewrite import Parsed, devices

_RETRIES = 3
_VISIBLE = "CUDA_VISIBLE_DEVICES"


def on_cluster(
    requests: Sequence[Request], address: str, store: Store, budget: Budget, progress: Progress
) -> Iterator[tuple[Request, Result | str]]:
    try:
        import ray
    except ImportError:
        raise UserError("--ray needs the ray extra; install reprobisect with `pip install '.[ray]'`") from None
    try:
        ray.init(address=address, log_to_driver=False, logging_level="error")
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise UserError(f"no Ray cluster answers at {address} ({one_line(str(error), 100)}); check --ray") from error
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpu_nodes = [node for node in nodes if node.get("GPU", 0) >= 1]
        task = ray.remote(_work)
        pending: dict[Any, Request] = {}
        for request in requests:
            wants_gpu = needs_gpu(request)
            if wants_gpu and not gpu_nodes:
                progress.say(f"{request.report.name} runs without a GPU, since no node that is up has one")
            has_gpu = wants_gpu and bool(gpu_nodes)
            # A task that fits on no node of its kind waits for ever. Other nodes may still be started for a small one.
            most_cores = _most_cores(gpu_nodes) if has_gpu else max(_most_cores(nodes), 1)
            cores = min(request.settings.jobs, most_cores)
            # Ray runs a task again when its worker or its node is lost.
            sized = task.options(num_cpus=cores, num_gpus=int(has_gpu), max_retries=_RETRIES)
            settings = replace(request.settings, jobs=max(cores, 1))
            pending[sized.remote(replace(request, settings=settings), has_gpu)] = request
        while pending and not budget.spent:
            progress.doing(f"{len(pending)} reports on the cluster")
            for done in ray.wait(list(pending), timeout=0.5)[0]:
                request = pending.pop(done)
                try:
                    answer = ray.get(done)
                except ray.exceptions.RayError as error:
                    answer = f"its workers were lost ({type(error).__name__})"
                yield request, _kept(answer, request, store) if isinstance(answer, Case) else str(answer)
        yield from ((request, str(budget.spent)) for request in pending.values())
    finally:
        ray.shutdown()


def _most_cores(nodes: Sequence[Mapping[str, float]]) -> int:
    return int(max((node.get("CPU", 0) for node in nodes), default=0))


def needs_gpu(request: Request) -> bool:
    programs = request.report.programs[:1]
    return any(
        "tensorrt" in program.source or devices.accelerator(Parsed(program.source)) == "cuda" for program in programs
    )


def _work(request: Request, has_gpu: bool) -> Case | str:
    own = Settings()  # The cache is where this node's variables say, not where the driver's is.
    try:
        with contextlib.nullcontext() if has_gpu else _gpus_hidden():
            return triage(
                replace(request, settings=replace(request.settings, cache=own.cache, cache_gb=own.cache_gb)),
                Budget(),
                Progress(),
            )
    except Exception as error:  # One report must not end the sweep.
        return explain(error)


@contextlib.contextmanager
def _gpus_hidden() -> Iterator[None]:
    """Ray shows a node's GPUs to a task that asked for none, and gives the same process other tasks afterwards."""
    before = os.environ.get(_VISIBLE)
    os.environ[_VISIBLE] = ""
    try:
        yield
    finally:
        if before is None:
            del os.environ[_VISIBLE]
        else:
            os.environ[_VISIBLE] = before


def _kept(case: Case, request: Request, store: Store) -> Result:
    """Its start lies on another machine, so no later command adds to it."""
    with store.begin(request.key, None, request.report, request.issue) as record:
        result = result_of(conclude(case, request, record, store))
        OutFolder(store.folder(record.id), is_ours=True).write(result)
    return result
