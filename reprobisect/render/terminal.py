"""The one screen at the end of a triage."""

import os
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from reprobisect.model import Expected, Result, Status, Verdict
from reprobisect.model.text import one_line, safe
from reprobisect.render import expected, location, native, patches, plot, words
from reprobisect.render.files import files_of
from reprobisect.rewrite import harness

_COLOURS = {Verdict.FAIL: "bold red", Verdict.PASS: "green", Verdict.OTHER: "yellow", Verdict.SKIP: "dim"}
_MOST_PROGRAM_LINES = 30


def console(stderr: bool = False) -> Console:
    """Without markup, so that brackets in a report are only brackets."""
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal and "COLUMNS" not in os.environ:
        made.width = 120
    return made


def verdict_text(verdict: Verdict | None) -> Text:
    return Text(verdict, _COLOURS[verdict]) if verdict else Text("-", "dim")


def show(result: Result, folder: Path | None, screen: Console, more: Iterable[tuple[str, str]] = ()) -> None:
    """`more` are remarks, each with its label."""
    if result.action:
        step, why = words.next_step(result.action)
        screen.print(Text.assemble((safe(f"{step} "), "bold"), safe(why)))
        if result.action.labels:
            screen.print(safe(f"Labels: {', '.join(result.action.labels)}"))
        screen.print()
    colour = "bold red" if result.status is Status.REPRODUCED else "bold yellow"
    screen.print(Text.assemble((f"{words.headline(result)}. ", colour), safe(result.reason)))
    if result.expected:
        _show_expected(result.expected, screen)
    if result.output:
        _heading(screen, "What it printed")
        _indented(screen, "\n".join(result.output.rstrip().split("\n")[-_MOST_PROGRAM_LINES:]))
    for sentence in filter(
        None, (native.remark(result.failure), words.how_it_was_judged(result), words.how_to_overrule(result))
    ):
        screen.print(safe(sentence))
    if newest := words.newest(result):
        screen.print(safe(newest))
    if result.patch:
        headline, *sentences = patches.sentences(result.patch, result.environment)
        screen.print()
        screen.print(Text.assemble((f"{headline} ", _COLOURS[result.patch.verdict]), safe(" ".join(sentences))))
    if result.location:
        screen.print(Text.assemble((f"{location.HEADING}: ", "bold"), safe(location.sentence(result.location))))
    if result.matrix:
        _show_matrix(result, screen)
    for label, remark in result.remarks:
        _indented(screen, Text.assemble((f"{safe(label)}: ", "bold"), safe(remark)))
    if result.program and result.status is Status.REPRODUCED:
        _show_program(result, screen)
    if result.bisect:
        _show_timeline(result, screen)
    if result.fix and result.bisect:
        _indented(screen, words.about_the_fix(result.fix, result.bisect.package))
    screen.print()
    asked = [("Ask the reporter for", ask) for ask in filter(None, [words.unasked(result)])]
    for label, remark in (*words.remarks(result), *asked, *more):
        screen.print(Text.assemble((f"{label}: ", "bold"), safe(remark)))
    if folder:
        files = ", ".join(sorted({"".join(name.partition("/")[:2]) for name in files_of(result)}))
        screen.print(Text.assemble(("Files: ", "bold"), safe(f"{folder} ({files})")), soft_wrap=True)


def _heading(screen: Console, text: str) -> None:
    screen.print()
    screen.print(Text(text, "bold"))


def _indented(screen: Console, text: RenderableType, style: str = "none") -> None:
    screen.print(Padding(Text(safe(text), style) if isinstance(text, str) else text, (0, 0, 0, 2), expand=False))


def _show_expected(found: Expected, screen: Console) -> None:
    from rich.syntax import Syntax

    screen.print(safe(f"See {found.link}"), soft_wrap=True)
    if found.change:
        _heading(screen, expected.change_heading(found))
        _indented(
            screen,
            Syntax(safe(found.change.rstrip()), "diff", theme="ansi_dark", background_color="default", word_wrap=True),
        )
    if found.prints:
        _heading(screen, "It then prints")
        _indented(screen, found.prints.rstrip())
    screen.print()


def _show_matrix(result: Result, screen: Console) -> None:
    from rich.table import Table

    assert result.matrix is not None
    _heading(screen, words.matrix_heading(result))
    table = Table("mode", "cpu", "cuda", "", box=None, pad_edge=False, header_style="dim")
    for mode, cpu, cuda, detail in words.matrix_rows(result.matrix):
        table.add_row(
            Text(safe(mode)),
            verdict_text(cpu),
            verdict_text(cuda),
            Text(safe(one_line(detail, max(40, screen.width - 30)))),
        )
    _indented(screen, table)
    _indented(screen, words.matrix_legend(result.matrix), "dim")
    if result.layer:
        _indented(screen, result.layer.summary)


def _show_program(result: Result, screen: Console) -> None:
    from rich.syntax import Syntax

    figures = f": {words.shrinking(result.minimized)}" if result.minimized else ""
    _heading(screen, words.program_heading(result) + figures)
    shown = "\n".join(_excerpt(words.program_body(result)))
    _indented(screen, Syntax(shown, "python", theme="ansi_dark", background_color="default", word_wrap=True))
    for sentence in words.about_the_small_program(result):
        _indented(screen, sentence, "dim")


def _excerpt(program: str) -> list[str]:
    """The tool's own helpers are the first to go."""
    whole, own = (
        [line for line in safe(text).split("\n") if line.strip()] for text in (program, harness.left_out_of(program))
    )
    if len(whole) <= _MOST_PROGRAM_LINES:
        return whole
    if len(own) <= _MOST_PROGRAM_LINES:
        return [f"# Without {len(whole) - len(own)} lines that define the tool's helpers:", *own]
    return [f"# The last {_MOST_PROGRAM_LINES // 2} of {len(whole)} lines:", *own[-_MOST_PROGRAM_LINES // 2 :]]


def _show_timeline(result: Result, screen: Console) -> None:
    assert result.bisect is not None
    _heading(screen, f"Builds of {safe(result.bisect.package)}")
    # A no-break space keeps each version beside its verdict when the line wraps.
    steps = (Text.assemble(safe(build.label), "\u00a0", verdict_text(build.verdict)) for build in result.bisect.builds)
    _indented(screen, Text(" → ", "dim").join(steps))
    if rows := plot.rows(result):
        _indented(screen, plot.heading(result), "dim")
        for row, verdict in rows:
            _indented(screen, f"  {row}", _COLOURS[verdict])
    said = set()
    for label, boundary in words.boundaries(result):
        _indented(screen, Text.assemble((f"{label}: ", "bold"), safe(boundary.summary)))
        if boundary.closer and boundary.closer not in said:
            _indented(screen, f"  {boundary.closer}")
            said.add(boundary.closer)
        for commit in boundary.commits[:5]:
            _indented(screen, f"    {words.commit_line(commit)}")
        if boundary.compare_url:
            _indented(screen, f"    {boundary.compare_url}")
