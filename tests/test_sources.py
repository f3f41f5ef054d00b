"""Where an environment's packages come from, against a wheel index and a PyPI on loopback."""

import json
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.version import Version

from reprobisect.environments import Build, Catalog, InstallFailed, Needs, manager, pages
from reprobisect.model import Budget, Progress
from tests.conftest import cli, refusal, triage
from tests.support import nvidia
from tests.support.registry import Registry

PYTHON = f"3.{sys.version_info.minor}"
TORCH = {"torch/__init__.py": ""}
# As the real one, it loads only beside the variant of torch that it was built with.
VISION = {
    "torchvision/__init__.py": (
        "from importlib.metadata import version\n"
        "if version('torch').partition('+')[2] != version('torchvision').partition('+')[2]:\n"
        "    raise RuntimeError('operator torchvision::nms does not exist')\n"
    )
}


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with Registry(monkeypatch) as served:
        served.add("torch", "2.13.0", TORCH)
        served.add("torchvision", "0.28.0", VISION, ["torch==2.13.0"])
        served.add("timm", "1.0", requires=["torch", "torchvision"])
        yield served


def get(version, *extras):
    return cli("env", "get", version, "--python-version", PYTHON, *(f"--with={extra}" for extra in extras))


def installed(done):
    assert done.returncode == 0, done.stderr
    return json.loads((Path(done.stdout.strip()).parents[1] / "ready.json").read_text())["versions"]


def pair(done):
    versions = installed(done)
    return versions["torch"], versions["torchvision"]


def test_a_companion_that_arrives_unasked_comes_from_the_index_too(index):
    index.add("torch", "2.13.0", TORCH)
    index.add("torchvision", "0.28.0", VISION, ["torch==2.13.0"])
    assert pair(get("2.13", "timm")) == ("2.13.0+cpu", "0.28.0+cpu")


def test_so_it_does_beside_a_nightly_that_no_companion_on_pypi_accepts(index):
    index.add("torch", "2.14.0.dev20260707", TORCH)
    index.add("torchvision", "0.29.0.dev20260708", VISION, ["torch==2.14.0.dev20260707"])
    assert pair(get("nightly", "timm")) == ("2.14.0.dev20260707+cpu", "0.29.0.dev20260708+cpu")


def test_a_registrys_cpu_torch_gives_way_where_a_companion_arrives(registry):
    registry.add("torch", "2.13.0+cpu", TORCH)
    assert installed(get("2.13"))["torch"] == "2.13.0+cpu"
    assert pair(get("2.13", "timm")) == ("2.13.0", "0.28.0")
    registry.add("gadget", "1.0", {"gadget/__init__.py": ""}, ["timm"])
    assert pair(cli("env", "get", "1.0", "--package", "gadget")) == ("2.13.0", "0.28.0")


def test_an_unasked_companion_that_declares_no_torch_is_paired_all_the_same(registry):
    registry.add("torch", "2.9.0", TORCH)
    for version in ("2.9.0", "2.11.0"):
        registry.add("torchaudio", version, {"torchaudio/__init__.py": ""})
    registry.add("speech", "1.0", requires=["torchaudio"])
    assert installed(get("2.9", "speech"))["torchaudio"] == "2.9.0"


def test_an_unasked_companion_must_import(registry):
    registry.add("torchvision", "0.28.1", {"torchvision/__init__.py": "raise OSError('no libjpeg')"})
    assert "no libjpeg" in refusal(get("2.13", "timm"))
    assert not list(Path("cache/envs").iterdir())


def test_an_outage_of_the_second_host_spares_the_companions_and_triton(index, monkeypatch):
    nvidia.plug_in(monkeypatch, nvidia.T4)
    index.add("torch", "2.13.0", TORCH, ["triton==3.6.0+cu130"], variant="cu130")
    index.add("triton", "3.6.0", {}, variant="cu130")
    index.add("torchvision", "0.28.0", VISION, ["torch==2.13.0"], variant="cu130")
    index.second_host_is_down = True
    versions = installed(get("2.13", "torchvision"))
    assert (versions["torchvision"], versions["triton"]) == ("0.28.0+cu130", "3.6.0+cu130")


def test_a_cached_build_that_is_named_in_full_starts_with_no_request(index):
    def start(version):
        result = triage(
            "raise KeyError(1)\n", "--torch", version, "--skip", "newest,matrix,minimize,bisect", name="b.py"
        )
        return result["environment"]["torch"]

    index.add("torch", "2.12.0", TORCH)
    first = start("2.12.0")
    index.failures_to_come = 3
    assert (start("2.12.0"), index.failures_to_come) == (first, 3)
    index.failures_to_come = 0
    index.add("torch", "2.12.1", TORCH)
    assert start("2.12").startswith("2.12.1")


def catalog_of(index):
    return Catalog(index.url, None, Budget(), Progress())


def test_one_timeout_does_not_send_the_command_to_pypi(index, monkeypatch):
    monkeypatch.setattr(pages, "_TIMEOUT_S", 0.5)
    index.add("torch", "2.13.0", TORCH)
    index.stalls_to_come = [1.5]
    assert catalog_of(index).find("torch", "2.13").channel == f"{index.url}/cpu"


def test_an_index_that_has_answered_is_not_given_up_for_pypi(index):
    index.add("torch", "2.13.0", TORCH)
    index.add("torchvision", "0.28.0", VISION)
    catalog = catalog_of(index)
    catalog.releases("torch")
    index.failures_to_come = 3
    with pytest.raises(InstallFailed, match=r"stopped answering .* --index none"):
        catalog.releases("torchvision")
    assert catalog.find("torchvision", "latest").channel == f"{index.url}/cpu"


def test_a_reported_nightly_that_is_no_longer_listed_is_asked_for_on_both_hosts(index):
    index.add("torch", "2.13.0", TORCH)
    index.add("torch", "2.17.0.dev20261220", TORCH)
    index.add("torch", "2.13.0.dev20260514", TORCH, listed=False)
    index.not_on_second_host.add(index.add("torch", "2.10.0.dev20251001", TORCH, listed=False))
    catalog = catalog_of(index)
    nearest = {
        "2.13.0.dev20260514+cu130": "2.13.0.dev20260514",
        "2.10.0.dev20251001": "2.10.0.dev20251001",
        "2.13.0.dev20260515": "2.13.0",
    }
    assert {name: str(catalog.nearest("torch", name)[0].version) for name in nearest} == nearest
    assert installed(get("2.10.0.dev20251001"))["torch"] == "2.10.0.dev20251001+cpu"


@pytest.mark.skipif(sys.platform != "linux", reason="about Linux's platform tags")
def test_an_old_nightly_is_asked_for_under_the_platform_tag_of_its_time(index):
    python, machine = f"cp3{sys.version_info.minor}", platform.machine()
    index.add("torch", "2.17.0.dev20261220", TORCH, tag=f"{python}-{python}-manylinux_2_28_{machine}")
    index.add("torch", "2.5.0.dev20240801", TORCH, listed=False, tag=f"{python}-{python}-linux_{machine}")
    [wheel] = catalog_of(index).find("torch", "2.5.0.dev20240801").wheels
    assert wheel.url.endswith(f"/torch-2.5.0.dev20240801%2Bcpu-{python}-{python}-linux_{machine}.whl")


class TestVariants:
    @pytest.fixture(autouse=True)
    def _builds(self, index):
        for variant in ("cpu", "cu126", "cu130", "cu132"):
            index.add("torch", "2.13.0", TORCH, variant=variant)

    def test_a_card_gets_a_variant_that_has_kernels_for_it(self, monkeypatch):
        nvidia.plug_in(monkeypatch, nvidia.GTX_1080)
        assert installed(get("2.13"))["torch"] == "2.13.0+cu126"

    def test_hiding_the_gpu_gives_the_cpu_build_and_showing_it_the_cuda_one_again(self, monkeypatch):
        nvidia.plug_in(monkeypatch, nvidia.T4)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        assert installed(get("2.13"))["torch"] == "2.13.0+cpu"
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
        assert installed(get("2.13"))["torch"] == "2.13.0+cu130"

    def test_the_next_variant_serves_where_the_best_lacks_a_companion(self, index, monkeypatch):
        nvidia.plug_in(monkeypatch, nvidia.T4, cuda="13.2")
        index.add("torchvision", "0.28.0", VISION, ["torch==2.13.0"], variant="cu130")
        first = get("2.13", "torchvision")
        assert pair(first) == ("2.13.0+cu130", "0.28.0+cu130")
        assert "comes from the cu130 variant, as the first choice has no torchvision" in first.stderr
        again = get("2.13", "torchvision")
        assert (again.stdout, "installed" in again.stderr) == (first.stdout, False)
        assert "has no torchaudio that pairs with torch 2.13.0" in refusal(get("2.13", "torchaudio"))


class TestTensorRT:
    """The packages depend on each other as those of Torch-TensorRT 2.15 do on PyPI."""

    @pytest.fixture(autouse=True)
    def _packages(self, registry):
        registry.add("torch-tensorrt", "2.13.0", requires=["torch>=2.13,<2.14", "tensorrt-cu13", "tensorrt-cu13-libs"])
        needs = ["tensorrt-cu13-libs==11.4", "tensorrt-cu13-bindings==11.4"]
        registry.add_stub("tensorrt-cu13", "11.4", {"tensorrt/__init__.py": ""}, needs, runs_pip=True)
        registry.add_stub("tensorrt-cu13-libs", "11.4", {"tensorrt_libs/libnvinfer.so": "library"})
        registry.add("tensorrt-cu13-bindings", "11.4")

    def test_its_source_packages_are_built_and_eviction_leaves_nothing_of_them(self):
        done = get("2.13", "torch-tensorrt")
        assert installed(done)["tensorrt-cu13-libs"] == "11.4"
        assert subprocess.run([done.stdout.strip(), "-c", "import tensorrt"]).returncode == 0
        cli("env", "prune")
        assert not list(Path("cache/uv").rglob("tensorrt_cu13_libs*"))
        assert "tensorrt-cu13-libs" in installed(get("2.13", "torch-tensorrt"))

    def test_no_other_source_package_is_built_along_with_them(self, registry):
        registry.add_stub("tensorrt-extras", "1.0")
        assert "cannot be installed from wheels" in refusal(get("2.13", "torch-tensorrt", "tensorrt-extras"))
        assert registry.built == []

    def test_wheels_are_taken_where_there_are_some(self, registry):
        for name in ("tensorrt-cu13", "tensorrt-cu13-libs"):
            registry.add(name, "11.4")
        assert "tensorrt-cu13-libs" in installed(get("2.13", "torch-tensorrt"))
        assert registry.built == []

    def test_a_library_out_of_reach_is_named(self, registry):
        registry.behind_stubs = {name: file for name, file in registry.behind_stubs.items() if "libs" not in name}
        assert "stopped at tensorrt-cu13-libs" in refusal(get("2.13", "torch-tensorrt"))

    def test_everything_comes_from_pypi_where_the_index_lacks_it(self, index):
        index.add("torch", "2.13.0", TORCH)
        done = get("2.13", "torch-tensorrt")
        assert installed(done)["torch"] == "2.13.0"
        assert "comes from PyPI, as the first choice has no torch-tensorrt" in done.stderr

    def test_release_1_4_gets_the_tensorrt_that_it_does_not_declare(self, registry):
        registry.add("torch", "2.0.1", TORCH)
        registry.add("torch-tensorrt", "1.4.0", requires=["torch>=2.0.1,<2.1"])
        for name, version in [("numpy", "1.26"), ("setuptools", "69"), ("tensorrt", "8.6.0"), ("tensorrt", "11.4")]:
            registry.add(name, version)
        assert installed(get("2.0.1", "torch-tensorrt"))["tensorrt"] == "8.6.0"

    @pytest.mark.parametrize(("torch", "python"), [("1.13.1", "3.10"), ("2.2.2", "3.10"), ("2.3.1", "3.11")])
    def test_a_python_is_chosen_for_which_pypi_has_tensorrt_8(self, torch, python):
        wheel = pages.Wheel("torch", Version(torch), "", frozenset({"3.9", "3.10", "3.11"}))
        build = Build("torch", Version(torch), (wheel,))
        assert manager._pythons(build, Needs(frozenset({"torch-tensorrt"}), "3.11", compiles=False))[0] == python
        assert manager._pythons(build, Needs(frozenset(), "3.11", compiles=False))[0] == "3.11"
