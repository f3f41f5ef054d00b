import pytest

from reprobisect.intake import read_report
from reprobisect.model import Mark, Sign, Topic

CODE = "\n```python\nimport torch\nprint(torch.ones(1))\n```\n"


def claim(words, title="A title"):
    return read_report(f"# {title}\n{CODE}\n{words}".encode(), "report").claim


@pytest.mark.parametrize(
    ("words", "version"),
    [
        ("PyTorch version: 2.5.1+cu124\n[pip3] torch==1.1.0", "2.5.1"),
        ("- PyTorch Version (e.g., 1.0): 2.3.0", "2.3.0"),
        ("Torch-TensorRT Version: 1.4.0\ntorchvision 0.19.0\ntorch 2.4.0", "2.4.0"),
        ("It worked on torch 2.1, but torch 2.2.2 breaks it", "2.2.2"),
        ("This was fine until we upgraded to 2.8.", "2.8"),
        ("### Versions\n\n2.7.0.dev20250101+cpu", "2.7.0.dev20250101"),
        ("torchaudio==2.3.1", "2.3"),
        ("I need torch>=2.4", "2.4"),
        ("PyTorch version: N/A\nPython version: 3.11", None),
    ],
)
def test_the_version_is_read_past_decoys(words, version):
    assert claim(words).versions.get("torch") == version


@pytest.mark.parametrize(
    ("words", "version"),
    [
        ("With tidy-sets 23.2, this prints nothing.", "23.2"),
        ("tidy_sets==4.1.0\ntorch==2.5.1", "4.1.0"),
        ("It worked in tidy-sets 3.0, but tidy-sets 3.1.2 breaks it.", "3.1.2"),
        ("It worked in tidy-sets 3.0.", None),
    ],
)
def test_the_version_of_another_package_under_test_is_read(words, version):
    assert read_report(f"{words}\n{CODE}", "report", package="tidy-sets").claim.versions.get("tidy-sets") == version


@pytest.mark.parametrize(
    ("words", "summary"),
    [
        (
            "```\nTraceback (most recent call last):\n  File \"a\", line 1\n    raise KeyError(k)\nKeyError: 'w'\n```",
            "KeyError: 'w'",
        ),
        ("It ends in `ValueError: bad stride` for me", "ValueError: bad stride"),
        ('It throws "TypeError: no dice" exception?!', "TypeError: no dice"),
        ("Floating point exception (core dumped)", "a crash (SIGFPE)"),
        ("It should raise an error instead of a segfault.", "a crash (SIGSEGV)"),
        ("The call never returns.", "a hang"),
        ("This should raise, as eager does with `IndexError: out of range`.", "a missing error"),
        ("It gives a wrong sum without raising any error.", "a wrong value"),
        ("It accepts a negative size without raising.", "a missing error"),
        ("`f` gives an unexpected result for a long list of `x`.", "a wrong value"),
        ("The loss is NaN.", "NaN or infinity"),
        ("The size is unexpectedly large.", "a wrong value"),
        ("Have a look.\n\n### Expected behavior\n\n_No response_", None),
        ("The sum is wrong.\n\n**b** commented\n\nFor me it is ImportError: no module", "a wrong value"),
    ],
)
def test_the_symptom(words, summary):
    assert claim(words).summary == summary


@pytest.mark.parametrize(
    ("words", "value"),
    [
        ("I expected `True`, of course.", "True"),
        ("It should be tensor([1., 2.], grad_fn=<Add>).", "[1.0, 2.0]"),
        ("Expected output:\n```\ntorch.Size([2, 3])\n```", "[2, 3]"),
        ("It should return torch.float32.", "torch.float32"),
        ("It should be 2 times faster", None),
    ],
)
def test_the_expected_value(words, value):
    assert [expected.value for expected in claim(words).expected] == ([value] if value else [])


def test_speed_leads_only_where_the_title_says_so():
    assert claim("", title="conv is 3x slower").leading == {Sign.SLOW}
    assert claim("The other way is slower, and gives a wrong speed.").leading == {Sign.PRINTS}


@pytest.mark.parametrize(
    ("words", "sign"),
    [
        ("It does not hang.", Sign.HANGS),
        ("There is no NaN in the input.", Sign.NAN),
        ("It should run without raising an exception.", Sign.ACCEPTS),
        ("```python\nimport torch\ntorch.ones(2)  # this might hang\n```", Sign.HANGS),
    ],
)
def test_a_cue_that_is_denied_or_stands_in_code_is_none(words, sign):
    assert not claim(words).weight(sign)


def test_two_devices_are_compared():
    assert claim("", title="CPU and MPS indexing give different results").weight(Topic.TWO_DEVICES)
    assert not claim("It happens on both CPU and GPU.").weight(Topic.TWO_DEVICES)


def test_comments_mark_one_value_right_and_one_wrong():
    report = read_report(
        b"Look\n```\nimport torch\nprint(torch.ones(1))  # correct\nprint(torch.zeros(1))  # unexpected\n```", "r"
    )
    assert [shown.mark for shown in report.programs[0].shown] == [Mark.RIGHT, Mark.WRONG]


@pytest.mark.parametrize(
    ("words", "values"),
    [
        ("It prints `False`, but I expected\n`True`, as before.", ["True"]),
        ("The result should be\n0.25 here.", ["0.25"]),
        ("This is what I expected\n1. Run it twice.", []),
    ],
)
def test_a_line_break_before_a_value_does_not_end_the_sentence(words, values):
    assert [wish.value for wish in claim(words).expected] == values


def test_a_block_that_shows_what_should_be_printed_is_no_part_of_the_program():
    text = "```python\nimport json\nx = json.loads('1')\nprint(x)\n# 1\n```\n"
    text += "## Expected behavior\n```python\nprint(x)\n# 2\n```\n"
    [program] = read_report(text, "issue.md").programs
    assert [shown.text for shown in program.shown] == ["1"]


def test_another_input_with_its_own_output_is_no_part_of_the_program():
    first = "```python\nimport json\nx = '[1]'\nprint(json.loads(x))\n```\nThe output is\n```\n[1, 1]\n```\n"
    [program] = read_report(
        first + "With\n```python\nx = str([2])\n```\nit is\n```\n[2, 2]\n```\n", "issue.md"
    ).programs
    assert ([shown.text for shown in program.shown], "str(" in program.source) == (["[1, 1]"], False)


@pytest.mark.parametrize("mark", ["`", "**"])
def test_a_line_of_output_may_be_set_off_as_code_or_in_bold(mark):
    text = f"```python\nimport json\nprint('Chosen:', [1])\n```\nActual output: {mark}Chosen: [1]{mark}\n"
    assert "Chosen: [1]" in [shown.text for shown in read_report(text, "issue.md").programs[0].shown]
