"""The engine and the passes, on oracles that are plain functions."""

import ast

import libcst as cst
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprobisect.minimizer import passes
from reprobisect.minimizer.check import skeleton
from reprobisect.minimizer.engine import Engine, Traced
from reprobisect.minimizer.passes import classes, expressions, inlining, parameters, slicing, statements, tensors
from reprobisect.minimizer.size import size
from reprobisect.minimizer.tidy import tidy, uses
from reprobisect.minimizer.trial import Trial
from reprobisect.model import Budget, Outcome, Stopped
from reprobisect.rewrite import Edit, Parsed, names
from reprobisect.rewrite.nan_checks import looks_for_nan

SCHEDULE = [*passes.SCHEDULE, *passes.NEEDS_A_CONTROL]


@pytest.mark.parametrize(
    ("step", "source", "kept", "result"),
    [
        (statements.delete_statements, "a = 1\nb = f(a)\ng(2)\nh(3)", "g(", "g(2)"),
        (statements.delete_statements, "a = 1\na += 2\nfor n in x:\n    a *= n\ng(a)", "g(a)", "a = 1\ng(a)"),
        (statements.delete_statements, "def g():\n    h(1)\n    h(2)\ng()", "g()\n", "def g():\n    pass\ng()"),
        (statements.delete_output, "print('sum', f(1), end='')", "f(1)", "f(1)"),
        (statements.unwrap_blocks, "for n in [1, 2]:\n    with c:\n        f(n)", "n = 2", "n = 2\nf(n)"),
        (statements.drop_decorations, "@d\ndef f(x: int) -> int:\n    return x", "return", "def f(x):\n    return x"),
        (expressions.hoist_operands, "f(g(x).relu() + y)", "f(x)", None),
        (expressions.hoist_operands, "f(g(x).relu() + y)", "g(x)", "g(x)"),
        (expressions.hoist_operands, "f(1).shape", "f(1)", "f(1)"),
        (expressions.drop_arguments, "f(1, 2, k=3, j=4)", "j=4", "f(j=4)"),
        (expressions.drop_elements, "f([1, 2, 3, 4, 5])", "4", "f([4])"),
        (
            parameters.drop_optional_parameters,
            "def f(a, b=2, *c, d=3, **e):\n    g(b, d)\nf(1)",
            "f(1)",
            "def f(a):\n    g(2, 3)\nf(1)",
        ),
        (parameters.drop_optional_parameters, "def f(a=1, b=2):\n    g(a)\nf()", "b=2", "def f(b=2):\n    g(1)\nf()"),
        (
            parameters.drop_parameters,
            "def f(a, b=1, c=2):\n    g(a, b)\nf(0)",
            "f(0)",
            "def f(a, b=1):\n    g(a, b)\nf(0)",
        ),
        (expressions.unroll_comprehensions, "g(*(f(k) for k in (1, 2) if k), 3)", "2", "g(f(2), 3)"),
        (expressions.unroll_comprehensions, "g(f(k) for k in range(9))", "f(", "g([f(0)])"),
        (expressions.hoist_operands, "g((y := f(1)))", "g(", "g(f(1))"),
        (statements.unwrap_blocks, "match f():\n    case 1:\n        g()\n    case _:\n        h()", "h()", "h()"),
        (statements.delete_other_tests, "f()\ntest_a()\nT('test_b').debug()\ntest_c()", "test_c", "f()\ntest_c()"),
        (parameters.drop_parameters, "def f(a, b):\n    return b\nf(1, 2)", "2)", "def f(b):\n    return b\nf(2)"),
        (inlining.inline_variables, "a = 1 + 2\nf(a * 3)", "3", "f((1 + 2) * 3)"),
        (inlining.inline_functions, "def f(a):\n    b = a + 1\n    return g(b)\nh(f(2))", "h(", "b = 2 + 1\nh(g(b))"),
        (inlining.inline_functions, "def f(a):\n    return a + 1\nh(f)", "h(", "h(lambda a: a + 1)"),
        (
            inlining.dissolve_classes,
            "class M(Module):\n    def __init__(self, n):\n        super().__init__()\n        self.k = n\n"
            "    def forward(self, x):\n        return x * self.k\nm = M(3)\nrun(m, 1)",
            "run(",
            "def forward(x):\n    return x * k\nk = 3\nrun(forward, 1)",
        ),
        (
            classes.dissolve_wrappers,
            "class W(Module):\n    def __init__(self, n):\n        super().__init__()\n"
            "        self.inner = Linear(n, 2)\n    def forward(self, x):\n        return self.inner(x)\n"
            "run(W(3), W(4))",
            "run(",
            "run(Linear(3, 2), Linear(4, 2))",
        ),
        (
            classes.dissolve_wrappers,
            "class W(Module):\n    def __init__(self):\n        self.inner = Tanh()\n"
            "    def forward(self, x):\n        return self.inner(-x)\nrun(W())",
            "run(",
            None,
        ),
        (
            classes.turn_modules_into_functions,
            "class Twice(Module):\n    def forward(self, x):\n        return 2 * x\nrun(Twice(), Twice())",
            "run(",
            "def twice(x):\n    return 2 * x\nrun(twice, twice)",
        ),
        (
            classes.take_tests_out_of_their_class,
            "class T(TestCase):\n    def setUp(self):\n        self.n = 2\n"
            "    def test_n(self):\n        self.assertEqual(self.n, 3)\nT('test_n').debug()",
            "assertEqual",
            "def test_n():\n    TestCase().assertEqual(n, 3)\nn = 2\ntest_n()",
        ),
        (
            inlining.spell_out_imports,
            "import torch\nimport torch.nn as nn\nnn.ReLU()(torch.e)",
            "ReLU",
            "import torch\ntorch.nn.ReLU()(torch.e)",
        ),
        (tensors.shrink_sizes, "ones(64, 3) @ ones(3, 64)", "@", "ones(2, 3) @ ones(3, 2)"),
        (tensors.drop_dimensions, "ones(5, 3) + zeros(5, 3)", "3", "ones(3) + zeros(3)"),
    ],
)
def test_a_pass(step, source, kept, result):
    engine = Engine(tidy(source), lambda candidate: kept in candidate)
    engine.apply(step)
    assert engine.best == tidy(result or source)


def test_a_long_literal_is_halved_around_the_number_that_matters():
    tried = []

    def keeps_the_number(candidate):
        tried.append(candidate)
        return "-1" in candidate

    engine = Engine(tidy(f"f({[7] * 700 + [-1] + [7] * 1300})"), keeps_the_number)
    engine.reduce([slicing.shorten_long_literals, expressions.drop_elements])
    assert engine.best == "f([-1])\n"
    assert len(tried) < 100


def test_a_node_after_a_long_literal_keeps_its_place():
    rows = str([[1.5, -2] * 60] * 3).replace("], ", "],\n")
    program = Parsed(f"f('é', {rows}, g(1))\n")
    assert [program.text(call) for call in program.find(cst.Call)] == [program.source.strip(), "g(1)"]


def test_the_budget_is_heeded_before_any_run():
    with pytest.raises(Stopped):
        Engine("f(1)\ng(2)\n", pytest.fail, budget=Budget(0)).reduce(SCHEDULE)


@pytest.mark.parametrize(
    "weakened",
    ["assert_close(a, b)", "assert_close(a, b, atol=1)", "assert a", "pass", "assert_close(a, 0, atol=0.1)"],
)
def test_a_check_is_known_from_a_weaker_one(weakened):
    assert (
        skeleton("assert_close(f(x).sum(), y, atol=0.1)")
        == skeleton("assert_close(a, b, atol=0.1)")
        != skeleton(weakened)
    )


VALUES = st.recursive(
    st.sampled_from(["a", "b", "3", "40"]),
    lambda inner: st.builds(
        lambda form, x, y: form.format(x, y),
        st.sampled_from(["({} + {})", "max({}, {})", "[{}, {}][0]", "twice({} - {})"]),
        inner,
        inner,
    ),
    max_leaves=3,
)
FORMS = ["a = {}", "b = {}", "see({})", "if a:\n    see({})", "for _ in range(2):\n    b = {}"]
PROGRAMS = st.lists(st.builds(str.format, st.sampled_from(FORMS), VALUES), max_size=5).map(
    lambda lines: tidy("\n".join(["def twice(x):\n    return 2 * x", "a = 1", "b = 2", *lines, "see(a + b)"]))
)


def seen_by(source):
    seen = []
    try:
        exec(source, {"see": seen.append})
    except Exception:
        return []
    return seen


@settings(max_examples=20)
@given(PROGRAMS)
def test_the_result_fails_never_grows_is_minimal_and_does_not_depend_on_jobs(source):
    symptom = seen_by(source)[-1]

    def fails(candidate):
        assert names.free_in(candidate) <= {"see"}
        return symptom in seen_by(candidate)

    history = [source]
    alone, together = Engine(source, fails, on_gain=history.append), Engine(source, fails, jobs=3)
    alone.reduce(SCHEDULE)
    together.reduce(SCHEDULE)

    assert alone.best == together.best
    assert all(map(fails, history))
    assert [size(step) for step in history] == sorted({size(step) for step in history}, reverse=True)
    result = Traced(alone.best, lambda program: {})
    for change in (change for step in SCHEDULE for change in step(result)):
        candidate = tidy(result.edited([change] if isinstance(change, Edit) else change), uses(ast.parse(alone.best)))
        if candidate and size(candidate) < size(alone.best) and set(names.undefined(ast.parse(candidate))) <= {"see"}:
            assert not fails(candidate)


def test_ten_times_the_statements_take_few_more_runs():
    def runs(count):
        tried = []
        lines = [f"see({n})" for n in range(count)]
        engine = Engine(tidy("\n".join(lines)), lambda source: tried.append(source) or f"see({count // 3})" in source)
        engine.apply(statements.delete_statements)
        assert engine.best == f"see({count // 3})\n"
        return len(tried)

    assert runs(400) <= 3 * runs(40)


def test_a_list_goes_straight_to_the_element_that_broadcasts():
    engine = Engine(tidy("f([1, 2, 3])"), lambda candidate: "2" in candidate and candidate.count(",") != 1)
    engine.apply(expressions.drop_elements)
    assert engine.best == "f([2])\n"


@pytest.mark.parametrize(
    "source",
    [
        "assert not x.isnan().any()",
        "assert all(map(math.isfinite, losses))",
        "self.assertFalse(torch.isnan(x).any())",
        "if x.isnan().any():\n    raise AssertionError",
        "bad = x.isnan()\nrows = bad.any(1)\nassert not rows.any()",
        "def is_sane(x):\n    return x.isfinite().all()\nassert is_sane(x)",
        "found = False\nif x.isnan().any():\n    found = True\nassert not found",
        "sys.exit(int(x.isnan().any()))",
    ],
)
def test_a_check_for_nan_is_recognized(source):
    assert looks_for_nan(source)


@pytest.mark.parametrize(
    "source",
    [
        "print(x.isnan().any())\nassert x.sum() == 3",
        "assert x.sum() == 3, 'isnan is False'",
        "this_isnan_free = f(x)\nassert this_isnan_free == 3",
        "if __name__ == '__main__':\n    x = f(x)\n    print(x.isnan())\n    assert x == 3",
    ],
)
def test_nan_outside_the_check_does_not_count(source):
    assert not looks_for_nan(source)


def test_values_are_observed_in_eager(monkeypatch):
    ran = []
    trial = Trial(None, None, None, None)
    monkeypatch.setattr(Trial, "run", lambda self, source, probe: ran.append(source) or Outcome())
    trial.observe(Parsed("import torch\ntorch.compile(abs)(torch.ones(1))\n"))
    assert ("_probe_" in ran[0], ".compile" in ran[0]) == (True, False)
