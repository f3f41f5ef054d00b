import json
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from reprobisect.model import Bisection, Boundary, Cell, Commit, Layer, Probe, Progress, Result, Status, Verdict
from reprobisect.model.copying import replace
from reprobisect.pipeline import sources
from reprobisect.pipeline.settings import Settings
from reprobisect.render import as_json, markdown
from tests.conftest import cli, refusal
from tests.support.github import GitHub

CODE = "```python\nimport json\njson.loads('{')\n```"
RESULT = Result("abc", "acme/lib#1", "A title", Status.REPRODUCED, "It fails.", program="abs(None)\n")


def test_an_issue_is_read_with_all_pages_of_comments_but_not_our_own(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "t0ken")
    github.add_issue(
        1, None, ["<!-- reprobisect -->\n```python\nimport os\nos.getpid()\n```", "Me too", "+1", "Same", CODE]
    )
    for name in ("acme/lib#1", "https://github.com/acme/lib/issues/1#issuecomment-5"):
        assert cli("extract", name).stdout == "import json\njson.loads('{')\n"
    assert set(github.tokens) == {"Bearer t0ken"}


def test_an_event_file_is_read_even_when_the_comments_cannot_be(github):
    github.add_issue(1, CODE.replace("\n", "\r\n"), ["Hello"])
    Path("event").write_text(json.dumps(github.event(1)))
    github.to_come = [(404, {}, {})]
    done = cli("extract", "event")
    assert "json.loads" in done.stdout
    assert "without the comments" in done.stderr


def test_a_move_a_server_error_and_a_short_rate_limit_are_survived(github):
    github.add_issue(2, CODE)
    github.to_come = [
        (502, {}, {}),
        (403, {"retry-after": "0"}, {}),
        (301, {"Location": "/repos/acme/lib/issues/2"}, {}),
    ]
    assert "json.loads" in cli("extract", "old/name#9").stdout


def test_a_wait_for_the_rate_limit_ends_with_the_budget(github):
    github.add_issue(1, CODE)
    github.to_come = [(403, {"retry-after": "60"}, {})]
    assert "the budget ran out while the report was read" in refusal(cli("run", "acme/lib#1", "--budget", "0.1"))


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((404, {}, {}), "has no issue acme/lib#1"),
        ((410, {}, {}), "was deleted"),
        ((200, {}, {"pull_request": {}}), "is a pull request"),
        ((403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 7200}, {}), "set GITHUB_TOKEN"),
        ((500, {}, {}), "the error 500"),
    ],
)
def test_what_github_refuses_gets_one_line(github, answer, said):
    github.to_come = [answer] * 4
    assert said in refusal(cli("extract", "acme/lib#1"))


def test_the_token_goes_to_no_other_host(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "t0ken")
    with GitHub() as other:
        github.to_come = [(301, {"Location": f"{other.url}/repos/acme/lib/issues/1"}, {})]
        assert "another host" in refusal(cli("extract", "acme/lib#1"))
        assert other.tokens == []


def comment(result, *arguments):
    Path("result.json").write_text(as_json.dumps(result))
    return cli("comment", "result.json", "--issue", "acme/lib#1", *arguments)


def test_one_comment_is_kept_and_a_strangers_marker_is_not_ours(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "t0ken")
    github.add_issue(1, CODE, ["a", "<!-- reprobisect --> not really", "b"])
    comment(replace(RESULT, status=Status.NO_CODE))
    assert len(github.comments[1]) == 3
    comment(RESULT)
    huge = replace(RESULT, reason="Now huge.", program="x = '€'\n" * 50_000, notes=("€" * 900,) * 200)
    assert comment(replace(huge, layer=Layer("x", "", ("module: dynamo", "deploy"), "")), "--labels").returncode == 0
    assert [("Now huge." in posted["body"]) for posted in github.comments[1]] == [False, False, False, True]
    assert github.labels == ["reprobisect: reproduced", "module: dynamo"]


@pytest.mark.parametrize("notes", [(), ("€" * 900,) * 200], ids=["short", "cut to fit"])
def test_the_comment_says_how_it_was_made(github, monkeypatch, notes):
    monkeypatch.setenv("GITHUB_TOKEN", "t0ken")
    github.add_issue(1, CODE)
    comment(replace(RESULT, notes=notes))
    assert github.comments[1][0]["body"].endswith("from runs of the report's code, by fixed rules.</sub>\n")


def test_a_fetched_issue_reads_as_the_live_one_with_no_request(github):
    github.add_issue(1, "It fails:\n\n```\nan open fence", ["<!-- reprobisect --> ours", "a", CODE], title="# Odd")
    github.add_issue(2, "A pull request", pull_request={})
    assert cli("fetch", "acme/lib", "--out", "saved").returncode == 0
    live = sources.load("acme/lib#1", Settings(), Progress())
    github.tokens.clear()

    assert [path.name for path in Path("saved").glob("*.json")] == ["1.json"]
    saved = sources.load("saved/1.json", Settings(), Progress())
    assert (saved.report.text, saved.issue, github.tokens) == (live.report.text, "acme/lib#1", [])


def test_a_sweep_of_fetched_issues_follows_a_maintainers_comment(github):
    programs = ["import json\njson.loads('{}')['first']", "import math\nprint('second', math.sqrt(4))"]
    two = "\nOr:\n\n".join(f"```python\n{program}\n```\n" for program in programs)
    for number, words in enumerate(["--block 2 --bug prints:second", "--block two"], start=1):
        github.add_issue(number, two, [f"/reprobisect {words}"])
        github.comments[number][0]["author_association"] = "MEMBER"
    cli("fetch", "acme/lib", "--out", "saved")
    arguments = ["--python", sys.executable, "--skip", "matrix,minimize,bisect", "--allow-unsandboxed", "--json"]

    chosen, mistaken = json.loads(cli("sweep", "saved", *arguments).stdout)

    result = json.loads(cli("show", chosen["id"], "--json").stdout)
    assert (result["status"], result["basis"], "first" in result["program"]) == ("reproduced", "user", False)
    assert (mistaken["group"], "give the number of a program" in mistaken["detail"]) == ("not triaged", True)


def test_fetch_passes_over_an_issue_that_was_deleted_meanwhile(github):
    github.add_issue(2, CODE)
    github.to_come = [(200, {}, [{"number": 1}, {"number": 2}]), (410, {}, {})]
    done = cli("fetch", "acme/lib", "--out", "saved")
    assert (done.returncode, [path.name for path in Path("saved").glob("*.json")]) == (0, ["2.json"])
    assert "acme/lib#1 was deleted" in done.stderr


def choices(source):
    settings = sources.load(source, Settings(), Progress()).settings
    return settings.block, settings.bug


@pytest.mark.parametrize(
    ("role", "token", "counts"),
    [("maintain", "t0ken", True), ("triage", "t0ken", True), ("read", "t0ken", False), ("admin", "", False)],
)
def test_a_private_member_is_known_by_their_permission(github, monkeypatch, role, token, counts):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    github.add_issue(1, CODE)
    github.roles["hidden"] = role
    github.comment_event(1, "/reprobisect --bug raises", "hidden", "CONTRIBUTOR")
    github.comment_event(1, "/reprobisect --bug hangs", "stranger")
    assert choices("acme/lib#1") == (None, "raises" if counts else None)


def test_a_permission_that_could_not_be_learnt_is_not_taken_for_none(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "t0ken")
    github.add_issue(1, CODE)
    event = github.comment_event(1, "/reprobisect --bug raises", "hidden")
    Path("event").write_text(json.dumps(event))
    listing = (200, {}, [event["comment"]])
    github.to_come = [listing, (403, {"retry-after": "3600"}, {})]
    assert "limits requests" in refusal(cli("fetch", "event", "--out", "saved"))
    github.to_come = [listing, (403, {}, {"message": "Must have push access to view collaborator permission."})]
    assert cli("fetch", "event", "--out", "saved").returncode == 0
    assert choices("saved/1.json") == (None, None)


@pytest.mark.parametrize("is_listed_yet", [True, False])
def test_the_first_comment_counts_although_its_event_counts_none(github, is_listed_yet):
    github.add_issue(1, CODE)
    event = github.comment_event(1, "/reprobisect --block 1 --bug raises\nSee above.", "owner", "OWNER")
    assert event["issue"]["comments"] == 0
    Path("event").write_text(json.dumps(event))
    github.to_come = [] if is_listed_yet else [(200, {}, [])]
    request = sources.load("event", Settings(), Progress())
    assert (request.settings.block, request.settings.bug, request.report.text.count("See above.")) == (1, "raises", 1)


def test_a_search_gives_the_newest_first_and_says_when_it_was_cut(github):
    for number in range(1, 6):
        github.add_issue(number, "segfault " * (6 - number))
    newest = cli("sweep", "acme/lib", "--search", "segfault", "--limit", "2", "--json")
    assert [row["report"] for row in json.loads(newest.stdout)] == ["acme/lib#4", "acme/lib#5"]
    fetch = ["fetch", "acme/lib", "--search", "segfault", "--out", "saved"]
    assert "cut" not in newest.stderr + cli(*fetch).stderr

    github.most_found, github.search_times_out = 3, True
    said = cli(*fetch).stderr

    assert "cut after the newest 3 of 5" in said
    assert said.count("some issues may be missing") == 1


def test_offline_asks_github_nothing(github):
    github.add_issue(1, "How?", ["Hello"])
    Path("event").write_text(json.dumps(github.event(1)))
    for command in (["run", "acme/lib#1"], ["sweep", "acme/lib"], ["verify", "event", "--pr", "2"]):
        assert "--offline does not ask GitHub" in cli(*command, "--offline").stderr.splitlines()[-1]
    assert "without the comments" in cli("run", "event", "--offline").stderr
    assert github.tokens == []


def test_fetch_wants_a_repository():
    assert "write owner/repo" in refusal(cli("fetch", "acme/lib#1", "--out", "saved"))


@pytest.mark.parametrize(
    "content", ["[]", "{", '{"schema": 1}', json.dumps(as_json.to_json(RESULT) | {"matrix": [{"mode": 3}]})]
)
def test_a_forged_result_is_refused(content):
    Path("result.json").write_text(content)
    assert "is not a result" in refusal(cli("comment", "result.json", "--issue", "acme/lib#1", "--dry-run"))


HOSTILE = [
    "`",
    "```",
    "\n",
    " ",
    "@octocat",
    "![i](http://e.invalid/i.png)",
    "<img src=x>",
    "</details>",
    "#12",
    "|",
    "\\",
    "www.e.invalid",
    "::error::",
    "&#64;x",
    "[",
    "a",
]


@given(st.lists(st.sampled_from(HOSTILE), max_size=12).map("".join))
def test_a_reports_text_stays_text_in_a_comment(text):
    edge = Boundary("flips", summary=text, closer=text, commits=(Commit(text, text, url=text),), compare_url=text)
    result = replace(
        RESULT,
        reason=text,
        program=f"{text}\n",
        claimed=text,
        ask=text,
        repairs=(text,),
        matrix=(Cell(text, "cpu", Verdict.OTHER, text),),
        layer=Layer(text, text, (text,), text),
        bisect=Bisection((Probe(text, Verdict.OTHER, text),), edge, edge),
    )
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown.to_markdown(result))
    inline = [token for block in blocks for token in block.children or ()]
    assert [block.type for block in blocks].count("fence") == 1
    assert not [token for token in inline if token.type in ("image", "link_open")]
    assert {token.content for token in inline if token.type == "html_inline"} <= {"<sub>", "</sub>"}
    assert sum(block.content.count("</details>") for block in blocks if block.type == "html_block") == 2
    words = "\n".join(token.content for token in inline if token.type == "text")
    assert not [mark for mark in ("@octocat", "#12", "http://", "www.e", "::error::") if mark in words]
