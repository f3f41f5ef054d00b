"""A table of many triages, for the screen and as Markdown."""

from collections import Counter
from collections.abc import Sequence

from rich.table import Table
from rich.text import Text

from reprobisect.model.text import one_line
from reprobisect.render import markdown, terminal

Rows = Sequence[Sequence[str]]


def show(headings: Sequence[str], rows: Rows) -> None:
    """The last column gives way where the screen is narrow."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for number, heading in enumerate(headings, start=1):
        table.add_column(heading, overflow="fold", no_wrap=number < len(headings) - 1)
    for row in rows:
        table.add_row(*(Text(terminal.safe(one_line(cell, 160))) for cell in row))
    terminal.console().print(table)


def as_markdown(headings: Sequence[str], rows: Rows) -> str:
    lines = [headings, ["---"] * len(headings), *([markdown.text(cell, 300) for cell in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def totals(rows: Rows) -> str:
    """By the first column."""
    return "; ".join(f"{group}: {number}" for group, number in Counter(row[0] for row in rows).items())
