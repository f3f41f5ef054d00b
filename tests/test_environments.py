import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from packaging.version import Version

from reprobisect.environments import Cache, Catalog, Environments, Gpu, Needs, Unavailable, distributions_for, find_gpu
from reprobisect.environments.pairing import can_compile, paired
from reprobisect.model import Budget, Progress
from tests.conftest import cli, refusal
from tests.support.registry import Registry

PYTHON = f"3.{sys.version_info.minor}"


def publish(index, *versions, size=0):
    for version in versions:
        index.add("gadget", version, {"gadget/__init__.py": f"VERSION = '{version}'", "gadget/data": os.urandom(size)})


def get(version, *more):
    return cli("env", "get", version, "--package", "gadget", *more)


def environments(index, limit_gb=20):
    cache = Cache(Path("cache").absolute(), limit_gb, Budget(), Progress())
    return Environments(cache, index.url, None, Budget(), Progress())


def test_two_processes_get_one_working_environment_with_bytecode(index):
    publish(index, "1.0.0", "1.0.1", "1.1.0")
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(get, ["1.0", "1.0.1"])
    assert first.stdout == second.stdout
    assert (first.stderr + second.stderr).count("installed gadget") == 1
    assert list(Path("cache/envs").glob("*/lib/*/site-packages/gadget/__pycache__/*.pyc"))
    assert subprocess.check_output([first.stdout.strip(), "-c", "import gadget; print(gadget.VERSION)"]) == b"1.0.1\n"
    assert "gadget 1.0.1+cpu" in cli("env", "list").stdout


def test_one_run_pays_only_for_the_bytecode_of_the_import(index):
    index.add("gadget", "1.0.0", {"gadget/__init__.py": "", "gadget/rare.py": ""})
    manager = environments(index)
    build = manager.catalog.find("gadget", "1.0.0")

    def compiled(for_one_run):
        with manager.get(build, Needs(compiles=False), for_one_run) as environment:
            return {path.name.partition(".")[0] for path in environment.home.glob("lib/*/*/gadget/*/*.pyc")}

    assert compiled(True) == {"__init__"}
    assert compiled(False) == {"__init__", "rare"}


def test_a_half_installed_environment_is_never_used(index):
    publish(index, "1.0.0")
    home = Path(get("latest").stdout.strip()).parent.parent
    (home / "ready.json").unlink()
    next(home.glob("lib/*/site-packages/gadget/__init__.py")).unlink()
    assert subprocess.run([get("latest").stdout.strip(), "-c", "from gadget import VERSION"]).returncode == 0


def test_one_that_does_not_import_does_not_count(index):
    index.add("gadget", "1.0.0", {"gadget/__init__.py": "raise OSError('libgadget.so is missing')"})
    assert "libgadget.so is missing" in refusal(get("1.0"))
    assert not list(Path("cache/envs").iterdir())


def test_eviction_frees_the_disk_and_spares_what_is_in_use(index):
    publish(index, "1.0.0", "1.1.0", "1.2.0", "1.3.0", size=4_000_000)
    manager = environments(index, limit_gb=0.010)
    builds = manager.catalog.releases("gadget")
    with manager.get(builds[0], Needs()):
        for build in builds[1:]:
            with manager.get(build, Needs()):
                pass
        assert [entry.environment.version for entry in manager.cache.entries()] == ["1.0.0", "1.3.0"]
        assert manager.cache.size() < 10_000_000
        assert int(subprocess.check_output(["du", "-sk", "cache"]).split()[0]) < 10_000
        assert "1 left in use" in cli("env", "prune").stdout
    with manager.get(builds[1], Needs()) as again:
        assert again.version == "1.1.0"


def test_only_what_has_changed_is_measured_again_and_a_shared_wheel_counts_once(index, monkeypatch):
    publish(index, "1.0.0", "1.1.0", size=2_000_000)
    with Registry(monkeypatch) as registry:
        registry.add("widget", "1.0", {"widget/data": os.urandom(3_000_000)})
        first, second = (Path(get(v, "--with", "widget").stdout.strip()).parent.parent for v in ("1.0", "1.1"))
    cache, walked, walk = environments(index).cache, [], os.walk
    monkeypatch.setattr(os, "walk", lambda folder: walked.append(folder) or walk(folder))

    def on_disk():
        return pytest.approx(1024 * int(subprocess.check_output(["du", "-sk", "cache"]).split()[0]), rel=0.03)

    assert cache.size() == on_disk()
    walked.clear()
    cache.touch(first.name)
    (second / "inductor-cache").mkdir()
    (second / "inductor-cache/header").write_bytes(os.urandom(1_000_000))
    assert (cache.size(), walked) == (on_disk(), [second])
    Path("cache/sizes.json").write_text("{")
    assert cache.size() == on_disk()


def test_server_errors_and_an_outage_of_the_second_host_are_survived(index, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    publish(index, "1.0.0")
    index.failures_to_come, index.second_host_is_down = 2, True
    assert get("1.0").returncode == 0


def test_an_index_out_of_reach_is_said_once_and_the_registry_is_used(index, monkeypatch):
    publish(index, "1.0.0")
    monkeypatch.setenv("PIP_INDEX_URL", f"{index.url}/cpu")
    done = get("1.0", "--index", "http://127.0.0.1:9/whl")
    assert done.returncode == 0
    assert done.stderr.count("cannot be reached") == 1


def test_versions_are_found_as_people_name_them(index):
    for version in ("1.3.1", "1.13.1", "2.0.0", "2.0.1", "2.1.0", "2.2.0.dev20260105", "2.10.0.dev20260101"):
        index.add("torch", version, {})
    catalog = Catalog(index.url, None, Budget(), Progress())
    named = {"latest": "2.1.0", "2.0": "2.0.1", "2.0.0+cu117": "2.0.0", "nightly": "2.2.0.dev20260105"}
    assert {name: str(catalog.find("torch", name).version) for name in named} == named
    nearest = {"2.0.0.dev20230101": "2.0.0", "1.14.0a0": "1.13.1", "2.0": "2.0.1", "1.2.0": "1.13.1", "2.9.0": "2.1.0"}
    assert {name: str(catalog.nearest("torch", name)[0].version) for name in nearest} == nearest
    with pytest.raises(Unavailable, match=r"from 1\.13\.1 to 2\.1\.0"):
        catalog.find("torch", "1.3.1")


def test_a_companion_is_paired_by_its_metadata_not_by_its_date(index):
    index.add("torch", "9.0.0.dev20260110", {"torch/__init__.py": ""})
    for day, needs in (("10", "09"), ("11", "10"), ("12", "12")):
        index.add(
            "torchaudio", f"8.0.0.dev202601{day}", {"torchaudio/__init__.py": ""}, [f"torch==9.0.0.dev202601{needs}"]
        )
    manager = environments(index)
    with manager.get(manager.catalog.find("torch", "nightly"), Needs(frozenset({"torchaudio"}), PYTHON)) as found:
        assert found.versions["torchaudio"] == "8.0.0.dev20260111+cpu"


def test_a_missing_python_is_named(index, monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    with pytest.raises(Unavailable, match=r"torch 9 needs Python 3\.19"):
        environments(index).pythons.choose(["3.19"], "torch 9")


@pytest.mark.parametrize(
    ("package", "torch", "good", "bad"),
    [
        ("torchaudio", "1.7.1", "0.7.2", "0.7.0"),
        ("torchaudio", "1.13.1", "0.13.1", "2.0.1"),
        ("torchaudio", "2.0.1", "2.0.2", "2.0.1"),
        ("torchaudio", "2.2.2", "2.2.2", "2.11.0"),
        ("torchaudio", "2.16.0", "2.11.1", "2.10.0"),
        ("torchvision", "2.13.0", "0.28.0", "0.29.0"),
        ("torchvision", "2.16.0", "0.29.1", "0.28.0"),
        ("torchcodec", "2.7.1", "0.5", "0.6.0"),
        ("torch-tensorrt", "2.15.0", "2.15.0", "2.14.0"),
        ("numpy", "2.2.2", "1.26.4", "2.0.0"),
        ("setuptools", "2.1.2", "69.5.1", "70.0.0"),
    ],
)
def test_pairs(package, torch, good, bad):
    assert list(paired(package, Version(torch)).filter([good, bad])) == [good]


def test_compile_has_a_lower_ceiling():
    assert can_compile(Version("2.0.1"), "3.10")
    assert not can_compile(Version("2.0.1"), "3.11")
    assert not can_compile(Version("2.5.1"), "3.13")


def test_a_report_only_gets_well_known_packages():
    assert distributions_for(["PIL.Image", "our_private_lib", "os", "requests"]) == {"pillow"}


def test_the_driver_decides_the_cuda_variant(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'CUDA Version : 12.7'; echo '  Product Name : NVIDIA T4'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_gpu() == Gpu("NVIDIA T4", (12, 7))
    assert find_gpu().variants(["cpu", "cu118", "cu126", "cu128", "cu130", "rocm7.2"]) == ["cu126", "cu128", "cu118"]


def test_exec_shows_each_builds_own_output(index):
    publish(index, "1.0.0", "1.1.0")
    Path("script.py").write_text("import gadget\nprint('I am', gadget.VERSION)\nassert gadget.VERSION < '1.1'")
    done = cli("exec", "1.0,1.1", "script.py", "--package", "gadget")
    assert done.returncode == 1
    assert done.stdout.index("I am 1.0.0") < done.stdout.index("I am 1.1.0")
    assert "AssertionError" in done.stderr
