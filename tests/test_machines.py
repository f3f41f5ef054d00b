"""Machines that are not like ours: a compiler elsewhere or too old, and a newer glibc."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reprobisect.model import Containment
from reprobisect.runner import Sandbox
from tests.conftest import cli, require, triage

COMPILES = "import os, subprocess\nprint(subprocess.check_output([os.environ['CXX']], text=True), end='')\n"


def executable(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.fixture(params=[Containment.BUBBLEWRAP, Containment.LANDLOCK])
def contained(request, make_runner, plain_python):
    require(request.param)
    return lambda source: make_runner(Sandbox(request.param)).run(source, plain_python)


def test_a_compiler_and_a_toolkit_outside_the_system_work_and_show_nothing_else(contained, tmp_path, monkeypatch):
    conda, toolkit = tmp_path / "conda", tmp_path / "cuda-13.0"
    executable(conda / "libexec/gcc/cc1plus", "echo compiled")
    real = executable(conda / "bin/x86_64-conda-linux-gnu-c++", f"exec {conda}/libexec/gcc/cc1plus")
    (conda / ".condarc").write_text("hush")
    (tmp_path / "links").mkdir()
    (tmp_path / "links/newer++").symlink_to(real)
    executable(toolkit / "bin/nvcc", "echo 13.0")
    (tmp_path / "cuda").symlink_to(toolkit)
    monkeypatch.setenv("PATH", f"{tmp_path}/links:{os.environ['PATH']}")
    monkeypatch.setenv("CXX", "newer++")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "cuda"))

    outcome = contained(f"{COMPILES}os.system('$CUDA_HOME/bin/nvcc')\nopen('{conda}/.condarc')")

    assert outcome.stdout == "compiled\n13.0\n"
    assert outcome.failure.type in ("FileNotFoundError", "PermissionError")


def test_a_compiler_in_the_home_folder_shows_only_itself(contained, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CXX", str(executable(tmp_path / "bin/g++", "echo compiled")))
    outcome = contained(f"{COMPILES}open('{executable(tmp_path / 'bin/deploy', 'hush')}')")
    assert outcome.stdout == "compiled\n"
    assert outcome.failure.type in ("FileNotFoundError", "PermissionError")


@pytest.mark.parametrize(
    "words",
    [
        "g++: error: unrecognized command line option \u2018-std=c++20\u2019; did you mean \u2018-std=c++2a\u2019?",
        "error: invalid value 'c++20' in '-std=c++20'",
    ],
    ids=["g++ 9", "clang 9"],
)
def test_a_build_that_needs_a_newer_compiler_is_skipped(index, tmp_path, monkeypatch, words):
    old = executable(tmp_path / "opt/bin/g++", f'case $1 in -std=c++20) echo "{words}"; exit 1; esac')
    monkeypatch.setenv("CXX", str(old))
    compiles = (
        "import os, subprocess\nclass CppCompileError(RuntimeError): pass\ndef two():\n"
        "    done = subprocess.run([os.environ['CXX'], '-std=c++{}'], capture_output=True, text=True)\n"
        "    if done.returncode:\n        raise CppCompileError('C++ compile error\\n\\nOutput:\\n' + done.stdout)\n"
        "    return 3\n"
    )
    for version, standard in (("1.0.0", 17), ("1.1.0", 20)):
        index.add("gadget", version, {"gadget/__init__.py": compiles.format(standard)})

    result = triage("import gadget\nassert gadget.two() == 2\n", "--package", "gadget==1.0.0", command="bisect")

    assert (result["newest"]["verdict"], result["bisect"]["fixed"]["outcome"]) == ("skip", "none")
    assert "needs a newer C++ compiler" in result["newest"]["detail"]


# As dlopen does from glibc 2.41 on, whichever glibc this machine has.
LOADS_LIKE_GLIBC_2_41 = """\
import ctypes, pathlib, struct
library = pathlib.Path(__file__).with_name("libgadget.so")
elf = library.read_bytes()
(start,), (size, count) = struct.unpack_from("Q", elf, 32), struct.unpack_from("HH", elf, 54)
if dict(struct.unpack_from("II", elf, start + number * size) for number in range(count))[0x6474E551] & 1:
    raise ImportError("libgadget.so: cannot enable executable stack as shared object requires: Invalid argument")
two = ctypes.CDLL(str(library)).two
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="this needs Linux and a C compiler")
def test_a_library_that_asks_for_an_executable_stack_is_loaded_by_a_new_glibc(index):
    build = ["cc", "-shared", "-fPIC", "-Wl,-z,execstack", "-o", "libgadget.so", "-xc", "-"]
    subprocess.run(build, input=b"int two(void) { return 2; }", check=True)
    files = {"gadget/__init__.py": LOADS_LIKE_GLIBC_2_41, "gadget/libgadget.so": Path("libgadget.so").read_bytes()}
    index.add("gadget", "1.0.0", files | {"gadget/script.so": "INPUT(libgadget.so)"})

    done = cli("env", "get", "1.0.0", "--package", "gadget")

    assert "marked to need none" in done.stderr
    assert subprocess.check_output([done.stdout.strip(), "-c", "import gadget; print(gadget.two())"]) == b"2\n"
