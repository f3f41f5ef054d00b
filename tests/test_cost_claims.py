"""What is read from a report on time or memory."""

import pytest

from reprobisect.intake import read_report
from reprobisect.model import Sign, Topic
from reprobisect.model.durations import durations_in
from reprobisect.rewrite import Parsed, timings
from tests.test_claims import claim


@pytest.mark.parametrize(
    ("title", "signs"),
    [
        ("Indexing takes far too long", {Sign.SLOW}),
        ("Unexpected performance difference between layouts", {Sign.SLOW}),
        ("RSS keeps growing during inference", {Sign.LEAKS}),
        ("Memory is never released after del", {Sign.LEAKS}),
        ("The tracker reports a speed of zero", set()),
        ("gather takes a long tensor only", set()),
    ],
)
def test_the_kind_of_cost(title, signs):
    assert claim("", title=title).leading & {Sign.SLOW, Sign.LEAKS} == signs


@pytest.mark.parametrize(
    ("words", "ratio"),
    [
        ("It is 3-5x slower now.", 3),
        ("It takes twice as long.", 2),
        ("It is 40% slower.", 1.4),
        ("It is an order of magnitude slower.", 10),
        ("It is slow on a 512x512 input, when I call it 100 times.", None),
        ("2.3.1: 2 ms\n\n2.4.0: 8 ms", 4),
    ],
)
def test_the_claimed_ratio(words, ratio):
    assert claim(words, title="sum is slow").cost.ratio == ratio


@pytest.mark.parametrize(
    ("title", "words"),
    [
        ("sum is slower in torch 2.5.1 than in 2.4.1", ""),
        ("sum got slower", "With torch 2.4.1 it is fast, but 2.5.1 is slow."),
        ("sum got slower", "| version | time |\n|---|---|\n| torch 2.4.1 | 2 ms |\n| torch 2.5.1 | 9 ms |"),
        ("sum leaks memory", "Memory is flat on torch 2.4.1. It leaks on 2.5.1."),
    ],
)
def test_the_triage_starts_on_the_bad_version_and_compares_with_the_good_one(title, words):
    found = claim(words, title=title)

    assert (found.versions["torch"], found.worked_in[0]) == ("2.5.1", "2.4.1")


def test_compile_time_is_the_first_call_unless_it_is_left_out():
    assert claim("", title="Compile time has doubled").weight(Topic.FIRST_CALL)
    assert not claim("It is slow, even excluding compile time.").weight(Topic.FIRST_CALL)


@pytest.mark.parametrize(
    ("code", "is_empty"),
    [
        ("start = now()\nwork()\nprint(now() - start)", False),
        ("start = now()\nprint(now() - start)", True),
        ("start = now()\nend = now()\nprint(end - start)", True),
        ("work()\nprint(now() - now())", True),
    ],
)
def test_a_timing_knows_when_its_work_is_gone(code, is_empty):
    assert [timing.is_empty for timing in timings.elapsed(Parsed(code), "now")] == [is_empty]


def test_shown_times_are_read_without_their_spread_or_ratio():
    assert durations_in("2 ms ± 4 µs per loop\n1.5 s\nspeedup: 750.0") == [0.002, 1.5]


@pytest.mark.parametrize("typed", ["In [1]: %%timeit\n   ...: sum([1])", "In [1]: x = 1\n   ...: %time y = sum([1])"])
def test_what_ipython_times_is_still_timed(typed):
    source = read_report(f"# sum is slow\n```\n{typed}\n```".encode(), "report").programs[0].source

    assert source.endswith("sum([1])\nprint(time.perf_counter() - started)\n")
    assert "import time" in source
