"""A project's data and settings stay in the project, and the user's files in --out stay as they are."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from reprobisect.runner import Project, Secrets
from tests.conftest import cli, refusal, triage

TOKEN, PRIVATE = "tok-5f3a9c1e77b04d2a", "internal.example.invalid"
ONLY_REPRODUCE = ["--skip", "matrix,minimize,bisect"]
READS = "def settings():\n    return dict(line.split('=') for line in open({!r}).read().split())\n"


def run(files, *arguments, command="minimize"):
    for place, text in {"pytest.ini": "[pytest]\n", **files}.items():
        Path("project").mkdir(exist_ok=True)
        Path("project", place).write_text(text)
    done = cli(command, "project/test_it.py::test_it", "--python", sys.executable, "--out", "out", "--json", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    assert TOKEN[:12] not in done.stdout + done.stderr
    return json.loads(done.stdout)


def holders_of(text):
    files = (path for folder in ("out", "home") for path in Path(folder).rglob("*") if path.is_file())
    return [str(path) for path in files if text.encode() in path.read_bytes()]


def fails_with(script):
    return subprocess.run([sys.executable, script], capture_output=True, text=True).stderr.strip().rpartition("\n")[2]


def reading(name, test):
    return {"test_it.py": f"{READS.format(name)}def test_it():\n    {test}\n"}


@pytest.mark.parametrize("name", [".env", "settings.cfg"])
@pytest.mark.parametrize("arguments", [[], ONLY_REPRODUCE, ["--skip", "minimize,bisect"]])
def test_what_the_failure_does_not_need_is_in_no_output_and_not_in_the_store(name, arguments):
    files = reading(name, "print(settings())\n    12 // int(settings()['PARTS'])")
    run(files | {name: f"API_TOKEN={TOKEN}\nHOST={PRIVATE}\nPARTS=0\n"}, *arguments, command="run")
    assert holders_of(TOKEN) == holders_of(PRIVATE) == []
    assert fails_with("out/repro.py").startswith("ZeroDivisionError")
    assert cli("check", "out/repro.py", "--python", sys.executable).returncode == 1
    assert "still fails" in cli("recheck", "--python", sys.executable).stdout


@pytest.mark.parametrize(
    "test", ["int(settings()['API_TOKEN'])", "assert len(settings()['API_TOKEN']) == 40, settings()"]
)
def test_a_secret_that_is_needed_stays_in_its_file_which_the_result_names(test):
    result = run(reading(".env", test) | {".env": f"API_TOKEN={TOKEN}\n"})
    assert holders_of(TOKEN) == []
    assert [(file["place"], file["why"]) for file in result["program_borrowed"]] == [(".env", "secret")]
    assert "project/.env" in Path("out/report.md").read_text()
    assert fails_with("out/repro.py").startswith(result["failure"]["type"])


@pytest.mark.parametrize("arguments", [[], ONLY_REPRODUCE, ["--skip", "minimize,bisect"]])
def test_a_module_of_settings_is_no_different(arguments):
    files = {
        "config.py": f"ALL = dict(token={TOKEN!r}, host={PRIVATE!r}, parts=0)\n",
        "test_it.py": "import config\ndef test_it():\n    12 // config.ALL['parts']\n",
    }
    run(files, *arguments, command="run")
    assert holders_of(TOKEN) == holders_of(PRIVATE) == []
    assert fails_with("out/repro.py").startswith("ZeroDivisionError")


def test_settings_that_could_not_be_cut_down_stay_in_the_project():
    test = "import json\ndef test_it():\n    assert json.load(open('a.json'))['parts'] == 3\n"
    result = run({"test_it.py": test, "a.json": json.dumps({"host": PRIVATE, "parts": 0})})
    assert (holders_of(PRIVATE), result["program_borrowed"][0]["place"]) == ([], "a.json")


def test_a_secret_in_a_hidden_folder_or_in_the_script_itself_is_masked():
    Path("project/.keys").mkdir(parents=True)
    Path("project/.keys/a.json").write_text(json.dumps({"api_key": TOKEN}))
    hidden = str(Path("project/.keys/a.json").absolute())
    Path("project/main.py").write_text(f"HUB_TOKEN = 'own-7c1d99e0'\nraise ValueError(open({hidden!r}).read())\n")
    assert (
        cli(
            "minimize", "project/main.py", "--project", "project", "--python", sys.executable, "--out", "out"
        ).returncode
        == 0
    )
    assert holders_of(TOKEN) == holders_of("own-7c1d99e0") == []


def test_out_may_be_the_root_of_the_project():
    Path("project").mkdir()
    Path("project/pytest.ini").write_text("[pytest]\n")
    Path("project/test_it.py").write_text("def test_it():\n    1 / 0\n")
    command = ["minimize", "project/test_it.py::test_it", "--python", sys.executable, "--out", "project", "--json"]
    first, second = (json.loads(cli(*command).stdout) for _ in range(2))
    assert (first["id"], Path("project/repro.py").exists()) == (second["id"], True)


def test_a_strangers_result_opens_none_of_the_users_files(monkeypatch, tmp_path):
    run(
        reading(".env", "int(settings()['API_TOKEN'])") | {".env": f"API_TOKEN={TOKEN}\n"},
        *ONLY_REPRODUCE,
        command="run",
    )
    monkeypatch.setenv("REPROBISECT_HOME", str(tmp_path / "another"))
    done = cli("check", "out/repro.py", "--python", sys.executable)
    assert (done.returncode, "--share" in done.stderr) == (125, True)


@pytest.mark.parametrize(
    ("name", "text", "is_secret"),
    [
        ("a.yaml", "db:\n  password: 'Hunter2!x'\n", True),
        ("a.json", '{"apiKey": "0a1b2c3d4e5f"}', True),
        ("a.toml", 'url = "postgres://me:s3cr3t-pw@db/x"', True),
        ("notes.txt", "use hf_" + "aB3" * 11, True),
        (".env.local", "ANYTHING=9f8e7d6c5b4a39281716", True),
        ("a.py", "os.environ['HUB_TOKEN'] = 'a1b2c3d4e5'", True),
        (".env", "DB_PASSWORD=plainword\n", True),
        (".env", "SMTP_PASS=48211937\n", True),
        ("a.ini", 'password = "two words"\n', True),
        ("a.jsonl", '{"token": "shape"}', False),
        ("a.py", "token = tokenizer.next_token()", False),
        ("a.json", '{"pad_token": "endoftext0", "max_tokens": 1000000}', False),
        ("a.csv", "kind,price\ntool,3\n", False),
    ],
)
def test_what_looks_like_a_secret(name, text, is_secret):
    Path(name).write_text(text)
    assert bool(Secrets.of(Project({name: Path(name)})).values) is is_secret


BUG = "print(1 / 0)\n"


@pytest.mark.parametrize(
    "name", ["report.md", "test_repro.py", "original.py", "result.json", "cells/eager_cpu.py", "cells", ".reprobisect"]
)
def test_a_file_of_the_users_in_out_is_a_clash_before_any_work(name):
    (mine := Path("out", name)).parent.mkdir(parents=True)
    mine.write_text("mine")
    Path("bug.py").write_text(BUG)
    assert name in refusal(cli("run", "bug.py", "--python", sys.executable, "--out", "out"))
    assert [path for path in Path("out").rglob("*") if path.is_file()] == [mine]
    assert (mine.read_text(), Path("home").exists()) == ("mine", False)


@pytest.mark.parametrize("loses_ledger", [False, True])
def test_out_replaces_what_the_tool_wrote_until_somebody_edits_it(loses_ledger):
    for _ in range(2):
        result = triage(BUG, *ONLY_REPRODUCE, "--out", "out", name="bug.py")
        Path("out/.reprobisect").unlink() if loses_ledger else None
    Path("out/repro.py").write_text(edited := result["program"] + "# A remark of mine.\n")
    assert "repro.py" in refusal(cli("run", "bug.py", "--python", sys.executable, "--out", "out"))
    assert "repro.py" in refusal(cli("show", result["id"], "--out", "out"))
    assert Path("out/repro.py").read_text() == edited


def test_out_removes_a_stale_file_only_if_it_is_unchanged():
    triage("x = 1\n" + BUG, "--out", "out", command="minimize", name="bug.py")
    Path("out/original.py").write_text("mine")
    triage("print(1)\n", *ONLY_REPRODUCE, "--out", "out", name="bug.py")
    assert (Path("out/original.py").read_text(), Path("out/repro.py").exists()) == ("mine", False)
