"""Making a stranger's text safe to show."""

import os
import re

_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Without terminal escapes, control characters or marks that reorder text."""
    return _CONTROL.sub("", _ESCAPE_SEQUENCE.sub("", text))


def safe(text: str) -> str:
    """For a terminal, and for the log of a GitHub runner, which obeys `::command::` and `##[command]`."""
    text = printable(text)
    if os.environ.get("GITHUB_ACTIONS"):
        text = re.sub(r"(?<!\w)::", ":\u200b:", text).replace("##[", "#\u200b#[")
    return text


def one_line(text: str, width: int = 300) -> str:
    line = " ".join(printable(text[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
