"""Giving indentation back to code that lost it on the way through a web page or a chat."""

import re
from collections.abc import Sequence

from msgspec import Struct, field

from reprobisect.intake.code.statements import Logical
from reprobisect.rewrite import names

_OPENERS = {"elif": ("if", "elif"), "else": ("if", "elif", "except", "for", "while")}
_OPENERS |= {"except": ("try", "except"), "finally": ("try", "except", "else")}
_LEAVES = ("return", "raise", "break", "continue", "pass")


class _Block(Struct):
    word: str
    name: str = ""
    variables: set[str] = field(default_factory=set)
    size: int = 0


def reindent(statements: Sequence[Logical]) -> list[Logical]:
    """A guess, from what each line reads and from where functions return. The run shows whether it was right."""
    code = [statement for statement in statements if not statement.is_comment]
    stack: list[_Block] = []
    placed: list[Logical] = []
    for index, statement in enumerate(code):
        word = _first_word(statement)
        follows_decorator = index > 0 and code[index - 1].code.startswith("@")
        if not follows_decorator and (not stack or stack[-1].size):
            _close_blocks(stack, code[index : index + 40], index > 0 and _first_word(code[index - 1]) in _LEAVES)
        placed.append(statement.at(4 * len(stack)))
        for block in stack:
            block.size += 1
        if stack:
            stack[-1].variables |= names.bound_in(statement.code)
        if statement.opens_block:
            header = re.findall(r"\w+", statement.code.partition(" in ")[0])
            stack.append(_Block(word, header[1] if word in ("def", "class") else "", set(header[1:])))
    return placed


def _first_word(statement: Logical) -> str:
    return re.split(r"\W", statement.code, maxsplit=1)[0]


def _close_blocks(stack: list[_Block], ahead: Sequence[Logical], after_leaving: bool) -> None:
    line = next((statement for statement in ahead if not statement.code.startswith("@")), ahead[0])
    word = _first_word(line)
    if word in _OPENERS:
        while stack and stack.pop().word not in _OPENERS[word]:
            pass
    elif word == "def" and re.search(r"\(\s*(?:self|cls|ctx)\b", line.code):
        while stack and stack[-1].word != "class":
            stack.pop()
    elif word in ("def", "class") or line.code.startswith("if __name__"):
        stack.clear()
    else:
        if after_leaving and stack and stack[-1].word != "try":
            stack.pop()
        for depth, block in enumerate(stack):
            calls_it = block.name and re.search(rf"(?<![\w.]){block.name}\b(?!, self)", line.code) and word != "return"
            if calls_it or (block.word == "class" and depth == len(stack) - 1 and "=" in line.code and after_leaving):
                del stack[depth:]
                return
        while stack and _has_ended(stack[-1], word, ahead):
            stack.pop()


def _has_ended(block: _Block, word: str, ahead: Sequence[Logical]) -> bool:
    if block.word in ("for", "while"):
        return word == "return" or block.variables.isdisjoint(re.findall(r"\w+", " ".join(s.code for s in ahead[:4])))
    if block.word in ("if", "elif"):
        next_header = next((_first_word(statement) for statement in ahead if statement.opens_block), "")
        return next_header not in ("elif", "else") and "__name__" not in block.variables
    return block.word in ("else", "except") or (block.word == "class" and block.size > 0)
