"""IPython's `%timeit` and `%time` as plain Python, so that what they time is still timed."""

import ast
import re

from reprobisect.rewrite import parses

_LINE = re.compile(r"( *)%(time(?:it)?) +(?:-[nrp] ?\d+ +|-[oqtc] +)*(\S.*)")
_CELL = re.compile(r"%%time(?:it)?(?: +-[nrp] ?\d+| +-[oqtc])* *")
_START, _STOP = "started = time.perf_counter()", "print(time.perf_counter() - started)"


def in_python(typed: str) -> str:
    """What was typed at one prompt, with its other lines as they are."""
    first, *rest = typed.split("\n")
    if _CELL.fullmatch(first):
        return "\n".join([_START, *rest, _STOP])
    return "\n".join(part for line in (first, *rest) for part in timed(line) or [line])


def timed(line: str) -> list[str]:
    """The lines that do what this one does. Empty for any line but such a magic."""
    found = _LINE.fullmatch(line.rstrip())
    tree = parses(found[3]) if found else None
    if found is None or tree is None or not tree.body:
        return []
    code = "; ".join(map(ast.unparse, tree.body))
    if "\n" in code:
        return []
    is_expression = len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr)
    if found[2] == "timeit":
        subject = f"lambda: {code}" if is_expression else f"{code!r}, globals=globals()"
        lines = [f"print(timeit.Timer({subject}).autorange())"]
    elif is_expression:
        lines = [_START, f"timed_value = {code}", _STOP, "print(timed_value)"]
    else:
        lines = [_START, code, _STOP]
    return [found[1] + text for text in lines]
