"""`--program`: a script that somebody else wrote for a report."""

import json
from pathlib import Path

import pytest

from tests.conftest import cli, refusal, triage

MESSAGE = "a sign is not allowed before the digits of '+4'"
OF_AN_ERROR = f"# parse cannot read what my CSV export writes\n\nI get `ValueError: {MESSAGE}` from our importer.\n"
OF_A_VALUE = "# mean is wrong\n\nThe mean of equal numbers comes out lower than they are.\n"
OF_A_CRASH = "# release ends in a segmentation fault\n\nOur service dies whenever it shuts down, after schedule.\n"


@pytest.fixture
def propose(gadget_builds):
    def run(report, script, build=0):
        Path("mine.py").write_text(script)
        where = ["--package", "gadget", "--python", gadget_builds[build], "--skip", "matrix,minimize,bisect"]
        return triage(report, "--program", "mine.py", *where)

    return run


@pytest.mark.parametrize(
    ("report", "script", "basis"),
    [
        (OF_AN_ERROR, f'"""Gives: {MESSAGE}"""\nimport gadget\ngadget.parse("+4")\n', "quoted_error"),
        (OF_A_VALUE, "import gadget\nvalues = [3, 3]\nassert gadget.mean(values) == values[0]\n", "own_check"),
        (OF_A_CRASH, "import gadget\ngadget.release()\n", "quoted_error"),
    ],
)
def test_a_script_that_shows_the_claim_is_taken(propose, report, script, basis):
    result = propose(report, script)
    assert (result["status"], result["basis"]) == ("reproduced", basis)


@pytest.mark.parametrize(
    ("report", "script", "why"),
    [
        (OF_AN_ERROR, f"raise ValueError({MESSAGE!r})\n", "does not import the package"),
        (OF_AN_ERROR, f"import gadget\ngadget.total([1])\nraise ValueError({MESSAGE[::-1]!r}[::-1])\n", "itself"),
        (OF_AN_ERROR, f"import gadget\n(_ for _ in ()).throw(ValueError({MESSAGE!r}))\n", "itself"),
        (
            OF_A_CRASH,
            "import ctypes, gadget\ngadget.schedule()\nctypes.string_at(1)\n",
            "does nothing",
        ),
        ("# mean hangs\n\nIt never returns.\n", "import gadget\nassert gadget.mean([3, 3]) == 3\n", "in the way"),
        (OF_A_VALUE, "import gadget\ngadget.mean([1])\nassert gadget.total([1, 2]) == 2\n", "no call that the report"),
        (OF_A_VALUE, "import gadget\nassert gadget.mean([3, 3]) == 77\n", "numbers that the report does not give"),
    ],
)
def test_a_script_that_only_looks_right_is_refused(propose, report, script, why):
    result = propose(report, script)
    assert result["status"] == "different_failure"
    assert why in result["reason"]


def test_a_script_that_shows_nothing_says_nothing_against_the_report(propose):
    result = propose(OF_AN_ERROR, "import gadget\ngadget.parse('4')\n")
    assert (result["status"], result["basis"]) == ("not_reproduced", "none")


def test_its_own_comments_are_no_claim(propose):
    result = propose(OF_A_VALUE, "import gadget\nprint(gadget.mean([0]))  # 0.0 is wrong, it should be 5.0\n")
    assert result["status"] == "not_reproduced"


def test_its_triage_is_its_own_and_needs_the_file_no_longer(propose):
    other = propose(OF_AN_ERROR, "import gadget\ngadget.parse('4')\n")
    first = propose(OF_AN_ERROR, "import gadget\ngadget.parse('+4')\n")
    Path("mine.py").unlink()
    again = json.loads(cli("run", first["id"], "--json", "--skip", "matrix,minimize,bisect").stdout)
    assert (again["id"], again["status"]) == (first["id"], "reproduced")
    assert other["id"] != first["id"]


def test_a_file_that_is_no_script_is_refused():
    Path("issue.md").write_text(OF_AN_ERROR)
    assert "not a Python script" in refusal(cli("run", "issue.md", "--program", "issue.md"))
