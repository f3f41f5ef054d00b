"""The comments in which people write down what a statement did."""

import ast
import contextlib
import io
import tokenize


def remarks(source: str) -> dict[int, str]:
    """By the last line of each statement: the comment beside it and, if it shows a value, those right below it."""
    comments = _comments(source)
    lines, found = source.split("\n"), {}
    for node in ast.walk(ast.parse(source)) if comments else ():
        if isinstance(node, ast.stmt) and not hasattr(node, "body") and (last := node.end_lineno):
            end = last + 1
            while isinstance(node, ast.Expr) and end in comments and lines[end - 1].lstrip().startswith("#"):
                end += 1
            if own := [comments[line] for line in range(node.lineno, end) if line in comments]:
                found[last] = "\n".join(own)
    return found


def all_comments(source: str) -> list[str]:
    return list(_comments(source).values())


def closing_comments(source: str) -> str:
    """Those after the last statement, where people paste the output."""
    body = ast.parse(source).body
    last = (body[-1].end_lineno or 0) if body else 0
    return "\n".join(text for line, text in _comments(source).items() if line > last)


def _comments(source: str) -> dict[int, str]:
    found = {}
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(source).readline) if "#" in source else ():
            if token.type == tokenize.COMMENT:
                found[token.start[0]] = token.string[1:2000].removeprefix(" ").rstrip()
    return found
