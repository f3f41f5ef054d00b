"""Nothing that the tool or the sandbox caused is the bug, and no obstacle outranks what the report quotes."""

import pytest

from tests.conftest import triage

ONLY_REPRODUCE = ["--skip", "matrix,minimize,bisect"]
NO_MEMORY = "OSError: [Errno 12] Cannot allocate memory"


def report(code, error="", title="It goes wrong"):
    return f"# {title}\n\n```python\n{code}\n```\n" + (f"\n```\n{error}\n```\n" if error else "")


@pytest.mark.parametrize(
    "script",
    [
        "import sys\nif not sys.argv[1:]:\n    raise SystemExit('name a file')\n",
        "import sys\nif len(sys.argv) != 3:\n    raise ValueError('two files, please')\n",
        "import sys\nassert len(sys.argv) > 1\n",
        "import sys\n_, path = sys.argv\nprint(path)\n",
        "import sys\ndef main(argv):\n    if not argv:\n        sys.exit(2)\nmain(sys.argv[1:])\n",
        "import sys\nnames = sys.argv[1:]\nif not names:\n    raise RuntimeError('which model?')\n",
    ],
)
def test_a_program_that_asks_for_arguments_cannot_run(script):
    result = triage(script, *ONLY_REPRODUCE, name="bug.py")
    assert (result["status"], "command-line arguments" in result["reason"]) == ("cannot_run", True)


def test_nor_can_one_that_asks_for_a_variable():
    script = "import os\nif 'MODEL' not in os.environ:\n    raise RuntimeError('set MODEL first')\n"
    assert triage(script, *ONLY_REPRODUCE, name="bug.py")["status"] == "cannot_run"


def test_one_that_does_without_them_can():
    script = "import sys\nsize = int(sys.argv[1]) if sys.argv[1:] else 3\nassert size == 4\n"
    assert triage(script, *ONLY_REPRODUCE, name="bug.py")["status"] == "reproduced"


@pytest.mark.parametrize(
    ("text", "arguments", "status"),
    [
        (report("import mmap\nprint(mmap.mmap(-1, 2**60))", NO_MEMORY), [], "reproduced"),
        (report("import mmap\nprint(mmap.mmap(-1, 2**60))"), ["--bug", "raises"], "reproduced"),
        (report("import mmap\nprint(mmap.mmap(-1, 2**60))"), [], "cannot_run"),
        (
            report(
                "import io\nprint(io.open('a.pt'))", "FileNotFoundError: [Errno 2] No such file or directory: 'a.pt'"
            ),
            [],
            "reproduced",
        ),
        (
            report(
                "import io\nprint(io.open('a.md'))", "FileNotFoundError: [Errno 2] No such file or directory: 'b.md'"
            ),
            [],
            "cannot_run",
        ),
        (report("import lacking\nlacking.run()"), ["--bug", "raises:No module named"], "reproduced"),
        (
            report("import os\nraise RuntimeError('it said: No such file or directory')", title="An error"),
            [],
            "reproduced",
        ),
    ],
)
def test_an_obstacle_gives_way_to_the_report_and_to_the_user(text, arguments, status):
    assert triage(text, *ONLY_REPRODUCE, *arguments)["status"] == status


def test_an_error_on_the_way_to_the_output_is_a_different_failure():
    code = "import json\nranges = json.loads('{')\nprint(ranges)  # prints <0, oo>, and should print <2, oo>"
    assert triage(report(code, title="A wrong range is reported"), *ONLY_REPRODUCE)["status"] == "different_failure"


@pytest.mark.torch
def test_what_only_the_move_to_the_cpu_breaks_cannot_run(on_torch):
    code = """\
import torch
torch.library.define("mine::fill", "(Tensor x) -> ()")
torch.library.impl("mine::fill", "CUDA", lambda x: x.fill_(1) is None or None)
torch.library.register_fake("mine::fill", lambda x: None)
def f(x):
    torch.ops.mine.fill(x)
    return x
print(torch.compile(f, backend="aot_eager")(torch.zeros(2, device="cuda")))"""
    text = report(code, "tensor([0., 0.], device='cuda:0')", "torch.compile gives a wrong result")
    assert triage(text, *on_torch, *ONLY_REPRODUCE)["status"] == "cannot_run"
