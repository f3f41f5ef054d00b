"""Units, grafts and the two searches, on trees and oracles in memory."""

import random
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprobisect.bisect.grafts.changes import PROBE, Comparison, Side, Trace, read_trace
from reprobisect.bisect.grafts.graft import grafted
from reprobisect.bisect.grafts.search import Tried, flipping
from reprobisect.bisect.grafts.units import Key, Tree
from reprobisect.bisect.graph import GraphSearch
from reprobisect.model import Verdict
from reprobisect.model.copying import replace

FILE = "lib/core.py"


def tree(core, **others):
    files = {"lib/__init__.py": "", FILE: core, **{f"lib/{name}.py": text for name, text in others.items()}}
    return Tree(lambda file: files[file].encode() if file in files else None)


def graft(base, donor, name):
    return {file: content.decode() for file, content in grafted(base, donor, [Key(FILE, name)]).items()}


def test_a_function_brings_the_names_that_it_needs_and_no_others():
    base = tree("import os\ndef area(r):\n    return r\ndef other():\n    return 1\n", units="METRE = 1\n")
    donor = tree(
        "import os\nfrom .units import FOOT, METRE\nfrom . import shapes\nPI = 3\n"
        "def area(r):\n    return PI * FOOT * shapes.square(r)\ndef other():\n    return 2\n",
        units="METRE = 100\nFOOT = 30\n",
        shapes="def square(x):\n    return x * x\n",
    )
    assert graft(base, donor, "area") == {
        FILE: "import os\nfrom .units import FOOT\nfrom . import shapes\nPI = 3\n"
        "def area(r):\n    return PI * FOOT * shapes.square(r)\ndef other():\n    return 1\n",
        "lib/units.py": "METRE = 1\nFOOT = 30\n",
        "lib/shapes.py": "def square(x):\n    return x * x\n",
    }


def test_a_method_brings_the_new_method_that_it_calls():
    base = tree("class Box:\n    def size(self):\n        return 1\n")
    new = "class Box:\n    def size(self):\n        return self._side()\n    def _side(self):\n        return 2\n"
    assert graft(base, tree(f"{new}    def idle(self):\n        pass\n"), "Box.size") == {FILE: new}


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("OPS['e']", "a: 1, b: 2, c: 3, e: 5, d: 4"),
        ("OPS['b']", "a: 1, b: 9, c: 3, d: 4"),
        ("OPS['d']", "a: 1, b: 2, c: 3"),
    ],
)
def test_a_row_of_a_table_is_a_unit(name, rows):
    def table(rows):
        return "OPS = {\n" + "".join(f"    '{row[0]}'{row[1:]},\n" for row in rows.split(", ")) + "}\n"

    base, donor = tree(table("a: 1, b: 2, c: 3, d: 4")), tree(table("a: 1, b: 9, c: 3, e: 5, f: missing"))
    assert graft(base, donor, name) == {FILE: table(rows)}


def test_only_what_ran_and_differs_in_effect_is_a_change():
    old = "def f(x):\n    return x\ndef g(x):\n    return x\ndef h(x):\n    return x\n"
    new = "def f(x: int):\n    return (x)  # Typed.\ndef g(x):\n    return -x\ndef h(x):\n    return -x\n"
    ran = Trace({FILE: frozenset({1, 2, 3, 4, 5})})
    found = (comparison := Comparison(tree(old), tree(new))).changes(Side(ran, Trace({})), Side(ran, Trace({})))
    assert [change.key.name for change in found] == ["g"]
    further = Side(Trace({FILE: frozenset(range(7))}), Trace({}))
    assert [change.key.name for change in comparison.changes(further, further)] == ["g", "h"]


def test_what_only_an_import_ran_is_idle_unless_later_code_names_it(make_runner, plain_python, tmp_path):
    core = "from lib import limits\ndef f():\n    return limits.USED + {n}\n"
    limits = "USED = {n}\nUNUSED = {n}\ndef prepare():\n    return {n}\nprepare()\n"
    trees, sides = [], []
    for n in (1, 2):
        files = tree(core.format(n=n), limits=limits.format(n=n))
        (site := tmp_path / f"site{n}" / "lib").mkdir(parents=True)
        for name in ("__init__", "core", "limits"):
            (site / f"{name}.py").write_bytes(files.read(f"lib/{name}.py"))
        environment = replace(plain_python, overlay=site.parent)
        programs = ("import lib.core\nlib.core.f()\n", "import lib.core\n")
        runs = [make_runner().run(program, environment, probe=PROBE) for program in programs]
        trees.append(files)
        sides.append(Side(*(read_trace(run.notes, site.parent) for run in runs)))
    idle = {change.key.name: change.is_idle for change in Comparison(*trees).changes(*sides)}
    assert idle == {"f": False, "USED": False, "UNUSED": True, "prepare": True}


def test_unlikely_units_cost_one_graft_and_are_still_found():
    likely, unlikely = [Key(FILE, "f")], [Key(FILE, f"idle{n}") for n in range(300)]
    tried = set()

    def attempt(groups, needed):
        tried.update(groups)
        return [Tried(Verdict.PASS if needed in group else Verdict.FAIL) for group in groups]

    assert list(flipping(likely, partial(attempt, needed=None), 2, unlikely)) == []
    assert len(tried) == 2
    assert next(flipping(likely, partial(attempt, needed=unlikely[77]), 2, unlikely)) == (unlikely[77],)


@given(st.integers(1, 60), st.data())
def test_a_set_that_flips_is_found_and_has_nothing_to_spare(count, data):
    keys = [Key(f"{number % 5}.py", str(number)) for number in range(count)]
    needed = data.draw(st.sets(st.sampled_from(keys), min_size=1, max_size=3))

    def attempt(groups):
        return [Tried(Verdict.PASS if needed <= set(group) else Verdict.FAIL) for group in groups]

    assert set(next(flipping(keys, attempt, jobs=2))) == needed


def test_a_part_of_a_fix_that_breaks_alone_is_tried_with_the_harmless_units():
    keys = [Key(f"{number}.py", "f") for number in range(40)]
    fix, other_half, poison = keys[2], keys[7], keys[4]

    def attempt(groups):
        return [
            Tried(Verdict.OTHER)
            if poison in group or (fix in group and other_half not in group)
            else Tried(Verdict.PASS if fix in group else Verdict.FAIL)
            for group in groups
        ]

    assert set(next(flipping(keys, attempt, jobs=2))) == {fix, other_half}


def test_a_graft_that_breaks_is_mended_or_left_out():
    fix, helper, poison, *rest = (Key("a.py", str(number)) for number in range(30))

    def attempt(groups):
        return [
            Tried(Verdict.OTHER, (helper,))
            if poison in group or (fix in group and helper not in group)
            else Tried(Verdict.PASS if fix in group else Verdict.FAIL)
            for group in groups
        ]

    assert set(next(flipping([*rest[:14], fix, poison, *rest[14:], helper], attempt, jobs=2))) == {fix, helper}


class Graph:
    """Commits are numbered in the order in which they were made."""

    def __init__(self, seed):
        chance, self._parents, self.ancestors = random.Random(seed), {"0": []}, {"0": {"0"}}
        for number in range(1, 40):
            recent = [str(earlier) for earlier in range(max(0, number - 6), number)]
            parents = chance.sample(recent, min(len(recent), chance.choice([1, 1, 2])))
            self._parents[str(number)] = parents
            self.ancestors[str(number)] = {str(number)}.union(*map(self.ancestors.get, parents))

    def parents(self, commit):
        return self._parents[commit]

    def common_ancestor(self, first, second):
        return max(self.ancestors[first] & self.ancestors[second], key=int)

    def chain(self, ancestor, commit):
        if commit == ancestor:
            return [commit]
        return [*self.chain(ancestor, next(p for p in self.parents(commit) if ancestor in self.ancestors[p])), commit]


@given(st.integers(0, 10**6), st.sampled_from([Verdict.FAIL, Verdict.PASS]), st.data())
def test_the_commit_is_found_inside_any_merged_branch(seed, new, data):
    graph = Graph(seed)
    culprit = data.draw(st.sampled_from(sorted(graph.ancestors["39"] - {"0"})))
    older = data.draw(st.sampled_from([commit for commit, above in graph.ancestors.items() if culprit not in above]))
    old = Verdict.PASS if new is Verdict.FAIL else Verdict.FAIL
    search = GraphSearch(graph, lambda commit: new if culprit in graph.ancestors[commit] else old, bool, new)
    flip = search.between(older, "39")
    assert (flip.after, flip.is_proven) == (culprit, True)
