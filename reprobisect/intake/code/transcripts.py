"""Taking the code out of `>>>` and IPython sessions, and out of shell commands."""

import ast
import re
import shlex
import textwrap
from collections.abc import Sequence

from reprobisect.intake.code import magics
from reprobisect.intake.code.statements import is_open, straighten
from reprobisect.rewrite import parses

PROMPT = re.compile(r" *(?:>>>|In ?\[[\d *]{0,6}\]:)(?: |$)")
_CONTINUATION = re.compile(r" *(?:\.\.\.+:?|…)(?: |$)")
_PYTHON_COMMAND = r"(?:^|[\s/])(?:python[\d.]*|ipython)(?: -[A-Zu]\w*)*"
_DASH_C = re.compile(_PYTHON_COMMAND + r" -c +(?=[\"'])")
_HEREDOC = re.compile(rf"(?:{_PYTHON_COMMAND}(?: -)? *|\bcat (?:[^<\n]{{0,200}}\.py +)?)<<-? ?['\"]?(\w+)['\"]?")
_SILENT_METHODS = re.compile(r"print|\w*seed\w*|backward|set_\w+|\w+_|eval|train|step|zero_grad|append|assert\w*|to")
_MOST_COMMAND_LINES = 1000


def entry_at(lines: Sequence[str], start: int) -> tuple[str, int] | None:
    """What was typed at the prompt on this line, and where that ends."""
    prompt = PROMPT.match(lines[start])
    if prompt is None:
        return None
    typed, end = [lines[start][prompt.end() :]], start + 1
    # Some people put `>>>` before every line, and some leave the dots out.
    while end < len(lines):
        more = _CONTINUATION.match(lines[end]) or re.match(r" *>>> (?= )", lines[end])
        goes_on = (
            end - start < 200
            and lines[end].strip()
            and not PROMPT.match(lines[end])
            and _is_unfinished(typed, lines[end])
        )
        if not more and not goes_on:
            break
        typed.append(lines[end][more.end() if more else 0 :])
        end += 1
    return textwrap.dedent("\n".join(map(straighten, typed))).rstrip(), end


def _is_unfinished(typed: Sequence[str], following: str) -> bool:
    return is_open(typed) or (typed[0].endswith(":") and following.startswith("  "))


def as_script(typed: str) -> str | None:
    """A prompt shows the value of an expression; a script must print it. None for what is not Python."""
    typed = re.sub(r"(?m)^%%?time(?:it)? |^ *[!%].*$", "", magics.in_python(typed)).strip("\n")
    tree = parses(typed)
    if tree is None:
        return typed if typed.startswith("@") else None
    last = tree.body[-1] if tree.body else None
    if not isinstance(last, ast.Expr) or isinstance(last.value, ast.Await) or last.col_offset or typed.endswith(";"):
        return typed
    if isinstance(last.value, ast.Call):
        name = getattr(last.value.func, "attr", None) or getattr(last.value.func, "id", "")
        if name in ("exit", "quit"):
            return ""
        if _SILENT_METHODS.fullmatch(name):
            return typed
    lines = typed.split("\n")
    comment = lines[-1].encode()[last.end_col_offset :].decode() if last.end_lineno == len(lines) else ""
    return "\n".join([*lines[: last.lineno - 1], f"print({ast.get_source_segment(typed, last)}){comment}"])


def command_at(lines: Sequence[str], start: int) -> tuple[str, int] | None:
    """The program in a `python -c` or a heredoc that starts on this line. The shell never sees it."""
    line = straighten(lines[start])
    if "python" not in line and "cat " not in line:
        return None
    ahead = lines[start + 1 : start + _MOST_COMMAND_LINES]
    if heredoc := _HEREDOC.search(line[:1000]):
        length = next((number for number, text in enumerate(ahead) if text.strip() == heredoc[1]), None)
        if length is not None:
            return textwrap.dedent("\n".join(map(straighten, ahead[:length]))), start + length + 2
    if command := _DASH_C.search(line[:1000]):
        words = shlex.shlex("\n".join([line[command.end() :], *map(straighten, ahead)])[:100_000], posix=True)
        words.whitespace_split, words.commenters = True, ""
        try:
            code = words.get_token() or ""
        except ValueError:
            return None
        return textwrap.dedent(code).strip("\n"), start + 1 + code.count("\n")
    return None
