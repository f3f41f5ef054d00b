"""Words only choose among what runs show, so no rewording may take evidence away."""

import functools
import re

import pytest

from reprobisect.environments import inspect_environment
from reprobisect.intake import read_report
from reprobisect.model import Budget, Progress, Status
from reprobisect.reproduce import Reproducer
from tests.conftest import ROOT

JUDGING = ROOT / "tests/golden/judging"
# Their programs show nothing by themselves. Only the words say that an error, or its lack, or a status, is the bug.
TOLD_BY_WORDS = re.compile(
    r"should-raise.*|error-(?:in-other-words|where-a-comment.*)|exit-zero-means-bug|hang|shown-warning"
)
REPORTS = [
    path
    for path in sorted(JUDGING.glob("*.md"))
    if path.with_suffix(".expected").read_text().startswith("reproduced") and not TOLD_BY_WORDS.fullmatch(path.stem)
]
SENTENCES = [
    "It crashes with a core dump",
    "The call hangs for ever",
    "It should raise an error",
    "It fails",
    "Please emit a warning",
    "It gives NaN",
    "It is very slow",
    "There is a memory leak",
    "The results differ",
    "The value is wrong",
    "It stops under compile",
]


def without_prose(body):
    """A sentence that quotes a value or an error is evidence, and stays."""
    parts = body.split("```")
    parts[::2] = [
        "\n".join(line for line in part.split("\n") if re.search(r"`|\d|^\w*:?$", line)) for part in parts[::2]
    ]
    return "```".join(parts)


def rewordings(text):
    title, _, body = text.partition("\n") if text.startswith("# ") else ("", "", text)
    bare = without_prose(body)
    yield from (body, bare, f"{title}\n{bare}")
    for sentence in SENTENCES:
        yield from (f"# {sentence}\n\n{body}", f"# {sentence}\n\n{bare}", f"{title}\n\n{sentence}.\n\n{bare}")


@pytest.fixture(scope="module")
def faulty(gadget_builds):
    return inspect_environment(gadget_builds[0], Budget(), "gadget")


@pytest.mark.parametrize("report", REPORTS, ids=lambda path: path.stem)
def test_evidence_survives_any_title_and_any_prose(report, faulty, make_runner):
    runner = make_runner()
    run = runner.run
    # The rewordings share their programs, so each is run once.
    once = functools.cache(lambda source, probe: run(source, faulty, probe=probe))
    runner.run = lambda source, environment, probe=None, **_: once(source, probe)
    lost = {}
    for text in rewordings(report.read_text()):
        found = Reproducer(read_report(text, "issue.md", package="gadget"), runner, faulty, Progress()).reproduce()
        if found.status is not Status.REPRODUCED:
            lost[text] = found.reason
    assert not lost
