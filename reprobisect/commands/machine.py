"""`env` and `doctor`."""

import os
import shutil
import time
from collections.abc import Iterator

from rich.table import Table
from rich.text import Text

from reprobisect.commands.session import workbench, write_out
from reprobisect.environments import Gpu
from reprobisect.environments.cache import GB
from reprobisect.environments.pythons import has_headers
from reprobisect.model import Containment, UserError
from reprobisect.model.text import count
from reprobisect.pipeline.settings import Settings
from reprobisect.pipeline.workbench import Workbench
from reprobisect.render import terminal
from reprobisect.repro_store import Store
from reprobisect.runner import best_containment
from reprobisect.runner.gpu_devices import gpu_devices_problem
from reprobisect.runner.native import helper

_WORTH_NAMING = ("torchaudio", "torchvision", "torchcodec", "torch-tensorrt", "numpy")
_SANDBOXES = {
    Containment.BUBBLEWRAP: ("ok", "bubblewrap works"),
    Containment.LANDLOCK: ("note", "Landlock and seccomp, under which a program has no loopback, since {why}"),
    Containment.NONE: ("problem", "none, so reports are refused: {why}"),
}


def get(version: str, settings: Settings) -> None:
    with workbench(settings) as bench:
        environment = bench.lease(bench.environments.catalog.find(settings.package, version), bench.needs([]))
    write_out(f"{environment.executable}\n")


def list_environments(settings: Settings) -> None:
    with workbench(settings) as bench:
        cache = bench.environments.cache
        entries, size = cache.entries(), cache.size()
    table = Table("build", "Python", "with", "last used", box=None, pad_edge=False)
    for entry in reversed(entries):
        found = entry.environment
        others = ", ".join(f"{name} {found.versions[name]}" for name in _WORTH_NAMING if name in found.versions)
        used = (
            "in use" if cache.in_use(entry.name) else time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used))
        )
        table.add_row(f"{found.package} {found.versions.get(found.package)}", found.python, others, used)
    screen = terminal.console()
    if entries:
        screen.print(table)
    screen.print(
        f"{count(len(entries), 'environment')} in {cache.root}: {size / GB:.1f} of {settings.cache_gb:g} GB",
        soft_wrap=True,
    )


def prune(settings: Settings, keep_gb: float) -> None:
    with workbench(settings) as bench, bench.environments.cache.changing():
        cache = bench.environments.cache
        before = cache.size()
        evicted = cache.evict_while(lambda: keep_gb == 0 or cache.size() > keep_gb * GB)
        freed, left = before - cache.size(), len(cache.entries())
    write_out(
        f"Removed {count(len(evicted), 'environment')} and freed {freed / GB:.1f} GB; "
        f"{left} left{' in use' if left and not keep_gb else ''}.\n"
    )


def doctor(settings: Settings) -> int:
    with workbench(settings) as bench:
        findings = list(_examine(bench))
    table = Table(box=None, pad_edge=False, show_header=False)
    for topic, state, detail in findings:
        table.add_row(Text(state, {"ok": "green", "note": "yellow", "problem": "bold red"}[state]), topic, detail)
    terminal.console().print(table)
    return int(any(state == "problem" for _, state, _ in findings))


def _examine(bench: Workbench) -> Iterator[tuple[str, str, str]]:
    settings, environments = bench.settings, bench.environments
    containment, why = best_containment()
    state, words = _SANDBOXES[containment]
    yield "sandbox", state, words.format(why=why)
    try:
        releases = environments.catalog.releases("torch")
        source = releases[-1].channel or "PyPI, whose Linux wheels are CUDA builds of up to 7 GB" if releases else ""
        found = (
            f"torch {releases[0].version} to {releases[-1].version}, from {source}"
            if releases
            else "none has a wheel for this machine"
        )
        yield "releases", "ok" if releases else "problem", found
        nightlies = environments.catalog.nightlies("torch")
        yield (
            "nightlies",
            "ok" if nightlies else "note",
            f"{len(nightlies)} listed"
            if nightlies
            else "no wheel index is in reach, so bisection stops at releases; see --index",
        )
    except UserError as error:
        yield "releases", "problem", str(error)
    pythons = environments.pythons.installed
    listed = ", ".join(sorted(pythons, key=lambda minor: int(minor[2:])))
    lacking = [minor for minor in ("3.8", "3.10", "3.11") if minor not in pythons]
    yield (
        "Pythons",
        "note" if lacking else "ok",
        listed + (f"; uv will try to fetch {', '.join(lacking)} when a release needs it" if lacking else ""),
    )
    if headless := [minor for minor in ("3.10", "3.11") if minor in pythons and not has_headers(pythons[minor])]:
        yield (
            "headers",
            "problem",
            f"Inductor needs those of Python {headless[0]} (`sudo apt-get install python{headless[0]}-dev`)",
        )
    compiler = shutil.which("g++") or shutil.which("clang++")
    yield "C++ compiler", "ok" if compiler else "problem", compiler or "Inductor needs one (`sudo apt-get install g++`)"
    lack = helper.problem()
    yield "native frames", "note" if lack else "ok", f"none, since {lack}" if lack else "a crash is followed into C++"
    git = shutil.which("git")
    yield "git", "ok" if git else "note", git or "bisecting commits needs it (`sudo apt-get install git`)"
    yield "GPU", *_gpu_finding(environments.gpu, is_sandboxed=containment is not Containment.NONE)
    free = (
        shutil.disk_usage(next(folder for folder in (settings.cache, *settings.cache.parents) if folder.exists())).free
        / GB
    )
    usage = (
        f"{settings.cache}: {environments.cache.size() / GB:.1f} of {settings.cache_gb:g} GB used, {free:.0f} GB free"
    )
    yield (
        "cache",
        "ok" if free >= 7 else "problem",
        usage + ("" if free >= 7 else "; free some, or set REPROBISECT_CACHE"),
    )
    try:
        with Store(settings.home):
            yield "store", "ok", str(settings.home)
    except UserError as error:
        yield "store", "problem", str(error)


def _gpu_finding(gpu: Gpu | None, is_sandboxed: bool) -> tuple[str, str]:
    if gpu is None:
        among = " that CUDA_VISIBLE_DEVICES shows" if "CUDA_VISIBLE_DEVICES" in os.environ else ""
        return "note", f"none{among}, so the cuda and TensorRT cells are skipped"
    if is_sandboxed and (problem := gpu_devices_problem()):
        return "problem", problem
    capability = f", compute capability {gpu.capability[0]}.{gpu.capability[1]}" if gpu.capability else ""
    return "ok", f"{gpu.name}{capability}, up to CUDA {gpu.cuda[0]}.{gpu.cuda[1]}"
