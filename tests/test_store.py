import json
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from reprobisect.repro_store import Store
from tests.conftest import COMMAND, ROOT, cli, refusal, triage

ONLY_REPRODUCE = ["--skip", "matrix,minimize,bisect"]
STORE = Path("home/store.sqlite")
WRITER = """
import itertools, sys
from pathlib import Path
from reprobisect.case import Case, Reproduction, Script
from reprobisect.model import Claim, Report, Status
from reprobisect.repro_store import Store
with Store(Path("home")) as store:
    for number in itertools.count():
        with store.begin(f"{sys.argv[1]} {number}", None, Report("r", "t", "x" * 20_000, (), Claim())) as record:
            record.put("key", "value")
            found = Reproduction(Status.REPRODUCED, "Done.", script=Script("y" * 20_000))
            record.save(Case(record.id, "r", "t", reproduction=found), {}, {"source": "s"})
            print(record.id, flush=True)
"""


def listed(*filters):
    return json.loads(cli("list", "--json", *filters).stdout)


def assert_whole(ids, home=Path("home")):
    with Store(home) as store:
        assert {entry.id for entry in store.entries() if entry.finished} >= set(ids)
        for entry in store.entries():
            assert len(store.document(entry.id, "report")) == 20_000
            assert (store.result(entry.id).program == "y" * 20_000) == entry.finished


def test_a_kill_in_the_middle_of_writes_loses_nothing_that_finished():
    finished, chance = [], random.Random(0)
    for attempt in range(6):
        with subprocess.Popen(
            [sys.executable, "-c", WRITER, str(attempt)], stdout=subprocess.PIPE, text=True
        ) as writer:
            finished.append(writer.stdout.readline().strip())
            time.sleep(chance.random() / 20)
            writer.kill()
            finished += writer.stdout.read().split()
    assert_whole(finished)


@pytest.mark.usefixtures("sandboxed")
def test_a_full_disk_loses_nothing_that_finished(tmp_path):
    Path("bug.py").write_text("abs(None)\n#" + "x" * 100_000)
    script = '"$1" -c "$2" a >ids 2>writer; shift 2; "$@" 2>command; echo $? >status; cp -r home copy'
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "600000", "--tmpfs", str(tmp_path / "home")]
    subprocess.run(
        [
            *small_disk,
            "sh",
            "-c",
            script,
            "sh",
            sys.executable,
            WRITER,
            *COMMAND,
            "run",
            "bug.py",
            "--python",
            sys.executable,
        ]
    )
    assert "full" in Path("writer").read_text()
    assert (Path("status").read_text(), "free some space" in Path("command").read_text()) == ("2\n", True)
    assert Path("ids").read_text()
    assert_whole(Path("ids").read_text().split(), Path("copy"))


def test_eight_at_once():
    def one(number):
        return triage(f"raise KeyError({number % 4})", *ONLY_REPRODUCE, name=f"bug{number}.py")

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(one, range(8)))
    assert len({entry["id"] for entry in listed("--status", "reproduced")}) == 8
    with Store(Path("home")) as store:
        assert [store.result(result["id"]).failure.message for result in results] == [str(n % 4) for n in range(8)]


@pytest.mark.parametrize("harm", ["newer", "garbage", "cut short", "foreign"])
def test_a_store_that_cannot_be_read_is_refused_and_left_alone(harm):
    Store(Path("home")).__exit__()
    if harm in ("newer", "foreign"):
        with sqlite3.connect(STORE) as connection:
            connection.execute("PRAGMA user_version = 99" if harm == "newer" else "PRAGMA application_id = 1")
    else:
        STORE.write_bytes(b"not a database" * 100 if harm == "garbage" else STORE.read_bytes()[:5000])
    before = STORE.read_bytes()
    Path("bug.py").write_text("abs(None)")
    for arguments in (["list"], ["run", "bug.py", "--python", sys.executable]):
        assert "REPROBISECT_HOME" in refusal(cli(*arguments))
    assert STORE.read_bytes() == before


def use_the_store_of(commit):
    STORE.parent.mkdir()
    shutil.copy(ROOT / f"tests/fixtures/store-{commit}.sqlite", STORE)


def shown_then_and_now(commit):
    use_the_store_of(commit)
    then = json.loads((ROOT / f"tests/fixtures/store-{commit}.json").read_text())
    return then, [json.loads(cli("show", entry["id"], "--json").stdout) for entry in listed()]


def test_a_store_of_3f82319_opens_whole():
    use_the_store_of("3f82319")
    entries = {entry["name"]: entry for entry in listed()}
    assert {name: (entry["status"], entry["finished"]) for name, entry in entries.items()} == {
        "bug.py": ("reproduced", True),
        "question.md": ("no_code", True),
        "slow.py": ("cannot_run", False),
    }
    shown = json.loads(cli("show", entries["bug.py"]["id"], "--json", "--out", "out").stdout)
    assert (shown["failure"]["kind"], shown["bisect"]["introduced"]["after"]) == ("mismatch", "1.1.0")
    assert "gadget.double" in Path("out/repro.py").read_text()
    with Store(Path("home")) as store:
        assert "gadget" in store.document(shown["id"], "report")
        assert [recheck.verdict for recheck in store.rechecks(shown["id"])] == ["pass"]


def holds(now, then):
    """Keys may have been added."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then


def test_a_store_of_0959461_shows_all_that_it_showed_then_and_its_ids_serve_as_reports():
    then, now = shown_then_and_now("0959461")
    assert holds(now, then)
    assert now[-1]["failure"]["wrong_output"]
    again = json.loads(cli("matrix", now[1]["id"], "--python", sys.executable, "--json").stdout)
    assert again["failure"]["type"] == "JSONDecodeError"
    assert json.loads(cli("show", now[1]["id"], "--json").stdout)["program"] == then[1]["program"]


def test_a_store_of_1b300fa_shows_all_that_it_showed_then():
    then, now = shown_then_and_now("1b300fa")
    assert holds(now, then)
    assert (now[-1]["location"]["module"], now[-1]["minimized"]["tokens_after"]) == ("polar", 52)


def test_filters_and_that_pruning_leaves_the_store():
    triage("Why is the sky blue?")
    triage("abs(None)", *ONLY_REPRODUCE)
    cli("env", "prune")
    assert [entry["status"] for entry in listed()] == ["reproduced", "no_code"]
    assert [entry["status"] for entry in listed("--text", "blue SKY")] == ["no_code"]
    assert len(listed("--mode", "eager")) == 1
    assert listed("--text", "%' OR 1 --") == []
    assert "no_code" in cli("list").stdout


def test_duplicates_are_named_with_the_reason():
    error = "JSONDecodeError: Expecting property name enclosed in double quotes: line 1 column 2 (char 1)"
    original = "import json\njson.loads('{')"
    first = triage(original, *ONLY_REPRODUCE)
    assert triage(original, *ONLY_REPRODUCE)["duplicates"] == []

    reworded = triage("from json import loads as read\ndef main():\n    read('  {a')\nmain()", *ONLY_REPRODUCE)
    [twin] = reworded["duplicates"]
    assert (twin["id"], twin["why"], twin["is_earlier"]) == (first["id"], "the same failure signature", True)
    [later] = triage(original, *ONLY_REPRODUCE)["duplicates"]
    assert (later["id"], later["is_earlier"]) == (reworded["id"], False)

    pasted = triage(
        f"Our code is private.\n```\nTraceback (most recent call last):\n"
        f'  File "a.py", line 1\njson.decoder.{error}\n```'
    )
    assert (pasted["status"], {twin["why"] for twin in pasted["duplicates"]}) == ("no_code", {"the same error message"})

    triage("def f(a):\n    return a\nassert f(1) == f(2)", *ONLY_REPRODUCE)
    assert triage("assert max(1, 3) == 2", *ONLY_REPRODUCE)["duplicates"] == []
    [renamed] = triage("def g(b):\n    return b\nassert g(1) == g(2)", *ONLY_REPRODUCE)["duplicates"]
    assert "the same minimized program" in renamed["why"]


@pytest.mark.parametrize(
    ("error", "twins"),
    [
        ("Error(s) in loading state_dict for Net:", 0),
        ("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `f(h)`", 0),
        ("No kernel of aten::fill takes these arguments: int, NoneType, Device", 1),
        ("i < n INTERNAL ASSERT FAILED at pool.cpp:7, the window of the last row is out of range", 1),
    ],
)
def test_only_an_error_with_few_causes_makes_a_duplicate(error, twins):
    traceback = f'```\nTraceback (most recent call last):\n  File "a.py", line 1\nRuntimeError: {error}\n```'
    triage(f"# One\n{traceback}")
    assert len(triage(f"# Another\n{traceback}")["duplicates"]) == twins
