"""A Jupyter notebook as Markdown."""

import json
from typing import Any

from reprobisect.model import UserError


def from_notebook(text: str, name: str) -> str | None:
    try:
        notebook = json.loads(text)
    except RecursionError:
        raise UserError(f"{name} is JSON nested past the parser's limit; give the report as plain text") from None
    except ValueError:
        if '"cell_type"' in text or name.endswith(".ipynb"):
            raise UserError(f"{name} is a damaged notebook; save it again from Jupyter, or give its code") from None
        return None
    cells = notebook.get("cells")
    if not isinstance(cells, list):
        return None
    return "\n\n".join(_cell(cell) for cell in cells if isinstance(cell, dict))


def _cell(cell: dict[str, Any]) -> str:
    source = _joined(cell.get("source"))
    if cell.get("cell_type") != "code":
        return source
    outputs = cell.get("outputs")
    shown = (
        "\n".join(_output(output) for output in outputs if isinstance(output, dict))
        if isinstance(outputs, list)
        else ""
    )
    # As a transcript, so that the value of a cell's last line counts as printed.
    prompted = "\n".join(
        f"{'   ...:' if number else 'In [1]:'} {line}" for number, line in enumerate(source.splitlines())
    )
    return f"~~~~~~~~python\n{prompted}\n~~~~~~~~\n" + (f"~~~~~~~~output\n{shown}\n~~~~~~~~\n" if shown else "")


def _output(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"Traceback (most recent call last):\n{output['ename']}: {output.get('evalue', '')}"
    data = output.get("data")
    return _joined(output.get("text") or (data.get("text/plain") if isinstance(data, dict) else None))


def _joined(lines: object) -> str:
    if isinstance(lines, list):
        return "".join(map(str, lines))
    return lines if isinstance(lines, str) else ""
