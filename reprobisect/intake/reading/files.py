"""From a file, however it was saved, to plain text."""

import codecs
import json
import re
import sys
from typing import Any

from reprobisect.model import UserError
from reprobisect.model.text import printable

MOST_BYTES = 10 * 10**6
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SPACES = str.maketrans(
    dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u200b\u2060\ufeff\u00ad", "")
    | dict.fromkeys("\r\x0c\x85\u2028\u2029", "\n")
)
_BLANKS_AFTER_PROMPT = re.compile(r"^ {0,8}(?:\.\.\.:?|>>>) *\t[ \t]*", re.MULTILINE)
_LEADING_BLANKS = re.compile(r"^ *\t[ \t]*", re.MULTILINE)


def read_bytes(path: str) -> bytes:
    """One byte more than the limit at most, which is enough to refuse the file."""
    try:
        if path == "-":
            return sys.stdin.buffer.read(MOST_BYTES + 1)
        with open(path, "rb") as file:
            return file.read(MOST_BYTES + 1)
    except FileNotFoundError:
        raise UserError(f"{path} does not exist; check the path") from None
    except IsADirectoryError:
        raise UserError(f"{path} is a folder; give one file in it") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}); check the path and its permissions") from None


def to_source(data: bytes, name: str) -> str:
    """Decoded, and otherwise as it is."""
    if len(data) > MOST_BYTES:
        raise UserError(f"{name} is over the limit of {MOST_BYTES // 10**6} MB; cut the logs down and keep the code")
    text = _decode(data)
    start = text[:8192]
    if "\0" in start[:1024] or len(re.findall("[\x00-\x06\x0e-\x19\ufffd]", start)) > 2 + len(start) / 50:
        raise UserError(f"{name} is a binary file; give the report as text, Markdown, Python or a notebook")
    if not text.strip():
        raise UserError(f"{name} is empty; give a file that holds the code")
    return text


def to_text(data: bytes, name: str) -> str:
    text = to_source(data, name)
    if text.lstrip().startswith("{"):
        text = _from_notebook(text, name) or text
    text = printable(re.sub(r"\r+\n", "\n", text).translate(_SPACES))
    text = _LEADING_BLANKS.sub(lambda blanks: blanks[0].expandtabs(4), text)
    text = _BLANKS_AFTER_PROMPT.sub(lambda blanks: blanks[0].replace("\t", "    "), text)
    return "".join(line.rstrip() + "\n" for line in text.rstrip().split("\n"))


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, errors="replace")
    start = data[:4096]
    for offset, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if start[offset::2].count(0) > len(start) * 0.35 and start[1 - offset :: 2].count(0) < len(start) * 0.05:
            return data.decode(encoding, errors="replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        # A file that is UTF-8 but for a stray byte must not turn into mojibake.
        lenient = data.decode(errors="replace")
        stray = lenient.count("\ufffd")
        return (
            lenient
            if len(lenient) - len(lenient.encode("ascii", "ignore")) > 2 * stray
            else data.decode("cp1252", "replace")
        )


def _from_notebook(text: str, name: str) -> str | None:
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
    return "".join(map(str, lines)) if isinstance(lines, list) else lines if isinstance(lines, str) else ""
