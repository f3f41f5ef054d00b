"""A program's libcst tree with the place of every node, and edits to it as data."""

import ast
import sys
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import TypeVar

import libcst as cst
from libcst.helpers import get_full_name_for_node
from libcst.metadata import CodePosition, CodeRange, MetadataWrapper, PositionProvider
from msgspec import Struct

from reprobisect.rewrite.literals import abridged

Node = TypeVar("Node", bound=cst.CSTNode)
Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement

MOST_DEPTH = 400
"""How deeply a program's syntax may nest. libcst recurses several frames for each level."""
sys.setrecursionlimit(max(sys.getrecursionlimit(), 40 * MOST_DEPTH))
# A stranger's invalid escape sequences are none of our user's business.
warnings.filterwarnings("ignore", module="<unknown>")

_TRIVIA = (cst.BaseParenthesizableWhitespace, cst.TrailingWhitespace, cst.EmptyLine, cst.Comma, cst.Dot)
_LOOSE_PLACES = (cst.Arg, cst.Assign, cst.AugAssign, cst.Return, cst.Element, cst.Expr, cst.Index, cst.Assert, cst.If)
_TIGHT = (ast.Name, ast.Call, ast.Attribute, ast.Subscript, ast.List, ast.Dict, ast.ListComp, ast.Constant)


class Edit(Struct, frozen=True, order=True):
    """Put `text` in place of `source[start:end]`."""

    start: int
    end: int
    text: str


def apply(source: str, edits: Iterable[Edit]) -> str:
    """Of two edits that overlap, the outer or earlier one wins. Insertions at one place keep their order."""
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.start != edit.end, -edit.end)):
        if edit.start >= done:
            pieces += [source[done : edit.start], edit.text]
            done = edit.end
    return "".join([*pieces, source[done:]])


def parses(source: str) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=4)
def _indexed(source: str) -> "_Index":
    """Every stage asks about the same few programs, and a tree is never changed."""
    try:
        module = cst.parse_module(abridged(source))
    except (SyntaxError, ValueError, cst.ParserSyntaxError):
        module = cst.parse_module(source)
    index = _Index(module)
    module.visit(index)
    return index


class Parsed:
    """The tree of a long literal only has its first elements, while its text is whole."""

    def __init__(self, source: str) -> None:
        self.source = source if source.endswith("\n") else source + "\n"
        self._index = _indexed(self.source)
        self.module, self._parents, self._children = self._index.module, self._index.parents, self._index.children
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self.source.split("\n"))]

    @property
    def _ranges(self) -> Mapping[cst.CSTNode, CodeRange]:
        return self._index.ranges

    def find(self, kind: type[Node], within: cst.CSTNode | None = None) -> list[Node]:
        """In the order of the source, outer nodes first."""
        return [node for node in self.walk(within) if isinstance(node, kind)]

    def walk(self, within: cst.CSTNode | None = None) -> Iterator[cst.CSTNode]:
        pending = [within or self.module]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(self._children.get(node, ())))

    def parent(self, node: cst.CSTNode) -> cst.CSTNode:
        return self._parents.get(node, self.module)

    def ancestors(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node is not self.module:
            node = self._parents[node]
            yield node

    def enclosing(self, node: cst.CSTNode, kind: type[Node]) -> Node | None:
        return next((outer for outer in self.ancestors(node) if isinstance(outer, kind)), None)

    @cached_property
    def statements(self) -> list[Statement]:
        """Every statement that has lines of its own."""
        blocks = (cst.Module, cst.IndentedBlock)
        return [node for node in self.walk() if isinstance(node, Statement) and isinstance(self.parent(node), blocks)]

    @cached_property
    def names(self) -> Mapping[str, list[cst.Name]]:
        """Where each stands, in the order of the source."""
        found: dict[str, list[cst.Name]] = {}
        for node in self.find(cst.Name):
            found.setdefault(node.value, []).append(node)
        return found

    def statement(self, node: cst.CSTNode) -> Statement:
        return next(
            outer
            for outer in (node, *self.ancestors(node))
            if isinstance(outer, Statement) and isinstance(self.parent(outer), cst.Module | cst.IndentedBlock)
        )

    def statement_at(self, line: int) -> Statement | None:
        """The innermost one."""
        return next((node for node in reversed(self.statements) if line in self.lines(node)), None)

    def siblings(self, statement: Statement) -> list[Statement]:
        return [node for node in self._children[self.parent(statement)] if isinstance(node, Statement)]

    def lines(self, node: cst.CSTNode) -> range:
        """With a definition's decorators."""
        first = next(iter(getattr(node, "decorators", ())), node)
        return range(self._ranges[first].start.line, self._ranges[node].end.line + 1)

    def span(self, node: cst.CSTNode) -> tuple[int, int]:
        """With an expression's parentheses, and with a parameter's default."""
        if isinstance(node, cst.Param) and node.default:
            return self._offset(self._ranges[node].start), self.span(node.default)[1]
        opening, closing = getattr(node, "lpar", None), getattr(node, "rpar", None)
        first, last = (
            (opening[0], closing[-1]) if isinstance(node, cst.BaseExpression) and opening and closing else (node, node)
        )
        return self._offset(self._ranges[first].start), self._offset(self._ranges[last].end)

    def text(self, node: cst.CSTNode) -> str:
        start, end = self.span(node)
        return self.source[start:end]

    def block_text(self, statements: Iterable[cst.CSTNode]) -> str:
        """Whole lines, moved to the left margin."""
        return "".join(
            line.removeprefix(self.indent(statement))
            for statement in statements
            for line in self.source[slice(*self._line_span(statement))].splitlines(keepends=True)
        )

    def body_text(self, suite: cst.BaseSuite) -> str:
        return self.block_text(suite.body) if isinstance(suite, cst.IndentedBlock) else self.text(suite).strip() + "\n"

    def indent(self, statement: cst.CSTNode) -> str:
        line = self.source[slice(*self._line_span(statement))]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def replace(self, node: cst.CSTNode, text: str) -> Edit:
        """An expression gets parentheses where it needs them."""
        if isinstance(node, cst.BaseExpression) and not isinstance(self.parent(node), _LOOSE_PLACES):
            text = tight(text)
        return Edit(*self.span(node), text)

    def rewrite(self, statement: cst.CSTNode, lines: str) -> Edit:
        """`lines` start at the left margin."""
        return Edit(*self._line_span(statement), self._indented(lines, statement))

    def remove(self, statement: Statement) -> Edit:
        return self.rewrite(statement, "pass" if len(self.siblings(statement)) == 1 else "")

    def before(self, statement: cst.CSTNode, lines: str) -> Edit:
        start = self._line_span(statement)[0]
        return Edit(start, start, self._indented(lines, statement))

    def after(self, statement: cst.CSTNode, lines: str) -> Edit:
        end = self._line_span(statement)[1]
        return Edit(end, end, self._indented(lines, statement))

    def surround(self, node: cst.CSTNode, opening: str, closing: str) -> list[Edit]:
        """Insertions, so that nodes inside can be edited too."""
        start, end = self.span(node)
        return [Edit(start, start, opening), Edit(end, end, closing)]

    def edited(self, edits: Iterable[Edit]) -> str:
        return apply(self.source, edits)

    @cached_property
    def imported(self) -> dict[str, str]:
        """What each imported name stands for."""
        names = {}
        for node in self.walk():
            if isinstance(node, cst.Import | cst.ImportFrom) and not isinstance(node.names, cst.ImportStar):
                origin = (
                    f"{get_full_name_for_node(node.module)}."
                    if isinstance(node, cst.ImportFrom) and node.module
                    else ""
                )
                for alias in node.names:
                    name = alias.evaluated_name if alias.asname or origin else alias.evaluated_name.partition(".")[0]
                    names[alias.evaluated_alias or name] = origin + name
        return names

    def dotted(self, node: cst.CSTNode) -> str:
        """`torch.nn.functional.relu` for `F.relu`; nothing for what is not a dotted name."""
        if isinstance(node, cst.Name):
            return self.imported.get(node.value, node.value)
        if isinstance(node, cst.Attribute) and (owner := self.dotted(node.value)):
            return f"{owner}.{node.attr.value}"
        return ""

    def _offset(self, position: CodePosition) -> int:
        return self._line_starts[position.line - 1] + position.column

    def _line_span(self, statement: cst.CSTNode) -> tuple[int, int]:
        lines = self.lines(statement)
        return self._line_starts[lines[0] - 1], self._line_starts[lines[-1]]

    def _indented(self, lines: str, like: cst.CSTNode) -> str:
        return textwrap.indent(lines.rstrip("\n") + "\n", self.indent(like)) if lines else ""


class _Index(cst.CSTVisitor):
    def __init__(self, module: cst.Module) -> None:
        self.module = module
        self.parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self.children: dict[cst.CSTNode, list[cst.CSTNode]] = {}
        self._stack: list[cst.CSTNode] = []

    @cached_property
    def ranges(self) -> Mapping[cst.CSTNode, CodeRange]:
        return MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)

    def on_visit(self, node: cst.CSTNode) -> bool:
        matters = not isinstance(node, _TRIVIA)
        if matters and self._stack:
            self.parents[node] = self._stack[-1]
            self.children.setdefault(self._stack[-1], []).append(node)
        self._stack.append(node)
        return matters

    def on_leave(self, original_node: cst.CSTNode) -> None:
        self._stack.pop()

    def on_visit_attribute(self, node: cst.CSTNode, attribute: str) -> None:
        """The default looks up a method by name, for every attribute of every node."""

    def on_leave_attribute(self, original_node: cst.CSTNode, attribute: str) -> None:
        """As above."""


def tight(expression: str) -> str:
    """Safe to put an operator or a dot next to."""
    tree = parses(expression)
    statement = tree.body[0] if tree and tree.body else None
    is_tight = isinstance(statement, ast.Expr) and isinstance(statement.value, _TIGHT)
    return expression if is_tight else f"({expression})"


def argument(call: cst.Call, position: int | None, *keywords: str) -> cst.BaseExpression | None:
    positional = [arg.value for arg in call.args if not arg.keyword and not arg.star]
    if position is not None and position < len(positional):
        return positional[position]
    return next((arg.value for arg in call.args if arg.keyword and arg.keyword.value in keywords), None)


def argument_text(program: Parsed, arg: cst.Arg) -> str:
    return f"{arg.star}{arg.keyword.value + '=' if arg.keyword else ''}{program.text(arg.value)}"


def with_arguments(program: Parsed, call: cst.Call, arguments: Iterable[str]) -> Edit:
    return program.replace(call, f"{program.text(call.func)}({', '.join(arguments)})")


def with_keywords(program: Parsed, call: cst.Call, changes: Mapping[str, str | None]) -> Edit:
    """Set keyword arguments, or remove those that map to None."""
    kept = [argument_text(program, arg) for arg in call.args if not arg.keyword or arg.keyword.value not in changes]
    return with_arguments(program, call, [*kept, *(f"{name}={value}" for name, value in changes.items() if value)])


def last_name(node: cst.CSTNode) -> str:
    """`relu` for `F.relu`, for `relu` and for `x[0].relu`."""
    name = node.attr if isinstance(node, cst.Attribute) else node
    return name.value if isinstance(name, cst.Name) else ""


def small(statement: cst.CSTNode) -> cst.BaseSmallStatement | None:
    """What a line of one simple statement holds."""
    return statement.body[0] if isinstance(statement, cst.SimpleStatementLine) and len(statement.body) == 1 else None


def called(statement: cst.CSTNode) -> cst.Call | None:
    """The call, if the statement is nothing else."""
    inner = small(statement)
    return inner.value if isinstance(inner, cst.Expr) and isinstance(inner.value, cst.Call) else None


def string(node: cst.CSTNode | None) -> str | None:
    value = node.evaluated_value if isinstance(node, cst.SimpleString) else None
    return value if isinstance(value, str) else None
