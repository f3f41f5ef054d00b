"""From a file, however it was saved, to plain text."""

import logging
import re
import sys

from bs4.dammit import UnicodeDammit

from reprobisect.intake.reading.notebooks import from_notebook
from reprobisect.model import UserError
from reprobisect.model.text import printable

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # It takes an empty file for one that it could not decode.

MOST_BYTES = 10 * 10**6
_SPACES = str.maketrans(
    dict.fromkeys("\u00a0\u2002\u2003\u2007\u2009\u202f\u3000", " ")
    | dict.fromkeys("\u200b\u2060\ufeff\u00ad", "")
    | dict.fromkeys("\x0c\x85\u2028\u2029", "\n")
)
_BLANKS_AFTER_PROMPT = re.compile(r"^ {0,8}(?:\.\.\.:?|>>>) *\t[ \t]*", re.MULTILINE)
_LEADING_BLANKS = re.compile(r"^ *\t[ \t]*", re.MULTILINE)
_CODING_LINE = r"\A((?:[ \t\r]*(?:#.*)?\n)??[ \t]*#.*?coding[:=][ \t]*)([-\w.]+)"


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


def to_source(data: bytes | str, name: str) -> str:
    """Decoded, and otherwise as it is. A notebook becomes Markdown."""
    if len(data) > MOST_BYTES:
        raise UserError(f"{name} is over the limit of {MOST_BYTES // 10**6} MB; cut the logs down and keep the code")
    decode = _script if name.endswith(".py") else decoded
    text = data if isinstance(data, str) else decode(data)
    start = text[:8192]
    if "\0" in start[:1024] or len(re.findall("[\x00-\x06\x0e-\x19\ufffd]", start)) > 2 + len(start) / 50:
        raise UserError(
            f"{name} is a binary file, or UTF-16 with no byte-order mark; "
            "give the report as text, Markdown, Python or a notebook, saved as UTF-8"
        )
    if not text.strip():
        raise UserError(f"{name} is empty; give a file that holds the code")
    if text.lstrip().startswith("{"):
        text = from_notebook(text, name) or text
    return re.sub(r"\r+\n|\r", "\n", text)


def _script(data: bytes) -> str:
    """Every file that we write is UTF-8, so its coding line must say so from here on."""
    declared = [name.decode() for _, name in re.findall(_CODING_LINE.encode(), data)]
    return re.sub(_CODING_LINE, r"\g<1>utf-8", decoded(data, *declared))


def decoded(data: bytes, *declared: str) -> str:
    """A byte-order mark comes before all these. Latin-1 takes any bytes, so the library never guesses."""
    encodings = [*declared, "utf-8", "windows-1252", "latin-1"]
    return UnicodeDammit(data, user_encodings=encodings).unicode_markup or ""


def normalized(text: str) -> str:
    """Without what a web page, a terminal or an editor does to text: odd spaces, escapes, tabs, trailing blanks."""
    text = printable(text.translate(_SPACES))
    text = _LEADING_BLANKS.sub(lambda blanks: blanks[0].expandtabs(4), text)
    text = _BLANKS_AFTER_PROMPT.sub(lambda blanks: blanks[0].replace("\t", "    "), text)
    return "".join(line.rstrip() + "\n" for line in text.rstrip().split("\n"))
