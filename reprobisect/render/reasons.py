"""The sentence that opens a result, and what to ask the reporter for."""

from typing import assert_never

from reprobisect.model import Environment, Report, reasons
from reprobisect.model.reasons import Ask, Flaw
from reprobisect.model.text import count
from reprobisect.render import native

_ASKS = {
    Ask.SMALLER_PROGRAM: "a smaller program",
    Ask.BOUND: "a script that asserts a bound",
    Ask.ASSERTION: "an assertion that states the expected value",
    Ask.EXACT_BUILD: "the exact script and torch build behind the report",
}
_FLAWS = {
    Flaw.LACKS_THE_PACKAGE: "it does not import the package",
    Flaw.MAKES_ITS_OWN_ERROR: "it raises or words the error itself, where the package has to",
    Flaw.ANOTHER_KIND: "it does not fail in the way that the report describes",
    Flaw.ANOTHER_SUBJECT: "its failure comes of no call that the report names",
    Flaw.MADE_UP_VALUE: "it expects numbers that the report does not give; compute the reference in the script",
    Flaw.FAILS_WITHOUT_THE_PACKAGE: "it fails in the same way when the package does nothing",
}


def sentence(reason: reasons.Reason, home: Environment | None) -> str:
    """There is no `home` only where there is no code."""
    build = home.label if home else ""
    match reason:
        case reasons.NoCode():
            return "No Python program was found in fences, transcripts, shell commands or the text itself."
        case reasons.Shows(how, failure, is_moved, (failed, runs)):
            moved = ", and on the CPU," if is_moved else ""
            rate = f" (in {failed} of {runs} runs)" if failed < runs else ""
            ending = "." if failure.effect else rate
            return f"On {build}{moved} the program {how}: {failure}{native.place(failure)}{ending}"
        case reasons.Absent(how, clean_runs):
            alike = f" ({count(clean_runs, 'run')}, all alike)" if clean_runs > 1 else ""
            return f"On {build} the program {how}{alike}."
        case reasons.PassingTest(runs):
            return f"On {build} the test passes{f', in each of {runs} runs' if runs > 1 else ''}."
        case reasons.FailingTest(test, failure, (failed, runs)):
            return f"On {build} {test} fails in {failed} of {runs} runs: {failure}"
        case reasons.NothingToJudgeBy():
            unread = "the tool could not read from the report what it should have done"
            return f"On {build} the program ran to the end, and {unread}."
        case reasons.NoMeasurement():
            return f"On {build} the program ran to the end, and gave no measurement."
        case reasons.OnlyInAFork(failure, runs):
            return f"The program failed once in a forked interpreter ({failure}), and never in {runs} new ones."
        case reasons.HitALimit(limit, stuck):
            where = f", at `{stuck.statement[:80]}`" if stuck else ""
            return f"The program was stopped: {limit}{where}."
        case reasons.Needs(need, subject):
            return f"The {subject} {need}."
        case reasons.RanWithout(need, how):
            return f"The program {need}. Here, on {build}, it {how}."
        case reasons.SlowOnAnotherDevice(failure):
            return f"The program was reported on a device that this machine lacks. On the CPU, {failure}."
        case reasons.LacksAModule(need):
            return f"The program {need}."
        case reasons.NotInThisBuild(why):
            return f"On {build}, {why}."
        case reasons.Incomplete(gap, failure):
            return f"The program {gap or 'is incomplete'}; it stops with {failure}."
        case reasons.AnotherFailure() as other:
            return f"On {build} the program fails with {other.failure}, but {_what_was_claimed(other)}."
        case reasons.Refused(flaw, failure):
            return f"The proposed script is refused, because {_FLAWS[flaw]}. On {build} it ends in {failure}"
        case _:
            assert_never(reason)


def remedy(reason: reasons.Reason, home: Environment) -> str | None:
    """For whoever runs the tool."""
    if not isinstance(reason, reasons.LacksAModule):
        return None
    how = "add it with --with" if home.home else "install it in your environment"
    return (
        f"the missing module is a part of PyTorch, so {how}"
        if reason.is_of_torch
        else f"if the missing module is a public package, {how}"
    )


def _what_was_claimed(other: reasons.AnotherFailure) -> str:
    if other.is_told:
        return "you named another bug"
    return f"the report claims {other.claimed.splitlines()[0][:200]}" if other.claimed else "the report names no error"


def request(ask: Ask | str | None, report: Report, package: str) -> str | None:
    """A kind of bug may have a request of its own, in words."""
    if ask is Ask.SCRIPT:
        lister = "python -m torch.utils.collect_env" if _is_about_torch(report, package) else "python -m pip freeze"
        return f"a script that runs by itself, with its full output and that of `{lister}`"
    return _ASKS[ask] if isinstance(ask, Ask) else ask


def _is_about_torch(report: Report, package: str) -> bool:
    """collect_env needs torch, and lists its companions too. The package is torch also where the user named none."""
    texts = (report.text, *(program.source for program in report.programs))
    return package.startswith("torch") and (not report.programs or any("torch" in text.lower() for text in texts))
