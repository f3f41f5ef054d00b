"""The repro as a test in the style of PyTorch's suite."""

import subprocess
import sys
from pathlib import Path

import pytest

from reprobisect.upstream.homes import home_of
from reprobisect.upstream.layouts import layouts
from tests.conftest import triage

PICKLES = '''\
import pickle

class Box:
    def size(self):
        return LIMIT

LIMIT = 3
TEXT = """a
b"""
if __name__ == "__main__":
    assert TEXT == "a\\nb"
    assert pickle.loads(pickle.dumps(Box())).size() == {}
'''


def run_as_a_test(source, python=sys.executable):
    Path("test_it.py").write_text(source)
    return subprocess.run([python, "-m", "unittest", "test_it"], capture_output=True, text=True)


@pytest.mark.parametrize(("wanted", "ending"), [(3, "OK"), (4, "FAILED (failures=1)")])
def test_definitions_move_to_the_top_where_they_cannot_live_in_the_method(wanted, ending):
    inside, on_top = (
        run_as_a_test(layout.module("test_box", "module: tests", "run_tests()")).stderr
        for layout in layouts(PICKLES.format(wanted))
    )
    assert "local object" in inside
    assert "Ran 1 test" in on_top
    assert on_top.strip().endswith(ending)


@pytest.mark.parametrize(
    ("source", "layer", "mode", "file"),
    [
        ("torch.compile(f)", "dynamo", "compile", "test/dynamo/test_repros.py"),
        ("torch.compile(f, backend='aot_eager')", None, "compile", "test/functorch/test_aotdispatch.py"),
        ("torch.compile(torch.linalg.inv)", None, "compile", "test/inductor/test_torchinductor.py"),
        ("torch.compile(torch.linalg.inv)", "eager", "compile", "test/test_linalg.py"),
        ("torch.jit.trace(f, x)", "script", "script", "test/jit/test_tracer.py"),
        ("torch.ones(1).cumsum(0)", None, "eager", "test/test_torch.py"),
    ],
)
def test_where_it_belongs(source, layer, mode, file):
    assert home_of(source, layer, mode).file == file


def test_it_is_offered_only_after_it_failed_with_the_bug_and_passed_without(index):
    for version, two in (("2.0.0", 3), ("2.1.0", 2)):
        index.add("torch", version, {"torch/__init__.py": f"def two():\n    return {two}\n"})
    report = "import torch\nassert torch.two() == 2\n"

    found = triage(report, "--torch", "2.0.0", "--out", "out", command="minimize", name="bug.py")

    assert (found["upstream_test"]["fails_on"], found["upstream_test"]["passes_on"]) == ("torch 2.0.0", "torch 2.1.0")
    done = run_as_a_test(Path("out/test_upstream.py").read_text(), found["environment"]["executable"])
    assert done.stderr.strip().endswith("FAILED (failures=1)")
    assert "it probably belongs in test/test\\_torch.py" in Path("out/report.md").read_text()


def test_none_is_offered_where_the_bug_does_not_survive_in_a_test(index):
    index.add(
        "torch", "2.0.0", {"torch/__init__.py": "import sys\ndef check():\n    sys._getframe(1).f_locals['self']\n"}
    )
    found = triage("import torch\ntorch.check()\n", "--torch", "2.0.0", command="minimize", name="bug.py")
    assert (found["status"], found["upstream_test"]) == ("reproduced", None)
