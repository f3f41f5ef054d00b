"""The report as Markdown, for `report.md`, a comment and a step summary.

Anything may have come from a stranger, so every value goes through `text`, `code` or `fence`.
"""

import re
from collections.abc import Iterator, Sequence

from reprobisect.model import Bisection, Boundary, Cell, Expected, Result, Status, Verdict
from reprobisect.model.handover import FixKind
from reprobisect.model.location import Location
from reprobisect.model.text import one_line, printable
from reprobisect.render import expected, location, native, patches, plot, words
from reprobisect.render.bisection import NOT_SEARCHED

_SPECIAL = re.compile(r"[\\`*_\[\]<>|~$&!]")
# GitHub finds mentions, references and addresses after it has read the escapes, so these need an invisible break.
_LINKED = re.compile(r"(@|#|:(?=[/:\w])|(?i:www)(?=\.)|(?i:GH)(?=-\d))")
_GITHUB_URL = re.compile(
    r"https://github\.com/[\w.-]+/[\w.-]+/(?:pull/\d+|commit/[0-9a-f]+|compare/[0-9a-f]+\.\.\.[0-9a-f]+)", re.ASCII
)
_DOCUMENTATION_URL = re.compile(r"https://docs\.pytorch\.org/[\w./#-]+", re.ASCII)
_MARKS = {
    Verdict.FAIL: "❌&nbsp;fail",
    Verdict.PASS: "✅&nbsp;pass",
    Verdict.OTHER: "⚠️&nbsp;other",
    Verdict.SKIP: "skip",
    None: "",
}
_MOST_PROGRAM = 20_000
_MOST_TO_RUN_ELSEWHERE = 50_000
"""Whoever has the hardware has only the comment, and the harness alone takes up most of the usual room."""
_MOST_TEXT = 600
_FOLDED_FROM_LINES = 40
_MOST_ROWS = 40
_MOST_MODULES = 15


def text(value: str, width: int = _MOST_TEXT) -> str:
    """One line. What stood between backticks stays code."""
    parts = one_line(value, width).split("`")
    written = [
        code(part) if index % 2 and index < len(parts) - 1 else _escaped(part) for index, part in enumerate(parts)
    ]
    between = (part or "\u200b" for part in written[1:-1])  # Two spans must not run together.
    return "".join([*written[:1], *between, *written[1:][-1:]])


def _escaped(words: str) -> str:
    return _LINKED.sub("\\1\u200b", _SPECIAL.sub(r"\\\g<0>", words))


def code(value: str, width: int = 300) -> str:
    # A bar would end a table's cell even inside a span.
    plain = one_line(value, width).replace("`", "'").replace("|", "\u2223")
    return f"`{plain}`" if plain else ""


def fence(source: str, language: str = "python", most: int = _MOST_PROGRAM) -> str:
    body = printable(source if len(source) <= most else source[:most] + "\n# Cut here: the file has the rest.")
    body = body.rstrip("\n")  # In a diff, a last line of one blank counts.
    body = re.sub(r"`{100,}", "`" * 99, body)
    ticks = "`" * max(3, 1 + max(map(len, re.findall(r"`+", body)), default=0))
    return f"{ticks}{language}\n{body}\n{ticks}"


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def to_markdown(result: Result, command: str | None = None, most: int | None = None) -> str:
    """With `most`, whole sections are left out from the end until it fits."""
    sections = list(_sections(result, command))
    while most and len(sections) > 1 and len("\n\n".join(sections).encode()) > most:
        sections.pop()
    return "\n\n".join(sections) + "\n"


def _sections(result: Result, command: str | None) -> Iterator[str]:
    """What a reporter wants to know comes first, and what a maintainer does after it."""
    yield from _verdict(result)
    if result.program:
        yield from _program(result)
    if result.location:
        yield from _location(result.location)
    if result.bisect:
        yield from _history(result, result.bisect)
    if result.matrix and not words.needs_hardware(result):
        yield from _matrix(result, result.matrix)
    if result.layer:
        yield text(result.layer.summary)
    for label, remark in result.remarks[:_MOST_ROWS]:
        yield f"**{text(label, 40)}:** {text(remark)}"
    if result.action and result.action.labels:
        yield f"**Suggested labels:** {', '.join(code(label, 50) for label in result.action.labels[:12])}"
    if result.failure and result.failure.native_frames[1:]:
        yield folded("Native frames, innermost first", fence(native.stack(result.failure), "text"))
    if result.bisect:
        yield folded("Builds tried", _builds(result.bisect))
    yield folded("Details", "\n".join(_details(result, command)))


def _verdict(result: Result) -> Iterator[str]:
    if result.action:
        step, why = words.next_step(result.action)
        yield f"**{text(step, 200)}** {text(why, 900)}"
    yield f"**{words.headline(result)}.** {text(result.reason)}"
    if result.expected:
        yield from _expected(result.expected)
    if result.output:
        yield f"It printed:\n\n{fence(result.output, 'text')}"
    if result.stopped:
        yield "The triage stopped early, so some answers may be missing."
    yield from map(text, filter(None, (native.remark(result.failure), words.newest(result))))
    if result.patch:
        headline, *sentences = patches.sentences(result.patch, result.environment)
        yield f"**{headline}** {text(' '.join(sentences), 1500)}"
    if ask := words.unasked(result):
        yield f"It would help to have {text(ask)}."


def _program(result: Result) -> Iterator[str]:
    most = _MOST_TO_RUN_ELSEWHERE if words.is_for_other_hardware(result) else _MOST_PROGRAM
    program = fence(words.program_body(result), most=most)
    if result.status is not Status.REPRODUCED and not words.is_for_other_hardware(result):
        yield folded("The program that was tried", program)
        return
    heading = words.program_heading(result)
    yield f"#### {heading}\n\n{program}" if program.count("\n") <= _FOLDED_FROM_LINES else folded(heading, program)
    if about := " ".join(words.about_the_small_program(result)):
        yield text(about)


def _history(result: Result, found: Bisection) -> Iterator[str]:
    boundaries = [(label, boundary) for label, boundary in words.boundaries(result) if boundary.account != NOT_SEARCHED]
    yield "#### When it changed\n\n" + "\n".join(line for entry in boundaries for line in _boundary(*entry))
    if bars := "\n".join(row for row, _ in plot.rows(result)):
        yield f"{text(plot.heading(result))}:\n\n{fence(bars, 'text')}"
    if fix := result.fix:
        yield text(words.about_the_fix(fix, found.package))
        yield _diff("fix.diff", fix.diff)
    offered = fix and (found.fixed if fix.kind is FixKind.BACKPORT else found.introduced)
    for label, boundary in boundaries:
        if boundary.diff and boundary is not offered:
            change = "The change" if boundary.cause else "The suspected change"
            yield folded(f"{change} with which it {label.lower()}", fence(boundary.diff, "diff"))


def _diff(name: str, diff: str) -> str:
    block = fence(diff, "diff")
    return block if diff.count("\n") < _FOLDED_FROM_LINES else folded(name, block)


def _matrix(result: Result, cells: Sequence[Cell]) -> Iterator[str]:
    """A column of skips would tell a reader nothing."""
    tried = [cell for cell in cells if not cell.lacks_gpu]
    devices = [device for device in ("cpu", "cuda") if any(cell.device == device for cell in tried)]
    rows = [["mode", *devices, ""], ["---"] * (len(devices) + 2)]
    for mode, cpu, cuda, detail in list(words.matrix_rows(tried))[:_MOST_ROWS]:
        verdicts = {"cpu": cpu, "cuda": cuda}
        rows.append([text(mode, 20), *(_MARKS[verdicts[device]] for device in devices), text(detail, 200)])
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    legend = words.LEGEND if len(tried) == len(cells) else f"{words.LEGEND}. Nothing was tried on a GPU."
    heading, body = words.matrix_heading(result), f"{table}\n\n<sub>{legend}</sub>"
    yield f"#### {heading}\n\n{body}" if result.status is Status.REPRODUCED else folded(heading, body)


def _builds(found: Bisection) -> str:
    rows = [
        f"| {code(build.label, 50)} | {_MARKS[build.verdict]} | "
        f"{text(build.detail, 200) if build.verdict is not Verdict.FAIL else ''} |"
        for build in found.builds
    ]
    return "\n".join(["| build | verdict | |", "|---|---|---|", *rows[:_MOST_ROWS]])


def _expected(found: Expected) -> Iterator[str]:
    if _DOCUMENTATION_URL.fullmatch(found.link):
        yield f"See [PyTorch's documentation]({found.link})."
    if found.change:
        yield f"{expected.change_heading(found)}:\n\n{fence(found.change, 'diff')}"
    if found.prints:
        yield f"It then prints:\n\n{fence(found.prints, 'text')}"


def _location(found: Location) -> Iterator[str]:
    yield f"#### {location.HEADING} in the reported program\n\n{text(location.sentence(found), 1000)}"
    if found.code and found.line:
        yield fence(found.code, most=300)
    rows = [f"| {code(module, 80)} | {text(difference, 120)} |" for module, difference in location.table_rows(found)]
    if rows:
        yield "\n".join(["| module, run alone | difference |", "|---|---|", *rows[:1], *rows[1:][-_MOST_MODULES:]])


def _boundary(label: str, boundary: Boundary) -> Iterator[str]:
    account = boundary.account or f"{boundary.summary} {boundary.closer}"
    yield f"- **{label}:** {text(account, 2000)}".rstrip()
    for commit in boundary.commits[:5]:
        yield f"  - {text(words.commit_line(commit), 200)}{_link('open', commit.url)}"
    if link := _link("compare", boundary.compare_url):
        yield f"  -{link}"


def _link(label: str, url: str | None) -> str:
    return f" ([{label}]({url}))" if url and _GITHUB_URL.fullmatch(url) else ""


def _claim_and_failure(result: Result) -> Iterator[str]:
    """Only what the opening sentence has not shown. A claim in other words stays, so that the match can be checked."""
    opening = one_line(result.reason, _MOST_TEXT)
    seen, claimed = one_line(str(result.failure or ""), _MOST_TEXT), one_line(result.claimed or "", _MOST_TEXT)
    quotes_what_was_seen = result.status is Status.REPRODUCED and bool(seen) and seen.rstrip("…") in claimed
    if claimed not in opening and not quotes_what_was_seen:
        yield f"- The report claims {code(claimed)}"
    if seen not in opening:
        yield f"- We saw {code(seen)}"


def _details(result: Result, command: str | None) -> Iterator[str]:
    if result.environment:
        yield f"- Ran on {text(result.environment.full_label, 110)}"
    yield from _claim_and_failure(result)
    if result.failed_runs:
        yield f"- It failed in {result.failed_runs[0]} of {result.failed_runs[1]} runs"
    if judged := words.how_it_was_judged(result):
        yield f"- {judged}"
    if result.minimized:
        yield f"- Minimizing: {words.shrinking(result.minimized)}"
    if result.tried[1:]:  # The first entry only says that the program was run.
        yield from (f"- Tried {text(entry)}" for entry in result.tried[:_MOST_ROWS])
    remarks = [entry for entry in words.remarks(result) if entry[1] not in result.for_the_operator]
    yield from (f"- {label}: {text(remark)}" for label, remark in remarks[:_MOST_ROWS])
    if overrule := words.how_to_overrule(result):
        yield f"- For maintainers: {text(overrule)}"
    if command:
        yield f"\nTo run this again:\n\n{fence(command, 'sh', 500)}"
