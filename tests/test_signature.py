import pytest

from reprobisect.model import Claim, ClaimedError, Failure, Frame, Kind
from reprobisect.model.copying import replace
from reprobisect.oracle import Signature, missing_api, obstacle, repeats_for
from reprobisect.symptoms.quotes import is_quoted, is_trivial

HERE, THERE = Frame("torch/a.py", 1, "f"), Frame("torch/b.py", 9, "g")


def error(message, name="RuntimeError", frame=HERE, **more):
    return Failure(Kind.EXCEPTION, name, message, frames=(frame,) if frame else (), **more)


def same(first, second, same_build):
    return Signature(first).matches(second, same_build=same_build)


def test_addresses_sizes_and_paths_are_no_part_of_a_signature():
    assert same(
        error("buffer 0x7f12 of size [3, 4] in /tmp/a/b.py is too small by 12"),
        error("buffer 0x55aa of size [7] in /var/x/c.py is too small by 400"),
        same_build=True,
    )


def test_across_builds_the_type_place_and_wording_may_move():
    old = error("Check failed for input 3. Stride mismatch for output 0 with respect to the saved view")
    new = error(
        "While replaying, Stride mismatch for output 1 with respect to the saved view",
        "ViewError",
        THERE,
        bases=("RuntimeError",),
    )
    assert same(old, new, same_build=False)
    assert not same(old, new, same_build=True)
    assert not same(old, replace(old, frames=(THERE,)), same_build=True)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Could not find a name for this class", "Python builtins are not supported here"),
        (
            "no kernel is registered for aten::sin on this backend",
            "no kernel is registered for aten::cos on this backend",
        ),
        ("'Graph' object has no attribute 'nodes'", "'Graph' object has no attribute 'owner'"),
        (
            'INTERNAL ASSERT FAILED at "a/b/c.cpp":1, please report a bug to PyTorch. bad stride',
            'INTERNAL ASSERT FAILED at "a/b/d.cpp":2, please report a bug to PyTorch. unknown layout',
        ),
        ("torch.float16", "torch.complex128"),
    ],
)
def test_two_errors_of_one_type_are_told_apart(first, second):
    assert not same(error(first), error(second), same_build=False)


def test_a_crash_is_its_signal_and_its_call():
    crash = Failure(Kind.CRASH, signal="SIGSEGV", lines=(3,), statement="y = torch.sort(x)")
    assert same(crash, replace(crash, signal="SIGABRT", statement="torch.sort(z)"), same_build=True)
    assert not same(crash, replace(crash, signal="SIGFPE"), same_build=True)
    assert not same(crash, replace(crash, statement="torch.topk(x)"), same_build=False)


def test_a_mismatch_is_its_check_and_its_kind_of_difference():
    wrong = Failure(
        Kind.MISMATCH, "AssertionError", "Tensor-likes are not close!", frames=(HERE,), statement="assert_close(a, b)"
    )
    assert not same(wrong, replace(wrong, statement="assert_close(c, d)"), same_build=True)
    assert Signature(wrong, only_check=True).matches(replace(wrong, statement="assert_close(c, d)"), same_build=True)
    assert not same(wrong, replace(wrong, message="The values for attribute 'shape' do not match"), same_build=True)


def test_a_missing_api_is_one_that_the_program_asked_for():
    message = "module 'torch.jit' has no attribute 'script'"
    assert missing_api(error(message, "AttributeError", frame=None))
    assert not missing_api(error(message, "AttributeError"))
    assert "not installed" in obstacle(error("read_clip requires codecs2, but it is not installed"))
    assert "GPU" in obstacle(error("Torch not compiled with CUDA enabled", "AssertionError"))
    assert "GPU" in obstacle(error("CUDA error: no kernel image is available for execution on the device"))


def test_an_error_is_quoted_where_the_report_has_its_words():
    seen = error("the padding must be smaller than the input dimension")
    assert is_quoted(Claim(errors=(ClaimedError("RuntimeError", "the padding must be smaller than the inp"),)), seen)
    assert is_quoted(Claim(text='It says "the padding must be smaller than the input dimension".'), seen)
    assert not is_quoted(Claim(errors=(ClaimedError("RuntimeError", "expected a tensor on the same device"),)), seen)
    assert not is_quoted(Claim(signal="SIGSEGV"), seen)
    assert is_trivial(error("name 'cfg' is not defined", "NameError", frame=None))


def test_two_errors_under_one_heading_of_dynamo_are_told_apart():
    opening = (
        "RuntimeError when making fake tensor call\n  Explanation: Dynamo failed to run FX node with fake tensors: "
        "call_function op(*(FakeTensor(..., size=(2,)),), **{}): got RuntimeError("
    )
    strides, dtypes = (error(f"{opening}'{text}')") for text in ("no view has such strides", "bool cannot be negated"))
    assert not same(strides, dtypes, same_build=False)
    assert is_quoted(Claim(errors=(ClaimedError("RuntimeError", "no view has such strides"),)), strides)


@pytest.mark.parametrize(
    ("first", "second"), [("7", "8"), ("形状が一致しません", "メモリが足りない"), ("неверная форма", "нет памяти")]
)
def test_a_message_needs_no_latin_word(first, second):
    assert same(error(first), error(first), same_build=False)
    assert not same(error(first), error(second), same_build=False)


def test_a_rarer_failure_needs_more_clean_runs():
    assert repeats_for(3, 3) == 1
    assert (1 - 5 / 15) ** repeats_for(5, 15) < 0.01
    assert repeats_for(1, 15) > repeats_for(5, 15)


@pytest.mark.parametrize(
    ("other", "is_same"), [("Eq(u3, 1)", True), ("Eq(4, u0)", False), ("Eq(u0, 0)", False), ("Eq(8*u0, 1)", False)]
)
def test_a_guard_keeps_the_shape_of_its_expression(other, is_same):
    message = "Could not guard on data-dependent expression {0} (unhinted: {0})."
    ours, theirs = (Failure(Kind.EXCEPTION, "Guard", message.format(guard)) for guard in ("Eq(u0, 1)", other))
    assert Signature(ours).matches(theirs, same_build=True) is is_same


def test_a_check_is_the_same_in_other_quotes():
    ours, formatted, other = (
        Failure(Kind.MISMATCH, "AssertionError", statement=f"assert run({backend})")
        for backend in ("'eager'", '"eager"', '"inductor"')
    )
    assert Signature(ours).matches(formatted, same_build=True)
    assert not Signature(ours).matches(other, same_build=True)


def test_an_error_is_quoted_although_the_reporter_has_wrapped_its_lines():
    message = "Cannot view a tensor with shape (2, 3) and strides (1, 2) as a tensor with shape (6,)!"
    wrapped = message.replace("and ", "and\n  ")
    failure = Failure(Kind.EXCEPTION, "ValueError", message)
    assert is_quoted(Claim(text=f"It ends in:\n  {wrapped}"), failure)
    handed_on = (
        f"Dynamo failed to run FX node with fake tensors:\n  call_method view(x, 6):\n  got ValueError('{wrapped}')"
    )
    assert is_quoted(Claim(errors=(ClaimedError("TorchRuntimeError", handed_on, ""),)), failure)
