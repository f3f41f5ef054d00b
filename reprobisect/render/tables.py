"""A table of many triages, for the screen and as Markdown."""

from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size
from rich.table import Table
from rich.text import Text

from reprobisect.model.text import one_line, safe
from reprobisect.render import markdown, terminal

Rows = Sequence[Sequence[str]]
_GAP = 2
_LEAST_TITLE = 40


def show(headings: Sequence[str], rows: Rows) -> None:
    """The last column gives way where the screen is narrow."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for number, heading in enumerate(headings, start=1):
        table.add_column(heading, overflow="fold", no_wrap=number < len(headings) - 1)
    for row in rows:
        table.add_row(*(Text(safe(one_line(cell, 160))) for cell in row))
    terminal.console().print(table)


def show_titled(headings: Sequence[str], rows: Rows) -> None:
    """The last cell is a title. Where the others leave it too little room, it gets a line of its own."""
    screen = terminal.console()
    columns = [column for column in zip(headings, *rows, strict=True) if any(column[1:])]
    *others, titles = ([safe(one_line(cell, 160)) for cell in column] for column in columns)
    widths = [max(map(cell_len, column)) + _GAP for column in others]
    fits = screen.width - sum(widths) >= _LEAST_TITLE
    for number, (*cells, title) in enumerate(zip(*others, titles, strict=True)):
        start = "".join(map(set_cell_size, cells, widths))
        lines = [start + title] if fits else [start.rstrip(), f"  {title}"]
        for line in lines[: None if number else 1]:
            screen.print(Text(line, "" if number else "dim"), no_wrap=True, overflow="ellipsis")


def as_markdown(headings: Sequence[str], rows: Rows) -> str:
    lines = [headings, ["---"] * len(headings), *([markdown.text(cell, 300) for cell in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def totals(rows: Rows) -> str:
    """By the first column."""
    return "; ".join(f"{group}: {number}" for group, number in Counter(row[0] for row in rows).items())
