"""Telling Python statements from the prose and output around them, a logical line at a time."""

import ast
import keyword
import re
from collections.abc import Sequence

from msgspec import Struct

from reprobisect.model import UserError
from reprobisect.rewrite import parses
from reprobisect.rewrite.parsed import MOST_DEPTH

_TOKEN = re.compile(r"""\"\"\"|'''|["'#()\[\]{}]|\\.?""")
_CURLY = str.maketrans({"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "−": "-", "–": "-", "…": "..."})
_STRING_OR_TYPOGRAPHY = re.compile(r""""[^"\n]{0,2000}"|'[^'\n]{0,2000}'|[“„][^”“\n]{0,2000}[”“]|[“”„‘’−–…]""")
_HEADER = re.compile(r"(?:async +)?(?:def|class|if|elif|else|for|while|with|try|except|finally|match|case)\b")
_CONTEXT = {"elif": "if x: pass\n", "else": "if x: pass\n", "except": "try: pass\n", "finally": "try: pass\n"}
# What `repr` prints, and what people write when they sketch a value.
_PRINTED = re.compile(
    r"(?:[(\[]*(?:tensor|array|nested_tensor|torch\.Size|Parameter|FakeTensor|device|torch\.return_types\.\w+"
    r"|np\.(?:float|u?int|complex)\d+|Sequential|GraphModule|graph|opcode)\b)\("
)
_NOT_INSIDE_BRACKETS = re.compile(r"(?:import|def|class|return|Traceback) |```|>>> ")
_CODE_SIGN = re.compile(
    r"[=(\[:@]|^(?:import|from|return|pass|break|continue|raise|assert|del|global|nonlocal|yield)\b"
)
# An unclosed bracket in prose must not cost a search through all the rest.
_MOST_LINES = 3000


class Logical(Struct, frozen=True):
    lines: tuple[str, ...]
    opens_block: bool = False

    @property
    def indent(self) -> int:
        return len(self.lines[0]) - len(self.lines[0].lstrip())

    @property
    def code(self) -> str:
        return "\n".join(self.lines).strip()

    @property
    def is_comment(self) -> bool:
        return not self.code or self.code.startswith("#")

    def at(self, indent: int) -> "Logical":
        shift = indent - self.indent
        moved = (" " * shift + line if shift > 0 and line else line.removeprefix(" " * -shift) for line in self.lines)
        return Logical(tuple(moved), self.opens_block)


def straighten(line: str) -> str:
    """Undo what a word processor does to quotes and dashes, except inside strings that survived it."""
    if line.isascii():
        return line

    def mend(found: re.Match[str]) -> str:
        text = found[0]
        if text[0] in "\"'":
            return text
        return f'"{text[1:-1]}"' if len(text) > 1 else text.translate(_CURLY)

    return _STRING_OR_TYPOGRAPHY.sub(mend, line)


class Scanner:
    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = lines
        # Lines that failed searches may still read. It keeps the time linear in text full of stray brackets.
        self._allowance = 4 * _MOST_LINES + 4 * len(lines)

    def statement_at(self, start: int) -> Logical | None:
        first = self.lines[start].strip()
        if not _CODE_SIGN.search(first) and not first.startswith(('"""', "'''", "...", "…")):
            return None
        end = self._end(start)
        found = _as_statement(tuple(straighten(line) for line in self.lines[start:end])) if end else None
        if found is None and end:
            self._allowance -= end - start - 1
        return found

    def _end(self, start: int) -> int | None:
        depth, quote = 0, ""
        for number in range(start, min(len(self.lines), start + max(1, min(_MOST_LINES, self._allowance)))):
            line = straighten(self.lines[number])
            if number > start and depth and not quote and _NOT_INSIDE_BRACKETS.match(line):
                break
            depth, quote, continued = _advance(line, depth, quote)
            if len(quote) == 1 and not continued:
                break
            if depth <= 0 and not quote and not continued:
                return number + 1
        self._allowance -= number - start
        return None


def is_open(lines: Sequence[str]) -> bool:
    """Whether a bracket or a long string is still to be closed."""
    depth, quote = 0, ""
    for line in lines:
        depth, quote, _ = _advance(line, depth, quote if len(quote) == 3 else "")
    return depth > 0 or len(quote) == 3


def _advance(line: str, depth: int, quote: str) -> tuple[int, str, bool]:
    """The open brackets and string after a line, and whether a backslash continues it."""
    for found in _TOKEN.finditer(line):
        token = found[0]
        if token == "\\":
            return depth, quote, True
        if quote:
            quote = "" if token.startswith(quote) else quote
        elif token == "#":
            break
        elif token[0] in "\"'":
            quote = token
        elif token in "([{":
            depth += 1
        elif token in ")]}":
            depth -= 1
    return depth, quote, False


def _as_statement(lines: tuple[str, ...]) -> Logical | None:
    code = "\n".join(lines).strip()
    if code.startswith("@"):
        return Logical(lines) if parses(f"{code}\ndef f(): pass") else None
    if header := _HEADER.match(code):
        word = header[0]
        before = "match x:\n " if word == "case" else _CONTEXT.get(word, "")
        after = "\nfinally: pass" if word == "try" else ""
        body = "\n  case 1: pass" if word == "match" else "\n  pass"
        if parses(before + code + body + after):
            return Logical(lines, opens_block=True)
        if keyword.iskeyword(word):
            return Logical(lines) if parses(before + code + after) else None
    tree = parse_within_limits(code)
    return Logical(lines) if tree and tree.body and _does_something(tree.body[0], code) else None


def _members(union: ast.expr) -> list[ast.expr]:
    return [*_members(union.left), union.right] if isinstance(union, ast.BinOp) else [union]


def _does_something(node: ast.stmt, code: str) -> bool:
    if isinstance(node, ast.AnnAssign):
        # `result: tensor([1.])` and `Note: slow` parse as annotations. A class's fields are known by their indent.
        is_a_type = not any(isinstance(part, ast.Call | ast.Tuple) for part in _members(node.annotation))
        return node.value is not None and is_a_type and not _PRINTED.search(code.partition("=")[0])
    if isinstance(node, ast.Assign):
        return not _PRINTED.match(code.partition("=")[2].lstrip()) or "torch." in code.partition("=")[2][:20]
    if isinstance(node, ast.Expr):
        if isinstance(node.value, ast.Constant):
            return code.startswith(('"""', "'''", "..."))
        calls = [call for call in ast.walk(node.value) if isinstance(call, ast.Call | ast.Yield | ast.Await)]
        # "Aborted (core)" and "Output (CPU)" are words.
        return bool(calls) and not _PRINTED.match(code) and not re.match(r"(?!print|yield|await)[\w.-]+ \(|\d", code)
    return True


def parse_within_limits(code: str) -> ast.Module | None:
    """Raises UserError for code that is only too deep."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError) as error:
        # Prose and logs can open any number of brackets, but only code closes them all.
        if "too many" not in str(error) or sum(map(code.count, "([{")) != sum(map(code.count, ")]}")):
            return None
    except (RecursionError, MemoryError):
        if not re.search(r"\w ?[=(]", code):  # A long rule of dashes.
            return None
    else:
        if len(code) < MOST_DEPTH or _depth(tree) <= MOST_DEPTH:
            return tree
        if not re.search(r"\w ?[=(]", code):
            return None
    raise UserError(f"the report's code nests deeper than the limit of {MOST_DEPTH} levels; split that expression up")


def _depth(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level := [child for node in level for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth
