"""What is said about a test of the package's own suite."""

from reprobisect.model import Environment, Failure
from reprobisect.model.suite import SuiteTest
from reprobisect.model.text import count, one_line


def source_of(test: SuiteTest, build: Environment) -> str:
    tree = test.tree
    place = f"the working tree {tree.repository}" if tree.is_working_tree else tree.repository
    commit = f" at {tree.commit[:12]}" if tree.commit else ""
    opening = f"the test is `{test.command}`, from {place}{commit}"
    if tree.is_the_builds:
        return f"{opening}, which is the commit of {build.label}"
    if tree.is_working_tree:
        why = f"that is not known to be the commit of {build.label}"
    elif tree.has_the_builds_commit:
        why = f"the commit of {build.label} lacks the test"
    else:
        why = f"the repository lacks the commit of {build.label}"
    version = f" (version {tree.version})" if tree.version else ""
    return f"{opening}{version}; {why}, so a failure may also be a change that was intended"


def skips(failure: Failure) -> str:
    return f"skips itself here ({one_line(failure.message or 'it gives no reason', 150)})"


def misfit(failure: Failure) -> str:
    return f"the test is from another commit, and no longer fits this build ({one_line(str(failure), 200)})"


def needs_a_device(test: SuiteTest, device: str) -> str:
    return f"needs a {device} device, which this machine lacks. Where there is one, run `{test.command}`"


def moved(test: SuiteTest, device: str) -> str:
    return f"{test.named} needs a {device} device, so its variant for the CPU was run"


def of_other_platforms(test: SuiteTest, runs: int) -> str:
    platforms = ", ".join(test.named.platforms)
    return f"was disabled on {platforms}, so it says nothing that it passes here, in {count(runs, 'run')}"
