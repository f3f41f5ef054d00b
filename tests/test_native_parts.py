"""The parts of a native graft that need no torch: what to compile, what has changed, and how much to replace."""

import shutil
import subprocess

import pytest

from reprobisect.bisect.native import headers, paths
from reprobisect.bisect.native.compiler import Unit
from reprobisect.bisect.native.conditions import switches_around_changes
from reprobisect.bisect.native.listing import Listing
from reprobisect.bisect.native.replacement import Replacement, runs_on_loading, showing
from reprobisect.bisect.native.sources import Sources
from reprobisect.bisect.native.units import Units
from reprobisect.model.grafting import Hindrance
from reprobisect.runner.native.names import plain_name
from reprobisect.runner.native.symbols import Origin

NATIVE = "aten/src/ATen/native"
FILE = """\
void complain(const char *);
int setting();
static int calls;
static int limit = setting();
static const int sizes[] = {1, 2, 3};
static int helper(int x) { if (x < 0) complain("negative"); return x + 1; }
static int kernel(int x) { return helper(x); }
int (*stub)(int) = kernel;
struct Type { int (*call)(int); int uses; } type = {kernel, 1};
int caller(int x) { return 2 * helper(x); }
int sized(int x) { return sizes[x]; }
int counts() { return ++calls; }
int reads() { return calls; }
int limited(int x) { return x < limit; }
int apart(int x) { switch (x) { case 1: complain("one"); case 2: return 7; default: return 9; } }
"""


def listing(text):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    command = ["g++", "-fPIC", "-O0", "-S", "-x", "c++", "-", "-o", "-"]
    return Listing(subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout)


def named(symbols):
    return set(map(plain_name, symbols))


def replacement(old, new):
    before, after = listing(FILE), listing(FILE.replace(old, new))
    changed = before.differences(after)
    return Replacement(after, changed), named(showing(changed, before, after))


def test_a_change_replaces_its_callers_and_leaves_the_rest_whose_labels_have_only_moved():
    replaced, shown = replacement("return x + 1;", 'if (x > 9) complain("large"); return x + 1;')
    assert named(replaced.changed) == shown == {"helper"}
    assert named(replaced.entries) == {"kernel", "caller"}
    assert named(replaced.tables) == {"stub"}
    assert not replaced.needs_initializers


@pytest.mark.parametrize(("old", "new", "function"), [('"one"', '"uno"', "apart"), ("{1, 2, 3}", "{1, 2, 4}", "sized")])
def test_a_changed_constant_shows_in_the_function_that_uses_it(old, new, function):
    replaced, shown = replacement(old, new)
    assert named(replaced.entries) == shown == {function}


def test_functions_that_share_a_private_variable_are_replaced_together():
    assert named(replacement("++calls", "calls += 2")[0].entries) == {"counts", "reads"}


def test_a_file_is_initialized_only_for_a_variable_that_needs_it():
    assert replacement("x < limit", "x <= limit")[0].needs_initializers
    replaced, shown = replacement("= setting()", "= setting() + 1")
    assert any(map(runs_on_loading, replaced.changed))
    assert not shown


@pytest.mark.parametrize(
    ("path", "why"),
    [
        (f"{NATIVE}/cpu/SumKernel.cpp", None),
        ("c10/util/Half.h", None),
        (f"{NATIVE}/native_functions.yaml", Hindrance.GENERATES_CODE),
        ("aten/src/ATen/templates/TensorBody.h", Hindrance.GENERATES_CODE),
        ("third_party/ideep", Hindrance.SUBMODULE),
        (f"{NATIVE}/cuda/Sum.cu", Hindrance.FOR_A_DEVICE),
        (f"{NATIVE}/cuda/Blas.cpp", Hindrance.FOR_A_DEVICE),
        ("cmake/Codegen.cmake", Hindrance.OTHER_FILE),
    ],
)
def test_what_can_be_grafted(path, why):
    assert paths.hindrance(path) is why


def test_a_change_under_an_option_of_the_build_is_known_as_such():
    text = b"int a;\n#if AT_MKL_ENABLED()\nint b;\n#else\nint c;\n#endif\nint d;\n"
    assert switches_around_changes(text, text.replace(b"int c", b"long c")) == {"AT_MKL_ENABLED"}
    assert switches_around_changes(text, text.replace(b"int d", b"long d")) == set()


HEADER = b"""\
namespace at {
// Not twice().
template <typename T>
inline T once(T x) { return x; }
inline int twice(int x) { return once(x) + once(x); }
inline int apart(int x) { return -x; }
struct Box { int size; };
inline bool operator<(Box a, Box b) { return a.size < b.size; }
}
"""
USERS = {"Direct": "once(1)", "Indirect": "twice(1)", "Apart": "apart(1)", "Idle": "once(2)"}


def chosen_for(old, new, tmp_path, ran=("Indirect", "Apart", "Direct")):
    header = f"{NATIVE}/Sums.h"
    files = {
        f"{NATIVE}/{name}.cpp": f"#include <ATen/native/Sums.h>\nint n = {use};".encode() for name, use in USERS.items()
    }
    before = Sources({**files, header: HEADER}.get, tmp_path)
    units = Units(list(files), set, lambda: [Origin(f"{name}.cpp") for name in ran], "AVX2")
    chosen = units.for_change([header], before, before.with_files({header: HEADER.replace(old, new)}))
    return [unit.origin.file for unit in chosen.units], [entry.why for entry in chosen.untried]


def test_of_a_headers_users_those_that_ran_and_name_the_change_are_compiled(tmp_path):
    assert chosen_for(b"return -x", b"return x", tmp_path) == (["Apart.cpp"], [])
    assert chosen_for(b"return x;", b"return +x;", tmp_path) == (["Direct.cpp"], [Hindrance.OTHER_USERS])
    assert chosen_for(b"return x;", b"return +x;", tmp_path, ran=["Indirect", "Apart"]) == (["Indirect.cpp"], [])
    assert chosen_for(b"return -x", b"return x", tmp_path, ran=["Direct"]) == ([], [Hindrance.NOT_REACHED])
    assert chosen_for(b"Not twice", b"Never twice", tmp_path) == ([], [])


def test_an_operator_may_be_used_by_any_file():
    changed = headers.changed_definitions(HEADER, HEADER.replace(b"a.size <", b"a.size <="))
    assert headers.may_use(b"int n;", [HEADER], changed)


def test_a_kernel_is_compiled_for_the_instruction_set_that_ran(tmp_path):
    kernel, sources = f"{NATIVE}/cpu/SumKernel.cpp", Sources({}.get, tmp_path)
    in_wheel = {Origin("SumKernel.cpp", capability) for capability in ("DEFAULT", "AVX2", "AVX512")}
    units = Units([kernel], lambda: in_wheel, lambda: [Origin("SumKernel.cpp", "AVX2")], "AVX512")
    assert units.for_change([kernel], sources, sources).units == [Unit(kernel, "AVX2")]
