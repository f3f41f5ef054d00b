"""What report.md, the store's commands and `check` tell a person."""

import json
import shutil
import sqlite3
import sys
from pathlib import Path

import pytest

from reprobisect.intake import read_report
from reprobisect.model import Failure, Kind, Result, Status
from reprobisect.model.copying import replace
from reprobisect.render import markdown, reasons
from reprobisect.repro_store.migrations import with_values_for_words
from reprobisect.reproduce import NO_CODE
from tests.conftest import ROOT, cli, triage

ONLY_REPRODUCE = ["--skip", "matrix,minimize,bisect"]
OWN = ["--python", sys.executable]
CODE = "import json\njson.loads('{')\n"
WORDS = "Expecting property name enclosed in double quotes"
ERROR = f"JSONDecodeError: {WORDS}: line 1 column 2 (char 1)"
ANOTHER = "KeyError: 'the weights are not in this table'"


def report(code, words, title="A title"):
    return f"# {title}\n\n```python\n{code}```\n\n{words}\n"


def printed(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


@pytest.mark.parametrize(
    ("text", "errors"),
    [
        (report(CODE, ERROR), [WORDS]),
        (report(CODE, ANOTHER), [WORDS, "the weights are not"]),
        (report("print\n" + CODE.replace("{", "1"), ERROR), [WORDS]),
        (CODE, [WORDS]),
    ],
    ids=["reproduced", "another failure", "not reproduced", "a bare script"],
)
def test_report_md_gives_each_error_once(text, errors):
    triage(text, "--out", "out")
    written = Path("out/report.md").read_text()
    assert [written.count(error) for error in errors] == [1] * len(errors)
    assert "json.loads(" in written


def test_report_md_keeps_what_the_opening_sentence_does_not_say():
    failure = Failure(Kind.EXCEPTION, "ValueError", "the window of 3 is too wide")
    result = Result("1", "r", "t", Status.REPRODUCED, f"It fails: {failure}", failure=failure, failed_runs=(4, 15))
    written = markdown.to_markdown(replace(result, claimed="ValueError: the window of 9 is too wide"))
    assert all(part in written for part in ("window of 3", "window of 9", "It failed in 4 of 15 runs"))
    assert "We saw `ValueError" in markdown.to_markdown(replace(result, reason="The program needs a file."))


@pytest.mark.parametrize("columns", ["80", "200"])
def test_list_gives_every_triage_a_title(columns, monkeypatch):
    triage(report(CODE, ERROR, "A bracket breaks loads"), *ONLY_REPRODUCE, name=f"{'long-' * 12}name.md")
    bare = triage("abs(None)", *ONLY_REPRODUCE, name="bare.py")
    triage("### Describe the bug\nHow?")
    monkeypatch.setenv("COLUMNS", columns)
    listed = cli("list").stdout
    assert all(title in listed for title in ("A bracket breaks loads", "TypeError: bad operand", "No Python program"))
    assert bare["title"] == printed("list")[1]["title"] == ""


def test_list_filters_by_the_reports_last_recheck(index):
    def found(verdict):
        return [entry["name"] for entry in printed("list", "--rechecked", verdict)]

    def add(name):
        triage(
            f"import gadget\nassert gadget.{name}",
            "--package",
            "gadget==1.0.0",
            *ONLY_REPRODUCE,
            "--again",
            name=f"{name}.py",
        )

    for version, code in {"1.0.0": "A = B = C = 0", "1.1.0": "A = B = 1", "1.2.0": "A, B = 1, 0"}.items():
        index.add("gadget", version, {"gadget/__init__.py": code})
    for name in "AAB":
        add(name)
    cli("recheck", "--package", "gadget==1.1.0")
    assert found("pass") == ["B.py", "A.py", "A.py"]
    cli("recheck", "--package", "gadget")
    add("C")

    assert [found(verdict) for verdict in ("pass", "fail", "never")] == [["A.py", "A.py"], ["B.py"], ["C.py"]]
    assert printed("list", "--rechecked", "pass", "--limit", "1")[0]["last_recheck"]["version"] == "1.2.0"
    assert "fail on 1.2.0" in cli("list").stdout
    assert cli("list", "--rechecked", "other").stdout == "No triage matches.\n"


@pytest.mark.parametrize("is_from_before", [False, True])
def test_show_names_the_twins_that_came_later(is_from_before):
    first, second = (triage(report(CODE, ERROR, title), *ONLY_REPRODUCE) for title in ("First", "Second"))
    triage("abs(None)", *ONLY_REPRODUCE)
    triage(report(CODE, ERROR, "First"), *ONLY_REPRODUCE, "--again")
    if is_from_before:
        with sqlite3.connect("home/store.sqlite") as connection:
            assert connection.execute("DELETE FROM documents WHERE name = 'fingerprints'").rowcount == 4

    shown = printed("show", first["id"])

    [twin] = shown.pop("later_duplicates")
    assert (twin["id"], twin["is_earlier"], shown) == (second["id"], False, first)
    assert f"Seen again in: {second['id']} (Second): the same" in cli("show", first["id"]).stdout
    assert printed("show", second["id"]) == second


def test_a_store_of_format_1_is_listed_with_titles_and_rechecks():
    Path("home").mkdir()
    shutil.copy(ROOT / "tests/fixtures/store-3f82319.sqlite", "home/store.sqlite")
    [entry] = printed("list", "--rechecked", "pass")
    assert entry["name"] == "bug.py"
    assert "AssertionError" in cli("list", "--rechecked", "pass").stdout
    assert "later_duplicates" not in printed("show", entry["id"])


@pytest.mark.parametrize(
    ("stored", "group"),
    [({"explanation": "rounding"}, "only rounding"), ({}, "needs more information")],
    ids=["explained", "not explained"],
)
def test_a_sweep_does_not_ask_more_of_a_report_that_rounding_answers(stored, group):
    Path("reports").mkdir()
    Path("reports/sum.md").write_text(report("print(0.1 + 0.2)\n", "Look at this number, please."))
    sweep = ["sweep", "reports", *OWN, *ONLY_REPRODUCE]
    printed(*sweep)
    with sqlite3.connect("home/store.sqlite") as connection:
        [(content,)] = connection.execute("SELECT content FROM documents WHERE name = 'case'")
        case = json.loads(content)
        case["reproduction"] |= stored
        connection.execute("UPDATE documents SET content = ? WHERE name = 'case'", [json.dumps(case)])
    assert [row["group"] for row in printed(*sweep)] == [group]


def test_rounding_that_format_1_had_only_in_words_becomes_a_value():
    assert with_values_for_words({"ask": "a case that is still wrong in float64"})["explanation"] == "rounding"


@pytest.mark.torch
def test_a_sweep_on_torch_files_rounding_apart(on_torch):
    Path("reports").mkdir()
    shutil.copy(ROOT / "tests/golden/on_torch/only-rounding.md", "reports")
    [row] = printed("sweep", "reports", *on_torch, "--skip", "newest")
    assert (row["group"], printed("show", row["id"])["explanation"]) == ("only rounding", "rounding")


def test_check_needs_a_signature_or_a_quoted_error():
    triage(CODE, *ONLY_REPRODUCE, "--out", "out")
    repro = Path("out/repro.py").read_text()
    Path("moved.py").write_text(repro)
    Path("out/edited.py").write_text(f"{repro}print()\n")
    Path("bare.py").write_text("abs(None)")

    done = {name: cli("check", name, *OWN) for name in ("out/repro.py", "moved.py", "out/edited.py", "bare.py")}

    assert [run.returncode for run in done.values()] == [1, 1, 1, 125]
    assert "Take a signature on a failing build" in done["bare.py"].stderr


@pytest.mark.parametrize(
    ("text", "package", "is_asked"),
    [
        ("How do I install it?", "torch", True),
        (report("x = nn.Linear(2, 2)\nprint(x(data))\n", ERROR), "torch", True),
        (report("import torchaudio\ntorchaudio.load(path)\n", ERROR), "torchaudio", True),
        (report("import json\njson.loads(text)\n", ERROR), "torch", False),
        ("How do I install it beside torch?", "gadget", False),
    ],
)
def test_only_a_report_on_torch_is_asked_for_collect_env(text, package, is_asked):
    assert ("collect_env" in reasons.request(NO_CODE.ask, read_report(text, "issue.md"), package)) is is_asked


def test_a_report_on_another_package_is_asked_for_its_own_versions(index):
    index.add("gadget", "1.0.0", {"gadget/__init__.py": ""})
    result = triage(report("import gadget\ngadget.run(data)\n", ERROR), "--package", "gadget", "--out", "out")
    assert result["ask"].endswith("that of `python -m pip freeze`")
    assert "torch" not in Path("out/report.md").read_text()
