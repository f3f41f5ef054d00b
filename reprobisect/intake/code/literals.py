"""Tidying a report's text must not change what its valid code means."""

import ast
import textwrap
from collections.abc import Iterable

from reprobisect.intake.code.statements import straighten
from reprobisect.intake.reading.files import normalized
from reprobisect.rewrite import parses


def tidied(text: str) -> str:
    return textwrap.dedent("\n".join(map(straighten, normalized(text).split("\n")))).strip("\n") + "\n"


def originals(texts: Iterable[str]) -> dict[str, str]:
    """By its tidied text, each piece of valid code whose strings the tidying would change."""
    found = {}
    for text in texts:
        written, tidy = text.strip("\n") + "\n", tidied(text)
        before = parses(written) if written != tidy else None
        if before:
            after = parses(tidy)
            if after is None or ast.dump(before) != ast.dump(after):
                found[tidy] = written
    return found
