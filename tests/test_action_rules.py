"""The next step and the labels, from what a case holds."""

from pathlib import Path

import pytest

from reprobisect.case import Answer, Case, Modes, Reproduction, Script, Smallest
from reprobisect.model import (
    Basis,
    Bisection,
    Boundary,
    Cell,
    Duplicate,
    Environment,
    Failure,
    Frame,
    Kind,
    Layer,
    Minimized,
    Probe,
    Status,
    Torchrun,
    Verdict,
)
from reprobisect.model.bisection import Fact, Saw
from reprobisect.model.copying import replace
from reprobisect.model.handover import Circumstances
from reprobisect.render import markdown, words
from reprobisect.render.bisection import worded
from reprobisect.render.view import result_of
from reprobisect.rewrite import Repro, finish
from reprobisect.symptoms import Bug, Keeps

HOME = Environment(Path("python"), "3.11.0", {"torch": "2.5.0"})
ERROR = Failure(Kind.EXCEPTION, "RuntimeError", "no")
NOWHERE = Boundary("none")


def case(failure=ERROR, layer=None, cells=(), **findings):
    modes = Modes(cells, Layer(layer, "", (), "")) if layer else None
    reproduction = Reproduction(Status.REPRODUCED, "It fails.", failure=failure)
    return Case("id", "bug.md", "A title", start=HOME, reproduction=reproduction, modes=modes, **findings)


def unseen(status, basis=Basis.OWN_CHECK, ask="a script", **circumstances):
    found = Reproduction(status, "It ran.", basis, ask=ask, circumstances=Circumstances(**circumstances))
    return replace(case(), reproduction=found)


def history(builds):
    """From `2.4.0:pass 2.5.0:fail`."""
    probes = (Probe(version, Verdict(verdict)) for version, verdict in (one.split(":") for one in builds.split()))
    return Bisection(tuple(probes), NOWHERE, NOWHERE)


@pytest.mark.parametrize(
    ("builds", "name", "said"),
    [
        ("2.5.0:fail", "fix", "No build after 2.5.0 was tried"),
        ("2.4.0:pass 2.5.0:fail 2.10.0:fail", "fix_regression", "works on torch 2.4.0, and fails on 2.5.0"),
        ("2.3.0:pass 2.4.0:skip 2.5.0:fail", "fix_regression", "works on torch 2.3.0"),
        ("2.3.0:pass 2.4.0:other 2.5.0:fail", "fix", "It happens on torch 2.5.0"),
        ("2.4.0:pass 2.5.0:fail 2.6.0:pass 2.10.0:pass", "close_fixed", "gone on 2.6.0. It has not come back by 2.10"),
        ("2.5.0:fail 2.6.0.dev20250101:pass", "close_fixed", "no release was seen to have the fix"),
        ("2.5.0:fail 2.6.0.dev20250101:pass 2.6.0:pass", "close_fixed", "gone on 2.6.0."),
        ("2.5.0:fail 2.6.0:other 2.7.0:pass", "close_fixed", "gone on 2.7.0."),
        ("2.5.0:fail 2.6.0:pass 2.7.0:fail", "fix_regression", "works on torch 2.6.0, and fails on 2.7.0"),
        ("2.5.0:fail 2.6.0:pass 2.7.0:other", "look_yourself", "on 2.7.0 the program fails in another way"),
        ("2.5.0:fail 2.6.0:skip", "fix", "2.6.0 cannot run the program"),
    ],
)
def test_the_builds_decide_the_step(builds, name, said):
    action = result_of(case(releases=history(builds))).action
    assert (action.name, said in action.reason) == (name, True), action.reason


def test_another_output_or_an_error_for_a_crash_is_not_called_fixed():
    changed = case(newest=Probe("2.6.0", Verdict.PASS, is_changed=True))
    rejects = case(Failure(Kind.CRASH), newest=Probe("2.6.0", Verdict.OTHER, kind=Kind.EXCEPTION))
    assert [result_of(one).action.name for one in (changed, rejects)] == ["look_yourself"] * 2


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({}, "close_duplicate"),
        ({"was_run_alike": False}, "fix"),
        ({"is_earlier": False}, "fix"),
        ({"report": "bug.md", "title": "A title"}, "fix"),
    ],
)
def test_only_an_earlier_report_that_ran_alike_closes_this_one(changes, name):
    twin = replace(Duplicate("abcd", "First", "the same failure", True, "acme/lib#1", was_run_alike=True), **changes)
    assert result_of(case(duplicates=(twin,))).action.name == name


@pytest.mark.parametrize(
    ("found", "name", "asks"),
    [
        (unseen(Status.NOT_REPRODUCED), "ask_reporter", True),
        (unseen(Status.NOT_REPRODUCED, Basis.NONE), "look_yourself", True),
        (unseen(Status.NOT_REPRODUCED, was_given_as_bad=True), "look_yourself", False),
        (unseen(Status.NOT_REPRODUCED, reported_on="2.1"), "look_yourself", True),
        (unseen(Status.NOT_REPRODUCED, other_platform="Windows on x86-64"), "look_yourself", True),
        (unseen(Status.CANNOT_RUN, missing_device="cuda"), "needs_hardware", False),
        (unseen(Status.CANNOT_RUN, ask=None), "look_yourself", False),
        (Case("id", "bug.md", "", stopped="interrupted"), "look_yourself", False),
    ],
)
def test_the_step_where_the_bug_was_not_seen(found, name, asks):
    result = result_of(found)
    assert (result.action.name, "a script" in markdown.to_markdown(result)) == (name, asks)


WRONG = Failure(Kind.MISMATCH, "AssertionError")
CPU_FAILS = Cell("compile", "cpu", Verdict.FAIL)
STATIC = Answer([{"change": "dynamic=False", "verdict": "pass", "aspect": "setting", "original": ""}])


def raised_in(file):
    return replace(ERROR, frames=(Frame(file, 1, "step"),))


@pytest.mark.parametrize(
    ("found", "labels"),
    [
        (case(layer="dynamo", answers={"conditions": STATIC}), "oncall: pt2, module: dynamo, module: dynamic shapes"),
        (case(layer="aot_autograd"), "oncall: pt2, module: pt2-dispatcher"),
        (
            case(WRONG, "inductor", (CPU_FAILS, Cell("compile", "cuda", Verdict.SKIP))),
            "oncall: pt2, module: inductor, module: correctness (silent), triage review",
        ),
        (
            case(ERROR, "inductor", (CPU_FAILS, Cell("compile", "cuda", Verdict.PASS))),
            "oncall: cpu inductor, oncall: pt2, module: inductor",
        ),
        (case(WRONG, "export", releases=history("2.4.0:pass 2.5.0:fail")), "oncall: export"),
        (case(WRONG, "script"), "oncall: jit"),
        (case(raised_in("torch/distributed/utils.py"), "eager"), "oncall: distributed"),
        (
            case(raised_in("torch/optim/adam.py"), "eager", releases=history("2.4.0:pass 2.5.0:fail")),
            "module: optimizer, module: regression, triage review",
        ),
        (case(Failure(Kind.CRASH), "eager"), "module: crash, triage review"),
        (case(replace(ERROR, message="INTERNAL ASSERT FAILED"), "eager"), "module: assert failure, triage review"),
        (case(WRONG, "inductor", newest=Probe("2.6.0", Verdict.PASS)), ""),
        (replace(case(WRONG, "eager"), start=replace(HOME, package="gadget")), ""),
    ],
)
def test_labels_follow_what_the_runs_showed(found, labels):
    action = result_of(found).action
    assert ", ".join(action.labels) == labels
    assert action.owner in (None, labels.partition(",")[0])


LAUNCHED = Repro("import os\nassert os.environ['RANK'] == '0'\n", launch=Torchrun(2))
SPAWNED = Repro("import torch.distributed as d\ndef f(rank):\n    d.barrier()\nspawn(f, nprocs=2)\n")
ALONE = Repro("import torch.distributed\nassert torch.ones(1) == 2\n")


@pytest.mark.parametrize(
    ("whole", "smallest", "is_distributed"),
    [(LAUNCHED, None, True), (SPAWNED, None, True), (ALONE, None, False), (LAUNCHED, ALONE, False)],
)
def test_a_bug_that_needs_ranks_goes_to_the_distributed_queue(whole, smallest, is_distributed):
    def bug(repro):
        return Bug(repro, Keeps.VALUES, Basis.OWN_CHECK, WRONG, HOME)

    found = case(WRONG, "eager", smallest=smallest and Smallest(Minimized(1, True, 9, 9), Script(""), bug(smallest)))
    found = replace(found, reproduction=replace(found.reproduction, bug=bug(whole)))
    assert (result_of(found).action.owner == "oncall: distributed") == is_distributed


def test_the_files_to_read_go_beyond_the_one_that_raises():
    calls = (("torch/passes.py", "fold"), *(("torch/graph.py", name) for name in ("clean", "lint", "check")))
    failure = replace(ERROR, frames=tuple(Frame(file, 1, name) for file, name in calls))
    assert [lead.name for lead in result_of(case(failure)).files_to_read] == ["check", "fold"]


@pytest.mark.parametrize("saw", Saw)
def test_no_fact_names_an_option_to_a_reader(saw):
    boundary = Boundary("flips", answer=(Fact(Saw.FLIP),), details=(Fact(saw),))
    if saw is not Saw.COMPANION_AT_FAULT:  # It needs a companion, and is in the golden file of every fact.
        account = worded(Bisection((), boundary, boundary)).fixed.account
        assert not any(word in account.lower() for word in ("--", "graft", "cache", "offline"))


@pytest.mark.parametrize(
    ("source", "is_plain"),
    [
        ("import os\n\nfor name in os.environ:\n    print(name)\n\nassert os.sep\n", True),
        ('import os\n\ntext = """\n    indented\n    """\nassert text == os.sep\n', False),
    ],
    ids=["statements", "a string of several lines"],
)
def test_a_reader_is_spared_the_guard_against_an_exit(source, is_plain):
    program = finish.standalone(Repro(source), WRONG, HOME)
    shown = words.program_body(replace(result_of(case()), program=program, program_header_lines=finish.HEADER_LINES))
    assert "SystemExit" in program
    assert shown == (source if is_plain else program.split("\n", finish.HEADER_LINES)[-1])


def test_a_program_that_did_not_shrink_is_not_called_minimized():
    result = replace(result_of(case()), program="abs(None)\n", minimized=Minimized(40, True, 650, 650))
    assert (words.program_heading(result), "650" in markdown.to_markdown(result)) == ("Program", False)
