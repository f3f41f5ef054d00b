"""IPython's `%timeit` and `%time` as plain Python, so that what they time is still timed."""

import ast
import re

from reprobisect.rewrite import parses

_MAGIC = re.compile(r"%(time(?:it)?) +(?:-[nrp] ?\d+ +|-[oqtc] +)*(\S.*)")


def timed(line: str) -> str | None:
    """None for any other line."""
    found = _MAGIC.fullmatch(line.strip())
    tree = parses(found[2]) if found else None
    if found is None or tree is None or not tree.body:
        return None
    code = "; ".join(map(ast.unparse, tree.body))
    if "\n" in code:
        return None
    if found[1] == "time":
        return f"started = time.perf_counter()\n{code}\nprint(time.perf_counter() - started)"
    is_expression = len(tree.body) == 1 and isinstance(tree.body[0], ast.Expr)
    subject = f"lambda: {code}" if is_expression else f"{code!r}, globals=globals()"
    return f"print(timeit.Timer({subject}).autorange())"
