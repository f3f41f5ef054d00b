"""The TensorRT cell against the code of real Torch-TensorRT wheels. Only the engine and the device are stand-ins."""

import ast
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import packaging
import pytest

from reprobisect.model.copying import replace
from reprobisect.rewrite import InMode, Repro
from tests.conftest import ROOT

pytestmark = pytest.mark.torch

_PLATFORMS = [f"--platform=manylinux_2_{minor}_x86_64" for minor in (17, 28, 34)]


def python_files(version, python, folder):
    download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", f"--python-version={python}", *_PLATFORMS]
    subprocess.run([sys.executable, "-m", "pip", *download, f"torch-tensorrt=={version}"], cwd=folder, check=True)
    [file] = folder.glob("*.whl")
    with zipfile.ZipFile(file) as wheel:
        wheel.extractall(folder, [name for name in wheel.namelist() if name.endswith(".py")])
    file.unlink()
    return folder


def in_cell(code):
    return Repro(code, InMode("tensorrt")).render()


def as_reported(code):
    return Repro(code, needs_engine=True).render()


@pytest.fixture(scope="module", params=["2.13.0", "2.15.0"])
def run(request, bench, torch_environment, tmp_path_factory):
    """Runs a script beside that Torch-TensorRT."""
    overlay = python_files(request.param, "3.11", tmp_path_factory.mktemp("tensorrt"))
    shutil.copytree(Path(packaging.__file__).parent, overlay / "packaging")
    (overlay / "tensorrt").mkdir()
    shutil.copy(ROOT / "tests/support/tensorrt_stand_in.py", overlay / "tensorrt/__init__.py")
    environment = replace(torch_environment, overlay=overlay)
    return lambda script: bench.runner.run(script, environment, warm_for="import torch; torch.export")


START = "import tensorrt\nimport torch\nimport torch_tensorrt\n"
SUBJECTS = """\
built = tensorrt.build_engines()
def scaled(pair, by, *, bias):
    return {"sum": (pair[0] + pair[1]) * by + bias, "first": pair[0].relu()}
torch.compile(scaled)([torch.ones(2), torch.randn(2)], 3, bias=torch.randn(2))
torch.compile(torch.nn.Linear(2, 3).eval())(torch.randn(4, 2))
torch.compile(lambda x: -x)(torch.ones(2))
print([(s.min_block_size, s.pass_through_build_failures, s.truncate_double, s.disable_tf32) for s in built])
"""


def test_functions_modules_and_a_single_operator_are_exported_and_get_an_engine(run):
    outcome = run(in_cell(START + SUBJECTS))
    assert outcome.failure is None, outcome.stderr
    assert outcome.stdout.splitlines()[-1] == str([(1, True, True, True)] * 3)


def test_an_engine_that_computes_wrongly_differs_from_eager(run):
    code = "tensorrt.build_engines(lambda output: output + 1)\ntorch.compile(lambda x: -x)(torch.ones(2))\n"
    assert "the output differs from eager's by 1" in run(in_cell(START + code)).failure.message


@pytest.mark.parametrize(
    ("call", "why"),
    [
        ("torch.compile(lambda x: torch.digamma(x))(torch.ones(2))", "built no engine"),
        ("torch.compile(lambda x: -x)(torch.ones(2).double())", "computes float64 as float32"),
        ("torch.compile(lambda: torch.ones(2))()", "takes a tensor"),
    ],
    ids=["no converter", "float64", "no tensor"],
)
def test_what_tensorrt_does_not_run_is_no_verdict(run, call, why):
    failure = run(in_cell(f"{START}tensorrt.build_engines()\n{call}\n")).failure
    assert (failure.type, why in failure.message) == ("NotExercised", True), failure


@pytest.mark.parametrize(
    "call",
    [
        "torch_tensorrt.compile(torch.nn.ReLU(), inputs=[torch.ones(2)], **options)",
        "torch.compile(lambda x: -x, backend='tensorrt', options=options)(torch.ones(2))",
    ],
    ids=["ahead of time", "as a backend"],
)
def test_a_reporters_small_graph_that_stays_in_pytorch_is_no_pass(run, call):
    def failure(options):
        return run(as_reported(f"{START}tensorrt.build_engines()\noptions = {options}\n{call}\n")).failure

    assert failure({}).message == "Torch-TensorRT built no engine"
    assert failure({"min_block_size": 1}) is None


RECORDER = """\
import json, sys, types, torch
class TorchTensorRTModule(torch.nn.ReLU):
    pass
def record(program, **options):
    print(json.dumps([type(program).__name__, options], default=str))
    return TorchTensorRTModule()
sys.modules["torch_tensorrt"] = types.SimpleNamespace(
    compile=record, dynamo=types.SimpleNamespace(compile=record), __version__="{version}"
)
torch.compile(lambda x: x.relu())(torch.ones(2))
"""


@pytest.mark.parametrize(
    ("version", "compiler", "program", "own"),
    [
        ("1.3.0", "ts", "TopLevelTracedModule", {}),
        # Otherwise 2.2 returns an exported program.
        ("2.2.0", "dynamo", "ExportedProgram", {"output_format": "graph_module"}),
    ],
)
def test_releases_too_old_for_the_tests_torch_get_only_options_of_their_signature(
    bench, torch_environment, tmp_path, version, compiler, program, own
):
    outcome = bench.runner.run(
        in_cell(RECORDER.format(version=version)), torch_environment, warm_for="import torch; torch.export"
    )
    assert outcome.failure is None, outcome.stderr
    given, options = json.loads(outcome.stdout)
    source = (python_files(version, "3.10", tmp_path) / "torch_tensorrt" / compiler / "_compiler.py").read_text()
    [taken] = [node.args for node in ast.parse(source).body if getattr(node, "name", "") == "compile"]

    assert (given, options.pop("ir", "dynamo")) == (program, compiler)
    assert options.items() >= (own | {"min_block_size": 1, "truncate_long_and_double": True}).items()
    assert options.keys() <= {parameter.arg for parameter in (*taken.args, *taken.kwonlyargs)}
