"""Long tables of numbers in a program. libcst takes seconds to read one, and no stage looks at each of its numbers."""

import ast
import re
from collections.abc import Iterator
from itertools import accumulate

from msgspec import Struct

_LONG = 100
_PIECES = (ast.List, ast.Tuple, ast.Constant, ast.UnaryOp, ast.unaryop, ast.Load)
Span = tuple[int, int]


class LongLiteral(Struct, frozen=True):
    items: tuple[Span, ...]
    """Where its elements lie in the source."""
    rows: tuple["LongLiteral", ...]
    """Its elements, if each is a list or a tuple too."""


def long_literals(source: str) -> list[LongLiteral]:
    """The outermost lists and tuples that hold many constants, and nothing else."""
    if source.count(",") < _LONG:
        return []
    lines = source.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    is_plain = [line.isascii() for line in lines]

    def offset(line: int, column: int) -> int:
        return starts[line - 1] + (column if is_plain[line - 1] else len(lines[line - 1].encode()[:column].decode()))

    def described(node: ast.List | ast.Tuple) -> LongLiteral:
        items = ((offset(n.lineno, n.col_offset), offset(n.end_lineno or 0, n.end_col_offset or 0)) for n in node.elts)
        rows = [row for row in node.elts if isinstance(row, ast.List | ast.Tuple)]
        return LongLiteral(tuple(items), tuple(map(described, rows)) if len(rows) == len(node.elts) else ())

    return [described(node) for node in _long_ones(ast.parse(source))]


def _long_ones(node: ast.AST) -> Iterator[ast.List | ast.Tuple]:
    if isinstance(node, ast.List | ast.Tuple):
        pieces = list(ast.walk(node))
        if len(pieces) > _LONG and all(isinstance(piece, _PIECES) for piece in pieces):
            yield node
            return
    if not isinstance(node, ast.JoinedStr):
        for child in ast.iter_child_nodes(node):
            yield from _long_ones(child)


def abridged(source: str) -> str:
    """Each long literal ends after its second element. Blanks keep everything else in its place."""
    pieces, done = [], 0
    for start, end in sorted(span for literal in long_literals(source) for span in _tails(literal)):
        pieces += [source[done:start], re.sub(r"[^\n]", " ", source[start:end])]
        done = end
    return "".join([*pieces, source[done:]])


def _tails(literal: LongLiteral) -> Iterator[Span]:
    if len(literal.items) > 2:
        yield literal.items[1][1], literal.items[-1][1]
    for row in literal.rows[:2]:
        yield from _tails(row)
