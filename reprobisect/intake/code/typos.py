"""A line amid code that does not parse. Taken for prose, it would leave a program that means something else."""

import re

from msgspec import Struct

from reprobisect.intake.code.statements import Logical, Scanner

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_STRING_OR_COMMENT = re.compile(r""""[^"\n]*"|'[^'\n]*'|#.*""")
_STARTS_A_STATEMENT = re.compile(r"\s*(?:[a-z_][\w., ]* = \S|[a-z_][\w.]*\()")
_CALLS_TORCH = re.compile(r"\s*(?:[\w., ]+ = )?(?:print|(?:torch|nn|F)\.(?!Size|return_types)[\w.]+)\(.*\)")
_LONGEST = 400


class Typo(Struct, frozen=True):
    mended: Logical | None = None
    """None where we cannot tell what was meant."""
    repair: str = ""


def typo_at(scanner: Scanner, number: int) -> Typo | None:
    """For a line that follows code and is no statement. None if it is more likely words or output."""
    lines, line = scanner.lines, scanner.lines[number]
    if len(line) > _LONGEST:
        return None
    after = next((n for n in range(number + 1, min(number + 4, len(lines))) if lines[n].strip()), None)
    following = scanner.statement_at(after) if after else None
    if following and following.indent > Logical((line,)).indent:
        header = _statement(f"{line}:")
        return Typo(header, "added a missing colon") if header and header.opens_block else None
    if after and not following:
        return None
    missing = _unclosed(line) if _STARTS_A_STATEMENT.match(line) else ""
    closed = _statement(line + missing) if missing else None
    if closed:
        return Typo(closed, f"added a missing `{missing}`")
    return Typo() if _CALLS_TORCH.fullmatch(line) else None


def _statement(line: str) -> Logical | None:
    return Scanner([line]).statement_at(0)


def _unclosed(line: str) -> str:
    """Nothing for a line that was cut off, whose end is missing too."""
    closers: list[str] = []
    for character in _STRING_OR_COMMENT.sub("", line):
        if character in _CLOSERS:
            closers.append(_CLOSERS[character])
        elif closers and character == closers[-1]:
            closers.pop()
    return "".join(closers) if len(closers) == 1 and not line.endswith((",", "(", "[", "{", "...")) else ""
