"""Following a failure into C++, on a real wheel."""

import signal

import pytest

from reprobisect.bisect.ranking import rank
from reprobisect.case import Case, Reproduction
from reprobisect.model import Basis, Claim, Containment, Failure, Frame, Kind, Mode, NativeFrame, Report, Status
from reprobisect.model.copying import replace
from reprobisect.oracle import Signature
from reprobisect.render import native
from reprobisect.render.view import result_of
from reprobisect.repro_store import Store
from reprobisect.repro_store.fingerprints import fingerprints
from reprobisect.reproduce.native import placed_in_native_code
from reprobisect.rewrite import Repro
from reprobisect.runner import Sandbox
from reprobisect.runner.native.frames import Libraries
from reprobisect.runner.native.names import function_of
from reprobisect.symptoms import Bug, Keeps
from tests.conftest import require, triage

PAD, SHUFFLE = NativeFrame("at::native::pad", "Pad.cpp"), NativeFrame("at::native::shuffle", "Shuffle.cpp")
CRASH = Failure(Kind.CRASH, signal="SIGSEGV", frames=(Frame("torch/a.py", 1, "f"),), lines=(1,), statement="f(x)")
WARM = "import torch"
# An index far outside the tensor, which nothing checks.
STRAY_INDEX = "torch.sparse_coo_tensor([[10**12], [0]], [1.0], (2, 2), check_invariants=False).to_dense()"
ONLY_REPRODUCE = ("--skip", "matrix,minimize,bisect,newest")


def crash_in(*frames, **more):
    return replace(CRASH, native_frames=frames, **more)


@pytest.mark.parametrize(
    ("symbol", "function"),
    [
        ("_ZN2at6native3padERKNS_6TensorEl.cold", "at::native::pad"),
        ("_ZN2at6native12_GLOBAL__N_14loudIfEEvT_", "at::native::loud"),
        ("_ZZN2at6native4AVX24sortEvENKUlvE_clEv", "at::native::sort"),
        ("_ZN3c1012function_refIFvlEE11callback_fnIZN2at6native4sortEvEUllE_EEvll", "at::native::sort"),
        ("_ZN2at6native3BoxclEv", "at::native::Box::operator()"),
        ("_ZN2at6nativeltERKNS0_3BoxES3_", "at::native::operator<"),
        ("sgemm_", "sgemm_"),
        ("_ZN2at4_ops2mm4callERKNS_6TensorES4_", None),
        ("_ZNSt6vectorIlSaIlEE9push_backEOl", None),
    ],
)
def test_a_symbol_is_named_as_in_the_source_and_plumbing_is_not(symbol, function):
    assert function_of(symbol) == function


def test_a_crash_in_another_function_is_another_crash_but_only_on_the_same_build():
    signature = Signature(crash_in(NativeFrame("c10::TensorImpl::dim"), PAD))
    assert signature.matches(crash_in(PAD), same_build=True)
    assert not signature.matches(crash_in(NativeFrame("c10::TensorImpl::dim"), SHUFFLE), same_build=True)
    assert signature.matches(crash_in(SHUFFLE), same_build=False)


def test_a_signature_without_frames_or_with_wandering_ones_matches_as_before():
    assert Signature(CRASH).matches(crash_in(PAD), same_build=True)
    assert Signature(crash_in(SHUFFLE, wanders=True)).matches(crash_in(PAD), same_build=True)


def test_a_commit_to_the_file_of_the_crash_ranks_first():
    touched = {"python": ("a", ["torch/a.py"]), "other": ("b", ["aten/NoPad.cpp"]), "ours": ("c", ["aten/Pad.cpp"])}
    assert rank(touched, crash_in(PAD), "", (".cpp",))[0] == "ours"


def test_a_run_cannot_make_the_host_read_a_library_that_it_could_not_load(plain_python, tmp_path):
    (tmp_path / "scratch").mkdir()
    (tmp_path / "private.so").write_text("not a library")
    (tmp_path / "scratch/own.so").write_text("not a library")
    (tmp_path / "scratch/link.so").symlink_to(tmp_path / "private.so")
    libraries = Libraries(plain_python, temporary=tmp_path / "scratch")
    assert libraries.path("/tmp/own.so") == tmp_path / "scratch/own.so"
    assert libraries.path("/tmp/link.so") is libraries.path(str(tmp_path / "private.so")) is None
    assert libraries.frames("10 /tmp/own.so\n") == ()


def test_the_native_function_decides_whether_two_crashes_are_duplicates(tmp_path):
    def twins(name, failure):
        report, found = Report(name, name, name, (), Claim()), Reproduction(Status.REPRODUCED, "", failure=failure)
        with store.begin(name, None, report) as record:
            case = Case(record.id, name, name, reproduction=found)
            keys = fingerprints(result_of(case), report, None)
            record.save(case, {}, keys)
            return [twin.title for twin in store.duplicates(keys, record.id)]

    with Store(tmp_path) as store:
        assert twins("first", crash_in(PAD)) == []
        assert twins("same Python, other C++", crash_in(SHUFFLE)) == []
        assert twins("other Python, same C++", crash_in(PAD, frames=())) == ["first"]


def placed(source, mode, bench, environment):
    failure = bench.runner.run(source, environment, warm_for=source).failure
    bug = Bug(Repro(source), Keeps.FAILURE, Basis.OWN_CHECK, failure, environment)
    return placed_in_native_code(bug, mode, bench.runner)


@pytest.fixture
def failure_of(bench, torch_environment):
    return lambda code, **options: (
        bench.runner.run(f"{WARM}\n{code}\n", torch_environment, warm_for=WARM, **options).failure
    )


@pytest.mark.torch
@pytest.mark.parametrize(
    ("code", "function", "file"),
    [
        (STRAY_INDEX, "add_out_dense_sparse_cpu", "SparseTensorMath.cpp"),
        ("torch.ones(2, 3) @ torch.ones(2, 3)", "structured_mm::meta", "LinearAlgebra.cpp"),
        ("torch.tensor([1]) // torch.tensor([0])", "div_floor_kernel", "BinaryOpsKernel.cpp"),
    ],
)
def test_a_crash_or_an_error_has_its_frames_without_the_dispatcher(failure_of, code, function, file):
    frames = failure_of(code).native_frames
    assert any(frame.function.endswith(function) and frame.file == file for frame in frames[:2]), frames
    assert not any("_ops::" in frame.function or "c10::impl" in frame.function for frame in frames)


@pytest.mark.torch
@pytest.mark.parametrize(
    "code",
    [
        "try:\n    torch.ones(2) @ torch.ones(3)\nexcept RuntimeError:\n    {}['key']",
        "x = torch.ones(1, requires_grad=True)\nx.register_hook(lambda grad: {}['key'])\nx.backward()",
    ],
)
def test_an_error_of_pythons_gets_no_frames_from_cpp_before_or_around_it(failure_of, code):
    failure = failure_of(code)
    assert (failure.type, failure.native_frames) == ("KeyError", ())


@pytest.mark.torch
def test_a_hang_names_its_kernel(failure_of):
    failure = failure_of("torch.special.laguerre_polynomial_l(torch.tensor([1e-30]), torch.tensor([1e15]))", timeout=1)
    assert failure.kind is Kind.HANG
    assert failure.native_place == NativeFrame("at::native::laguerre_polynomial_l_kernel", "BinaryOpsKernel.cpp")


@pytest.mark.torch
def test_frames_are_taken_under_landlock_too(make_runner, torch_environment):
    require(Containment.LANDLOCK)
    failure = make_runner(Sandbox(Containment.LANDLOCK)).run(f"{WARM}\n{STRAY_INDEX}\n", torch_environment).failure
    assert failure.signal == signal.SIGSEGV.name
    assert "sparse" in failure.native_place.function


@pytest.mark.torch
def test_the_summary_names_the_function(on_torch):
    result = triage(f"{WARM}\n{STRAY_INDEX}\n", *on_torch, *ONLY_REPRODUCE, name="crash.py")
    assert f"inside `{result['failure']['native_frames'][0]['function']}`" in result["reason"]


@pytest.mark.torch
def test_a_wrong_value_names_the_kernel_and_not_those_of_the_check(bench, torch_environment):
    source = f"{WARM}\nx = torch.tensor([1.0, 2.0])\ntorch.testing.assert_close(x.cumprod(0), torch.zeros(2))\n"
    failure = placed(source, Mode.EAGER, bench, torch_environment)
    kernel = NativeFrame("at::native::cumprod_cpu_kernel", "ReduceOpsKernel.cpp")
    assert failure.kernels == failure.native_frames == (kernel,)
    assert native.remark(failure) == f"The kernel that ran is `{kernel.function}` in {kernel.file}."


@pytest.mark.torch
def test_a_size_that_cpp_made_constant_is_traced_to_that_function(bench, torch_environment):
    source = (
        f"{WARM}\nclass Kron(torch.nn.Module):\n    def forward(self, x):\n        return torch.kron(x, x)\n"
        "torch.export.export(Kron(), (torch.ones(3, 8),), dynamic_shapes=[{0: torch.export.Dim('batch')}])\n"
    )
    place = placed(source, Mode.EXPORT, bench, torch_environment).native_place
    assert "kron" in place.function.lower()
    assert place.file == "LinearAlgebra.cpp"
