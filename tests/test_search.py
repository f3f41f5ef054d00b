import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprobisect.bisect.search import START, Edge, search
from reprobisect.model import Verdict

LETTERS = {"F": Verdict.FAIL, "P": Verdict.PASS, "o": Verdict.OTHER, "s": Verdict.SKIP}


def run(letters, known=(), **options):
    probed = []

    def probe(index):
        probed.append(index)
        return LETTERS[letters[index]]

    return search(len(letters), probe, {index: LETTERS[letters[index]] for index in known}, **options), probed


@pytest.mark.parametrize(
    ("letters", "edge"),
    [
        ("", Edge(START, None, None)),
        ("PPP", Edge(START, 0, 0)),
        ("FFFF", Edge(3, None, None)),
        ("FFFPP", Edge(2, 3, 3)),
        ("FssP", Edge(0, 3, 3)),
        ("Fsss", Edge(0, None, None)),
        ("FooP", Edge(0, 1, 3)),
        ("FooooP", Edge(0, 1, None)),
        ("FFoFP", Edge(3, 4, 4)),
    ],
)
def test_boundaries(letters, edge):
    assert run(letters)[0] == edge


def test_a_failure_that_comes_back_is_noticed():
    assert run("PFFFF", known=[4])[0] == Edge(4, None, None)
    assert run("FPPF", known=[2, 3])[0] == Edge(0, 1, 1, comes_back=3)


def test_an_installed_build_near_the_middle_is_preferred():
    assert run("FFFFFFFPPPPP", known=[11], prefer=lambda index: index in (0, 7))[1][0] == 7


def test_a_long_broken_stretch_is_jumped():
    edge, probed = run("F" * 10 + "o" * 50 + "F" * 30 + "P" * 10, known=[99], patience=8)
    assert edge == Edge(89, 90, 90)
    assert len(probed) < 25


@settings(max_examples=500)
@given(st.text("FPos", max_size=30), st.sets(st.integers(0, 29)), st.integers(0, 5), st.sets(st.integers(0, 29)))
def test_it_never_names_a_wrong_boundary(letters, known, patience, installed):
    known = {index for index in known if index < len(letters)}
    edge, probed = run(letters, known, patience=patience, prefer=installed.__contains__)
    seen = known | set(probed)
    assert len(probed) == len(set(probed) - known)
    assert edge.last_fail == START or (letters[edge.last_fail] == "F" and edge.last_fail in seen)
    if edge.beyond is not None:
        assert letters[edge.beyond] in "Po"
        assert set(letters[edge.last_fail + 1 : edge.beyond]) <= {"s"}
        assert seen >= set(range(edge.last_fail + 1, edge.beyond + 1))
    if edge.nearest_pass is not None:
        assert letters[edge.nearest_pass] == "P"
        assert all(letters[index] in "os" for index in seen if edge.last_fail < index < edge.nearest_pass)


@given(st.integers(0, 2000), st.integers(1, 2000))
def test_between_two_known_ends_it_halves(failing, passing):
    count = failing + passing
    edge, probed = run("F" * failing + "P" * passing, known=[count - 1])
    assert edge == Edge(failing - 1, failing, failing)
    assert len(probed) <= math.ceil(math.log2(count))
