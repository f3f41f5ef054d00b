"""C++ of our own, grafted onto a real wheel. Its `can_cast` stands in for PyTorch's, and needs few headers."""

import json
import platform
from pathlib import Path

import pytest

from reprobisect.bisect import Prober
from reprobisect.bisect.history import History
from reprobisect.bisect.installed import Installed
from reprobisect.bisect.native.grafter import QUICK_TO_COMPILE, NativeGrafter
from reprobisect.bisect.patches.native import NativePart
from reprobisect.bisect.patches.patch import read_patch
from reprobisect.model import Budget, Memo, PatchCheck, Progress, Verdict
from reprobisect.model.grafting import Hindrance
from reprobisect.oracle import Oracle, Signature
from reprobisect.render.patches import refusal
from tests.conftest import TORCH, cli
from tests.support.project import Project

pytestmark = [pytest.mark.torch, pytest.mark.skipif(platform.machine() != "x86_64", reason="grafts need x86-64")]

CASTS, RULE = "aten/src/ATen/native/TypeProperties.cpp", "aten/src/ATen/native/CastRule.h"
CASTS_TEXT = """\
#include <ATen/native/CastRule.h>
namespace c10 { enum class ScalarType : signed char; }
namespace at::native {
bool can_cast(c10::ScalarType from, c10::ScalarType to) { return is_allowed(int(from), int(to)); }
c10::ScalarType promote_types(c10::ScalarType first, c10::ScalarType second) { return first; }
}
"""
RULE_TEXT = "#pragma once\ninline bool is_allowed(int from, int to) { return from <= to; }\n"
# The wheel refuses this cast, as our rule does.
PROGRAM = "import torch\nassert torch.can_cast(torch.float32, torch.int32)\n"

KERNEL = "aten/src/ATen/native/cpu/OwnKernel.cpp"
KERNEL_TEXT = """\
#include <ATen/native/DispatchStub.h>
#include <string>
namespace torch {
struct Library;
namespace detail {
struct TorchLibraryInit { [[gnu::noinline]] TorchLibraryInit(const char*) { __builtin_trap(); } };
}
}
namespace at {
struct TensorIteratorBase { void* data_ptr(int64_t) const; };
namespace native {
DECLARE_DISPATCH(void (*)(TensorIteratorBase&), sinc_stub);
static const std::string word = "set on loading";
static const torch::detail::TorchLibraryInit registration("must not run");
static void own_kernel(TensorIteratorBase& iter) { *static_cast<float*>(iter.data_ptr(0)) = word.size(); }
REGISTER_ARCH_DISPATCH(sinc_stub, CPU_CAPABILITY, &own_kernel);
}
}
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path / "repo", None)
    project.commit("Start", {CASTS: CASTS_TEXT, RULE: RULE_TEXT})
    project.git("tag", f"v{TORCH}")
    return project


def patch_of(project, files):
    for name, text in files.items():
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_text(text)
    project.git("add", "--all")
    patch = project.git("diff", "--cached") + "\n"
    project.git("reset", "--hard")
    return patch


@pytest.fixture
def grafted(project, bench, torch_environment, tmp_path):
    """What the native part of a patch comes to, up to the patched program's own verdict."""
    failure = bench.runner.run(PROGRAM, torch_environment, warm_for=PROGRAM).failure
    history = History(str(project.folder), tmp_path, Budget(), Progress())

    def graft(files, program=PROGRAM):
        prober = Prober(program, Oracle(bench.runner, Signature(failure), torch_environment), Progress(), Memo())
        patch, installed = read_patch(patch_of(project, files), "fix"), Installed.find(torch_environment)
        part = NativePart.of(patch, list(files), torch_environment, installed, lambda: history, prober)
        return part.grafted(PatchCheck("fix", Verdict.SKIP), {})

    return graft


def test_a_patch_to_a_header_is_verified_with_no_build(project, on_torch):
    cuda = "aten/src/ATen/native/cuda/Casts.cu"
    Path("fix.diff").write_text(patch_of(project, {RULE: RULE_TEXT.replace("<=", "!="), cuda: "int n;\n"}))
    Path("bug.py").write_text(PROGRAM)

    done = cli("verify", "bug.py", *on_torch, "--patch", "fix.diff", "--repo", project.folder, "--json", "--out", "out")

    found = json.loads(done.stdout)["patch"]
    assert (done.returncode, found["verdict"], found["grafted"]) == (0, "pass", [CASTS])
    assert found["ran"] == [{"file": RULE, "name": "is_allowed"}]
    assert [(entry["why"], entry["files"]) for entry in found["untried"]] == [("for_a_device", [cuda])]
    assert "code for CUDA or another device needs `--build`" in Path("out/report.md").read_text()


def test_a_graft_whose_changed_code_never_runs_gives_no_verdict(grafted):
    check, target = grafted({CASTS: CASTS_TEXT.replace("return first", "return second")})
    assert (target, [entry.why for entry in check.untried]) == (None, [Hindrance.NOT_REACHED])


def test_a_patch_that_does_not_compile_gives_the_compilers_error(grafted):
    check, target = grafted({CASTS: CASTS_TEXT.replace("return first", "return third")})
    [untried] = check.untried
    assert (target, untried.why) == (None, Hindrance.DOES_NOT_COMPILE)
    assert "'third' was not declared" in untried.detail


def test_a_patch_cannot_include_the_users_files(grafted, sandboxed, tmp_path):
    (tmp_path / "private.h").write_text("#error the secret\n")
    check, _ = grafted({CASTS: f'#include "{tmp_path}/private.h"\n{CASTS_TEXT}'})
    assert "No such file" in check.untried[0].detail


def test_without_a_compiler_the_remedy_is_named(grafted, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    check, _ = grafted({CASTS: CASTS_TEXT.replace("return first", "return second")})
    assert "g++ 11 or newer; install it" in refusal(check)


def test_a_kernel_takes_its_place_in_a_stub_and_its_file_is_initialized_but_registers_nothing(
    project, bench, torch_environment, tmp_path
):
    program = "import torch\nprint(torch.sinc(torch.zeros(1)).item())\n"
    history, installed = History(str(project.folder), tmp_path, Budget(), Progress()), Installed.find(torch_environment)
    grafter = NativeGrafter(torch_environment, installed, history, "HEAD", program, None, bench.runner, Progress())
    versions = [grafter.sources, grafter.sources.with_files({KERNEL: KERNEL_TEXT.encode()})]
    graft = grafter.grafts(versions, QUICK_TO_COMPILE).versions[-1]
    with grafter.target("the graft", graft).environment() as environment:
        assert bench.runner.run(program, environment).stdout == f"{float(len('set on loading'))}\n"


def test_a_commit_that_breaks_cpp_is_reproduced_found_and_proven(project, on_torch):
    project.commit("Reword a comment", {CASTS: f"// Casts.\n{CASTS_TEXT}"})
    project.commit("Promote to the second", {CASTS: CASTS_TEXT.replace("return first", "return second")})
    breaking = CASTS_TEXT.replace("return first", "return second").replace("return is_allowed", "return !is_allowed")
    planted = project.commit("Simplify casts", {CASTS: breaking})
    project.filler(3)
    Path("bug.py").write_text("import torch\nassert torch.can_cast(torch.int32, torch.float32)\n")

    done = cli("bisect", "bug.py", "--good", f"v{TORCH}", "--bad", "HEAD", "--repo", project.folder, "--json")

    found = json.loads(done.stdout)["bisect"]["introduced"]
    assert (found["commit"], found["proof"]) == (planted, "native_graft")
    assert found["cause"] == [{"file": CASTS, "name": "at::native::can_cast"}]
