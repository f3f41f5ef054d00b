import ast
import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprobisect.intake import read_report
from reprobisect.model import UserError

PROGRAM = """\
import torch

def scale(x):
    if x.ndim:
        x = x * 2
    return x

print("result", scale(torch.ones(3)))
"""
TRACEBACK = """\
Traceback (most recent call last):
  File "bug.py", line 8, in <module>
    print("result", scale(torch.ones(3)))
  File "/site-packages/torch/_tensor.py", line 5, in wrapped
    return f(*args)
RuntimeError: scaling is not possible for this kind of tensor
"""


def read(text):
    return read_report(text.encode() if isinstance(text, str) else text, "report")


def first(text):
    return read(text).programs[0]


def same_code(found, wanted):
    return ast.dump(ast.parse(found.source)) == ast.dump(ast.parse(wanted))


def prefixed(prefix, text):
    return textwrap.indent(text, prefix, lambda line: True)


FORMS = {
    "script": PROGRAM,
    "labelled fence": f"It breaks:\n\n```python\n{PROGRAM}```\n",
    "unlabelled fence": f"It breaks:\n```\n{PROGRAM}```\nThanks",
    "mislabelled fence": f"It breaks:\n```cpp\n{PROGRAM}```\n",
    "tildes": f"It breaks:\n~~~\n{PROGRAM}~~~\n",
    "unclosed fence": f"It breaks:\n```python\n{PROGRAM}\nAnd then it stops.\n\n```text\n{TRACEBACK}```\n",
    "fence after words": f"It breaks: ```python\n{PROGRAM}```\n",
    "quoted": "They wrote:\n\n" + prefixed("> ", f"```python\n{PROGRAM}```\n"),
    "in a list": "1. Run this:\n\n" + prefixed("   ", f"```python\n{PROGRAM}```\n") + "2. Look.\n",
    "in details": f"<details><summary>code</summary>\n```python\n{PROGRAM}```\n</details>\n",
    "unfenced": f"Hello, this fails\n{PROGRAM}and I do not know why\n{TRACEBACK}",
    "indented": f"Run this:\n\n{prefixed('    ', PROGRAM)}\nIt fails.",
    "with its output": f"```\n{PROGRAM}\nresult: tensor([2., 2., 2.])\n```",
    "with its traceback": f"```\n{PROGRAM}\n{TRACEBACK}```",
    "heredoc": f"```sh\npython - <<'EOF'\n{PROGRAM}EOF\n```",
    "python -c": f"```sh\n$ python -c '\n{PROGRAM}'\n```",
    "split": "First\n```\n" + PROGRAM.replace("print(", "```\nand then\n```\nprint(") + "```",
    "before a workaround": f"```\n{PROGRAM}```\nAs a workaround:\n```\nimport torch\nprint(torch.zeros(1))\n```",
    "after a workaround": (
        f"This works:\n```\nimport torch\nprint(torch.zeros(1))\n```\nbut this fails\n```\n{PROGRAM}```"
    ),
    "before a graph": (
        f'{PROGRAM}\nThe graph is\n\ndef forward(self, x: "f32[3]"):\n'
        f"    mul = torch.mul(x, 2);  x = None\n    return mul\n"
    ),
    "after library source": (
        f"The source code is\n```python\ndef mul(a, b):\n    return _C.mul(a, b)\n```\nRepro:\n```\n{PROGRAM}```"
    ),
    "better in a comment": (
        f"Title\n\nI run\n```\nmodel = load(cfg)\nmodel(batch)\n```\n\n**a** commented\n\nSmaller:\n```\n{PROGRAM}```"
    ),
    "lost indentation": "Look\n" + "\n".join(line.strip() for line in PROGRAM.splitlines()),
    "missing import": "```\n" + PROGRAM.removeprefix("import torch\n") + "```",
    "prompt": ">>> import torch\n>>> def scale(x):\n...     if x.ndim:\n...         x = x * 2\n...     return x\n...\n"
    '>>> print("result", scale(torch.ones(3)))\nresult tensor([2., 2., 2.])\n',
    "ipython": "In [1]: import torch\n\nIn [2]: def scale(x):\n   ...:     if x.ndim:\n   ...:         x = x * 2\n"
    '   ...:     return x\n\nIn [3]: print("result", scale(torch.ones(3)))\nOut[3]: tensor([2., 2., 2.])\n',
    "notebook": json.dumps(
        {
            "cells": [
                {"cell_type": "markdown", "source": ["It breaks"]},
                {"cell_type": "code", "source": ["!pip install torch\n", PROGRAM], "outputs": []},
            ]
        }
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_program_is_found(form):
    assert same_code(first(FORMS[form]), PROGRAM)


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0").encode(),
    "curly quotes in cp1252": lambda text: text.replace('"result"', "“result”").encode("cp1252"),
    "trailing blanks": lambda text: text.replace("\n", "  \n").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", ["script", "labelled fence", "unfenced", "prompt", "heredoc"])
def test_saving_changes_nothing(form, saved):
    assert first(SAVED[saved](FORMS[form])) == first(FORMS[form])


@pytest.mark.parametrize(
    ("encoding", "first_line"),
    [
        ("utf-8-sig", ""),
        ("utf-16", ""),
        ("cp1252", ""),
        ("mac-roman", "# coding: {}\r\n"),
        ("cp850", "\r\n#coding={}\r\n"),
    ],
)
def test_a_script_is_read_in_any_of_the_encodings(encoding, first_line):
    def program(name):
        return read_report(f"{first_line.format(name)}print('déjà')\r\n".encode(name), "bug.py").programs[0].source

    assert program(encoding) == program("utf-8")


@pytest.mark.parametrize("label", ["", "diff"])
def test_the_heading_of_a_patch_is_no_claim_and_no_output(label):
    patch = "Subject: Fix a segmentation fault\n--- a/sum.py\t2024-01-02\n+++ b/sum.py\n@@ -1 +1 @@\n-a = 1\n+a = 2\n"
    report = read(f"# Wrong\n```python\nimport torch\nprint(torch.ones(1))\n```\n```{label}\n{patch}```\n")
    assert (report.claim.signal, report.programs[0].shown) == (None, ())


def test_utf_16_with_no_mark_gets_a_message_that_names_it():
    with pytest.raises(UserError, match="UTF-16 with no byte-order mark"):
        read(FORMS["script"].encode("utf-16-be"))


@pytest.mark.parametrize(
    "text",
    [
        "How do I build this?\n```sh\nexport MAX_JOBS=4\npython setup.py develop\n```",
        f"It fails:\n```\n{TRACEBACK}```",
        'Check with `python`:\n```\npython -c "import torch; print(torch.__version__)"\n```',
        "Aborted (core dumped)\nNote: slow\nresult = tensor([1., 2.])",
    ],
)
def test_no_program(text):
    assert read(text).programs == ()


@pytest.mark.parametrize(
    ("code", "added"),
    [
        ("import torch\ndef main():\n    torch.ones(1)\n", "main()"),
        ("import torch\ndef test_a():\n    torch.ones(1)\n", "test_a()"),
        (
            "import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_a(n):\n    abs(n)\n",
            "for n in [1, 2]:\n    test_a(n)",
        ),
        ("class TestA:\n    def test_b(self):\n        abs(1)\n", "TestA().test_b()"),
        (
            "import unittest\nclass A(unittest.TestCase):\n    def test_b(self):\n        abs(1)\nunittest.main()\n",
            'A("test_b").debug()',
        ),
    ],
)
def test_what_nobody_calls_is_called(code, added):
    program = first(code)
    assert program.source.endswith(added + "\n")
    assert "unittest.main" not in program.source
    assert len(program.repairs) == 1


def test_a_try_is_left_as_written():
    code = (
        "try:\n    import einops\nexcept ImportError:\n    pass\ntry:\n"
        "    abs(None)\nexcept Exception as error:\n    print(error)\n"
    )
    assert [program.source for program in read(code).programs] == [code]


@pytest.mark.parametrize(
    ("use", "imported"),
    [
        ("F.relu(x)", "torch.nn.functional as F"),
        ("F.resample(x, 2, 1)", "torchaudio.functional as F"),
        ("T.MelScale()(x)", "torchaudio.transforms as T"),
        ("T.Resize(4)(x)", "torchvision.transforms as T"),
    ],
)
def test_an_alias_is_read_from_its_use(use, imported):
    assert f"import {imported}" in first(f"x = torch.ones(1)\n{use}").source


def test_a_missing_file_gets_a_stand_in_unless_it_is_shared():
    code = b"import torchaudio\nwave, rate = torchaudio.load('data/clip.wav')\n"
    program = read_report(code, "report").programs[0]
    assert "torch.randn" in program.source
    assert "data/clip.wav" in program.gap.words
    assert read_report(code, "report", ["data"]).programs[0].source == code.decode()


def test_only_variables_that_steer_torch_are_set():
    command = "LD_PRELOAD=/x.so TORCH_LOGS=all OMP_NUM_THREADS=3 python bug.py"
    source = first(f"```\n{PROGRAM}```\nRun it with `{command}`").source
    assert source.index('os.environ["OMP_NUM_THREADS"] = "3"') < source.index("import torch")
    assert "LD_PRELOAD" not in source
    assert "TORCH_LOGS" not in source


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (b"x" * 10_000_001, "10 MB"),
        (b"x = " + b"f(" * 300 + b")" * 300, "400 levels"),
        (b"```\nx = 1" + b" + 1" * 5000 + b"\n```", "400 levels"),
        (b'{"cells":' + b"[" * 100_000, "nested"),
        (b'{"cells": [{"cell_type": "code", "sou', "damaged notebook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(data, named):
    with pytest.raises(UserError, match=named):
        read(data)


@pytest.mark.parametrize(
    "code", ["if x == 0: pass\n" + "elif x == 1: pass\n" * 130, "print(x" + " + x" * 200 + ")\n"], ids=["elif", "sum"]
)
def test_a_long_chain_is_not_taken_for_deep_nesting(code):
    assert code in read(f"import torch\nx = torch.ones(1)\n{code}".encode()).programs[0].source


@pytest.mark.parametrize(
    ("line", "platform"),
    [
        ("Ubuntu 24.04 LTS (aarch64)", "Linux on ARM64"),
        ("Microsoft Windows 11 Pro (64-bit)", "Windows on x86-64"),
        ("macOS 15.1 (arm64)", "macOS on ARM64"),
    ],
)
def test_the_reporters_platform_is_read(line, platform):
    assert str(read(f"It fails.\n```\nOS: {line}\n```\n".encode()).claim.platform) == platform


def test_the_only_whole_program_is_tried_whatever_leads_up_to_it_and_output_is_no_program():
    whole, fragment = "import torch\ntorch.ones(2) + torch.ones(3)\n", "out = model(batch)\n"
    text = f"A like fault was fixed by a patch.\n```python\n{whole}```\nError: bad\n```python\n{fragment}```\n"
    text += "Error: bad\n```\nsizes: (2, 3) | row(2).sum() = 4\n```\n"
    assert {program.source for program in read(text.encode()).programs} == {whole, fragment}


PIECES = st.sampled_from(
    [*PROGRAM.splitlines(), *TRACEBACK.splitlines(), "```", "```python", ">>> ", "... ", "In [1]: ", "(", ")",
     '"""', "\\",
     "try:", "except E: print(1)", "else:", "@x", "class TestA:", "  def test_a(self):", "return",
     "python -c '", "[bob]",
     "expected [1, ", "\t", "> ", "lambda: (yield)", "x = torch.load(p); y = 1", "é = f'{x!r:{y}}'"]
)  # fmt: skip


@settings(max_examples=400)
@given(
    st.one_of(
        st.binary(),
        st.lists(st.tuples(PIECES | st.text(max_size=8), st.sampled_from(["\n", "\n", " ", ""]))).map(
            lambda parts: "".join(map("".join, parts)).encode()
        ),
    )
)
def test_intake_never_raises_and_gives_only_programs_that_parse(data):
    try:
        report = read(data)
    except UserError:
        return
    for program in report.programs:
        ast.parse(program.source)


WORDS = (
    "I the tensor model when it is (see above) 2.1 and but so `x` really e.g. fails, here: it's 50% - *very* odd"
).split()
PROSE = st.lists(st.lists(st.sampled_from(WORDS), min_size=3, max_size=12).map(" ".join), min_size=1, max_size=5).map(
    "\n".join
)


@given(PROSE, PROSE, st.sampled_from(["{}", "```\n{}```", "```python\n{}```"]))
def test_prose_around_a_program_does_not_change_it(before, after, frame):
    assert first(f"{before}\n\n{frame.format(PROGRAM)}\n\n{after}").source == PROGRAM


@pytest.mark.parametrize(
    ("typed", "meant", "repair"),
    [
        ("    if x.ndim\n", "    if x.ndim:\n", "added a missing colon on line 5"),
        ("x = abs(x * 2\n", "x = abs(x * 2)\n", "added a missing `)` on line 6"),
    ],
)
def test_a_slip_is_mended_and_not_taken_for_prose(typed, meant, repair):
    code = PROGRAM.replace("x = x * 2", "x = abs(x * 2)")
    program = first(f"```\n{code.replace(meant, typed)}```")
    assert (program.source, program.repairs, program.gap) == (code, (repair,), None)


def test_a_line_that_cannot_be_mended_is_a_gap_but_output_is_not():
    def between(line):
        return first(f"```\nimport torch\nx = torch.ones(3)\n{line}\nprint(x)\n```")

    assert between("x = torch.load(<your file>)").gap.words == "has a syntax error on line 4"
    for output in ("loss = 0.5, step = 3", "torch.Size([3])", "Net(\n  (fc): Linear(3, 3)\n)", "tensor([1., 1.,"):
        assert (between(output).gap, between(output).source.count("\n(")) == (None, 0)


def test_a_block_that_defines_and_calls_is_a_program_without_an_import():
    assert (
        "import json" in first("Fails:\n```python\ndef read(text):\n    return json.loads(text)\nread('{')\n```").source
    )


@pytest.mark.parametrize(
    ("words", "version"),
    [
        ("Version 2.6.0. It fails.", "2.6.0"),
        ("On 2.5.1 it works, on 2.6.0 it fails.", "2.6.0"),
        ("It prints:\n\n    2.6.0+cu124", "2.6.0"),
        ("Name: numpy\nVersion: 1.26.4", None),
        ("On 2.5 GB of data it fails.", None),
    ],
)
def test_a_version_with_no_package_named(words, version):
    assert read_report(f"{words}\n```\n{PROGRAM}```".encode(), "report").claim.versions.get("torch") == version
